//! A person's decisions on items. They need no runner, and work while one goes on.

mod candidates;
mod card;
pub mod cases;
mod choice;
mod compare;
mod correction;
mod criteria;
mod error;
mod failures;
mod findings;
mod fsck;
mod recheck;
mod replay;
mod run_view;
mod sample;
mod score;
mod task_versions;
mod transaction;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::candidates::CandidateValue;
pub use self::card::{Card, card, queue};
pub use self::choice::{Choice, ChoiceKind};
use self::correction::Correction;
pub use self::criteria::NewCriteria;
pub use self::error::{Conflict, LastDecision, ReviewError};
pub use self::failures::{FailureCause, MAX_POINTS, failures, score_cause};
pub use self::findings::{awaited_package, give_findings};
pub use self::fsck::{FsckReport, fsck};
pub use self::recheck::{RecheckReport, RecheckedItem, recheck};
use self::run_view::RunView;
pub use self::sample::{SampleSize, draw_sample};
pub use self::score::{Score, score};
use self::task_versions::TaskVersions;
use self::transaction::ReviewTransaction;
use crate::engine::{
    Blob, Cause, Escalation, ItemNo, ItemState, Reason, ReviewDecision, StoredValue,
};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::store::{RunId, Store};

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
    /// This item, and all that wait for the same cause.
    Alike(&'a ItemRef),
    /// All that need a person for one of these reasons, or with none given, for any.
    Waiting(&'a [Reason]),
}

/// The items that a decision was applied to.
#[derive(Serialize)]
pub struct DecisionResult {
    /// The items as they now stand.
    pub items: Vec<ItemRef>,
    /// Decisions that this one replaced, though it named no `seq` to show that they were known.
    pub replaced: Vec<Conflict>,
}

/// Decides on all the items named, or on none of them.
pub fn decide(
    store: &Store,
    run: Option<&RunId>,
    items: Selection,
    choice: &Choice,
    reviewer: &Reviewer,
) -> Result<DecisionResult, ReviewError> {
    let view = RunView::open(store, run)?;
    let mut transaction = ReviewTransaction::open(&view, reviewer)?;
    let correction = match choice {
        Choice::Correct(values) => Correction::new(&view, values)?,
        _ => Correction::default(),
    };
    let mut result = DecisionResult { items: Vec::new(), replaced: Vec::new() };
    for (number, seen) in view.select(items, choice)? {
        let state = view.state(number)?;
        if seen.is_none() && choice.overrules(&state) {
            result.replaced.push(view.conflict(number)?);
        }
        let (decision, blob) = view.decision(number, &state, choice, &correction, reviewer)?;
        result.items.push(transaction.add(number, state, [decision], blob.as_slice())?);
    }
    transaction.commit(None)?;
    Ok(result)
}

/// The items that a choice is to be made on, each with the `seq` that was given for it.
type Selected = BTreeMap<ItemNo, Option<u32>>;

impl RunView {
    fn select(&self, items: Selection, choice: &Choice) -> Result<Selected, ReviewError> {
        match items {
            Selection::Items(items) => items.iter().map(|seen| self.named(seen, choice)).collect(),
            Selection::Alike(seen) => {
                let (number, seq) = self.named(seen, choice)?;
                let state = self.state(number)?;
                let Some(shared) = state.waiting_cause() else {
                    let (key, status) = (&seen.key, state.status);
                    return Err(refusal(format!("{key} is {status}, so it has no cause to share")));
                };
                let mut alike = self.waiting(choice, |cause| cause == shared)?;
                alike.insert(number, seq);
                Ok(alike)
            }
            Selection::Waiting([]) => Ok(self.waiting(choice, |it| choice.suits(it.reason))?),
            Selection::Waiting(reasons) => {
                Ok(self.waiting(choice, |it| reasons.contains(&it.reason))?)
            }
        }
    }

    fn named(&self, seen: &ItemRef, choice: &Choice) -> Result<(ItemNo, Option<u32>), ReviewError> {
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
        Ok((number, seen.seq))
    }

    fn waiting(&self, choice: &Choice, wanted: impl Fn(&Cause) -> bool) -> Result<Selected, Error> {
        let mut items = BTreeMap::new();
        for number in self.snapshot.escalated(self.run.number, usize::MAX)? {
            let state = self.state(number)?;
            let is_wanted = state.escalation.as_ref().is_some_and(|it| wanted(&it.cause));
            if is_wanted && choice.kind().is_open(&state) {
                items.insert(number, None);
            }
        }
        Ok(items)
    }

    fn decision(
        &self,
        number: ItemNo,
        state: &ItemState,
        choice: &Choice,
        correction: &Correction,
        reviewer: &Reviewer,
    ) -> Result<(ReviewDecision, Option<Blob>), Error> {
        let decision = match choice {
            Choice::Accept | Choice::Correct(_) => {
                let (output, corrected) = correction.apply(self, number, state)?;
                if crate::expr::holds_placeholder(&output) {
                    let (key, output) = (self.item(number)?.key, output.excerpt());
                    let why = format!("a secret was taken out of the output {output}");
                    return Err(Error::Usage(format!("{key}: {why}; give that value with --set")));
                }
                let (output, blob) = StoredValue::new(output);
                return Ok((ReviewDecision::Accept { output: Some(output), corrected }, blob));
            }
            Choice::Reject => ReviewDecision::Reject,
            Choice::Approve => ReviewDecision::Approve,
            Choice::Retry => ReviewDecision::Reopen,
            Choice::Settle { done } => ReviewDecision::Settle { done: *done },
            Choice::TakeBack => ReviewDecision::TakeBack,
            Choice::Right => ReviewDecision::Answer { wrong: None, from_key: false },
            Choice::Wrong => {
                let why = reviewer.why.as_ref().map_or(".".to_owned(), |why| format!(": {why}"));
                let detail = format!("It was verified, but {} found it wrong{why}", reviewer.by);
                let wrong = Some(found_wrong("spot-check", detail));
                ReviewDecision::Answer { wrong, from_key: false }
            }
        };
        Ok((decision, None))
    }
}

fn refusal(why: String) -> ReviewError {
    Error::Usage(format!("{why}; nothing was decided")).into()
}

fn found_wrong(label: &str, detail: String) -> Escalation {
    Escalation::new(Reason::FoundWrong, None, label, detail)
}
