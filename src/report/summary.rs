//! A run's counts, rates and causes.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use super::pipeline::{escalation_if_stale, has_rows_to_take, outdated_items};
use super::{Cost, FinallyReport, MonitorReading, PooledAccuracy, SpotCheck, accuracy, monitors};
use crate::engine::{Cause, Reason, Status, Tally};
use crate::error::Error;
use crate::store::{LessonNote, RunHeader, RunId, Store};

/// How a run stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The run's name.
    pub run_id: RunId,
    /// Its task's name.
    pub task: String,
    /// Whether it is still going.
    pub state: RunState,
    /// Whether it is finished, with its items, its inputs and its `[[finally]]` all verified or accepted.
    pub success: bool,
    /// When it was started, in RFC 3339.
    pub started: String,
    /// Its items, by status.
    pub items: Counts,
    /// Its rates, over finished items.
    pub rates: Rates,
    /// What may be claimed of its accuracy, in words. `None` until somebody has looked.
    pub accuracy: Option<String>,
    /// Which of its verified items were looked at.
    pub spot_check: SpotCheck,
    /// The spot-checks of all runs of its task. `None` until somebody has looked.
    pub pooled: Option<PooledAccuracy>,
    /// Each time that its criteria were changed after it began.
    pub criteria_changes: Vec<CriteriaChange>,
    /// Why items need a person, the commonest first.
    pub causes: Vec<CauseCount>,
    /// The earlier runs that had made `once` writes, which this run therefore did not send.
    pub reused_writes: Vec<ReusedWrites>,
    /// The hosts for which the task ignores robots.txt.
    pub robots_waived: Vec<String>,
    /// Constraints that were not enforced for some of it, as the user allowed.
    pub unenforced: Vec<String>,
    /// The hosts that are being waited for, or that stayed down, while it is unfinished.
    pub hosts_down: Vec<String>,
    /// What its agents and judges used up, if it has any.
    pub cost: Option<Cost>,
    /// What its task's monitors show.
    pub monitors: Vec<MonitorReading>,
    /// The names of its task's outputs.
    pub outputs: Vec<String>,
    /// The run that it goes on from, if it was started with `--from`.
    pub continues: Option<RunId>,
    /// How many of its verified items were carried over from there.
    pub carried: u64,
    /// The run of the task that gives its inputs, if one does.
    pub inputs: Option<Box<Report>>,
    /// How many of its items have a row that this task no longer gives.
    pub outdated: u64,
    /// Its `[[finally]]`, if its task has one.
    pub finally: Option<FinallyReport>,
}

/// Whether a run is still going.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunState {
    /// A process is working on it.
    Running,
    /// It has work left, and no process.
    Interrupted,
    /// Every item has a result, and no other part of it has work left.
    Finished,
}

/// A run's items, by status.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// All of them.
    pub total: u64,
    /// Not finished.
    pub pending: u64,
    /// Proved by their checks.
    pub verified: u64,
    /// Waiting for a person.
    pub needs_human: u64,
    /// Accepted by a person.
    pub accepted: u64,
    /// Rejected by a person.
    pub rejected: u64,
}

/// Shares of a run's finished items.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Rates {
    /// Verified with no failed attempt.
    pub first_pass: Rate,
    /// Verified.
    pub verified: Rate,
    /// Failed a check, or had nothing to extract, after the work claimed success.
    pub false_success: Rate,
    /// Went to a person.
    pub escalation: Rate,
    /// Verified, and then found wrong. `None` until somebody has looked.
    pub escaped: Option<Rate>,
}

/// A count, and what it is a share of.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rate {
    /// The items that count.
    pub count: u64,
    /// The items looked at.
    pub of: u64,
    /// From 0 to 1, or `None` when there are no items to look at.
    pub rate: Option<f64>,
    /// For a rate that comes from a sample, the lower end of its 95% Wilson interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub low: Option<f64>,
    /// The upper end of that interval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub high: Option<f64>,
}

impl Rate {
    pub(crate) fn new(count: u64, of: u64) -> Self {
        Self { count, of, rate: (of > 0).then(|| count as f64 / of as f64), low: None, high: None }
    }
}

impl Rates {
    pub(super) fn of(tally: &Tally) -> Self {
        let rate = |count| Rate::new(count, tally.finished());
        Self {
            first_pass: rate(tally.first_pass),
            verified: rate(tally.verified),
            false_success: rate(tally.false_success),
            escalation: rate(tally.escalated),
            escaped: (tally.measured > 0).then(|| Rate::sampled(tally.escaped, tally.measured)),
        }
    }
}

/// A person's change to the checks, rules, extraction, outputs or lessons of a run that had begun.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CriteriaChange {
    /// When, in RFC 3339.
    pub at: String,
    /// Who made it.
    pub by: String,
    /// Their reason.
    pub why: String,
    /// What differs, in words.
    pub changes: Vec<String>,
}

/// Items that need a person for one cause.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CauseCount {
    /// How many.
    pub count: u64,
    /// Their reason.
    pub reason: Reason,
    /// The stage at which they stopped, if it was at one.
    pub stage: Option<String>,
    /// The check that failed, or a few words such as `HTTP 404`.
    pub cause: String,
}

/// Items whose `once` write was not sent, because one earlier run had made it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ReusedWrites {
    /// How many items.
    pub count: u64,
    /// The earlier run.
    pub run_id: String,
}

impl Report {
    pub(crate) fn headline(&self) -> String {
        let Counts { total, pending, verified, needs_human, accepted, rejected } = self.items;
        let others = [(accepted, "accepted"), (rejected, "rejected"), (pending, "pending")];
        let others = others.into_iter().filter(|(count, _)| *count > 0);
        let others: String = others.map(|(count, status)| format!(", {count} {status}")).collect();
        let reused = match self.reused_writes.iter().map(|reused| reused.count).sum::<u64>() {
            0 => String::new(),
            count => format!(" Not sent, because an earlier run made the write: {count}."),
        };
        let mut parts = String::new();
        if let Some(from) = self.continues.as_ref() {
            parts += format!(" Carried over from {from}: {}.", self.carried).as_str();
        }
        if let Some(Counts { total, verified, .. }) = self.inputs.as_ref().map(|it| it.items) {
            parts += format!(" Inputs: {verified} of {total} verified.").as_str();
        }
        parts.extend(self.finally.as_ref().map(|finally| format!(" Finally: {}.", finally.state)));
        format!(
            "Run {}, {}: {verified} of {total} verified, {needs_human} for a person{others}.{reused}{parts}",
            self.run_id, self.state
        )
    }
}

impl fmt::Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Interrupted => "interrupted",
            Self::Finished => "finished",
        })
    }
}

impl Store {
    /// The report of a run, by default the latest.
    pub fn report(&self, run: Option<&RunId>) -> Result<Report, Error> {
        report_of(self, self.find_run(run)?)
    }

    /// The report of every run, the oldest first.
    pub fn runs(&self) -> Result<Vec<Report>, Error> {
        self.snapshot()?.runs()?.into_iter().map(|run| report_of(self, run)).collect()
    }
}

fn report_of(store: &Store, run: RunHeader) -> Result<Report, Error> {
    // Asked first, so that a run which ends just now is not taken for interrupted.
    let running = store.is_running(run.id.as_str());
    let snapshot = store.snapshot()?;
    let mut tally = snapshot.tally(run.number)?;
    if tally.verified + tally.accepted > 0
        && let Some(stale) = escalation_if_stale(&snapshot, &run)?
    {
        let state = snapshot.state(run.number, 0)?;
        let mut shown = state.clone();
        (shown.status, shown.escalation) = (Status::NeedsHuman, Some(stale));
        tally.replace(&state, &shown);
    }
    let (total, of) = (u64::from(run.total), tally.finished());
    let changes = snapshot.task_revisions(run.number)?.into_iter().map(|old| CriteriaChange {
        at: old.at.to_string(),
        by: old.by,
        why: old.why,
        changes: old.changes,
    });
    let notes = snapshot.lesson_notes(run.number)?.into_iter();
    let notes = notes.map(|LessonNote { at, by, why, changes }| CriteriaChange {
        at: at.to_string(),
        by,
        why,
        changes,
    });
    let mut criteria_changes: Vec<CriteriaChange> = changes.chain(notes).collect();
    criteria_changes.sort_by(|one, other| one.at.cmp(&other.at));
    let causes = tally.causes.iter().map(|(cause, &count)| {
        let Cause { reason, stage, label } = cause.clone();
        CauseCount { count, reason, stage, cause: label }
    });
    let mut causes: Vec<CauseCount> = causes.collect();
    causes.sort_by_key(|cause| Reverse(cause.count));
    let executions = snapshot.executions(run.number)?;
    let down = executions.last().filter(|_| of < total).map(|last| last.hosts_down.clone());
    let unenforced: BTreeSet<String> =
        executions.into_iter().flat_map(|it| it.unenforced).collect();
    let reused = tally.reused.clone().into_iter();
    let inputs = snapshot.parent(&run)?.map(|parent| report_of(store, parent)).transpose()?;
    let (finally, finally_is_due) = FinallyReport::of(&snapshot, &run)?.unzip();
    let is_finished = of == total
        && !run.listing
        && inputs.as_ref().is_none_or(|inputs| inputs.state == RunState::Finished)
        && !has_rows_to_take(&snapshot, &run)?
        && finally_is_due != Some(true);
    let outdated = outdated_items(&snapshot, &run)?.len() as u64;
    Ok(Report {
        success: is_finished
            && tally.needs_human + tally.rejected + outdated == 0
            && inputs.as_ref().is_none_or(|inputs| inputs.success)
            && finally.as_ref().is_none_or(|finally| finally.state.is_success()),
        inputs: inputs.map(Box::new),
        outdated,
        finally,
        continues: run.links.inherited.and(run.links.continues.last()).map(|(id, _)| id.clone()),
        carried: tally.carried,
        hosts_down: down.into_iter().flatten().collect(),
        cost: Cost::of(snapshot.spent(&run)?, tally.verified),
        monitors: monitors::readings(&snapshot, &run)?,
        pooled: PooledAccuracy::of(&snapshot, &run)?,
        run_id: run.id,
        task: run.task,
        outputs: run.outputs,
        state: match (is_finished, running) {
            (true, _) => RunState::Finished,
            (false, true) => RunState::Running,
            (false, false) => RunState::Interrupted,
        },
        started: run.started.to_string(),
        items: Counts {
            total,
            pending: total - of,
            verified: tally.verified,
            needs_human: tally.needs_human,
            accepted: tally.accepted,
            rejected: tally.rejected,
        },
        rates: Rates::of(&tally),
        accuracy: accuracy::claim(&tally),
        spot_check: SpotCheck::of(&tally),
        criteria_changes,
        causes,
        reused_writes: reused.map(|(run_id, count)| ReusedWrites { count, run_id }).collect(),
        robots_waived: run.robots_waived,
        unenforced: unenforced.into_iter().collect(),
    })
}
