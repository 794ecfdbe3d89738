//! Regression cases: an item's evidence as plain files, with what its task should make of it.

mod run;
mod save;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use self::run::{RegressionResult, run_cases};
pub use self::save::{Expectation, save_case};
use crate::engine::{EvidenceKind, Reason, Status, TaggedValue};
use crate::value::Value;

const CASE_FILE: &str = "case.json";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RegressionCase {
    key: String,
    /// What went wrong, for whoever reads the file.
    #[serde(default)]
    note: Option<String>,
    expect: ExpectedResult,
    #[serde(default)]
    vars: BTreeMap<String, String>,
    item: TaggedValue,
    #[serde(default)]
    previous: TaggedValue,
    #[serde(default)]
    run: TaggedValue,
    /// The stages that reach outside. Those that compute are done afresh.
    stages: IndexMap<String, CaseStage>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectedResult {
    status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    output: IndexMap<String, serde_json::Value>,
}

impl fmt::Display for ExpectedResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status)?;
        self.output
            .iter()
            .try_for_each(|(name, value)| write!(f, ", {name} {}", Value::from(value).excerpt()))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum CaseStage {
    Gathered {
        claimed: Option<bool>,
        evidence: Vec<File>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        read_back: Option<Readings>,
    },
    Skipped,
    FellBack {
        refuted: bool,
    },
    UnknownWrite {
        refuted: bool,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Readings {
    before: Vec<File>,
    after: Vec<File>,
    written: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    kind: EvidenceKind,
    file: PathBuf,
}

/// Text as part of a file's name.
fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("-").to_lowercase();
    slug[slug.len().saturating_sub(60)..].trim_start_matches('-').to_owned()
}
