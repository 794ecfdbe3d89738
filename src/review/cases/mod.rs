//! Regression cases: an item's evidence as plain files, with what its task should make of it.

mod run;
mod save;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use self::run::{RegressionResult, run_cases};
pub use self::save::{CaseKind, save_case};
use crate::engine::{EvidenceKind, Reason, Status, TaggedValue, Waiver};
use crate::lesson::Lesson;
use crate::value::Value;

const CASE_FILE: &str = "case.json";

/// The content of a `case.json`.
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
    /// The lessons that it is read with, and the checks that people let it past.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lessons: Vec<Lesson>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    waivers: Vec<Waiver>,
    /// What its judges and models were asked, by stage.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    questions: BTreeMap<String, serde_json::Value>,
    /// The stages with external actions. Those that only compute are run again.
    stages: IndexMap<String, CaseStage>,
}

/// The status and outputs that a case should end with.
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
        let mut outputs = self.output.iter().map(|(name, value)| (name, Value::from(value)));
        outputs.try_for_each(|(name, value)| write!(f, ", {name} {}", value.excerpt()))
    }
}

/// One stage's saved result in a case.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum CaseStage {
    Gathered {
        claimed: Option<bool>,
        evidence: Vec<EvidenceFile>,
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

/// A write's record, before and after.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Readings {
    before: Vec<EvidenceFile>,
    after: Vec<EvidenceFile>,
    written: bool,
}

/// A piece of evidence, as a file beside the case's own.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct EvidenceFile {
    kind: EvidenceKind,
    file: PathBuf,
}

/// Text as part of a file's name.
fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("-").to_lowercase();
    slug[slug.len().saturating_sub(60)..].trim_start_matches('-').to_owned()
}
