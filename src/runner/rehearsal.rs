//! A dry run of a task that writes: its reads are made, and its writes only shown.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::work::{Halt, Work};
use super::{Ending, Options, Runner};
use crate::Error;
use crate::actions::Prepared;
use crate::engine::{Hash, Status};
use crate::expr::StageId;
use crate::spec::{Effect, Task};
use crate::store::{ItemNo, Store};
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

impl Work {
    /// Notes this write, and the later ones as far as they can be known without it.
    pub fn rehearse(
        &self,
        rehearsal: &Rehearsal,
        stage: StageId,
        change: &str,
        content: Hash,
    ) -> Result<(), Halt> {
        let (stages, key) = (&self.task.stages, self.sheet.ledger_key(stage));
        let entry = rehearsal
            .real
            .as_ref()
            .map(|store| store.snapshot()?.ledger(&key))
            .transpose()?
            .unwrap_or_default();
        let note = match (&entry.open, entry.already_done(content, self.basis(stage))) {
            (Some(open), _) => {
                format!("; first, the run {}'s open intent would have to be settled", open.run)
            }
            (None, Some(done))
                if stages[stage].effect == Some(Effect::Once) && !self.shared.repeat_once =>
            {
                format!("; it would not be repeated, because the run {} made it", done.run)
            }
            _ => String::new(),
        };
        let (mut lines, mut scope) =
            (vec![format!("{}: {change}{note}", stages[stage].name)], self.sheet.scope.clone());
        scope.stages.resize(stages.len(), Value::Null);
        for later in stages
            .iter()
            .skip(stage + 1)
            .filter(|later| later.writes() && !later.is_ruled_out(&self.sheet.scope))
        {
            let request = Prepared::preview(later, &scope).map(|prepared| prepared.describe());
            lines.push(format!(
                "{}: {}",
                later.name,
                request.as_deref().unwrap_or("a write that depends on what comes before it")
            ));
        }
        rehearsal
            .writes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(self.sheet.number, lines);
        Ok(())
    }
}
