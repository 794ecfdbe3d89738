//! Applies a person's choice to the items that they selected.

use std::collections::BTreeMap;

use serde::Serialize;

use super::correction::Correction;
use super::item_decision::{Decided, ItemDecision};
use super::lessons::Taught;
use super::run_view::RunView;
use super::selection::Selected;
use super::transaction::ReviewTransaction;
use super::{Choice, Conflict, ItemRef, ReviewError, Selection, refusal};
use crate::engine::{Answer, ItemMemory, ItemNo, ItemState, Reason, Status, Verdict};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::store::{RunId, Store};
use crate::time::Timestamp;

/// How a decision is made.
#[derive(Clone, Copy, Debug, Default)]
pub struct DecisionOptions {
    /// Later runs are not to remember it.
    pub this_run: bool,
    /// An acceptance also teaches a lesson.
    pub teach: bool,
    /// The amount that was picked, by where it starts in the page's visible text.
    pub at: Option<usize>,
    /// Nothing is saved.
    pub dry_run: bool,
    /// A named item that the decision does not fit is left out, and does not stop the others.
    pub partial: bool,
    /// When the person was shown the run. A group leaves out the items that have changed since.
    pub shown_at: Option<Timestamp>,
}

/// The items that a decision was applied to.
#[derive(Default, Serialize)]
pub struct DecisionResult {
    /// The items as they now stand.
    pub items: Vec<ItemRef>,
    /// The items of a group that it does not fit.
    pub left_out: Vec<LeftOut>,
    /// The items for which it holds in this run only, because a later run has an answer of its own.
    pub superseded: Vec<LeftOut>,
    /// Decisions that this one replaced, though it named no `seq` to show that they were known.
    pub replaced: Vec<Conflict>,
    /// What it did to lessons, and what came of rechecking the items that they read.
    pub lessons: Taught,
    /// The request of an amended draft, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sends: Option<String>,
}

/// An item that a decision does not reach, or not wholly, and why.
#[derive(Serialize)]
pub struct LeftOut {
    pub key: String,
    pub why: String,
}

/// Decides on all the items named, or on none of them.
pub fn decide(
    store: &Store,
    run: Option<&RunId>,
    items: Selection,
    choice: &Choice,
    options: DecisionOptions,
    reviewer: &Reviewer,
) -> Result<DecisionResult, ReviewError> {
    let view = RunView::open(store, run)?;
    if options.shown_at.is_some_and(|shown_at| view.run.started > shown_at) {
        let id = &view.run.id;
        return Err(refusal(format!(
            "the run {id} has been replaced since it was shown; look again"
        )));
    }
    let mut transaction = ReviewTransaction::open(&view, reviewer)?;
    let correction = match choice {
        Choice::Correct(values) => Correction::new(&view, values)?,
        _ => Correction::default(),
    };
    let mut result = DecisionResult::default();
    let selected = match items {
        Selection::Items(items) if options.partial => result.select_some(&view, items, choice)?,
        items => view.select(items, choice)?,
    };
    let is_acceptance = matches!(choice, Choice::Accept | Choice::Correct(_));
    if options.teach && (!is_acceptance || selected.len() != 1 || options.this_run) {
        return Err(refusal(
            "a lesson comes from one item's acceptance that is to last".to_owned(),
        ));
    }
    let is_for_a_group = selected.values().any(|it| *it == Selected::InGroup);
    if is_for_a_group && matches!(choice, Choice::Amend(_)) {
        return Err(refusal("other values are for one draft, so name its key".to_owned()));
    }
    for (number, selected) in selected {
        let (key, state) = (view.item(number)?.key, view.state(number)?);
        if selected == Selected::Named(None) && choice.overrules(&state) {
            result.replaced.push(view.conflict(number)?);
        }
        if let Some(shown_at) = options.shown_at.filter(|_| selected == Selected::InGroup)
            && view.journal(number)?.last().is_some_and(|record| record.at > shown_at)
        {
            let why = "it is new or has changed since the group was shown".to_owned();
            result.left_out.push(LeftOut { key, why });
            continue;
        }
        let memory = view.snapshot.memory(&view.run.task, &key).map_err(Error::from)?;
        let later = view.later_answer(&memory)?;
        if is_acceptance
            && selected == Selected::InGroup
            && let Some(objection) = objection_to_group(&state, &memory, later)
        {
            let why = format!("{objection}, so accept it by its key");
            result.left_out.push(LeftOut { key, why });
            continue;
        }
        let mut options = options;
        // That its row is gone says nothing of a later run that has the row.
        options.this_run |= state.reviewed.is_outdated;
        if let Some(Answer { by, run, .. }) =
            later.filter(|_| is_acceptance || matches!(choice, Choice::Reject))
        {
            let answered = format!("{by} has answered it in the later run {run}");
            if options.teach {
                return Err(refusal(format!("{key}: {answered}, so teach the lesson there")));
            }
            // That a verified value was wrong must reach the runs in between too.
            if state.status != Status::Verified && !options.this_run {
                options.this_run = true;
                let why = format!("{answered}, so this holds in this run only");
                result.superseded.push(LeftOut { key: key.clone(), why });
            }
        }
        let item = ItemDecision { number, state: &state, correction: &correction, options };
        match item.records(choice, &mut transaction)? {
            Ok(Decided { events, blob, sends }) => {
                result.sends = sends;
                result.items.push(transaction.add(number, state, events, blob.as_slice())?)
            }
            Err(why) if selected == Selected::InGroup => result.left_out.push(LeftOut { key, why }),
            Err(why) => return Err(refusal(format!("{key}: {}", why.trim_end_matches('.')))),
        }
    }
    result.lessons = match options.dry_run {
        true => transaction.recheck_for_lessons()?,
        false => transaction.commit(None)?,
    };
    Ok(result)
}

/// Why an item is not to be accepted as one of a group, which a person may not have looked at.
fn objection_to_group(
    state: &ItemState,
    memory: &ItemMemory,
    later: Option<&Answer>,
) -> Option<String> {
    if memory.found_wrong().is_some() && state.reason() != Some(Reason::FoundWrong) {
        return Some("it was found wrong before".to_owned());
    }
    let rejection = later.filter(|answer| answer.verdict == Verdict::Rejected)?;
    Some(format!("it was rejected in the later run {}", rejection.run))
}

impl DecisionResult {
    /// The items that allow the choice. If none does, the first one's error is the answer.
    fn select_some(
        &mut self,
        view: &RunView,
        items: &[ItemRef],
        choice: &Choice,
    ) -> Result<BTreeMap<ItemNo, Selected>, ReviewError> {
        let (mut selected, mut first_error) = (BTreeMap::new(), None);
        for seen in items {
            match view.named(seen, choice) {
                Ok(item) => selected.extend([item]),
                Err(error) => {
                    self.left_out.push(LeftOut { key: seen.key.clone(), why: error.to_string() });
                    first_error.get_or_insert(error);
                }
            }
        }
        first_error.filter(|_| selected.is_empty()).map_or(Ok(selected), Err)
    }
}
