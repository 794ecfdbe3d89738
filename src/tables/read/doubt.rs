//! Why a row may not be an item. Such a row is kept, and goes to a person.

use serde::{Deserialize, Serialize};

use super::record::Place;

/// What makes a row doubtful.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Suspicion {
    Totals,
    Units,
    Header,
    AboveHeader,
    Rule,
    SplitNumber,
    RoundedNumber,
    LongNumber,
}

/// What a person is told of a row that is not worked on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowDoubt {
    /// A few words that are the same for all rows of its kind.
    pub label: String,
    pub detail: String,
    /// Whether it has a key of its own. Without one, no retry can make it an item.
    pub has_key: bool,
}

impl RowDoubt {
    pub(super) fn new(suspicion: Suspicion, place: Place, has_key: bool) -> Self {
        let (label, finding) = match suspicion {
            Suspicion::Totals => ("row of totals", "looks like a row of totals"),
            Suspicion::Units => ("row of units", "looks like a row of units"),
            Suspicion::Header => ("repeat of the header", "looks like a repeat of the header"),
            Suspicion::AboveHeader => {
                ("row above the table", "stands above the table, but looks like one of its rows")
            }
            Suspicion::Rule => ("line of dashes", "is a line of dashes"),
            Suspicion::SplitNumber => (
                "cell too many",
                "has an empty cell too many, so a number such as 1,299.00 may have been split",
            ),
            Suspicion::RoundedNumber => (
                "number may be rounded",
                "has a number of over 15 digits, whose end a spreadsheet may have replaced with zeros",
            ),
            Suspicion::LongNumber => {
                ("number too long", "has a number so long that it can only be passed on as text")
            }
        };
        let advice = if has_key {
            "Retry it if it is an item, or else reject it."
        } else {
            "Its key is empty or is another row's. Correct the input if it is an item, or else reject it."
        };
        let detail = format!("The input's {place} {finding}, and was not worked on. {advice}");
        Self { label: label.to_owned(), detail, has_key }
    }
}
