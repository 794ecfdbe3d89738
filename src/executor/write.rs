//! Making a write: ask the ledger, get approval, commit the intent, and only then send.

use std::num::NonZeroU64;

use tokio::time::Instant;

use super::approval::Risks;
use super::{Interrupted, ItemExecutor};
use crate::actions::{ActionOutcome, Prepared};
use crate::engine::ledger::LedgerEntry;
use crate::engine::read_back::{self, RecordReading};
use crate::engine::{Decision, Fault, Intent, Period, Reason, idempotency};
use crate::error::Error;
use crate::expr::{ContextVar, Scope, StageId};
use crate::hash::Hash;
use crate::net::AdmitError;
use crate::scheduler::ActivityKind;
use crate::store::CommitResult;
use crate::task::{Autonomy, Effect, Stage, Task};
use crate::time::Timestamp;
use crate::value::Value;

impl ItemExecutor {
    /// `None` if nothing was sent, and the engine is to be asked again.
    pub async fn write(&mut self, id: StageId) -> Result<Option<ActionOutcome>, Interrupted> {
        let task = self.task.clone();
        let run_context = self.run_context.clone();
        let stage = &task.stages[id];
        let scope = match self.scope_with_before(id) {
            Ok(scope) => scope,
            // That run may have read the record in another way.
            Err(_) if self.journal.state.has_foreign_intent() => {
                return Ok(Some(could_double().into()));
            }
            Err(error) => return Err(error.into()),
        };
        if !self.journal.state.write_may_land()
            && let Some(fault) = read_back::failed_precondition(stage, id, &scope)
        {
            return Ok(Some(fault.into()));
        }
        let mut prepared = match Prepared::new(stage, &scope, &run_context.env, &self.session) {
            Ok(prepared) => prepared,
            Err(fault) => return Ok(Some(fault.into())),
        };
        let period = match self.period(id) {
            Ok(period) => period,
            Err(fault) => return Ok(Some(fault.into())),
        };
        if let Some(dry_run) = &run_context.dry_run {
            self.preview_write(dry_run, id, &prepared, &scope)?;
            return Err(Interrupted::Postponed);
        }

        let Some(entry) = self.wait_for_ledger_entry(id).await? else { return Ok(None) };
        if stage.read_back.is_some() && self.ledger_seen != Some(entry.version) {
            self.journal.record(Decision::ReadAgain)?;
            return Ok(None);
        }
        let key = self.request_key().await?;
        if stage.effect == Some(Effect::Once)
            && self.settled_by_ledger(id, &scope, &entry, &key).await?
        {
            return Ok(None);
        }
        let may_land = self.journal.state.write_may_land();
        if may_land && !self.is_safe_resend(id, &prepared, &scope) {
            return Ok(Some(could_double().into()));
        }
        if self.journal.state.reviewed.is_outdated
            || run_context.is_outdated(self.journal.number)?
        {
            return Ok(Some(
                if may_land { outdated_in_doubt() } else { outdated_row(&task) }.into(),
            ));
        }
        if !may_land && run_context.passed_on.contains(&self.journal.number) {
            return Ok(Some(passed_on().into()));
        }

        let request = self.context(id).redact_request(prepared.evidence());
        let identity = prepared.identity(&key);
        let risks = Risks {
            why_no_undo: self.why_no_undo(id, &scope),
            newer_run: self.newer_run(id, &entry, identity),
            restores_wrong: self.restores_wrong(id, &scope),
            replaces_amendment: self.journal.state.replaces_amendment(id),
        };
        let mut approval = None;
        if stage.autonomy == Autonomy::Draft || risks.any() {
            let fingerprint = self.fingerprint(id, &prepared, &scope, &key, &risks);
            approval = self.journal.state.approved;
            let is_approved = approval == Some(fingerprint)
                || self.amends_approved_draft(id, &scope, &key, &risks)?;
            if !is_approved {
                let description = self.describe(id, &prepared, &scope);
                let fault = self.draft(id, request, fingerprint, &description, &risks)?;
                return Ok(Some(fault.into()));
            }
        }

        match prepared.admit(&mut self.context(id)).await {
            Err(AdmitError::Fault(fault, host_failure)) => {
                return Ok(Some(ActionOutcome { host_failure, ..fault.into() }));
            }
            admitted => admitted?,
        }
        if run_context.env.halt_signal.why().is_some() {
            return Err(Interrupted::Postponed);
        }
        let (key, changes) = self.key_for(id, &entry, request.piece.hash, identity, period)?;
        let write = self.journal.state.write.as_ref();
        let intent = Intent {
            stage: id,
            key,
            changes,
            request: request.piece.clone(),
            basis: self.basis(id),
            identity: Some(identity),
            period,
            condition: prepared.condition(),
            before: write.map(|write| write.before.clone()).unwrap_or_default(),
            approval,
            origin: None,
        };
        self.journal.blobs.push(request);
        let is_newest = entry.newer_than(run_context.started, Timestamp::now()).is_none();
        let newest = self.as_newest(id, Some(identity)).filter(|_| is_newest);
        let committed = self.claim(Decision::Intend, intent, entry.version, newest).await?;
        if committed == CommitResult::LedgerConflict {
            return Ok(None);
        }

        self.begin_activity(ActivityKind::Act, stage).await?;
        let outcome = match stage.agent() {
            Some(agent) => self.run_agent(id, agent).await?,
            None => prepared.perform(&mut self.context(id)).await,
        };
        self.in_doubt_since = Instant::now();
        Ok(Some(outcome))
    }

    fn scope_with_before(&self, stage: StageId) -> Result<Scope, Error> {
        let read_back = self.task.stages[stage].read_back.as_ref();
        let Some((read_back, write)) = read_back.zip(self.journal.state.write.as_ref()) else {
            return Ok(self.journal.scope.clone());
        };
        let before = self.journal.loader().result(&read_back.read, &write.before)?;
        Ok(self.journal.scope.with(ContextVar::Before, before))
    }

    /// Whether this request may follow one that can still land.
    fn is_safe_resend(&self, id: StageId, request: &Prepared, scope: &Scope) -> bool {
        let stage = &self.task.stages[id];
        // So far, only the other run's `applied` has been tested on the record.
        if self.journal.state.has_foreign_intent()
            && let Some(before) = RecordReading::before(stage, scope)
            && !before.lacks_change(stage, id, scope)
        {
            return false;
        }
        let first = self.journal.state.intent.as_ref().and_then(|intent| intent.condition);
        stage.effect == Some(Effect::Idempotent)
            || (first.is_some() && first == request.condition())
    }

    /// The idempotency key: that of an open intent with the same request, or else a new one. It
    /// comes with its [`Intent::changes`].
    fn key_for(
        &self,
        stage: StageId,
        entry: &LedgerEntry,
        content: Hash,
        identity: Hash,
        period: Option<Period>,
    ) -> Result<(String, Option<NonZeroU64>), Error> {
        // The item's own intent comes first: another run may since have closed or replaced it.
        let own = self.journal.state.intent.iter().filter(|intent| intent.stage == stage);
        let mut open = own.chain(entry.open.iter().map(|open| &open.intent));
        if let Some(intent) = open.find(|it| it.is_request(content, identity)) {
            return Ok((intent.key.clone(), intent.changes));
        }
        // A service would replay a request that sets a value back, if it came with its old key.
        let changes = NonZeroU64::new(entry.changes_with(content, period));
        let changes = changes.filter(|_| !self.journal.is_in_call());
        let key_after = |changes: Option<NonZeroU64>, renewals| {
            let mut purpose = self.purpose(stage);
            if let Some(changes) = changes {
                purpose += &format!(" change {changes}");
            }
            if renewals > 0 {
                purpose += &format!(" renewal {renewals}");
            }
            (self.idempotency_key(&purpose, content), changes)
        };
        let is_first_try = self.journal.state.attempts <= 1 && changes.is_none();
        // With no read-back, an error does not show that an earlier send was not made.
        if is_first_try || self.task.stages[stage].is_repeatable() {
            return Ok(key_after(changes, 0));
        }
        let journal = self.journal.backend.journal(self.journal.number)?;
        let history = idempotency::history(&journal, stage, self.journal.is_in_call());
        // A send since the last renewal may have had no answer, so its key stays.
        let in_use = history.sent_since.and_then(|sent| {
            let mut keys = (0..=history.renewals).map(|renewals| key_after(sent.changes, renewals));
            keys.find(|(key, _)| *key == sent.key)
        });
        Ok(in_use.unwrap_or_else(|| key_after(changes, history.renewals)))
    }

    /// An agent that repairs its work makes a new write. So does each of a model's calls, which may
    /// set a record back to what an earlier call had made it.
    fn purpose(&self, stage: StageId) -> String {
        let Stage { name, read_back, .. } = &self.task.stages[stage];
        if let Some(call) = self.journal.call_number() {
            if read_back.as_deref().is_some_and(|it| !it.applied_reads_before()) {
                return format!("{name} call {call}");
            }
            // No read-back would stop a later attempt from making the call again, so the key must.
            let arguments = self.journal.scope.specials.get(&ContextVar::Args);
            let arguments = arguments.map(Value::to_string).unwrap_or_default();
            let (caller, repeat) = (&self.calling_stage, self.identical_calls);
            return format!("{name} {arguments} from {caller} repeat {repeat}");
        }
        match self.journal.state.failed_attempts(stage).count() {
            0 => name.clone(),
            repairs => format!("{name} {repairs}"),
        }
    }

    /// It has no attempt number in it, and is shaped like a UUID, which some services insist on.
    pub fn idempotency_key(&self, purpose: &str, content: Hash) -> String {
        let salt = self.run_context.header.salt;
        let mut seed = format!("{salt} {purpose} {content} {}", self.journal.item.key);
        // Runs that are joined share their salt, and a service would replay the write that was undone.
        if let Some(undos) = self.run_context.undone.counts.get(&self.journal.number) {
            seed += &format!(" after {undos} undos");
        }
        let h = Hash::of(seed.as_bytes()).to_string();
        format!("{}-{}-4{}-8{}-{}", &h[..8], &h[8..12], &h[12..15], &h[15..18], &h[18..30])
    }
}

fn could_double() -> Fault {
    let detail = "An earlier send of this write got no answer and may still land, and this request could take effect beside it.";
    Fault::halted(Reason::EffectUnknown, "outcome unknown", detail)
}

fn outdated_in_doubt() -> Fault {
    let detail = "An earlier send of this write got no answer and may still land. It was not sent \
        again, because its row is out of date.";
    Fault::halted(Reason::EffectUnknown, "outcome unknown", detail)
}

fn passed_on() -> Fault {
    let detail = "A later run goes on from this one, and has taken over the item. Nothing was \
        written. Work on in that run.";
    Fault::halted(Reason::Conflict, "taken over by a later run", detail)
}

fn outdated_row(task: &Task) -> Fault {
    if task.inputs.parent.is_some() {
        let detail = "The task of the inputs no longer gives this row. Nothing was written.";
        return Fault::halted(Reason::Constraint, "outdated row", detail);
    }
    let detail = "The lowest price has grown too old, changed, been found wrong or become unread \
        since this run began, or a later catalogue has another cost, currency or rival, or `gc` \
        has removed a later run. Nothing was written. Start a new run on fresh prices.";
    Fault::halted(Reason::Constraint, "outdated price", detail)
}
