//! When a write gets a new idempotency key.

use super::agent::AgentEvent;
use super::{Decision, Event, Intent, Record, ReviewDecision};
use crate::expr::StageId;

/// What an item's journal says about the keys of one stage's write.
#[derive(Default)]
pub struct KeyHistory<'j> {
    /// How often a person has asked for it to be sent again after the service refused it.
    pub renewals: u32,
    /// The last send since then. Its key is an older one if an intent was still open.
    pub sent_since: Option<&'j Intent>,
}

/// Reads the history of a write's keys.
///
/// A service keeps its answer to a key, an error too, so a retry after a refusal needs a new key.
/// A send with no answer does not: the old key is all that keeps it from being doubled.
pub fn history(journal: &[Record], stage: StageId, is_tool_call: bool) -> KeyHistory<'_> {
    let mut history = KeyHistory::default();
    let mut refused = false;
    for record in journal {
        let event = match &record.event {
            Event::Agent { event: AgentEvent::InCall(event), .. } if is_tool_call => event,
            event @ Event::Review(_) => event,
            _ if is_tool_call => continue,
            event => event,
        };
        match event {
            Event::Decision(Decision::Intend(intent)) => {
                refused = false;
                if intent.stage == stage {
                    history.sent_since = Some(intent);
                }
            }
            Event::Claim { stage: claimed, success } if *claimed == stage => refused = !success,
            Event::Review(decision)
                if refused
                    && (decision.is_retry()
                        || *decision == ReviewDecision::Settle { done: false }) =>
            {
                history.renewals += 1;
                history.sent_since = None;
                refused = false;
            }
            _ => {}
        }
    }
    history
}
