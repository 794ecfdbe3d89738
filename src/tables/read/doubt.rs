//! Why a row may be no item. Such a row is kept, and goes to a person.

use serde::{Deserialize, Serialize};

use super::record::Place;

/// What makes a row doubtful.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Suspicion {
    Totals,
    Units,
    Header,
    AboveHeader,
    LongNumber,
}

impl Suspicion {
    fn label(self) -> &'static str {
        match self {
            Self::Totals => "row of totals",
            Self::Units => "row of units",
            Self::Header => "repeat of the header",
            Self::AboveHeader => "row above the table",
            Self::LongNumber => "number too long",
        }
    }

    fn finding(self) -> &'static str {
        match self {
            Self::Totals => "looks like a row of totals",
            Self::Units => "looks like a row of units",
            Self::Header => "looks like a repeat of the header",
            Self::AboveHeader => "stands above the table, but looks like one of its rows",
            Self::LongNumber => "has a number so long that it can only be passed on as text",
        }
    }
}

/// What a person is told of a row that is not worked on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    /// A few words that are the same for all rows of its kind.
    pub label: String,
    pub detail: String,
    /// Whether it has a key of its own. Without one, no retry can make it an item.
    pub has_key: bool,
}

impl Doubt {
    pub(super) fn new(suspicion: Suspicion, place: Place, has_key: bool) -> Self {
        let advice = if has_key {
            "Retry it if it is an item, or else reject it."
        } else {
            "Its key is empty or is another row's. Correct the input if it is an item, or else reject it."
        };
        let detail =
            format!("The input's {place} {}, and was not worked on. {advice}", suspicion.finding());
        Self { label: suspicion.label().to_owned(), detail, has_key }
    }
}
