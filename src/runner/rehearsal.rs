//! A dry run of a task that writes: its reads are made, and its writes only shown.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::work::{Halt, Work};
use super::{Ending, Options, Runner};
use crate::Error;
use crate::actions::Prepared;
use crate::engine::ledger::Entry;
use crate::engine::{Hash, Status};
use crate::expr::{Scope, StageId};
use crate::spec::{Effect, Task};
use crate::store::{ItemNo, LedgerKey, Store};
use crate::value::Value;

pub struct Rehearsal {
    /// The store whose ledger a real run would meet.
    real: Option<Store>,
    writes: Mutex<BTreeMap<ItemNo, Vec<String>>>,
}

/// What a run would do: for each item that was reached, its key and a line for each write.
pub struct Rehearsed {
    pub items: Vec<(String, Vec<String>)>,
    pub writes: usize,
    pub ending: Ending,
}

impl Runner {
    /// Runs in a store of its own, which is then thrown away.
    pub(crate) async fn rehearse(
        task: Task,
        options: Options,
        real: Option<Store>,
    ) -> Result<Rehearsed, Error> {
        let (folder, rehearsal) =
            (tempfile::tempdir()?, Arc::new(Rehearsal { real, writes: Mutex::default() }));
        if let Some(real) = &rehearsal.real {
            Self::new(real.clone(), options.clone()).ensure_no_stage_renamed(&task)?;
        }
        let store = Store::open(folder.path())?;
        let ending =
            Self { rehearsal: Some(rehearsal.clone()), ..Self::new(store.clone(), options) }
                .run(task)
                .await?
                .ending;
        let mut writes =
            std::mem::take(&mut *rehearsal.writes.lock().unwrap_or_else(PoisonError::into_inner));
        let mut rehearsed =
            Rehearsed { items: Vec::new(), writes: writes.values().map(Vec::len).sum(), ending };
        for (number, item) in (0..).zip(store.results(None)?) {
            let item = item?;
            let lines = writes.remove(&number).or_else(|| match item.status {
                Status::Pending => None,
                Status::NeedsHuman => {
                    Some(vec![format!("would go to a person: {}", item.detail.unwrap_or_default())])
                }
                _ => Some(vec!["nothing to write".to_owned()]),
            });
            rehearsed.items.extend(lines.map(|lines| (item.key, lines)));
        }
        Ok(rehearsed)
    }
}

impl Rehearsal {
    /// The entry that a real run would meet, and the key of its hashes.
    pub fn ledger(&self, write: &LedgerKey) -> Result<(Entry, Hash), Error> {
        // A ledger that has no key has no hash that was made with one.
        let no_key = Hash([0; 32]);
        let Some(store) = &self.real else { return Ok((Entry::default(), no_key)) };
        Ok((store.snapshot()?.ledger(write)?, store.existing_key()?.unwrap_or(no_key)))
    }
}

impl Work {
    /// Notes this write, and the later ones as far as they can be known without it.
    pub fn rehearse(
        &mut self,
        rehearsal: &Rehearsal,
        stage: StageId,
        request: &Prepared,
        scope: &Scope,
    ) -> Result<(), Halt> {
        let task = self.task.clone();
        let stages = &task.stages;
        let description = self.describe(stage, request, scope);
        let (entry, key) = rehearsal.ledger(&self.sheet.ledger_key(stage))?;
        let note = self.obstacle(stage, scope, &entry, &key);
        let mut lines = vec![format!("{}: {description}", stages[stage].name)];
        lines.extend(note.map(|note| format!("  {note}")));
        let mut scope = self.sheet.scope.clone();
        scope.stages.resize(stages.len(), Value::Null);
        for (id, later) in stages.iter().enumerate().skip(stage + 1) {
            if !later.writes() || later.is_ruled_out(&self.sheet.scope) {
                continue;
            }
            let description = match Prepared::preview(later, &scope) {
                Ok(request) => self.describe(id, &request, &scope),
                Err(_) => "a write that depends on what comes before it".to_owned(),
            };
            lines.push(format!("{}: {description}", later.name));
        }
        rehearsal
            .writes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(self.sheet.number, lines);
        Ok(())
    }

    /// What would keep a real run from simply sending the write.
    fn obstacle(&self, stage: StageId, scope: &Scope, entry: &Entry, key: &Hash) -> Option<String> {
        if let Some(open) = &entry.open {
            return Some(format!(
                "First, the run {}'s open intent would have to be settled.",
                open.run
            ));
        }
        let spec = &self.task.stages[stage];
        if spec.effect == Some(Effect::Once) {
            match self.earlier_write(stage, scope, entry, key) {
                Ok(None) => {}
                Ok(Some(done)) => {
                    return Some(format!(
                        "It would not be repeated, because the run {} made it.",
                        done.run
                    ));
                }
                Err(fault) => return Some(format!("It would go to a person: {}", fault.detail)),
            }
        }
        let cause = self.why_no_undo(stage, scope)?;
        Some(format!("It would wait for approval, because it cannot be undone: {cause}."))
    }
}
