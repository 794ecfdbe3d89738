//! What an agent says of its own work.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::engine::{Fault, FaultKind, Reason};
use crate::model::json_within;
use crate::value::shorten;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Word {
    Done,
    Failed,
    NeedsHuman,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Claim {
    pub claim: Word,
    /// The change that it declares, or why it could not make one.
    pub summary: String,
    /// With its numbers as they were written.
    pub output: Option<Box<RawValue>>,
    /// What it says that it did not do or check.
    pub limits: Vec<String>,
}

/// A claim as agents print it. Only `claim` is required, and no odd field spoils the rest.
#[derive(Deserialize)]
pub(super) struct Printed {
    claim: Json,
    #[serde(default)]
    summary: Json,
    output: Option<Box<RawValue>>,
    #[serde(default)]
    limits: Json,
    #[serde(default)]
    pub cost_usd: Json,
    #[serde(default)]
    pub tokens: Json,
    #[serde(default)]
    pub turns: Json,
}

impl Printed {
    /// The last claim in the text that begins a line.
    pub fn within(text: &str) -> Option<Self> {
        const MOST_TRIED: usize = 200;
        let text = text.trim_start_matches('\u{feff}').trim();
        let starts = text.rmatch_indices('{').map(|(at, _)| at);
        let starts = starts
            .filter(|at| *at == 0 || text[..*at].trim_end_matches([' ', '\t']).ends_with('\n'));
        let found = starts.take(MOST_TRIED).find_map(|at| {
            serde_json::Deserializer::from_str(&text[at..]).into_iter().next()?.ok()
        });
        json_within(text).ok().or(found)
    }
}

impl Claim {
    /// What an agent that ended well claims by this text: success, unless it says otherwise.
    pub fn in_text(text: &str) -> Self {
        let Some(printed) = Printed::within(text) else {
            let last = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
            return Self::new(Word::Done, last);
        };
        let words = |json: &Json| json.as_str().map_or_else(|| json.to_string(), String::from);
        let summary =
            Some(&printed.summary).filter(|it| !it.is_null()).map(words).unwrap_or_default();
        let (word, summary) =
            match words(&printed.claim).trim().to_lowercase().replace([' ', '-'], "_").as_str() {
                "done" | "success" | "true" => (Word::Done, summary),
                "failed" | "false" => (Word::Failed, summary),
                "needs_human" => (Word::NeedsHuman, summary),
                _ => (
                    Word::Failed,
                    format!(
                        "its claim was {}, not done, failed or needs_human. {summary}",
                        printed.claim
                    ),
                ),
            };
        let limits = match &printed.limits {
            Json::Null => Vec::new(),
            Json::Array(limits) => limits.iter().map(words).collect(),
            limit => vec![words(limit)],
        };
        Self { output: printed.output, limits, ..Self::new(word, &summary) }
    }

    pub fn new(claim: Word, summary: &str) -> Self {
        Self { claim, summary: shorten(summary.trim(), 2000), output: None, limits: Vec::new() }
    }

    pub fn fault(&self) -> Option<Fault> {
        let why =
            if self.summary.is_empty() { String::new() } else { format!(": {}", self.summary) };
        match self.claim {
            Word::Done => None,
            Word::Failed => Some(Fault::new(
                FaultKind::ActionError,
                "agent failed",
                format!("The agent did not finish{why}"),
            )),
            Word::NeedsHuman => Some(Fault::new(
                FaultKind::Rule(Reason::HandedOver),
                "agent asked",
                format!("The agent asks for a person{why}"),
            )),
        }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::NeedsHuman => "needs_human",
        })
    }
}
