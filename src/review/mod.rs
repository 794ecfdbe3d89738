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
pub use self::task_versions::TaskVersions;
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

#[derive(Clone, Copy)]
pub enum Selection<'a> {
    Items(&'a [ItemRef]),
    /// This item, and all that wait for the same cause.
    Alike(&'a ItemRef),
    /// All that need a person for one of these reasons, or with none given, for any.
    Waiting(&'a [Reason]),
}

/// What a decision was made on.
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
    let correction = Correction::new(&view, choice)?;
    let mut ruled = DecisionResult { items: Vec::new(), replaced: Vec::new() };
    for (number, seen) in view.select(items, choice)? {
        let state = view.state(number)?;
        if seen.is_none() && choice.overrules(&state) {
            ruled.replaced.push(view.conflict(number)?);
        }
        let (ruling, blob) = view.ruling(number, &state, choice, &correction, reviewer)?;
        ruled.items.push(transaction.add(number, state, [ruling], blob.as_slice())?);
    }
    transaction.commit()?;
    Ok(ruled)
}

impl RunView {
    /// The items that the choice is to be made on, each with the `seq` that was given for it.
    fn select(
        &self,
        items: Selection,
        choice: &Choice,
    ) -> Result<BTreeMap<ItemNo, Option<u32>>, ReviewError> {
        match items {
            Selection::Items(items) => items.iter().map(|seen| self.named(seen, choice)).collect(),
            Selection::Alike(seen) => {
                let (number, seq) = self.named(seen, choice)?;
                let state = self.state(number)?;
                let Some(model) = state.waiting_cause() else {
                    let (key, status) = (&seen.key, state.status);
                    return Err(Error::Usage(format!(
                        "{key} is {status}, so it has no cause to share; nothing was decided"
                    ))
                    .into());
                };
                let mut alike = self.waiting(choice, |cause| cause == model)?;
                alike.insert(number, seq);
                Ok(alike)
            }
            Selection::Waiting([]) => self.waiting(choice, |cause| choice.suits(cause.reason)),
            Selection::Waiting(reasons) => {
                self.waiting(choice, |cause| reasons.contains(&cause.reason))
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
            let (standing, rule) =
                (self.conflict(number)?.standing(), choice.kind().requirement(&state));
            return Err(Error::Usage(format!(
                "{} is {standing}, and {rule}; nothing was decided",
                seen.key
            ))
            .into());
        }
        Ok((number, seen.seq))
    }

    fn waiting(
        &self,
        choice: &Choice,
        wanted: impl Fn(&Cause) -> bool,
    ) -> Result<BTreeMap<ItemNo, Option<u32>>, ReviewError> {
        let mut items = BTreeMap::new();
        for number in self.snapshot.escalated(self.run.number, usize::MAX)? {
            let state = self.state(number)?;
            if state.escalation.as_ref().is_some_and(|it| wanted(&it.cause))
                && choice.kind().is_open(&state)
            {
                items.insert(number, None);
            }
        }
        Ok(items)
    }

    fn ruling(
        &self,
        number: ItemNo,
        state: &ItemState,
        choice: &Choice,
        correction: &Correction,
        reviewer: &Reviewer,
    ) -> Result<(ReviewDecision, Option<Blob>), Error> {
        let ruling = match choice {
            Choice::Accept | Choice::Correct(_) => {
                let (output, corrected) = correction.apply(self, number, state)?;
                if crate::expr::holds_placeholder(&output) {
                    return Err(Error::Usage(format!(
                        "{}: a secret was taken out of the output {}; give that value with --set",
                        self.item(number)?.key,
                        output.excerpt()
                    )));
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
                ReviewDecision::Answer {
                    wrong: Some(found_wrong("spot-check", detail)),
                    from_key: false,
                }
            }
        };
        Ok((ruling, None))
    }
}

fn found_wrong(label: &str, detail: String) -> Escalation {
    Escalation::new(Reason::FoundWrong, None, label, detail)
}
