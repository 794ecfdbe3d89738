//! The records that a person's choice makes for one item.

use super::correction::Correction;
use super::run_view::RunView;
use super::transaction::ReviewTransaction;
use super::{Choice, DecisionOptions, found_wrong};
use crate::engine::{
    Answer, Blob, Event, ItemMemory, ItemNo, ItemState, LessonId, Reason, ReviewDecision,
    Situation, Status, StoredValue, Verdict,
};
use crate::error::{Error, StoreError};
use crate::executor::Reviewer;
use crate::lesson::Content;
use crate::memory::{Attempt, PRICE_FIELDS};
use crate::time::Timestamp;

/// The records of one item's decision.
#[derive(Default)]
pub(super) struct Decided {
    pub events: Vec<Event>,
    pub blob: Option<Blob>,
    /// The request of an amended draft, in words.
    pub sends: Option<String>,
}

/// A choice that is about to be applied to one item.
pub(super) struct ItemDecision<'a> {
    pub number: ItemNo,
    pub state: &'a ItemState,
    pub correction: &'a Correction,
    pub options: DecisionOptions,
}

impl ItemDecision<'_> {
    /// The inner error says why the choice does not fit this item.
    pub fn records(
        &self,
        choice: &Choice,
        transaction: &mut ReviewTransaction,
    ) -> Result<Result<Decided, String>, Error> {
        let (view, reviewer) = (transaction.view, transaction.reviewer);
        let Self { number, state, options, .. } = *self;
        let only = |decision: ReviewDecision| Decided {
            events: vec![decision.into()],
            ..Decided::default()
        };
        let answered = |decision: ReviewDecision, verdict| {
            let answer = view.answer(verdict, view.situation(number, state), reviewer);
            let answer = Answer { lasts: !options.this_run, ..answer };
            Decided {
                events: vec![decision.into(), Event::Answered(Box::new(answer))],
                ..Decided::default()
            }
        };
        Ok(match choice {
            Choice::Accept | Choice::Correct(_) => return self.acceptance(transaction),
            Choice::Amend(values) => {
                let ending = view.ending(number, state)?;
                let amendment =
                    view.amendment(number, state, &ending.attempt(view).propose(), values);
                amendment.map(|(amendment, sends)| Decided {
                    sends: Some(sends),
                    ..only(ReviewDecision::Amend(amendment))
                })
            }
            Choice::Overrule => {
                let ending = view.ending(number, state)?;
                let waivers = view.overruling(state, &ending.attempt(view).propose());
                waivers.map(ReviewDecision::Overrule).map(only)
            }
            Choice::Reject => Ok(answered(ReviewDecision::Reject, Verdict::Rejected)),
            Choice::Approve => Ok(only(ReviewDecision::Approve)),
            Choice::Retry => Ok(only(ReviewDecision::Reopen)),
            Choice::Settle { done } => view.settlement(number, state, *done)?.map(only),
            Choice::TakeBack if !view.snapshot.presence()?.has_all(view.run.number, number)? => {
                Err("its evidence is missing, so its last decision stands".to_owned())
            }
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
        let ending = match view.ending(number, state) {
            // With its evidence lost, it can only be taken as it last stood.
            Err(Error::Store(StoreError::Damaged(_)))
                if state.reason() == Some(Reason::Damaged) =>
            {
                let has_result = matches!(view.last_output(state), Ok(Some(_)));
                if !has_result || !correction.is_empty() || options.teach {
                    let why = "its evidence is lost, so only a result that it had can be accepted; reject it";
                    return Ok(Err(why.to_owned()));
                }
                let output = state.reviewed.withdrawn.clone();
                let accept = ReviewDecision::Accept { output, corrected: Vec::new() };
                return Ok(Ok(Decided { events: vec![accept.into()], ..Decided::default() }));
            }
            ending => ending?,
        };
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
        Ok(Ok(Decided {
            events: vec![accept.into(), Event::Answered(Box::new(answer))],
            blob,
            sends: None,
        }))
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
    pub(super) fn later_answer<'m>(
        &self,
        memory: &'m ItemMemory,
    ) -> Result<Option<&'m Answer>, Error> {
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
