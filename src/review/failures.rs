//! The failure log: what went wrong across runs, by cause, and what is worth fixing first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use crate::engine::{CauseId, FailureRecord};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::store::{CauseScore, RunId, Store};
use crate::time::Timestamp;

/// The top of the scales for effect and improvement, which begin at 1.
pub const MAX_POINTS: u8 = 10;

/// One cause of failures in a task, how often it struck, and its score.
#[derive(Serialize)]
pub struct FailureCause {
    pub id: CauseId,
    pub task: String,
    #[serde(flatten)]
    pub failure: FailureRecord,
    /// Items, over all runs.
    pub count: u64,
    pub runs: u64,
    /// One from the latest run that had it.
    pub example: Example,
    pub effect: Option<u8>,
    pub improvement: Option<u8>,
    /// Their product.
    pub priority: Option<u16>,
    pub scored_by: Option<String>,
    pub why: Option<String>,
}

#[derive(Serialize)]
pub struct Example {
    pub run_id: RunId,
    pub key: String,
}

/// Of one task or of all. Scored causes come first, by priority, and then the gravest and commonest.
pub fn failures(store: &Store, task: Option<&str>) -> Result<Vec<FailureCause>, Error> {
    let (snapshot, mut causes) = (store.snapshot()?, BTreeMap::new());
    let scores = snapshot.scores()?;
    let runs = snapshot.runs()?;
    for run in runs.iter().rev().filter(|run| task.is_none_or(|task| run.task == task)) {
        let mut found = BTreeMap::new();
        for (item, count) in snapshot.failed_alike(run.number)? {
            let journal = snapshot.journal(run.number, item)?;
            let state = snapshot.state(run.number, item)?;
            for failure in FailureRecord::all_of(&journal, &state, &run.stages) {
                let (first, total) = found.entry(failure).or_insert((item, 0));
                *first = item.min(*first);
                *total += count;
            }
        }
        for (failure, (item, count)) in found {
            let id = CauseId::of(&(&run.task, &failure));
            let (score, key) = (scores.get(&id), snapshot.item(run.number, item)?.key);
            let cause = causes.entry(id).or_insert_with(|| FailureCause {
                id,
                task: run.task.clone(),
                failure,
                count: 0,
                runs: 0,
                example: Example { run_id: run.id.clone(), key },
                effect: score.map(|score| score.effect),
                improvement: score.map(|score| score.improvement),
                priority: score.map(|score| u16::from(score.effect) * u16::from(score.improvement)),
                scored_by: score.map(|score| score.by.clone()),
                why: score.and_then(|score| score.why.clone()),
            });
            cause.count += count;
            cause.runs += 1;
        }
    }
    let mut causes: Vec<FailureCause> = causes.into_values().collect();
    causes.sort_by_key(|cause| (Reverse(cause.priority), cause.failure.kind, Reverse(cause.count)));
    Ok(causes)
}

/// Scores the cause whose ID begins with `id`.
pub fn score_cause(
    store: &Store,
    id: &str,
    effect: u8,
    improvement: u8,
    reviewer: &Reviewer,
) -> Result<FailureCause, Error> {
    reviewer.ensure_person()?;
    if ![effect, improvement].iter().all(|points| (1..=MAX_POINTS).contains(points)) {
        let message = format!("effect and improvement are each from 1 to {MAX_POINTS}");
        return Err(Error::Usage(message));
    }
    let mut causes = failures(store, None)?;
    causes.retain(|cause| cause.id.to_string().starts_with(id));
    let [cause] = causes.try_into().map_err(|causes: Vec<_>| match causes.len() {
        0 => Error::Usage(format!("no cause has the ID {id}; `counterfoil failures` lists them")),
        _ => Error::Usage(format!("several causes begin with {id:?}; give more of the ID")),
    })?;
    let (by, why) = (reviewer.by.clone(), reviewer.why.clone());
    let score = CauseScore { effect, improvement, at: Timestamp::now(), by, why };
    store.record_score(cause.id, &score)?;
    Ok(cause)
}
