//! Describes an item's writes in a dry run, in place of making them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Interrupted, ItemExecutor};
use crate::actions::Prepared;
use crate::engine::ItemNo;
use crate::engine::ledger::{CompletedWrite, LedgerEntry};
use crate::error::Error;
use crate::expr::{Scope, StageId};
use crate::hash::Hash;
use crate::store::{LedgerKey, Store};
use crate::task::Effect;
use crate::value::Value;

/// Collects, for each item, a line for each write that a real run would make.
pub struct DryRun {
    /// The store whose ledger a real run would meet.
    pub real: Option<Store>,
    pub writes: Mutex<BTreeMap<ItemNo, Vec<String>>>,
}

impl DryRun {
    /// For the run of the inputs, whose writes are not listed.
    pub fn for_another_run(&self) -> Arc<Self> {
        Arc::new(Self { real: self.real.clone(), writes: Mutex::default() })
    }

    /// The entry that a real run would meet, and the key of its hashes.
    pub fn ledger(&self, write: &LedgerKey) -> Result<(LedgerEntry, Hash), Error> {
        // A ledger that has no key has no hash that was made with one.
        let no_key = Hash([0; 32]);
        let Some(store) = &self.real else { return Ok((LedgerEntry::default(), no_key)) };
        Ok((store.snapshot()?.ledger(write)?, store.existing_key()?.unwrap_or(no_key)))
    }
}

impl ItemExecutor {
    /// Notes this write, and the later ones as far as they can be known without it.
    pub fn preview_write(
        &mut self,
        dry_run: &DryRun,
        stage: StageId,
        request: &Prepared,
        scope: &Scope,
    ) -> Result<(), Interrupted> {
        let task = self.task.clone();
        let stages = &task.stages;
        let description = self.describe(stage, request, scope);
        let (entry, key) = dry_run.ledger(&self.journal.ledger_key(stage))?;
        let note = self.obstacle(stage, scope, &entry, &key);
        let mut lines = vec![format!("{}: {description}", stages[stage].name)];
        lines.extend(note.map(|note| format!("  {note}")));
        let mut scope = self.journal.scope.clone();
        scope.stages.resize(stages.len(), Value::Null);
        for (id, later) in stages.iter().enumerate().skip(stage + 1) {
            if !later.writes() || later.is_ruled_out(&self.journal.scope) {
                continue;
            }
            let description = match Prepared::preview(later, &scope) {
                Ok(request) => self.describe(id, &request, &scope),
                Err(_) => "a write that depends on what comes before it".to_owned(),
            };
            lines.push(format!("{}: {description}", later.name));
        }
        let mut writes = dry_run.writes.lock().unwrap_or_else(PoisonError::into_inner);
        writes.insert(self.journal.number, lines);
        Ok(())
    }

    /// What would keep a real run from simply sending the write.
    fn obstacle(
        &self,
        stage: StageId,
        scope: &Scope,
        entry: &LedgerEntry,
        key: &Hash,
    ) -> Option<String> {
        if let Some(open) = &entry.open {
            let run = &open.run;
            return Some(format!("First, the run {run}'s open intent would have to be settled."));
        }
        if self.task.stages[stage].effect == Some(Effect::Once) {
            match self.earlier_write(stage, scope, entry, key) {
                Ok(None) => {}
                Ok(Some(CompletedWrite { run, .. })) => {
                    return Some(format!(
                        "It would not be repeated, because the run {run} made it."
                    ));
                }
                Err(fault) => return Some(format!("It would go to a person: {}", fault.detail)),
            }
        }
        let cause = self.why_no_undo(stage, scope)?;
        Some(format!("It would wait for approval, because it cannot be undone: {cause}."))
    }
}
