//! Which items a decision is for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::run_view::RunView;
use super::{Choice, ReviewError, refusal};
use crate::engine::{Cause, ItemNo, Reason, Status};
use crate::error::Error;
use crate::report::Filter;

/// An item as a person saw it. With no `seq`, as it is now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemRef {
    pub key: String,
    pub seq: Option<u32>,
}

/// The items that a decision is for.
#[derive(Clone, Copy)]
pub enum Selection<'a> {
    Items(&'a [ItemRef]),
    /// This item, and all within the filter that wait for the same cause.
    Alike(&'a ItemRef, &'a Filter),
    /// All within the filter that need a person for one of these reasons, or with none, for any.
    Waiting(&'a [Reason], &'a Filter),
}

/// How an item came to be selected.
#[derive(Clone, Copy, PartialEq)]
pub enum Selected {
    /// By its key, with the `seq` that was given for it.
    Named(Option<u32>),
    /// It is left out if the decision does not fit it.
    InGroup,
}

type Items = BTreeMap<ItemNo, Selected>;

impl RunView {
    pub(super) fn select(&self, items: Selection, choice: &Choice) -> Result<Items, ReviewError> {
        match items {
            Selection::Items(items) => items.iter().map(|seen| self.named(seen, choice)).collect(),
            Selection::Alike(seen, filter) => {
                let (number, named) = self.named(seen, choice)?;
                let state = self.state(number)?;
                let Some(shared) = state.waiting_cause() else {
                    let (key, status) = (&seen.key, state.status);
                    return Err(refusal(format!("{key} is {status}, so it has no cause to share")));
                };
                let mut alike = self.waiting(choice, filter, |cause| cause == shared)?;
                alike.insert(number, named);
                Ok(alike)
            }
            Selection::Waiting([], filter) => {
                Ok(self.waiting(choice, filter, |it| choice.suits(it.reason))?)
            }
            Selection::Waiting(reasons, filter) => {
                Ok(self.waiting(choice, filter, |it| reasons.contains(&it.reason))?)
            }
        }
    }

    pub(super) fn named(
        &self,
        seen: &ItemRef,
        choice: &Choice,
    ) -> Result<(ItemNo, Selected), ReviewError> {
        let number = self.find(&seen.key)?;
        let state = self.state(number)?;
        if seen.seq.is_some_and(|seq| seq != state.seq) {
            return Err(ReviewError::Conflict(Box::new(self.conflict(number)?)));
        }
        if !choice.kind().is_open(&state) {
            let status = self.conflict(number)?.describe_status();
            let rule = choice.kind().requirement(&state);
            return Err(refusal(format!("{} is {status}, and {rule}", seen.key)));
        }
        Ok((number, Selected::Named(seen.seq)))
    }

    fn waiting(
        &self,
        choice: &Choice,
        filter: &Filter,
        wanted: impl Fn(&Cause) -> bool,
    ) -> Result<Items, Error> {
        let host = filter.host.as_deref().map(|host| self.host_named(host)).transpose()?;
        let waiting = Filter { status: Some(Status::NeedsHuman), host, ..filter.clone() };
        let mut items = BTreeMap::new();
        for number in waiting.apply(&self.snapshot, &self.run)? {
            let state = self.state(number)?;
            let is_wanted = state.escalation.as_ref().is_some_and(|it| wanted(&it.cause));
            if is_wanted && choice.kind().is_open(&state) {
                items.insert(number, Selected::InGroup);
            }
        }
        Ok(items)
    }
}
