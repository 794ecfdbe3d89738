//! Who goes when: the order of items, the limit on work at once, and each host's pace.

mod escort;
mod lanes;
mod slot;
mod turnstile;

pub use self::escort::{Escort, Leg, Wish};
pub use self::slot::{Schedule, Slot, Stopping};
pub use self::turnstile::{Turn, Turnstile};
