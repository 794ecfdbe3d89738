//! Rebuilding what an item's expressions see from what was saved.

use std::sync::Arc;

use crate::actions;
use crate::engine::agent::OpenToolCall;
use crate::engine::{
    Blob, EvidenceKind, EvidenceRef, ItemState, StageResult, StoredValue, WriteState,
};
use crate::error::StoreError;
use crate::expr::{ContextVar, Scope};
use crate::store::{EvidenceSource, Item, RunHeader};
use crate::task::{ActionSpec, Stage, Task};
use crate::value::Value;

/// Builds scopes and stages' results from evidence, whether that is saved yet or not.
pub struct ScopeLoader<'a> {
    pub saved: &'a dyn EvidenceSource,
    pub unsaved: &'a [Blob],
}

impl ScopeLoader<'_> {
    pub fn scope(
        &self,
        task: &Task,
        run: &RunHeader,
        item: &Item,
        state: &ItemState,
    ) -> Result<Scope, StoreError> {
        let results =
            task.stages.iter().zip(&state.stages).map(|(stage, result)| self.stage(stage, result));
        let origin = run.origin();
        let mut scope = Scope {
            item: Some(item.cells.0.clone()),
            run: Some(Value::map([
                ("id", origin.id.as_str().into()),
                ("task", origin.task.into()),
                ("started", origin.started.to_string().into()),
            ])),
            previous: Some(self.previous(task, state.previous.as_ref())?),
            stages: results.collect::<Result<_, _>>()?,
            ..task.scope()
        };
        replace_values(task, state, &mut scope);
        Ok(scope)
    }

    /// Fails if the evidence that a write in progress would be judged on is damaged.
    pub fn ensure_readable(&self, write: &WriteState) -> Result<(), StoreError> {
        let reply = write.reply.iter().flat_map(|reply| &reply.pieces);
        write.before.iter().chain(reply).try_for_each(|piece| self.blob(piece).map(drop))
    }

    /// A write that was read back has `before`, `after` and `written` beside its reply, if any.
    pub fn stage(&self, stage: &Stage, result: &StageResult) -> Result<Value, StoreError> {
        let Some(gathered) = &result.gathered else { return Ok(Value::Null) };
        let (Some(change), Some(read_back)) = (&result.change, &stage.read_back) else {
            return match &gathered.values {
                Some(stored) => self.saved.held(stored),
                None => self.result(stage, &gathered.pieces),
            };
        };
        let has_reply = !gathered.pieces.is_empty();
        let reply = if has_reply { self.result(stage, &gathered.pieces)? } else { Value::Null };
        let mut fields = match reply {
            Value::Map(reply) => Arc::unwrap_or_clone(reply),
            _ => {
                let names = stage.action.result_fields().into_iter().flatten();
                names.map(|name| (name.into(), Value::Null)).collect()
            }
        };
        fields.insert("before".into(), self.result(&read_back.read, &change.before)?);
        fields.insert("after".into(), self.result(&read_back.read, &change.after)?);
        fields.insert("written".into(), change.written.is_some().into());
        Ok(fields.into())
    }

    pub fn blob(&self, piece: &EvidenceRef) -> Result<Blob, StoreError> {
        let unsaved = self.unsaved.iter().find(|blob| blob.piece == *piece);
        unsaved.map_or_else(|| self.saved.blob(piece), |blob| Ok(blob.clone()))
    }

    /// The first of the pieces that is of this kind.
    pub fn blob_of_kind(
        &self,
        pieces: &[EvidenceRef],
        kind: EvidenceKind,
    ) -> Result<Option<Blob>, StoreError> {
        pieces.iter().find(|it| it.kind == kind).map(|it| self.blob(it)).transpose()
    }

    /// What the tool's own task sees of a call that an item's agent has made.
    pub fn call_scope(
        &self,
        tool: &Task,
        call: &OpenToolCall,
        outer: &Scope,
    ) -> Result<Scope, StoreError> {
        let results = tool.stages.iter().zip(&call.state.stages);
        let stages =
            results.map(|(stage, result)| self.stage(stage, result)).collect::<Result<_, _>>()?;
        Ok(Scope { stages, ..outer.with(ContextVar::Args, call.arguments.0.clone()) })
    }

    pub fn result(&self, stage: &Stage, pieces: &[EvidenceRef]) -> Result<Value, StoreError> {
        let blobs = pieces.iter().map(|piece| self.blob(piece));
        let result = actions::result(stage, &blobs.collect::<Result<Vec<_>, _>>()?);
        let why = "a stage's evidence does not give its result";
        result.ok_or_else(|| StoreError::Damaged(why.to_owned()))
    }

    pub fn previous(&self, task: &Task, old: Option<&StoredValue>) -> Result<Value, StoreError> {
        old.map_or(Ok(Value::Null), |old| Ok(as_previous(task, &self.saved.held(old)?)))
    }
}

/// Puts a person's values in place. The `set` stages before an amended write had run without them,
/// and are computed again.
fn replace_values(task: &Task, state: &ItemState, scope: &mut Scope) {
    let replace = |scope: &mut Scope, stage| {
        for it in state.replacements().filter(|it| it.location.stage == stage) {
            it.location.put(scope, it.value.0.clone());
        }
    };
    replace(scope, None);
    let amended = state.amendments.iter().map(|amendment| amendment.stage);
    let stale = 0..amended.filter(|stage| *stage <= state.stages.len()).max().unwrap_or(0);
    for (id, stage) in task.stages.iter().enumerate().take(scope.stages.len()) {
        if let ActionSpec::Set(values) = &stage.action
            && stale.contains(&id)
            && scope.stages[id] != Value::Null
        {
            scope.stages[id] = actions::set(values, scope).values.unwrap_or_default().0;
        }
        replace(scope, Some(id));
    }
}

/// An earlier output as `previous` shows it. An output that the task has gained since is null.
pub fn as_previous(task: &Task, old: &Value) -> Value {
    let outputs = task.done_when.output.iter();
    Value::map(outputs.map(|(name, _)| (name.as_str(), old.get(name).cloned().unwrap_or_default())))
}
