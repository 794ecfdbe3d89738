//! Budgets as a run goes: a run's stops the run, and an item's hands that item over.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::Error;
use crate::engine::{Event, Fault, FaultKind, Reason, Spend};
use crate::expr::StageId;
use crate::runner::work::{Halt, Work};
use crate::spec::{Limits, Task, unpriced};

pub struct Purse {
    limits: Limits,
    spent: Mutex<Spend>,
}

impl Purse {
    /// Each of `given` is written as `usd=20`, and replaces the task's limit of that kind.
    pub fn new(task: &Task, given: &[String], spent: Spend) -> Result<Self, Error> {
        let mut limits = task.constraints.budget.run;
        for limit in given {
            let parts = limit.split_once('=');
            let (kind, amount) = parts.ok_or_else(|| {
                Error::Usage(format!("write the budget `{limit}` as KIND=AMOUNT"))
            })?;
            limits.set(kind.trim(), amount).map_err(Error::Usage)?;
        }
        match unpriced(&task.stages).filter(|_| limits.usd.is_some()) {
            Some(why) => Err(Error::Usage(why)),
            None => Ok(Self { limits, spent: Mutex::new(spent) }),
        }
    }

    fn spent(&self) -> MutexGuard<'_, Spend> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Work {
    pub fn pay(&mut self, stage: StageId, spend: Spend) -> Result<(), Error> {
        if spend == Spend::default() {
            return Ok(());
        }
        *self.shared.purse.spent() += spend;
        self.sheet.record(Event::Spent { stage, spend })
    }

    /// To be asked before anything that costs.
    pub fn spent_budget(&self) -> Result<Option<Fault>, Halt> {
        let purse = &self.shared.purse;
        let spent = *purse.spent();
        if let Some(limit) = spent.exhausts(&purse.limits) {
            return Err(self.stop_run(format!(
                "the run's budget of {limit} is spent; raise it with --budget"
            )));
        } else if self.shared.world.brake.stop.is_cancelled() {
            return Err(Halt::Postponed);
        }
        let limit = self.sheet.state.spent_of_budget().exhausts(&self.task.constraints.budget.item);
        Ok(limit.map(|limit| over_budget(&limit)))
    }

    pub fn stop_run(&self, why: String) -> Halt {
        self.shared.world.brake.pull(why);
        Halt::Postponed
    }

    /// The lesser of what the item and the run have left.
    pub(super) fn budget_left(&self) -> Limits {
        fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
            one.into_iter().chain(other).min()
        }
        let item = self.sheet.state.spent_of_budget().left_of(&self.task.constraints.budget.item);
        let run = self.shared.purse.spent().left_of(&self.shared.purse.limits);
        Limits {
            turns: least(item.turns, run.turns),
            tokens: least(item.tokens, run.tokens),
            usd: least(item.usd, run.usd),
            time: least(item.time, run.time),
        }
    }
}

pub fn over_budget(limit: &str) -> Fault {
    let detail = format!(
        "The item's budget of {limit} is spent. A retry goes on from here, with as much again."
    );
    Fault::new(FaultKind::Rule(Reason::Budget), "budget", detail)
}
