//! From the bytes of a reply to text, and from text to a document.

mod decode;
mod parse;
mod refresh;
#[cfg(test)]
mod tests;

pub use self::decode::{Decoded, decode};
pub use self::parse::{
    MAX_DEPTH, MAX_MATCHED_BYTES, OverLimit, USUAL_TIME, check_size, parse, parse_by, select_by,
};
pub use self::refresh::{meta_refresh, refresh_target};
