//! The person who makes a decision. An agent may make none.

use super::item_journal::ItemJournal;
use crate::engine::{Actor, Record, ReviewDecision};
use crate::error::Error;
use crate::process::started_by_agent;
use crate::time::Timestamp;

/// Who decides, and why.
pub struct Reviewer {
    pub by: String,
    pub why: Option<String>,
}

impl Reviewer {
    /// By the user who is logged in, unless someone else is named.
    pub fn new(by: Option<String>, why: Option<String>) -> Self {
        let filled = |text: &String| !text.trim().is_empty();
        let user = || {
            ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok().filter(filled))
        };
        let by = by.filter(filled).or_else(user).unwrap_or_else(|| "an unnamed user".to_owned());
        Self { by, why: why.filter(filled) }
    }

    /// Every decision passes through here, whatever name it is signed with.
    pub(crate) fn ensure_person(&self) -> Result<(), Error> {
        if started_by_agent() {
            return Err(Error::usage(
                "this process was started by an agent, and only a person may decide; nothing was decided",
            ));
        }
        Ok(())
    }

    pub(super) fn sign(
        &self,
        journal: &mut ItemJournal,
        decision: ReviewDecision,
    ) -> Result<(), Error> {
        self.ensure_person()?;
        let by = Actor::Person(self.by.clone());
        journal.push(Record {
            at: Timestamp::now(),
            by,
            event: decision.into(),
            why: self.why.clone(),
        })
    }
}
