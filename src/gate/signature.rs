//! A reviewer's signature of one exact diff.

use serde::{Deserialize, Serialize};

use super::git::Repo;
use super::journal::{self, GateEntry, GateJournal};
use super::{GitDiff, vague_text};
use crate::credentials::Mask;
use crate::engine::Status;
use crate::error::Error;
use crate::executor::Reviewer;
use crate::hash::Hash;
use crate::store::RunId;
use crate::value::Value;

/// What coding agents put in the environment of the commands that they run.
const AGENT_VARIABLES: [&str; 7] = [
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CODEX_SANDBOX",
    "CODEX_THREAD_ID",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "AI_AGENT",
];

/// Who signed which diff.
#[derive(Serialize, Deserialize)]
pub struct Signed {
    diff: String,
    base: Option<String>,
    tree: Hash,
    pub by: String,
    why: Option<String>,
}

impl GateEntry for Signed {
    const NAME: &'static str = "signature";
    const TASK: &'static str = r#"
goal = "Keep who signed which diff."
stage = [
  { name = "signed", effect = "read", custom.name = "recall" },
  { name = "present", effect = "read", custom = { name = "recall", with.attachment = true } },
]
[done_when]
output = { diff = "signed.diff", by = "signed.by" }
checks.as_read = "signed.diff == present.diff"
"#;
    const MUST_PASS: bool = true;
}

/// Signs the diff with this ID, which must be the project's diff as it is now.
pub async fn sign(diff: &GitDiff<'_>, id: &str, reviewer: Reviewer) -> Result<RunId, Error> {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let variable = AGENT_VARIABLES.into_iter().find(is_set);
    if variable.is_some() || crate::process::started_by_agent() {
        let clue = variable.map(|name| format!(" ({name} is set)")).unwrap_or_default();
        return Err(Error::Usage(format!(
            "an agent started this process{clue}, and an agent cannot sign; \
             a person signs from a terminal of their own"
        )));
    }
    if !vague_text::is_name(&reviewer.by) {
        return Err(Error::usage("a signature needs a name: give one with --by NAME"));
    }
    let Reviewer { by, why, .. } = reviewer;
    let (base, tree) = (diff.base.clone(), diff.tree.hash());
    let signed = Signed { diff: id.to_owned(), base, tree, by, why };
    let present = Value::map([
        ("diff", diff.id().into()),
        ("patch", Mask::new().apply(diff.patch()?.as_bytes()).into()),
    ]);
    match GateJournal::open(diff.project)?.save(&signed, present).await? {
        (run, result) if result.status == Status::Verified => Ok(run),
        _ => Err(Error::Usage(format!(
            "the diff is not {id}, or has changed since; read it again with `counterfoil sign`"
        ))),
    }
}

/// A signature of this diff. It still holds once part of the diff is committed or pushed.
pub fn find(diff: &GitDiff) -> Result<Option<(RunId, Signed)>, Error> {
    let (git, tree) = (Repo(&diff.project.root), diff.tree.hash());
    let covers = |signed: &Signed| match (&signed.base, &diff.base) {
        (Some(then), Some(now)) if then != now => {
            git.is_ancestor(then, now)
                || git.text(&["cat-file", "-t", then]).is_ok_and(|kind| kind == "tree")
        }
        (then, now) => then == now,
    };
    let mut signatures = journal::entries::<Signed>(diff.project)?.into_iter();
    Ok(signatures.find(|(_, signed)| signed.tree == tree && covers(signed)))
}
