//! Keeps two items of a run from making the same file.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::{ItemExecutor, RunContext, ScopeLoader};
use crate::actions::CommandRequest;
use crate::engine::{Fault, ItemNo, Reason, Status};
use crate::error::Error;
use crate::expr::StageId;
use crate::hash::Hash;
use crate::paths::resolve;
use crate::task::ActionSpec;

/// The item that makes each file, by the hash of its path. It is read from the store when first needed.
#[derive(Default)]
pub struct FileOwners(Mutex<Option<HashMap<Hash, ItemNo>>>);

impl ItemExecutor {
    /// Takes the files that a stage is to make for this item. The fault, if one is another item's.
    pub(super) fn claim_files(&self, stage: StageId) -> Result<Option<Fault>, Error> {
        let ActionSpec::Command(command) = &self.task.stages[stage].action else { return Ok(None) };
        if command.makes.is_empty() || self.journal.is_in_call() {
            return Ok(None);
        }
        // The stage itself reports a request that cannot be filled in.
        let Ok(request) = CommandRequest::fill(command, &self.journal.scope) else {
            return Ok(None);
        };
        let mut owners =
            self.run_context.file_owners.0.lock().unwrap_or_else(PoisonError::into_inner);
        let owners = match &mut *owners {
            Some(owners) => owners,
            unread => unread.insert(stored_owners(&self.run_context)?),
        };
        let item = self.journal.number;
        let mut paths = request.paths_to_make(&self.task.definition.folder);
        let taken = paths.find(|path| *owners.entry(id_of(path)).or_insert(item) != item);
        Ok(taken.map(|path| {
            let detail = format!(
                "Another item of this run makes {}, so the command was not run. Give each item a file of its own.",
                path.display()
            );
            Fault::halted(Reason::Conflict, "another item's file", detail)
        }))
    }
}

fn stored_owners(context: &RunContext) -> Result<HashMap<Hash, ItemNo>, Error> {
    let mut owners = HashMap::new();
    let Some(local) = &context.local_backend else { return Ok(owners) };
    let snapshot = local.store.snapshot()?;
    let Some(run) = snapshot.run(context.header.id.as_str())? else { return Ok(owners) };
    let loader = ScopeLoader { saved: &snapshot, unsaved: &[] };
    for item in 0..run.total {
        let state = snapshot.state(run.number, item)?;
        if state.status != Status::Rejected {
            // An item whose evidence is damaged must not stop the others.
            let files = loader.made_files(&state).unwrap_or_default();
            owners.extend(files.iter().map(|(_, file)| (id_of(file.path.as_ref()), item)));
        }
    }
    Ok(owners)
}

/// The file itself may be a link that the command makes, so only its folder is resolved.
fn id_of(path: &Path) -> Hash {
    let path = resolve(path.parent().unwrap_or(path)).join(path.file_name().unwrap_or_default());
    Hash::of(path.to_string_lossy().as_bytes())
}
