//! What to record when an item passes from one of a cluster's workers to another.

use serde::{Deserialize, Serialize};

use super::next::escalation;
use super::{Decision, Event, Fault, FaultKind, ItemState, Reason, Status};
use crate::task::Task;

/// What is known of the item's last worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arrival {
    /// It had none, or that worker may have done anything that the item's state allows.
    #[default]
    Usual,
    /// It was never allowed to send the open write.
    Unsent,
    /// One worker after another was lost with this item.
    Crashed,
}

/// None of these costs the item an attempt.
pub fn arrive(task: &Task, state: &ItemState, arrival: Arrival) -> Vec<Event> {
    let lost = state.is_sending().then_some(Decision::WorkerLost.into());
    match (arrival, &state.intent) {
        _ if state.status != Status::Pending => Vec::new(),
        (Arrival::Unsent, Some(intent)) if state.fault.is_none() => {
            let detail = "Its worker was lost before the write was sent.";
            let fault = Fault::new(FaultKind::NotSent, "worker lost", detail);
            vec![Event::Fault { stage: intent.stage, fault }, Decision::FreeRetry.into()]
        }
        (Arrival::Crashed, _) if !state.may_have_written_once(task) => {
            let detail = "One worker after another was lost while it worked on this item.";
            let decision = escalation(task, state, Reason::Crashed, "crashes the runner", detail);
            lost.into_iter().chain([decision.into()]).collect()
        }
        _ => lost.into_iter().collect(),
    }
}

impl ItemState {
    /// Whether a write that is read back has its intent, and no outcome yet.
    pub fn is_sending(&self) -> bool {
        self.write.as_ref().is_some_and(|write| write.sending)
    }
}
