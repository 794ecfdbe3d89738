//! One state of a ledger entry on a cluster, and the rules that give the next. It has no I/O.

use std::collections::VecDeque;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::workflow::{ClaimHolder, LedgerState};
use crate::engine::ledger::{LedgerEntry, LedgerUpdate, OpenIntent};
use crate::hash::Hash;
use crate::task::Effect;

const MAX_RUNS: usize = 16;
const MAX_TOKENS: usize = 64;

/// An entry, and what each of the latest runs has done with it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LedgerRecord {
    /// Its `done` holds only the writes that are not in `archives`.
    pub entry: LedgerEntry,
    /// Lists of earlier finished writes in the blob store, the oldest first.
    pub archives: Vec<Hash>,
    /// Who works on the open intent.
    pub holder: Option<ClaimHolder>,
    /// The item's latest checkpoint in the run that opened the intent.
    pub owner_checkpoint: Option<Hash>,
    /// The entry's version when the write was last claimed for sending.
    claimed_at: u64,
    /// Whether no send of the open intent has been allowed.
    never_sent: bool,
    /// How the last intent was closed.
    was_made: Option<bool>,
    /// The latest first.
    runs: VecDeque<RunProgress>,
    /// Of the latest changes that may be delivered twice.
    tokens: VecDeque<u64>,
}

/// How far one run has come with the write. It holds whatever becomes of the run's shard.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunProgress {
    run: String,
    /// New with each change. A worker that knows an older one no longer has the item.
    pub stamp: u64,
    /// The item's checkpoint at its last change of the entry.
    pub checkpoint: Option<Hash>,
    pub step: WriteStep,
    /// The version at which the run last saw an open intent. Its decisions are about that one.
    seen: Option<u64>,
}

/// A run's last change of an entry.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WriteStep {
    /// It has claimed the write, and has not been allowed to send it.
    Claimed,
    /// It has seen the write made.
    Made,
    #[default]
    Other,
}

/// What an item's journal holds of the entry, when a worker loads it.
#[derive(Clone, Copy)]
pub struct JournalKnows {
    pub has_intent: bool,
    /// Whether it lacks records of the run's checkpoint in the ledger, and cannot be given them.
    pub has_diverged: bool,
}

/// Why the ledger does not take a person's decision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Objection {
    ClaimedAgain { seen: u64, now: u64 },
    Settled { made: bool },
    VersionUnknown,
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ClaimedAgain { seen, now } => write!(
                f,
                "it is about version {seen} of the entry, which is now at {now}, and the write has been begun again since. Decide in the latest run"
            ),
            Self::Settled { made } => write!(
                f,
                "another run or person has since settled the write as {}. Look again in the system that it writes to",
                if *made { "done" } else { "not done" }
            ),
            Self::VersionUnknown => f.write_str(
                "the ledger does not know which send this run saw. Run the task again, and decide in that run",
            ),
        }
    }
}

impl From<LedgerState> for LedgerRecord {
    fn from(LedgerState { entry, holder, owner_checkpoint, tokens }: LedgerState) -> Self {
        Self { entry, holder, owner_checkpoint, tokens, ..Self::default() }
    }
}

impl LedgerRecord {
    pub fn progress(&self, run: &str) -> Option<&RunProgress> {
        self.runs.iter().find(|progress| progress.run == run)
    }

    pub fn progress_mut(&mut self, run: &str) -> &mut RunProgress {
        let known = self.runs.iter().position(|progress| progress.run == run);
        let known = known.and_then(|index| self.runs.remove(index));
        let new = || RunProgress { run: run.to_owned(), ..RunProgress::default() };
        self.runs.push_front(known.unwrap_or_else(new));
        self.runs.truncate(MAX_RUNS);
        &mut self.runs[0]
    }

    pub fn is_open_for(&self, run: &str) -> bool {
        self.entry.open.as_ref().is_some_and(|open| open.run == run)
    }

    /// Whether a decision by this run would be taken as one about the latest claim.
    pub fn was_seen_by(&self, run: &str) -> bool {
        self.progress(run).and_then(|it| it.seen).is_some_and(|seen| seen >= self.claimed_at)
    }

    pub fn show_to(&mut self, run: &str) {
        self.progress_mut(run).seen = Some(self.entry.version);
    }

    /// Makes an item's change, which its `checkpoint` records, and says whether it could.
    /// `is_to_send` tells a claim for a send from one that only takes an intent over.
    pub fn change(
        &mut self,
        run: &str,
        effect: Effect,
        change: &LedgerUpdate,
        checkpoint: Hash,
        is_to_send: bool,
    ) -> bool {
        let was_unsent = self.entry.open.is_none() || self.never_sent;
        if !self.apply(run, effect, change) {
            return false;
        }
        let step = match change {
            LedgerUpdate::InPlace(_) => return true,
            LedgerUpdate::Claim { .. } if is_to_send => WriteStep::Claimed,
            LedgerUpdate::Close(Some(_)) => WriteStep::Made,
            _ => WriteStep::Other,
        };
        if let LedgerUpdate::Claim { .. } = change {
            self.never_sent = was_unsent;
            self.show_to(run);
        }
        if step == WriteStep::Claimed {
            self.claimed_at = self.entry.version;
        }
        if self.is_open_for(run) && self.entry.open.iter().all(|it| it.intent.origin.is_none()) {
            self.owner_checkpoint = Some(checkpoint);
        }
        let progress = self.progress_mut(run);
        (progress.checkpoint, progress.step) = (Some(checkpoint), step);
        true
    }

    /// Allows one send for the run's claim, unless the entry has changed since.
    pub fn allow_send(&mut self, run: &str) -> bool {
        let version = Some(self.entry.version);
        let progress = self.progress_mut(run);
        let is_allowed = progress.step == WriteStep::Claimed && progress.seen == version;
        if is_allowed {
            progress.step = WriteStep::Other;
            self.never_sent = false;
        }
        is_allowed
    }

    /// A worker has loaded the run's item. A write that the item's journal lacks is put in doubt.
    pub fn load(&mut self, run: &str, holder: &ClaimHolder, journal: JournalKnows) {
        let JournalKnows { has_intent, has_diverged } = journal;
        if has_diverged {
            let progress = self.progress_mut(run);
            progress.checkpoint = None;
            if std::mem::take(&mut progress.step) == WriteStep::Made && has_intent {
                self.entry.made_for.push(run.to_owned());
            }
        }
        let Some(open) = self.entry.open.as_mut().filter(|open| open.run == run) else { return };
        if !has_diverged && (has_intent || open.abandoned) {
            self.holder = Some(holder.clone());
        } else if self.never_sent {
            self.entry.open = None;
            self.entry.version += 1;
        } else {
            let earlier = || format!("{run} (an earlier submission)");
            open.run = open.intent.origin.clone().unwrap_or_else(earlier);
            open.abandoned = true;
            self.entry.version += 1;
        }
        self.show_to(run);
    }

    /// Makes a change that comes from no worker's item, once for each token.
    pub fn deliver(
        &mut self,
        run: &str,
        effect: Effect,
        change: &LedgerUpdate,
        token: u64,
    ) -> Option<Objection> {
        if self.tokens.contains(&token) {
            return None;
        }
        self.tokens.push_front(token);
        self.tokens.truncate(MAX_TOKENS);
        if let LedgerUpdate::Settle { done } = change
            && let Some(objection) = self.objection(run, *done)
        {
            return Some(objection);
        }
        self.apply(run, effect, change);
        None
    }

    fn objection(&self, run: &str, done: bool) -> Option<Objection> {
        let intent = self.entry.open.as_ref().or(self.entry.dismissed.as_ref().filter(|_| done));
        let is_own = |intent: &OpenIntent| intent.run == run || intent.owner() == run;
        match (self.progress(run).and_then(|progress| progress.seen), intent) {
            (Some(seen), _) if seen < self.claimed_at => {
                Some(Objection::ClaimedAgain { seen, now: self.entry.version })
            }
            (None, Some(intent)) if !is_own(intent) => Some(Objection::VersionUnknown),
            (_, Some(_)) => None,
            (_, None) => {
                self.was_made.filter(|made| *made != done).map(|made| Objection::Settled { made })
            }
        }
    }

    fn apply(&mut self, run: &str, effect: Effect, change: &LedgerUpdate) -> bool {
        let (was_open, finished) = (self.entry.open.is_some(), self.entry.done.len());
        let is_changed = self.entry.change(run, effect, change);
        if was_open && self.entry.open.is_none() || self.entry.done.len() > finished {
            let made = matches!(
                change,
                LedgerUpdate::Close(Some(_)) | LedgerUpdate::Settle { done: true }
            );
            self.was_made = Some(made);
        }
        is_changed
    }
}
