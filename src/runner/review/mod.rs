//! A person's decisions on items. They need no runner, and work while one goes on.

mod agreement;
mod candidates;
mod card;
pub mod cases;
mod choice;
mod correction;
mod criteria;
mod desk;
mod docket;
mod failures;
mod past;
mod recheck;
mod refusal;
mod replay;
mod sample;
mod score;
mod signature;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::candidates::Candidate;
pub use self::card::Card;
pub use self::choice::{Choice, Move};
use self::correction::Correction;
pub use self::criteria::NewCriteria;
use self::desk::Desk;
use self::docket::Docket;
pub use self::failures::{FailureCause, MOST_POINTS};
pub use self::past::Versions;
pub use self::recheck::{Moved, RecheckReport};
pub use self::refusal::{Conflict, LastDecision, Refusal};
pub use self::sample::SampleSize;
pub use self::score::Score;
pub use self::signature::Signature;
use crate::Error;
use crate::engine::{Blob, Cause, Escalation, Held, ItemState, Reason, Ruling};
use crate::store::{ItemNo, RunId, Store};

/// An item as a person saw it. With no `seq`, as it is now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    pub key: String,
    pub seq: Option<u32>,
}

#[derive(Clone, Copy)]
pub enum Selection<'a> {
    Items(&'a [Seen]),
    /// This item, and all that wait for the same cause.
    Alike(&'a Seen),
    /// All that need a person for one of these reasons, or with none given, for any.
    Waiting(&'a [Reason]),
}

/// What a decision was made on.
#[derive(Serialize)]
pub struct Ruled {
    /// The items as they now stand.
    pub items: Vec<Seen>,
    /// Decisions that this one replaced, though it named no `seq` to show that they were known.
    pub replaced: Vec<Conflict>,
}

impl Store {
    /// Decides on all the items named, or on none of them.
    pub(crate) fn decide(
        &self,
        run: Option<&RunId>,
        items: Selection,
        choice: &Choice,
        signature: &Signature,
    ) -> Result<Ruled, Refusal> {
        let desk = Desk::open(self, run)?;
        let mut docket = Docket::open(&desk, signature)?;
        let correction = Correction::new(&desk, choice)?;
        let mut ruled = Ruled { items: Vec::new(), replaced: Vec::new() };
        for (number, seen) in desk.select(items, choice)? {
            let state = desk.state(number)?;
            if seen.is_none() && choice.overrules(&state) {
                ruled.replaced.push(desk.conflict(number)?);
            }
            let (ruling, blob) = desk.ruling(number, &state, choice, &correction, signature)?;
            ruled.items.push(docket.enter(number, state, [ruling], blob.as_slice())?);
        }
        docket.commit()?;
        Ok(ruled)
    }
}

impl Desk {
    /// The items that the choice is to be made on, each with the `seq` that was given for it.
    fn select(
        &self,
        items: Selection,
        choice: &Choice,
    ) -> Result<BTreeMap<ItemNo, Option<u32>>, Refusal> {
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

    fn named(&self, seen: &Seen, choice: &Choice) -> Result<(ItemNo, Option<u32>), Refusal> {
        let number = self.find(&seen.key)?;
        let state = self.state(number)?;
        if seen.seq.is_some_and(|seq| seq != state.seq) {
            return Err(Refusal::Conflict(Box::new(self.conflict(number)?)));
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
    ) -> Result<BTreeMap<ItemNo, Option<u32>>, Refusal> {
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
        signature: &Signature,
    ) -> Result<(Ruling, Option<Blob>), Error> {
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
                let (output, blob) = Held::new(output);
                return Ok((Ruling::Accept { output: Some(output), corrected }, blob));
            }
            Choice::Reject => Ruling::Reject,
            Choice::Approve => Ruling::Approve,
            Choice::Retry => Ruling::Reopen,
            Choice::Settle { done } => Ruling::Settle { done: *done },
            Choice::TakeBack => Ruling::TakeBack,
            Choice::Right => Ruling::Answer { wrong: None, from_key: false },
            Choice::Wrong => {
                let why = signature.why.as_ref().map_or(".".to_owned(), |why| format!(": {why}"));
                let detail = format!("It was verified, but {} found it wrong{why}", signature.by);
                Ruling::Answer { wrong: Some(found_wrong("spot-check", detail)), from_key: false }
            }
        };
        Ok((ruling, None))
    }
}

fn found_wrong(label: &str, detail: String) -> Escalation {
    Escalation::new(Reason::FoundWrong, None, label, detail)
}
