//! Assurance tiers: the least that a task must do for its stakes.

use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};

use super::control::{DEFAULT_SPOT_CHECK, percent};
use super::{Capability, CapabilityKind};
use crate::task::toml_tree::{Parsed, TomlEntry};
use crate::task::{Effect, Rung, Stage, Task};

/// How much is at stake in a task, which sets the minimum of proof and care.
#[derive(
    Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Display, IntoStaticStr, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Tier {
    Low,
    Standard,
    High,
}

impl Tier {
    /// Refuses a task that is below it.
    pub(super) fn parse(entry: TomlEntry, task: &Task) -> Parsed<Self> {
        let tier = entry.variant::<Self>()?;
        let mut unmet = tier.unmet_for_proof(task);
        if tier >= Self::Standard {
            unmet.extend(tier.unmet_for_independence(task));
            let writes = Capability::all(task).into_iter().filter(|it| it.writes && !it.skipped);
            unmet.extend(writes.flat_map(|write| tier.unmet_for_write(&write, task)));
        }
        if unmet.is_empty() {
            return Ok(tier);
        }
        Err(entry.error(format!("the task is below its tier, {tier}")).help(unmet.join("\n")))
    }

    fn unmet_for_proof(self, task: &Task) -> Vec<String> {
        let (rung, share) = match self {
            Self::Low => (Rung::Model, 0.0),
            Self::Standard => (Rung::Assertion, 0.1),
            Self::High => (Rung::GroundTruth, 0.25),
        };
        let unmet = [
            (task.done_when.rung < rung).then(|| format!("[done_when] needs rung = \"{rung}\"")),
            (task.done_when.spot_check.unwrap_or(DEFAULT_SPOT_CHECK) < share)
                .then(|| format!("[done_when] needs spot_check = \"{}\"", percent(share))),
        ];
        unmet.into_iter().flatten().collect()
    }

    fn unmet_for_independence(self, task: &Task) -> Vec<String> {
        let scope = task.scope();
        let stages = task.stages.iter().enumerate().filter(|(_, it)| !it.is_ruled_out(&scope));
        let unprotected = self == Self::High && task.constraints.protect.is_empty();
        let unmet = stages.filter_map(|(id, stage @ Stage { name, .. })| match stage.judge() {
            Some(judge) => (judge.shares_a_model(&task.stages[..id]))
                .map(|why| format!("the judge {name} must be independent, but {why}")),
            None if unprotected && stage.agent_program().is_some() => Some(format!(
                "[constraints] needs `protect`, to keep the checks' files from {name}"
            )),
            None => None,
        });
        unmet.collect()
    }

    fn unmet_for_write(self, write: &Capability, task: &Task) -> Vec<String> {
        const DRAFT: &str = "autonomy = \"draft\"";
        let stage = &task.stages[write.stage];
        let (undo, has_undo) = match stage.agent() {
            _ if write.kind == CapabilityKind::Tool => (None, false),
            Some(agent) => (Some("a `worktree`"), agent.worktree.is_some()),
            None => {
                (Some("an `undo`"), stage.read_back.as_ref().is_some_and(|it| it.undo.is_some()))
            }
        };
        let mut needs = Vec::new();
        if self == Self::High {
            needs.extend(write.alone.then(|| DRAFT.to_owned()));
            if !has_undo && stage.effect != Some(Effect::Once) {
                needs.extend(undo.map(String::from));
            }
        } else if write.alone && !has_undo {
            needs.push(undo.map_or(DRAFT.to_owned(), |undo| format!("{undo}, or {DRAFT}")));
        }
        needs.iter().map(|need| format!("{write} needs {need}")).collect()
    }
}
