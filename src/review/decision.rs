//! Turns a person's choice into records, for each item that it applies to.

use std::collections::BTreeMap;

use serde::Serialize;

use super::correction::Correction;
use super::lessons::PRICE_FIELDS;
use super::lessons::Taught;
use super::run_view::RunView;
use super::selection::Selected;
use super::transaction::ReviewTransaction;
use super::{Choice, Conflict, ItemRef, ReviewError, Selection, found_wrong, refusal};
use crate::engine::{
    Answer, Blob, Event, ItemMemory, ItemNo, ItemState, LessonId, Reason, ReviewDecision,
    Situation, Status, StoredValue, Verdict,
};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::lesson::Content;
use crate::memory::Attempt;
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
}

/// An item that a decision does not reach, or not wholly, and why.
#[derive(Serialize)]
pub struct LeftOut {
    pub key: String,
    pub why: String,
}

/// The records of one item's decision.
struct Decided {
    events: Vec<Event>,
    blob: Option<Blob>,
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
            Ok(Decided { events, blob }) => {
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

struct ItemDecision<'a> {
    number: ItemNo,
    state: &'a ItemState,
    correction: &'a Correction,
    options: DecisionOptions,
}

impl ItemDecision<'_> {
    /// The inner error says why the choice does not fit this item.
    fn records(
        &self,
        choice: &Choice,
        transaction: &mut ReviewTransaction,
    ) -> Result<Result<Decided, String>, Error> {
        let (view, reviewer) = (transaction.view, transaction.reviewer);
        let Self { number, state, options, .. } = *self;
        let only = |decision: ReviewDecision| Decided { events: vec![decision.into()], blob: None };
        let answered = |decision: ReviewDecision, verdict| {
            let answer = view.answer(verdict, view.situation(number, state), reviewer);
            let answer = Answer { lasts: !options.this_run, ..answer };
            Decided { events: vec![decision.into(), Event::Answered(Box::new(answer))], blob: None }
        };
        Ok(match choice {
            Choice::Accept | Choice::Correct(_) => return self.acceptance(transaction),
            Choice::Amend(values) => {
                let ending = view.ending(number, state)?;
                let amendment = view.amendment(state, &ending.attempt(view).propose(), values);
                amendment.map(ReviewDecision::Amend).map(only)
            }
            Choice::Overrule => {
                let ending = view.ending(number, state)?;
                let waivers = view.overruling(state, &ending.attempt(view).propose());
                waivers.map(ReviewDecision::Overrule).map(only)
            }
            Choice::Reject => Ok(answered(ReviewDecision::Reject, Verdict::Rejected)),
            Choice::Approve => Ok(only(ReviewDecision::Approve)),
            Choice::Retry => Ok(only(ReviewDecision::Reopen)),
            Choice::Settle { done } => Ok(only(ReviewDecision::Settle { done: *done })),
            Choice::TakeBack => Ok(only(ReviewDecision::TakeBack)),
            Choice::Right => Ok(only(ReviewDecision::Answer { wrong: None, from_key: false })),
            Choice::Wrong => {
                let why = reviewer.why.as_ref().map_or(".".to_owned(), |why| format!(": {why}"));
                let detail = format!("It was verified, but {} found it wrong{why}", reviewer.by);
                let wrong = Some(found_wrong("spot-check", detail));
                let output = view.last_output(state).ok().flatten().unwrap_or_default();
                let verdict = Verdict::wrong(&output, None, false);
                Ok(answered(ReviewDecision::Answer { wrong, from_key: false }, verdict))
            }
        })
    }

    fn acceptance(
        &self,
        transaction: &mut ReviewTransaction,
    ) -> Result<Result<Decided, String>, Error> {
        let (view, reviewer) = (transaction.view, transaction.reviewer);
        let Self { number, state, correction, options } = *self;
        let ending = view.ending(number, state)?;
        let proposal = ending.attempt(view).propose();
        let mut acceptance = match view.acceptance(state, &proposal, correction, &reviewer.by)? {
            Ok(acceptance) => acceptance,
            Err(why) => return Ok(Err(why)),
        };
        let mut situation = proposal.lasting_situation();
        // Another price suspends the lessons that read this one, so the next run reads without them.
        let is_price =
            |name: &String| PRICE_FIELDS.iter().any(|it| proposal.output_for(it) == Some(name));
        let changes_price = acceptance.changed.iter().any(is_price);
        let mut doubted =
            if changes_price { view.lessons_that_read(number, state)? } else { Vec::new() };
        doubted.extend(view.lessons_against(&proposal, &acceptance.output));
        let mut lessons = view.lessons_apart_from(state);
        lessons.retain(|lesson| !doubted.contains(&lesson.id));
        if changes_price && lessons.len() < view.lessons.len() {
            let untaught = Attempt { lessons: &lessons, ..ending.attempt(view) }.propose();
            if let Ok(other) = view.acceptance(state, &untaught, correction, &reviewer.by)?
                && let Verdict::Accepted { corrected: needed, .. } = other.verdict
                && let Verdict::Accepted { corrected, .. } = &mut acceptance.verdict
            {
                (*corrected, situation) = (needed, untaught.lasting_situation());
            }
        }
        let mut answer = view.answer(acceptance.verdict, situation, reviewer);
        answer.doubted = doubted;
        answer.lasts = !options.this_run && acceptance.has_its_values;
        if options.teach {
            match transaction.teach(number, &proposal, &acceptance.output, options.at)? {
                Ok(lessons) => answer.taught = lessons,
                Err(why) => return Ok(Err(format!("this answer teaches no lesson. {why}"))),
            }
        }
        let (output, blob) = StoredValue::new(acceptance.output);
        let accept = ReviewDecision::Accept { output: Some(output), corrected: acceptance.changed };
        Ok(Ok(Decided { events: vec![accept.into(), Event::Answered(Box::new(answer))], blob }))
    }
}

impl RunView {
    /// The shop's lessons that would read an item which waits, whether or not its run had them.
    fn lessons_that_read(&self, number: ItemNo, state: &ItemState) -> Result<Vec<LessonId>, Error> {
        let mut of_shops = self.lessons.clone();
        of_shops.retain(|lesson| matches!(lesson.content, Content::Shop(_)));
        if of_shops.is_empty() || state.status != Status::NeedsHuman {
            return Ok(Vec::new());
        }
        let attempt = self.attempt(number, &self.history(number)?.last, &of_shops)?;
        let read_by = attempt.replay(&self.task, &of_shops)?.lessons;
        Ok(of_shops.iter().map(|lesson| lesson.id).filter(|id| read_by.contains(id)).collect())
    }

    /// The item's last answer, if that was given in a run after this one.
    fn later_answer<'m>(&self, memory: &'m ItemMemory) -> Result<Option<&'m Answer>, Error> {
        let Some(answer) = memory.answers().find(|answer| !answer.is_derived) else {
            return Ok(None);
        };
        let run = self.snapshot.run(&answer.run)?;
        Ok(run.is_some_and(|run| run.number > self.run.number).then_some(answer))
    }

    /// As the next run would find it after this one's result is refused. `None` if an answer cannot be carried, or its evidence is damaged.
    pub(super) fn situation(&self, number: ItemNo, state: &ItemState) -> Option<Situation> {
        let (ending, lessons) = (self.ending(number, state).ok()?, self.lessons_apart_from(state));
        Attempt { lessons: &lessons, ..ending.attempt(self) }.propose().lasting_situation()
    }

    pub(super) fn answer(
        &self,
        verdict: Verdict,
        situation: Option<Situation>,
        reviewer: &Reviewer,
    ) -> Answer {
        Answer {
            verdict,
            by: reviewer.by.clone(),
            at: Timestamp::now(),
            why: reviewer.why.clone(),
            run: self.run.id.to_string(),
            lasts: true,
            situation,
            taught: Vec::new(),
            doubted: Vec::new(),
            is_derived: false,
        }
    }
}
