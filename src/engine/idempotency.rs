//! When a write gets a new idempotency key.

use super::agent::AgentEvent;
use super::{Decision, Event, Record, ReviewDecision};
use crate::expr::StageId;

/// How often a person has asked for a write to be sent again after the service refused it.
///
/// A service keeps its answer to a key, an error too, so each of those needs a new key. A send with
/// no answer does not count: the old key is all that keeps it from being doubled.
pub fn renewals(journal: &[Record], stage: StageId, is_tool_call: bool) -> u32 {
    let mut renewals = 0;
    let mut refused = false;
    for record in journal {
        let event = match &record.event {
            Event::Agent { event: AgentEvent::InCall(event), .. } if is_tool_call => event,
            event @ Event::Review(_) => event,
            _ if is_tool_call => continue,
            event => event,
        };
        match event {
            Event::Decision(Decision::Intend(_)) => refused = false,
            Event::Claim { stage: claimed, success } if *claimed == stage => refused = !success,
            Event::Review(ReviewDecision::Reopen | ReviewDecision::Settle { done: false })
                if refused =>
            {
                renewals += 1;
                refused = false;
            }
            _ => {}
        }
    }
    renewals
}
