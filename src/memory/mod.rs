//! What an answer is about, and whether it still holds. A person's decisions and the runner both
//! use this, so that they see an item in the same way.

mod candidates;
mod carry;
mod correction;
mod proposal;
mod situation;

pub use self::candidates::CandidateValue;
pub use self::carry::{Recalled, found_wrong, recall};
pub use self::proposal::{Attempt, Proposal};

/// The fields of a product that a lesson decides.
pub const PRICE_FIELDS: [&str; 2] = ["price", "currency"];
