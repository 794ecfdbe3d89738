//! What the runs of one task know of each other's writes.

use serde::{Deserialize, Serialize};

use super::{Hash, Intent, Piece};
use crate::spec::Effect;

/// The writes of one stage for one item, across runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub open: Option<Open>,
    /// Finished `once` writes.
    pub done: Vec<Done>,
}

/// An intent with no known outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Open {
    pub run: String,
    pub intent: Intent,
    /// Whether its run has stopped working on it.
    pub abandoned: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Done {
    pub run: String,
    pub content: Hash,
    pub success: bool,
    pub evidence: Vec<Piece>,
}

/// What a run that wants to write should do.
#[derive(Debug, PartialEq)]
pub enum Advice<'a> {
    /// Write, with this idempotency key if an open intent already has one.
    Write(Option<&'a str>),
    /// Another run is making the write now.
    Wait,
    AlreadyDone(&'a Done),
    Unknown(&'a Open),
}

impl Entry {
    pub fn advise(
        &self,
        run: &str,
        effect: Effect,
        content: Hash,
        is_running: impl Fn(&str) -> bool,
    ) -> Advice<'_> {
        let done = self.done.iter().find(|done| effect == Effect::Once && done.content == content);
        match (&self.open, done) {
            (Some(open), _) if open.run != run && !open.abandoned && is_running(&open.run) => {
                Advice::Wait
            }
            (Some(open), _) if effect == Effect::Once => Advice::Unknown(open),
            (Some(open), _) => {
                Advice::Write((open.intent.content() == content).then_some(&open.intent.key))
            }
            (None, Some(done)) => Advice::AlreadyDone(done),
            (None, None) => Advice::Write(None),
        }
    }

    /// Makes a change on behalf of `run`. A claim fails if the entry is no longer as it was seen.
    pub fn change(&mut self, run: &str, change: &Change) -> bool {
        let owned = |open: &mut Open| open.run == run;
        match change {
            Change::Claim { seen, .. } if self != seen => return false,
            Change::Claim { intent, .. } => {
                self.open =
                    Some(Open { run: run.to_owned(), intent: intent.clone(), abandoned: false });
            }
            Change::Close(done) => {
                self.open.take_if(owned);
                self.done.extend(done.clone());
            }
            Change::Abandon => {
                if let Some(open) = self.open.as_mut().filter(|open| open.run == run) {
                    open.abandoned = true;
                }
            }
        }
        true
    }
}

#[derive(Clone, Debug)]
pub enum Change {
    Claim {
        intent: Intent,
        seen: Entry,
    },
    /// The outcome is known: it was made, or nothing was sent.
    Close(Option<Done>),
    Abandon,
}
