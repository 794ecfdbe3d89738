//! Sending an undo, and never beside another that may still land.

use super::{Attempt, UNDO_MAY_LAND, undo_escalation};
use crate::actions::{ActionContext, ActionOutcome, Prepared};
use crate::engine::undo::UndoTarget;
use crate::engine::{Event, Fault, Reason, ReviewDecision};
use crate::executor::{Interrupted, ItemExecutor, Reviewer};
use crate::expr::{ContextVar, Scope};
use crate::hash::Hash;
use crate::net::AdmitError;
use crate::value::Value;

impl ItemExecutor {
    /// The request that an earlier `undo` sent for this write, if it may still land.
    pub(super) fn unanswered_undo(&self, target: &UndoTarget) -> Result<Option<Hash>, Interrupted> {
        let undoing = &self.journal.state.undoing;
        if undoing.open != Some(target.stage) || undoing.settled {
            return Ok(None);
        }
        let journal = self.journal.backend.journal(self.journal.number)?;
        Ok(journal.iter().rev().find_map(|record| match &record.event {
            Event::Review(ReviewDecision::Undo { request, .. }) => Some(request.hash),
            _ => None,
        }))
    }

    pub(super) fn undo_scope(&self, attempt: &Attempt<'_>, now: Value) -> Scope {
        let scope = self.journal.scope.with(ContextVar::Before, attempt.before.clone());
        scope.with(ContextVar::After, now)
    }

    /// After an undo that may still land, only the same conditional request may be sent.
    pub(super) fn prepare_undo<'a>(
        &mut self,
        attempt: &Attempt<'a>,
        scope: &Scope,
    ) -> Result<Prepared<'a>, Fault> {
        let prepared = Prepared::new(attempt.undo, scope, &self.run_context.env, &self.session)?;
        let request = self.context(attempt.target.stage).redact_request(prepared.evidence());
        match attempt.unanswered {
            Some(earlier) if earlier != request.piece.hash || prepared.condition().is_none() => {
                Err(Fault::halted(Reason::NotUndone, "undo", UNDO_MAY_LAND))
            }
            _ => Ok(prepared),
        }
    }

    /// Gives what came of it, and the hash of the request if one was sent.
    pub(super) async fn send_undo(
        &mut self,
        attempt: &Attempt<'_>,
        now: Value,
        reviewer: &Reviewer,
    ) -> Result<(ActionOutcome, Option<Hash>), Interrupted> {
        let scope = self.undo_scope(attempt, now);
        let mut prepared = match self.prepare_undo(attempt, &scope) {
            Ok(prepared) => prepared,
            Err(fault) => return Ok((fault.into(), None)),
        };
        let request = self.context(attempt.target.stage).redact_request(prepared.evidence());
        let hash = request.piece.hash;
        let key = self.idempotency_key(&self.undo_purpose(attempt)?, hash);
        let Self { run_context, session, slot, .. } = self;
        let mut context = ActionContext::new(&run_context.env, attempt.undo, &scope, session, slot);
        context.idempotency_key = Some(key);
        match prepared.admit(&mut context).await {
            Err(AdmitError::Fault(fault, host_failure)) => {
                return Ok((ActionOutcome { host_failure, ..fault.into() }, None));
            }
            admitted => admitted?,
        }
        let detail = "Taking its write back was begun and not finished; run `undo` again.";
        let decision = ReviewDecision::Undo {
            stage: attempt.target.stage,
            seen: attempt.seen.clone(),
            request: request.piece.clone(),
            escalation: undo_escalation(attempt.stage, Reason::NotUndone, detail),
        };
        reviewer.sign(&mut self.journal, decision)?;
        self.journal.blobs.push(request);
        self.journal.commit().await?;
        Ok((prepared.perform(&mut context).await, Some(hash)))
    }

    /// A service keeps its answer to a key, so an undo that failed for certain gets a new one.
    fn undo_purpose(&self, attempt: &Attempt<'_>) -> Result<String, Interrupted> {
        let journal = self.journal.backend.journal(self.journal.number)?;
        let failures = journal.iter().filter(|record| {
            matches!(record.event, Event::Review(ReviewDecision::NotUndone { settled: true, .. }))
        });
        Ok(match failures.count() {
            0 => format!("undo {}", attempt.stage.name),
            renewals => format!("undo {} renewal {renewals}", attempt.stage.name),
        })
    }
}
