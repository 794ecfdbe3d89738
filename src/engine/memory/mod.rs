//! What is kept about an item from one run to the next, and how a run's results change it.

mod answer;
mod situation;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::answer::{Answer, Verdict};
pub use self::situation::{Facts, FailedCheck, PROBLEM, Situation, fact};
use super::{CauseId, EvidenceRef, ItemState, Status, StoredValue};
use crate::time::Timestamp;

/// The older ones stand in when the latest is found wrong or taken back.
const MAX_OBSERVATIONS: usize = 3;
const MAX_ANSWERS: usize = 4;

/// What a task remembers about one key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemMemory {
    /// The latest observed comes last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    observations: Vec<Observation>,
    /// The latest given comes last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    answers: Vec<Answer>,
    /// Why it last needed a person, and the first run in a row in which it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting: Option<(CauseId, String)>,
    /// By run: the evidence behind its entries, from runs that have been removed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    evidence: BTreeMap<String, Vec<EvidenceRef>>,
}

/// An output that was verified or accepted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub run: String,
    pub at: Timestamp,
    pub output: StoredValue,
}

impl ItemMemory {
    pub fn has_answers(&self) -> bool {
        !self.answers.is_empty()
    }

    /// The last output from another run than `run`, unless it was found wrong.
    pub fn previous(&self, run: &str) -> Option<&Observation> {
        self.before(run, Timestamp(i64::MAX))
    }

    /// As [`Self::previous`], for a run that goes on from others, and so is one with them.
    pub fn previous_to_all(&self, is_own_run: impl Fn(&str) -> bool) -> Option<&Observation> {
        self.observations.iter().rfind(|seen| !is_own_run(&seen.run) && !self.was_found_wrong(seen))
    }

    /// As [`Self::previous`], of those that were observed by `time`.
    pub fn before(&self, run: &str, time: Timestamp) -> Option<&Observation> {
        let mut earlier =
            self.observations.iter().filter(|seen| seen.run != run && seen.at <= time);
        earlier.rfind(|seen| !self.was_found_wrong(seen))
    }

    pub fn was_found_wrong(&self, seen: &Observation) -> bool {
        let accepts_it = |answer: &Answer| answer.run == seen.run && answer.is_acceptance();
        let mut since = self.answers.iter().rev().take_while(|answer| !accepts_it(answer));
        since.any(|answer| answer.at >= seen.at && answer.finds_wrong(&seen.output))
    }

    /// Whether the last run before `run` left it waiting or rejected.
    pub fn was_missing(&self, run: &str) -> bool {
        let last_seen = self.observations.last().map(|seen| seen.at);
        let is_rejection = |answer: &Answer| {
            answer.verdict == Verdict::Rejected && answer.run != run && Some(answer.at) >= last_seen
        };
        self.waiting.as_ref().is_some_and(|(_, since)| since != run)
            || self.answers.last().is_some_and(is_rejection)
    }

    /// The answers since the item was last found wrong, that one included. The latest comes first.
    pub fn answers(&self) -> impl Iterator<Item = &Answer> {
        let start = self.answers.iter().rposition(Answer::is_wrong).unwrap_or(0);
        self.answers[start..].iter().rev()
    }

    /// Those of [`Self::answers`] that no later one in the same run has replaced.
    pub fn standing_answers(&self) -> impl Iterator<Item = &Answer> {
        let mut runs = BTreeSet::new();
        self.answers().filter(move |answer| runs.insert(&answer.run))
    }

    /// A finding that the item is wrong, if nobody has accepted a value for it since.
    pub fn found_wrong(&self) -> Option<&Answer> {
        self.answers().find(|answer| answer.verdict != Verdict::Rejected).filter(|it| it.is_wrong())
    }

    /// The first of the runs in a row in which it has waited for this cause.
    pub fn waiting_since(&self, cause: CauseId) -> Option<&str> {
        self.waiting.as_ref().filter(|(own, _)| *own == cause).map(|(_, run)| run.as_str())
    }

    /// Whether a change from `old` to `new` can make a difference to [`Self::record`].
    pub fn is_affected(old: &ItemState, new: &ItemState) -> bool {
        old.status != Status::Pending || new.status != Status::Pending
    }

    /// Follows a change to the item in `run`, which began at `started`. The item's evidence was
    /// gathered at `observed_at`.
    pub fn record(
        &mut self,
        run: &str,
        started: Timestamp,
        observed_at: Timestamp,
        old: &ItemState,
        new: &ItemState,
    ) {
        let (before, after) = (&old.reviewed.answers, &new.reviewed.answers);
        self.answers.retain(|answer| !before.contains(answer) || after.contains(answer));
        let given = after.iter().filter(|it| it.run == run && it.lasts && !before.contains(it));
        self.answers.extend(given.cloned());
        // An answer stands again when the one after it is taken back. A later result may have dropped it.
        if after.len() < before.len()
            && let Some(restored) = after.last().filter(|it| it.lasts && !self.answers.contains(it))
        {
            let place = self.answers.partition_point(|answer| answer.at <= restored.at);
            self.answers.insert(place, restored.clone());
        }

        if old.lasting_output() != new.lasting_output() {
            self.observations.retain(|seen| seen.run != run);
            if let Some(output) = new.lasting_output().cloned() {
                self.observe(Observation { run: run.to_owned(), at: observed_at, output });
            }
        }
        let open =
            self.found_wrong().filter(|answer| answer.is_wrong_whatever_the_values()).cloned();
        let is_open = |answer: &Answer| Some(answer) == open.as_ref();
        if new.status == Status::Verified && old.status != Status::Verified {
            // The item may have been on its way before another run's answer was given.
            let may_be_unknown = |answer: &Answer| answer.run != run && answer.at > started;
            self.answers.retain(|it| it.at > observed_at || may_be_unknown(it) || is_open(it));
        }
        while self.answers.len() > MAX_ANSWERS {
            self.answers.remove(usize::from(is_open(&self.answers[0])));
        }
        match new.waiting_cause().map(|cause| cause.id()) {
            Some(cause) if self.waiting_since(cause).is_some() => {}
            cause => self.waiting = cause.map(|cause| (cause, run.to_owned())),
        }
        let mut evidence = std::mem::take(&mut self.evidence);
        evidence.retain(|run, _| self.rests_on(run));
        self.evidence = evidence;
    }

    fn observe(&mut self, observation: Observation) {
        let place = self.observations.partition_point(|seen| seen.at <= observation.at);
        self.observations.insert(place, observation);
        if self.observations.len() > MAX_OBSERVATIONS {
            let mut pairs = self.observations.windows(2);
            let repeated = pairs.position(|pair| pair[0].output == pair[1].output);
            self.observations.remove(repeated.unwrap_or(0));
        }
    }

    /// Whether an answer or the latest output comes from this run.
    pub fn rests_on(&self, run: &str) -> bool {
        self.observations.last().is_some_and(|latest| latest.run == run)
            || self.answers.iter().any(|answer| answer.run == run)
    }

    /// Takes over the item's evidence from a run that is being removed.
    pub fn keep_evidence(&mut self, run: &str, pieces: Vec<EvidenceRef>) {
        self.evidence.insert(run.to_owned(), pieces);
    }

    /// The evidence that was taken over from this run.
    pub fn evidence_from(&self, run: &str) -> &[EvidenceRef] {
        self.evidence.get(run).map_or(&[], Vec::as_slice)
    }

    /// The values that are too large to be held in it.
    pub fn value_pieces(&self) -> impl Iterator<Item = &EvidenceRef> {
        self.observations.iter().filter_map(|seen| seen.output.piece())
    }

    /// All the evidence that it names.
    pub fn pieces(&self) -> impl Iterator<Item = &EvidenceRef> {
        self.value_pieces().chain(self.evidence.values().flatten())
    }
}

impl ItemState {
    /// The output that later runs may take as `previous`. A write that a person vouched for has no
    /// result to read values from.
    pub fn lasting_output(&self) -> Option<&StoredValue> {
        let lasts = self.reviewed.answers.last().is_none_or(|answer| answer.lasts);
        match self.status {
            Status::Verified => self.output.as_ref(),
            Status::Accepted if lasts && !self.flags.vouched => self.output.as_ref(),
            _ => None,
        }
    }
}
