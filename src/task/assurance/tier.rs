//! Assurance tiers: the least that a task must do for its stakes.

use std::fmt;

use serde::Serialize;

use super::control::{USUAL_SPOT_CHECK, percent};
use super::{Capability, CapabilityKind};
use crate::task::toml_tree::{Parsed, TomlEntry};
use crate::task::{Effect, Rung, Task};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Low,
    Standard,
    High,
}

const NAMES: [(&str, Tier); 3] =
    [("low", Tier::Low), ("standard", Tier::Standard), ("high", Tier::High)];

impl Tier {
    /// Refuses a task that is below it.
    pub(super) fn parse(entry: TomlEntry, task: &Task) -> Parsed<Self> {
        let tier = entry.choice(&NAMES)?;
        let mut lacks = tier.lacks_in_proof(task);
        if tier >= Self::Standard {
            lacks.extend(tier.lacks_in_independence(task));
            let writes = Capability::all(task).into_iter().filter(|it| it.writes && !it.skipped);
            lacks.extend(writes.flat_map(|write| tier.lacks_in_care(&write, task)));
        }
        if lacks.is_empty() {
            return Ok(tier);
        }
        Err(entry.error(format!("the task is below its tier, {tier}")).help(lacks.join("\n")))
    }

    fn lacks_in_proof(self, task: &Task) -> Vec<String> {
        let (rung, share) = match self {
            Self::Low => (Rung::Model, 0.0),
            Self::Standard => (Rung::Assertion, 0.1),
            Self::High => (Rung::GroundTruth, 0.25),
        };
        let lacks = [
            (task.done_when.rung < rung).then(|| format!("[done_when] needs rung = \"{rung}\"")),
            (task.done_when.spot_check.unwrap_or(USUAL_SPOT_CHECK) < share)
                .then(|| format!("[done_when] needs spot_check = \"{}\"", percent(share))),
        ];
        lacks.into_iter().flatten().collect()
    }

    fn lacks_in_independence(self, task: &Task) -> Vec<String> {
        let scope = task.scope();
        let stages = task.stages.iter().enumerate().filter(|(_, it)| !it.is_ruled_out(&scope));
        let lacks = stages.filter_map(|(id, stage)| match stage.judge() {
            Some(judge) => (judge.shares_a_model(&task.stages[..id]))
                .map(|why| format!("the judge {} must be independent, but {why}", stage.name)),
            None => (self == Self::High
                && stage.agent_program().is_some()
                && task.constraints.protect.is_empty())
            .then(|| {
                format!(
                    "[constraints] needs `protect`, to keep the checks' files from {}",
                    stage.name
                )
            }),
        });
        lacks.collect()
    }

    fn lacks_in_care(self, write: &Capability, task: &Task) -> Vec<String> {
        const DRAFT: &str = "autonomy = \"draft\"";
        let stage = &task.stages[write.stage];
        let (undo, has_undo) = match stage.agent() {
            _ if write.kind == CapabilityKind::Tool => (None, false),
            Some(agent) => (Some("a `worktree`"), agent.worktree.is_some()),
            None => {
                (Some("an `undo`"), stage.read_back.as_ref().is_some_and(|it| it.undo.is_some()))
            }
        };
        let needs = match self {
            Self::High => vec![
                write.alone.then(|| DRAFT.to_owned()),
                undo.filter(|_| !has_undo && stage.effect != Some(Effect::Once)).map(String::from),
            ],
            _ => vec![
                (write.alone && !has_undo)
                    .then(|| undo.map_or(DRAFT.to_owned(), |undo| format!("{undo}, or {DRAFT}"))),
            ],
        };
        needs.into_iter().flatten().map(|need| format!("{write} needs {need}")).collect()
    }
}

impl fmt::Display for Tier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES.iter().find(|(_, tier)| tier == self).map_or("", |(name, _)| name))
    }
}
