//! What an agent says of its own work.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::engine::{Fault, FaultKind, Reason};
use crate::text::shorten;

/// Whether an agent says that it finished, failed or needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum ClaimKind {
    Done,
    Failed,
    NeedsHuman,
}

/// What an agent says of its own work. It is not evidence.
#[derive(Debug, Serialize, Deserialize)]
pub struct Claim {
    pub claim: ClaimKind,
    /// The change that it declares, or why it could not make one.
    pub summary: String,
    /// With its numbers as they were written.
    pub output: Option<Box<RawValue>>,
    /// What it says that it did not do or check.
    pub limits: Vec<String>,
}

/// A claim as agents print it. Only `claim` is required, and no odd field spoils the rest.
#[derive(Default, Deserialize)]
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
    /// The last claim in the text that is not inside another JSON object.
    pub fn within(text: &str) -> Option<Self> {
        static OBJECT: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"\{\s*["']"#).ok());
        // Objects that never close would otherwise each be read to the end of the text.
        let (mut rest, mut last, mut budget) = (text, None, text.len().saturating_mul(8));
        while let Some(start) = OBJECT.as_ref()?.find(rest) {
            rest = &rest[start.start()..];
            let mut reader = rest.as_bytes();
            let object = (budget > 0).then(|| {
                IgnoredAny::deserialize(&mut serde_json::Deserializer::from_reader(&mut reader))
            });
            let read = rest.len() - reader.len();
            budget = budget.saturating_sub(read);
            let (found, length) = match object.and_then(Result::ok).and(rest.get(..read)) {
                Some(object) => {
                    (serde_json::from_str(object).ok().or_else(|| Self::malformed(object)), read)
                }
                None => (Self::malformed(rest), 1),
            };
            // An agent may echo its prompt, which shows the form.
            last = found.filter(|it: &Self| it.claim != "...").or(last);
            rest = &rest[length..];
        }
        last
    }

    /// The kind of a claim that is not quite JSON, so that a request for a person is not lost.
    fn malformed(text: &str) -> Option<Self> {
        static CLAIM: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#"^\{\s*["']claim["']\s*:\s*["']?([A-Za-z_ -]+)"#).ok());
        let (_, [word]) = CLAIM.as_ref()?.captures(text)?.extract();
        let line: String = text.chars().take(500).take_while(|c| *c != '\n').collect();
        Some(Self { claim: word.into(), summary: line.into(), ..Self::default() })
    }
}

impl Claim {
    /// What an agent that ended well claims by this text: success, unless it says otherwise.
    pub fn in_text(text: &str) -> Self {
        let Some(printed) = Printed::within(text) else {
            let last = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
            let bare = last.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
            let kind = match bare.strip_prefix("claim") {
                Some(rest) if rest.starts_with("needshuman") => ClaimKind::NeedsHuman,
                Some(rest) if rest.starts_with("failed") => ClaimKind::Failed,
                _ => ClaimKind::Done,
            };
            return Self::new(kind, last);
        };
        let words = |json: &Json| json.as_str().map_or_else(|| json.to_string(), String::from);
        let summary =
            Some(&printed.summary).filter(|it| !it.is_null()).map(words).unwrap_or_default();
        let word = words(&printed.claim).trim().to_lowercase().replace([' ', '-'], "_");
        let (kind, summary) = match word.as_str() {
            "done" | "success" | "true" => (ClaimKind::Done, summary),
            "failed" | "false" => (ClaimKind::Failed, summary),
            "needs_human" => (ClaimKind::NeedsHuman, summary),
            _ => {
                let why =
                    format!("its claim was {}, not done, failed or needs_human", printed.claim);
                (ClaimKind::Failed, format!("{why}. {summary}"))
            }
        };
        let limits = match &printed.limits {
            Json::Null => Vec::new(),
            Json::Array(limits) => limits.iter().map(words).collect(),
            limit => vec![words(limit)],
        };
        Self { output: printed.output, limits, ..Self::new(kind, &summary) }
    }

    pub fn new(claim: ClaimKind, summary: &str) -> Self {
        Self { claim, summary: shorten(summary.trim(), 2000), output: None, limits: Vec::new() }
    }

    pub fn fault(&self) -> Option<Fault> {
        let (kind, label, what) = match self.claim {
            ClaimKind::Done => return None,
            ClaimKind::Failed => (FaultKind::ActionError, "agent failed", "did not finish"),
            ClaimKind::NeedsHuman => {
                (FaultKind::Rule(Reason::HandedOver), "agent asked", "asks for a person")
            }
        };
        let colon = if self.summary.is_empty() { "" } else { ": " };
        Some(Fault::new(kind, label, format!("The agent {what}{colon}{}", self.summary)))
    }
}
