//! Budgets as a run goes: a run's stops the run, and an item's hands that item over.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::engine::{Event, Fault, FaultKind, Reason, Usage};
use crate::error::Error;
use crate::executor::{Interrupted, ItemExecutor};
use crate::expr::StageId;
use crate::task::{Limits, Task, unpriced};

/// A run's budget, and how much of it is spent.
pub struct BudgetTracker {
    limits: Limits,
    spent: Mutex<Usage>,
}

impl BudgetTracker {
    /// Each of `given` is written as `usd=20`, and replaces the task's limit of that kind.
    pub fn new(task: &Task, given: &[String], spent: Usage) -> Result<Self, Error> {
        let mut limits = task.constraints.budget.run;
        for limit in given {
            let malformed = || Error::Usage(format!("write the budget `{limit}` as KIND=AMOUNT"));
            let (kind, amount) = limit.split_once('=').ok_or_else(malformed)?;
            limits.set(kind.trim(), amount).map_err(Error::Usage)?;
        }
        match unpriced(&task.stages) {
            Some(why) if limits.usd.is_some() => Err(Error::Usage(why)),
            _ => Ok(Self { limits, spent: Mutex::new(spent) }),
        }
    }

    fn spent(&self) -> MutexGuard<'_, Usage> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ItemExecutor {
    pub fn record_usage(&mut self, stage: StageId, spend: Usage) -> Result<(), Error> {
        if spend == Usage::default() {
            return Ok(());
        }
        let tracker = &self.run_context.budget_tracker;
        *tracker.spent() += spend;
        let needs_tokens = |limits: &Limits| limits.usd.is_some() || limits.tokens.is_some();
        if let Some(model) = self.task.stages[stage].model()
            && (spend.turns > 0 && spend.tokens == 0)
            && [&tracker.limits, &self.task.constraints.budget.item].into_iter().any(needs_tokens)
        {
            self.run_context.env.halt_signal.halt(format!(
                "{model} does not count its tokens, so a budget in tokens or dollars cannot hold; give one in turns"
            ));
        }
        self.journal.record(Event::Spent { stage, spend })
    }

    /// To be asked before anything that costs.
    pub fn spent_budget(&self) -> Result<Option<Fault>, Interrupted> {
        let tracker = &self.run_context.budget_tracker;
        let spent = *tracker.spent();
        if let Some(limit) = spent.exhausts(&tracker.limits) {
            let why = format!("the run's budget of {limit} is spent; raise it with --budget");
            return Err(self.stop_run(why));
        } else if self.run_context.env.halt_signal.stop.is_cancelled() {
            return Err(Interrupted::Postponed);
        }
        let limit =
            self.journal.state.spent_of_budget().exhausts(&self.task.constraints.budget.item);
        Ok(limit.map(|limit| over_budget(&limit)))
    }

    pub fn stop_run(&self, why: String) -> Interrupted {
        self.run_context.env.halt_signal.halt(why);
        Interrupted::Postponed
    }

    /// The lesser of what the item and the run have left.
    pub(super) fn budget_left(&self) -> Limits {
        fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
            one.into_iter().chain(other).min()
        }
        let item = self.journal.state.spent_of_budget().left_of(&self.task.constraints.budget.item);
        let tracker = &self.run_context.budget_tracker;
        let run = tracker.spent().left_of(&tracker.limits);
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
