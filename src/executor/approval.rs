//! Showing a write before it is made, and waiting for a person to approve it.

use super::ItemExecutor;
use crate::actions::Prepared;
use crate::engine::read_back::RecordReading;
use crate::engine::{Blob, Decision, Event, EvidenceRef, Fault, Reason};
use crate::error::Error;
use crate::expr::{ContextVar, Scope, StageId};
use crate::hash::Hash;
use crate::text::shorten;

/// The journal holds this much of a draft. Its evidence holds all of it.
const MAX_DRAFT_CHARS: usize = 20_000;

/// Why a write needs approval even if its stage makes no drafts.
pub struct Risks<'a> {
    pub why_no_undo: Option<String>,
    /// A run that started later, and whose result this write could replace.
    pub newer_run: Option<&'a str>,
    /// It would create a record again that was found wrong, and has since been removed.
    pub restores_wrong: bool,
    pub replaces_amendment: bool,
}

impl Risks<'_> {
    pub fn any(&self) -> bool {
        self.why_no_undo.is_some()
            || self.newer_run.is_some()
            || self.restores_wrong
            || self.replaces_amendment
    }

    fn label(&self) -> &'static str {
        match self {
            Self { newer_run: Some(_), .. } => "a newer run's write",
            Self { why_no_undo: Some(_), .. } => "cannot be undone",
            Self { restores_wrong: true, .. } => "found wrong before",
            Self { replaces_amendment: true, .. } => "amended before",
            _ => "draft",
        }
    }
}

impl ItemExecutor {
    /// The whole request, and what the record holds now.
    pub fn describe(&mut self, stage: StageId, prepared: &Prepared, scope: &Scope) -> String {
        let request = self.context(stage).redact_text(&prepared.describe());
        let Some(before) = RecordReading::before(&self.task.stages[stage], scope) else {
            return request;
        };
        if before.is_absent() {
            return format!("{request} (now there is no such record)");
        }
        let fields = before.read_back.applied.reads().after_fields.iter();
        let fields: Vec<String> = fields
            .filter_map(|path| Some(format!("{path} is {}", path.find(before.value)?.excerpt())))
            .collect();
        format!("{request} (now {})", fields.join(", "))
    }

    /// Why the stage's `undo` could not take this write back, if its templates show that already.
    pub fn why_no_undo(&self, stage: StageId, scope: &Scope) -> Option<String> {
        let undo = self.task.stages[stage].read_back.as_ref()?.undo.as_ref()?;
        let scope = Scope { not_known_yet: Some(ContextVar::After), ..scope.clone() };
        let fault = Prepared::new(undo, &scope, &self.run_context.env, &self.session).err()?;
        Some(fault.detail)
    }

    pub fn restores_wrong(&self, stage: StageId, scope: &Scope) -> bool {
        let before = RecordReading::before(&self.task.stages[stage], scope);
        self.journal.memory.found_wrong().is_some() && before.is_some_and(|it| it.is_absent())
    }

    /// Records the draft, and gives the fault that hands it to a person.
    pub fn draft(
        &mut self,
        stage: StageId,
        request: Blob,
        fingerprint: Hash,
        description: &str,
        risks: &Risks,
    ) -> Result<Fault, Error> {
        let say =
            self.task.stages[stage].say.as_ref().and_then(|say| say.text(&self.journal.scope).ok());
        let mut detail =
            say.map(|say| format!("{} ", shorten(&say, MAX_DRAFT_CHARS))).unwrap_or_default();
        if let Some(run) = risks.newer_run {
            detail += &format!(
                "The run {run} started after this one and has dealt with this item, so this write could replace a newer value or repeat a change. "
            );
        }
        if risks.restores_wrong {
            detail +=
                "This item was found wrong, and its record is gone. This would create it again. ";
        }
        if risks.replaces_amendment {
            detail += "In an earlier run, a person gave this write other values, which this would replace. ";
        }
        if let Some(cause) = &risks.why_no_undo {
            detail += &format!("This write cannot be undone: {cause}. ");
        }
        detail += match self.journal.state.approved {
            Some(_) if risks.newer_run.is_some() => {
                "The approval has lapsed. Now waiting".to_owned()
            }
            Some(_) => {
                format!(
                    "The approval has lapsed, because {}. Now waiting",
                    self.why_lapsed(stage, &request.piece)?
                )
            }
            None => "Waiting".to_owned(),
        }
        .as_str();
        let shown = shorten(description, MAX_DRAFT_CHARS);
        detail += &format!(" for approval: {shown}");
        if shown != description {
            detail += &format!(" (all of it: counterfoil evidence {})", request.piece.hash);
        }
        let piece = request.piece.clone();
        self.journal.record(Decision::Draft { stage, request: piece, fingerprint })?;
        self.journal.blobs.push(request);
        Ok(Fault::halted(Reason::Approval, risks.label(), detail))
    }

    /// What differs from the last draft.
    fn why_lapsed(&self, stage: StageId, request: &EvidenceRef) -> Result<String, Error> {
        if self.journal.is_in_call() {
            return Ok("the request or the record changed".to_owned());
        }
        let journal = self.journal.backend.journal(self.journal.number)?;
        let mut events = journal.iter().rev().map(|record| &record.event);
        let shown_request = events.find_map(|event| match event {
            Event::Decision(Decision::Draft { request, .. }) => Some(request),
            _ => None,
        });
        let shown_record = events.find_map(|event| match event {
            Event::ReadBack(read) if read.stage == stage => Some(&read.pieces),
            _ => None,
        });
        if shown_request != Some(request) {
            return Ok("the request changed".to_owned());
        }
        if let Some(read_back) = self.task.stages[stage].read_back.as_deref()
            && let Some((shown, write)) = shown_record.zip(self.journal.state.write.as_ref())
        {
            let read = |pieces| self.journal.loader().result(&read_back.read, pieces);
            let then = RecordReading { read_back, value: &read(shown)? };
            let now = RecordReading { read_back, value: &read(&write.before)? };
            if let Some(fields) = then.changed_fields(&now) {
                return Ok(format!(
                    "the record changed in {fields}. What changes by itself belongs in `read_back.ignore`"
                ));
            }
        }
        Ok("a value that is not shown, such as a secret, changed".to_owned())
    }

    /// What an approval covers: all that is sent, the record as it was shown, and any newer run.
    pub fn fingerprint(
        &mut self,
        stage: StageId,
        prepared: &Prepared,
        scope: &Scope,
        key: &Hash,
        risks: &Risks,
    ) -> Hash {
        let stored = self.context(stage).redact_request(prepared.evidence()).piece;
        let is_whole = !prepared.hides_values() && stored == prepared.evidence().piece;
        let request =
            if is_whole { stored.hash } else { prepared.identity_for_approval(key, &self.session) };
        let record = RecordReading::before(&self.task.stages[stage], scope).map(|it| it.content());
        let mut record = serde_json::to_value(record).unwrap_or_default();
        record.sort_all_objects();
        let newer_run = risks.newer_run.unwrap_or_default();
        Hash::of(format!("{request} {record}{newer_run}").as_bytes())
    }

    /// Whether the write differs from the draft that a person saw only by their own amendment.
    pub fn amends_approved_draft(
        &mut self,
        stage: StageId,
        scope: &Scope,
        key: &Hash,
        risks: &Risks,
    ) -> Result<bool, Error> {
        let mut state = self.journal.state.clone();
        if state.amendments.pop().is_none_or(|amendment| amendment.stage != stage) {
            return Ok(false);
        }
        let task = self.task.clone();
        let header = &self.run_context.header;
        let unamended = self.journal.loader().scope(&task, header, &self.journal.item, &state)?;
        let unamended = Scope { item: unamended.item, stages: unamended.stages, ..scope.clone() };
        let env = &self.run_context.env;
        let Ok(shown) = Prepared::new(&task.stages[stage], &unamended, env, &self.session) else {
            return Ok(false);
        };
        Ok(state.approved == Some(self.fingerprint(stage, &shown, &unamended, key, risks)))
    }
}
