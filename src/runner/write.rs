//! Making a write: ask the ledger, get approval, commit the intent, and only then send.

use tokio::time::Instant;

use super::work::{Halt, Work};
use crate::Error;
use crate::actions::{Observed, Prepared};
use crate::engine::record::Reading;
use crate::engine::{Blob, Decision, Fault, FaultKind, Hash, Intent, Reason};
use crate::expr::{Scope, Special, StageId};
use crate::net::Setback;
use crate::pace::Leg;
use crate::spec::{Autonomy, Effect, ReadBack};
use crate::store::Committed;

impl Work {
    /// `None` if nothing was sent, and the engine is to be asked again.
    pub async fn write(&mut self, id: StageId) -> Result<Option<Observed>, Halt> {
        let (task, shared) = (self.task.clone(), self.shared.clone());
        let (stage, scope) = (&task.stages[id], self.scope_with_before(id)?);
        let mut prepared = match Prepared::new(stage, &scope, &shared.world, &self.session) {
            Ok(prepared) => prepared,
            Err(fault) => return Ok(Some(fault.into())),
        };
        let (request, change) = (prepared.evidence(), self.describe(id, &prepared, &scope));
        if let Some(rehearsal) = &shared.rehearsal {
            return self
                .rehearse(rehearsal, id, &change, request.piece.hash)
                .and(Err(Halt::Postponed));
        }
        let Some(entry) = self.free_entry(id).await? else { return Ok(None) };
        if stage.read_back.is_some() && self.ledger_seen != Some(entry.version) {
            return Ok(self.sheet.record(Decision::LookAgain).map(|()| None)?);
        } else if stage.effect == Some(Effect::Once)
            && self.settled_by_ledger(id, &entry, request.piece.hash)?
        {
            return Ok(None);
        }
        let approval = (stage.autonomy == Autonomy::Draft)
            .then(|| fingerprint(&request, stage.read_back.as_deref(), &scope));
        if let Some(fingerprint) = approval.filter(|_| approval != self.sheet.state.approved) {
            return Ok(Some(self.draft(id, request, fingerprint, &change)?.into()));
        }
        match prepared.clear(&mut self.context(id)).await {
            Err(Setback::Fault(fault, trouble)) => {
                return Ok(Some(Observed { trouble, ..fault.into() }));
            }
            cleared => cleared?,
        }
        if shared.world.brake.why().is_some() {
            return Err(Halt::Postponed);
        }
        let content = request.piece.hash;
        // The item's own intent comes first: another run may since have closed or replaced it.
        let own = self.sheet.state.intent.iter().filter(|intent| intent.stage == id);
        let inherited = own
            .chain(entry.open.iter().map(|open| &open.intent))
            .find(|intent| intent.content() == content);
        let intent = Intent {
            stage: id,
            key: inherited.map_or_else(
                || self.idempotency_key(&self.purpose(id), content),
                |intent| intent.key.clone(),
            ),
            request: request.piece.clone(),
            basis: self.basis(id),
            before: self
                .sheet
                .state
                .write
                .as_ref()
                .map(|write| write.before.clone())
                .unwrap_or_default(),
            approval,
            origin: None,
        };
        self.sheet.blobs.push(request);
        if self.claim(Decision::Intend(intent.clone()), intent, entry.version).await?
            == Committed::Outrun
        {
            return Ok(None);
        }
        self.begin_leg(Leg::Act, stage).await?;
        let observed = match stage.agent() {
            Some(agent) => self.delegate(id, agent).await?,
            None => prepared.perform(&mut self.context(id)).await,
        };
        self.in_doubt_since = Instant::now();
        Ok(Some(observed))
    }

    fn scope_with_before(&self, stage: StageId) -> Result<Scope, Error> {
        let Some((read_back, write)) =
            self.task.stages[stage].read_back.as_ref().zip(self.sheet.state.write.as_ref())
        else {
            return Ok(self.sheet.scope.clone());
        };
        Ok(self
            .sheet
            .scope
            .with(Special::Before, self.sheet.recall().result(&read_back.look, &write.before)?))
    }

    /// The request, and what the record holds now.
    fn describe(&self, stage: StageId, prepared: &Prepared, scope: &Scope) -> String {
        let Some((read_back, before)) =
            self.task.stages[stage].read_back.as_ref().zip(scope.specials.get(&Special::Before))
        else {
            return prepared.describe();
        };
        let absent = Reading { read_back, value: before }.is_absent();
        let fields = read_back
            .applied
            .reads()
            .after_fields
            .iter()
            .filter_map(|path| Some(format!("{path} is {}", path.find(before)?.excerpt())));
        let now = if absent {
            "there is no such record".to_owned()
        } else {
            fields.collect::<Vec<_>>().join(", ")
        };
        format!("{} (now {now})", prepared.describe())
    }

    fn draft(
        &mut self,
        stage: StageId,
        request: Blob,
        fingerprint: Hash,
        change: &str,
    ) -> Result<Fault, Error> {
        let lapsed = self.sheet.state.approved.is_some();
        let opening = if lapsed {
            "The approval has lapsed, because the request or the record changed. Now waiting"
        } else {
            "Waiting"
        };
        self.sheet.record(Decision::Draft {
            stage,
            request: request.piece.clone(),
            fingerprint,
        })?;
        self.sheet.blobs.push(request);
        Ok(Fault::new(
            FaultKind::Halted(Reason::Approval),
            "draft",
            format!("{opening} for approval: {change}"),
        ))
    }

    /// What a write is made from, leaving out what was read, such as a fresh token in a form.
    pub fn basis(&self, stage: StageId) -> Hash {
        let scope = &self.sheet.scope;
        let run = scope.run.as_ref().filter(|_| self.task.stages[stage].action.reads().run);
        Hash::of(
            &serde_json::to_vec(&(
                &scope.item,
                &scope.vars,
                run,
                &self.task.definition.text,
                scope.specials.get(&Special::Args),
            ))
            .unwrap_or_default(),
        )
    }

    /// An agent that repairs its work makes a new write. So does each of a model's calls, which may
    /// set a record back to what an earlier call had made it.
    fn purpose(&self, stage: StageId) -> String {
        if let Some(call) = self.sheet.call_number() {
            return format!("{} call {call}", self.task.stages[stage].name);
        }
        let repairs = self.sheet.state.agency.iter().flat_map(|agency| &agency.failures);
        match (&self.task.stages[stage].name, repairs.filter(|it| it.stage == stage).count()) {
            (name, 0) => name.clone(),
            (name, repairs) => format!("{name} {repairs}"),
        }
    }

    /// It has no attempt number in it, and is shaped like a UUID, which some services insist on.
    pub fn idempotency_key(&self, purpose: &str, content: Hash) -> String {
        let seed =
            format!("{} {purpose} {content} {}", self.shared.header.salt, self.sheet.item.key);
        let hex = Hash::of(seed.as_bytes()).to_string();
        format!(
            "{}-{}-4{}-8{}-{}",
            &hex[..8],
            &hex[8..12],
            &hex[12..15],
            &hex[15..18],
            &hex[18..30]
        )
    }
}

/// What an approval covers: the exact request, and the record as it was shown.
fn fingerprint(request: &Blob, read_back: Option<&ReadBack>, scope: &Scope) -> Hash {
    let record = read_back
        .zip(scope.specials.get(&Special::Before))
        .map(|(read_back, value)| Reading { read_back, value }.content());
    let mut record = serde_json::to_value(record).unwrap_or_default();
    record.sort_all_objects();
    Hash::of(format!("{} {record}", request.piece.hash).as_bytes())
}
