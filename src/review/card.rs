//! The review queue, and each item's card in it.

use serde::Serialize;

use super::run_view::RunView;
use super::{CandidateValue, ChoiceKind, LastDecision};
use crate::engine::{CauseId, ItemNo, Reason, Tally};
use crate::error::Error;
use crate::report::ItemResult;
use crate::store::{RunId, Store};
use crate::value::{Fields, Value};

/// One item, with all that a person needs in order to decide on it.
#[derive(Serialize)]
pub struct Card {
    #[serde(flatten)]
    pub result: ItemResult,
    pub cause: Option<CauseId>,
    /// How many items wait for this cause, this one included.
    pub alike: u64,
    /// Each output as far as it is known, which is what accepting it would export.
    pub proposed: Fields,
    pub candidates: Vec<CandidateValue>,
    /// What may be done with it now.
    pub moves: Vec<ChoiceKind>,
    pub in_sample: bool,
    pub decided: Option<LastDecision>,
}

pub fn card(store: &Store, run: Option<&RunId>, key: &str) -> Result<Card, Error> {
    let view = RunView::open(store, run)?;
    view.card(view.find(key)?, &view.snapshot.tally(view.run.number)?)
}

/// The items that need a person for one of `reasons`, or with none given, for any.
pub fn queue(store: &Store, run: Option<&RunId>, reasons: &[Reason]) -> Result<Vec<Card>, Error> {
    let view = RunView::open(store, run)?;
    let tally = view.snapshot.tally(view.run.number)?;
    let causes =
        tally.causes.keys().filter(|it| reasons.is_empty() || reasons.contains(&it.reason));
    let causes: Vec<CauseId> = causes.map(|cause| cause.id()).collect();
    let items = view.snapshot.status_index_where(view.run.number, usize::MAX, |item| {
        item.cause.is_some_and(|cause| causes.contains(&cause))
    })?;
    items.into_iter().map(|number| view.card(number, &tally)).collect()
}

impl RunView {
    fn card(&self, number: ItemNo, tally: &Tally) -> Result<Card, Error> {
        let (state, journal) = (self.state(number)?, self.journal(number)?);
        let cause = state.waiting_cause();
        // An item whose evidence is damaged must still be shown, so that it can be rejected.
        let proposed = match self.proposed(number, &state) {
            Ok(Value::Map(fields)) => Fields::clone(&fields),
            _ => Fields::new(),
        };
        Ok(Card {
            result: ItemResult::read(&self.snapshot, &self.run, number)?,
            cause: cause.map(|cause| cause.id()),
            alike: cause.and_then(|cause| tally.causes.get(cause)).copied().unwrap_or(0),
            proposed,
            candidates: self.candidates(&journal),
            moves: ChoiceKind::all_open(&state),
            in_sample: state.reviewed.drawn.is_some(),
            decided: journal.iter().rev().find_map(LastDecision::of),
        })
    }
}
