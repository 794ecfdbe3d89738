//! A person's answer about an item, as later runs know it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Situation;
use crate::engine::{LessonId, StoredValue, TaggedValue};
use crate::time::Timestamp;
use crate::value::{Value, is_note};

/// A longer value is not kept as one that was wrong.
const MAX_VALUE_BYTES: usize = 1000;

/// Who decided what about an item, and in which situation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub verdict: Verdict,
    pub by: String,
    pub at: Timestamp,
    pub why: Option<String>,
    /// The run that it was given in.
    pub run: String,
    /// False if it is for that run alone.
    pub lasts: bool,
    /// `None` if it cannot be carried to another run, as when it settled a write.
    pub situation: Option<Situation>,
    /// The lessons that it taught.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taught: Vec<LessonId>,
    /// The lessons that read another price on its page.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubted: Vec<LessonId>,
    /// Whether it only follows from a decision in another run, and nobody looked at this result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_derived: bool,
}

/// What a person said of an item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Accepted {
        /// The outputs that they typed or picked.
        corrected: TaggedValue,
        /// What those outputs were, if the item had passed its checks with them.
        wrong: TaggedValue,
    },
    Rejected,
    Wrong {
        /// The outputs that were wrong, or may have been.
        wrong: TaggedValue,
        /// An answer key says only that those values are wrong. A person doubts the checks.
        from_key: bool,
    },
}

impl Verdict {
    /// `output` is wrong in the `named` fields. Where nobody says which, its numbers are taken to
    /// be, or with no numbers, all of it.
    pub fn wrong(output: &Value, named: Option<&[&str]>, from_key: bool) -> Self {
        let is_number =
            |it: &Value| matches!(it, Value::Int(_) | Value::Float(_) | Value::Decimal(_));
        let has_numbers = results(output).any(|(_, value)| is_number(value));
        let wrong = results(output).filter(|(name, value)| match named {
            Some(named) => named.contains(name),
            None => is_number(value) || !has_numbers,
        });
        Self::Wrong { wrong: fields(wrong), from_key }
    }

    /// An output that had passed its checks is replaced by `right`.
    pub fn correcting(verified: &Value, right: &Value) -> Self {
        let differs = |(name, _): &(&str, &Value)| verified.get(name) != right.get(name);
        let corrected = fields(results(right).filter(differs));
        Self::Accepted { corrected, wrong: fields(results(verified).filter(differs)) }
    }
}

fn results(output: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = if let Value::Map(fields) = output { Some(fields.iter()) } else { None };
    let fields = fields.into_iter().flatten().map(|(name, value)| (&**name, value));
    fields.filter(|(name, value)| !is_note(name) && value.to_string().len() <= MAX_VALUE_BYTES)
}

fn fields<'a>(fields: impl Iterator<Item = (&'a str, &'a Value)>) -> TaggedValue {
    TaggedValue(Value::map(fields.map(|(name, value)| (name, value.clone()))))
}

impl Answer {
    pub fn is_acceptance(&self) -> bool {
        matches!(self.verdict, Verdict::Accepted { .. })
    }

    pub fn is_wrong(&self) -> bool {
        matches!(self.verdict, Verdict::Wrong { .. })
    }

    pub fn is_wrong_whatever_the_values(&self) -> bool {
        matches!(self.verdict, Verdict::Wrong { from_key: false, .. })
    }

    /// Whether the output has every value that this answer found wrong.
    pub fn has_wrong_values(&self, output: &Value) -> bool {
        let (Verdict::Accepted { wrong, .. } | Verdict::Wrong { wrong, .. }) = &self.verdict else {
            return false;
        };
        let Value::Map(wrong) = &wrong.0 else { return false };
        // An output may have been renamed since.
        let has = |name: &str, value: &Value| match output.get(name) {
            Some(own) => own == value,
            None => results(output).any(|(_, own)| own == value),
        };
        !wrong.is_empty() && wrong.iter().all(|(name, value)| has(name, value))
    }

    /// An output that is too large to compare here is taken to be the wrong one.
    pub(super) fn finds_wrong(&self, output: &StoredValue) -> bool {
        match output {
            StoredValue::Inline(output) => self.has_wrong_values(&output.0),
            StoredValue::Saved(_) => self.is_wrong(),
        }
    }

    /// The corrections, such as `price 12.50, currency "EUR"`.
    pub fn corrections(&self) -> String {
        let Verdict::Accepted { corrected: TaggedValue(Value::Map(fields)), .. } = &self.verdict
        else {
            return String::new();
        };
        let fields = fields.iter().map(|(name, value)| format!("{name} {}", value.excerpt()));
        fields.collect::<Vec<_>>().join(", ")
    }
}

/// Such as `ana rejected it on 2026-01-31, in the run monday (not sold)`.
impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { by, run, .. } = self;
        match (&self.verdict, self.corrections()) {
            (Verdict::Accepted { .. }, none) if none.is_empty() => write!(f, "{by} accepted it"),
            (Verdict::Accepted { .. }, values) => write!(f, "{by} gave {values}"),
            (Verdict::Rejected, _) => write!(f, "{by} rejected it"),
            (Verdict::Wrong { from_key: false, .. }, _) => write!(f, "{by} found it wrong"),
            (Verdict::Wrong { .. }, _) => write!(f, "an answer key from {by} found it wrong"),
        }?;
        write!(f, " on {:.10}, in the run {run}", self.at)?;
        self.why.as_ref().map_or(Ok(()), |why| write!(f, " ({why})"))
    }
}
