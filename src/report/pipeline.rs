//! How the parts of a pipeline stand: the run of its inputs, and its `[[finally]]`.

use serde::Serialize;

use super::ItemResult;
use crate::engine::{Escalation, ItemNo, Reason, Status};
use crate::store::{FinallyPlan, RunHeader, RunId, Snapshot, StoreResult};
use crate::value::Fields;

/// How a run's `[[finally]]` stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FinallyReport {
    /// Whether it has run, and how that ended.
    pub state: FinallyState,
    /// The run that holds its latest work, as one item with the key `finally`.
    pub run_id: Option<RunId>,
    /// What it waits for, or what went wrong.
    pub detail: Option<String>,
    /// What its `set` stages computed. Empty unless it is verified or accepted.
    pub output: Fields,
}

/// Where a `[[finally]]` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum FinallyState {
    /// It has not run, because some of the items are missing.
    Waiting,
    /// A resume will begin it, or go on with it.
    Pending,
    /// The `when` of each of its stages was false.
    Skipped,
    /// It has run, and the items have changed since.
    Stale,
    /// Its checks passed.
    Verified,
    /// It reported success and has no check, or a person accepted it.
    Accepted,
    /// It failed, or waits for approval.
    NeedsHuman,
    /// A person rejected it.
    Rejected,
}

impl FinallyState {
    pub(crate) fn is_success(self) -> bool {
        matches!(self, Self::Skipped | Self::Verified | Self::Accepted)
    }
}

impl FinallyReport {
    /// With whether a resume has work to do for it.
    pub(super) fn of(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<Option<(Self, bool)>> {
        let Some(link) = &run.links.finally else { return Ok(None) };
        let (revision, latest) = (snapshot.revision(run)?, snapshot.finally(run)?);
        let plan = link.plan.as_ref().filter(|(at, _)| *at == revision).map(|(_, plan)| plan);
        let run_id = latest.as_ref().map(|latest| latest.id.clone());
        let current = latest.as_ref().filter(|latest| Some(&latest.id) == link.runs.last());
        let held = if latest.is_some() { FinallyState::Stale } else { FinallyState::Waiting };
        let mut output = Fields::new();
        let (state, detail) = match (plan, current) {
            (Some(FinallyPlan::Wait { why }), _) => (held, Some(why.clone())),
            (Some(FinallyPlan::Skip), _) if latest.is_none() => (FinallyState::Skipped, None),
            (Some(FinallyPlan::Run), Some(current)) => {
                let result = ItemResult::read(snapshot, current, 0)?;
                if result.status.has_output() {
                    output = result.output;
                }
                (state_of(result.status), result.detail)
            }
            _ if latest.is_some() => {
                (held, Some("The items have changed since it ran.".to_owned()))
            }
            _ => (FinallyState::Pending, None),
        };
        let is_due = plan.is_none()
            || state == FinallyState::Pending
            || (plan == Some(&FinallyPlan::Run) && current.is_none());
        Ok(Some((Self { state, run_id, detail, output }, is_due)))
    }
}

/// If `run` is a `[[finally]]` over items that have changed since, why its item needs a person.
pub(super) fn escalation_if_stale(
    snapshot: &Snapshot,
    run: &RunHeader,
) -> StoreResult<Option<Escalation>> {
    let Some(whole) = snapshot.owner(run)? else { return Ok(None) };
    let link = whole.links.finally.as_ref().filter(|link| link.runs.contains(&run.id));
    let Some((link, last)) = link.and_then(|link| Some((link, link.runs.last()?))) else {
        return Ok(None);
    };
    let is_due = link.plan != Some((snapshot.revision(&whole)?, FinallyPlan::Run));
    let next_step = match (*last == run.id, is_due) {
        (true, false) => return Ok(None),
        (true, true) => format!("`resume -r {}` runs it again.", whole.id),
        (false, _) => format!("The run {last} replaces it."),
    };
    let detail = format!("The items have changed since it ran. {next_step}");
    Ok(Some(Escalation::new(Reason::Constraint, None, "stale", detail)))
}

fn state_of(status: Status) -> FinallyState {
    match status {
        Status::Pending => FinallyState::Pending,
        Status::Verified => FinallyState::Verified,
        Status::NeedsHuman => FinallyState::NeedsHuman,
        Status::Accepted => FinallyState::Accepted,
        Status::Rejected => FinallyState::Rejected,
    }
}

/// Whether the parent's results have changed since the run last took its rows from them.
pub fn has_rows_to_take(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<bool> {
    let Some((link, parent)) = run.links.parent.as_ref().zip(snapshot.parent(run)?) else {
        return Ok(false);
    };
    Ok(link.revision != Some(snapshot.revision(&parent)?))
}

/// The items whose rows the parent no longer gives, and that are not rejected.
pub fn outdated_items(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<Vec<ItemNo>> {
    let mut items = Vec::new();
    for &item in run.links.parent.iter().flat_map(|parent| &parent.outdated) {
        if snapshot.state(run.number, item)?.status != Status::Rejected {
            items.push(item);
        }
    }
    Ok(items)
}

/// Whether every item of its parents is verified, and its `[[finally]]` too, where it has those.
pub fn parts_are_verified(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<bool> {
    let finally = FinallyReport::of(snapshot, run)?;
    if finally.is_some_and(|(finally, _)| !finally.state.is_success()) {
        return Ok(false);
    }
    let Some(parent) = snapshot.parent(run)? else { return Ok(true) };
    Ok(snapshot.tally(parent.number)?.verified == u64::from(parent.total)
        && !has_rows_to_take(snapshot, run)?
        && outdated_items(snapshot, run)?.is_empty()
        && parts_are_verified(snapshot, &parent)?)
}
