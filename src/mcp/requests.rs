//! The tools' parameters. Their comments are what an agent reads.

use std::collections::BTreeMap;

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;

/// The parameters of `check_task` and `run_task`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunParams {
    /// A task file, from the project's root, or the name of a bundled task.
    pub task: String,
    /// A file of items, in place of the task's own.
    input: Option<String>,
    /// That file's encoding, such as "windows-1252", if it is not UTF-8.
    encoding: Option<String>,
    /// Values in place of the defaults of the task's variables.
    #[serde(default)]
    vars: BTreeMap<String, String>,
    /// When running: a name for the run. If a run has that name, it is resumed.
    run_id: Option<String>,
    /// When running: stop after a time such as "5m". The run can be resumed.
    deadline: Option<String>,
}

impl RunParams {
    /// Each value is joined to its option or follows `--`, so that none can be an option itself.
    fn words(&self, mut words: Vec<String>) -> Vec<String> {
        words.extend(self.input.iter().map(|input| format!("--input={input}")));
        words.extend(self.encoding.iter().map(|encoding| format!("--encoding={encoding}")));
        words.extend(self.vars.iter().map(|(name, value)| format!("--var={name}={value}")));
        words.extend(["--".to_owned(), self.task.clone()]);
        words
    }

    pub fn to_check(&self) -> Vec<String> {
        self.words(vec!["check".to_owned()])
    }

    pub fn to_run(&self) -> Vec<String> {
        let mut words = Vec::from(["run", "--format=json", "--quiet"].map(String::from));
        words.extend(self.run_id.iter().map(|id| format!("--run-id={id}")));
        words.extend(self.deadline.iter().map(|time| format!("--deadline={time}")));
        self.words(words)
    }
}

/// The parameters of `results`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResultsParams {
    /// By default, the latest run.
    pub run_id: Option<String>,
    /// Only the items with this status.
    #[schemars(extend("enum" = ["PENDING", "VERIFIED", "NEEDS_HUMAN", "ACCEPTED", "REJECTED", null]))]
    pub status: Option<String>,
    /// How many items to skip.
    #[serde(default)]
    pub offset: usize,
    /// How many items to give: 50, or up to 200.
    pub limit: Option<usize>,
}

/// The parameters of `show_item`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ItemParams {
    /// The item's key.
    pub key: String,
    /// By default, the latest run.
    pub run_id: Option<String>,
}

/// The parameters of `evidence`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EvidenceParams {
    /// A hash from `show_item`, or the start of it.
    pub hash: String,
    /// The `next_offset` of the last answer, to read the next part.
    #[serde(default)]
    pub offset: usize,
}

/// The parameters of `exec`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExecParams {
    /// The program and its arguments, such as ["cargo", "test"] or ["sh", "-c", "cd web && npm test"].
    pub command: Vec<String>,
}

/// The parameters of `gate`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateParams {
    /// By default, .verify.json.
    pub file: Option<String>,
}

/// The parameters of `status`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusParams {
    /// The task that says whether the work is done. By default, that of the project's settings.
    pub task: Option<String>,
}
