//! Tests that the files which earlier stages made are still as they were left.

use std::collections::BTreeMap;

use super::{ItemExecutor, ScopeLoader};
use crate::actions::MadeFile;
use crate::engine::{Decision, Event, EvidenceKind, EvidenceRef, Fault, ItemState, Reason};
use crate::error::{Error, StoreError};
use crate::expr::StageId;

impl ScopeLoader<'_> {
    /// The files of an item's finished stages, each with the last stage that made it.
    pub fn made_files(&self, state: &ItemState) -> Result<Vec<(StageId, MadeFile)>, StoreError> {
        let mut by_path = BTreeMap::new();
        for (stage, result) in state.stages.iter().enumerate() {
            let pieces = result.gathered.as_ref().map_or(&[][..], |it| &it.pieces);
            let files = self.files_in(pieces)?.into_iter();
            by_path.extend(files.map(|file| (file.path.clone(), (stage, file))));
        }
        let mut files: Vec<_> = by_path.into_values().collect();
        files.sort_by_key(|(stage, _)| *stage);
        Ok(files)
    }

    /// The files that one action's evidence names.
    pub fn files_in(&self, pieces: &[EvidenceRef]) -> Result<Vec<MadeFile>, StoreError> {
        let files = self.blob_of_kind(pieces, EvidenceKind::Files)?;
        Ok(files.iter().flat_map(MadeFile::all_in).collect())
    }
}

/// The first of the files that has changed.
pub async fn first_changed<T: Send + 'static>(
    files: Vec<(T, MadeFile)>,
) -> Result<Option<(T, MadeFile)>, Error> {
    if files.is_empty() {
        return Ok(None);
    }
    let search = || files.into_iter().find(|(_, file)| !file.is_intact());
    tokio::task::spawn_blocking(search).await.map_err(Error::failed)
}

impl ItemExecutor {
    /// The first of an earlier run's files that is no longer as it was left.
    pub(super) async fn changed_file_in(
        &mut self,
        pieces: &[EvidenceRef],
    ) -> Result<Option<String>, Error> {
        let files = self.journal.loader().files_in(pieces)?;
        let changed = first_changed(files.into_iter().map(|file| ((), file)).collect()).await?;
        Ok(changed.map(|(_, file)| file.path))
    }

    /// Before an item's first action in this process. Says whether the action may go ahead.
    pub(super) async fn check_files(&mut self, next: StageId) -> Result<bool, Error> {
        let is_action = self.task.stages[next].effect.is_some();
        if !is_action || std::mem::replace(&mut self.files_are_checked, true) {
            return Ok(true);
        }
        if self.recheck_changed_work().await? {
            // The files that stages made are yet to be tested.
            self.files_are_checked = false;
            return Ok(false);
        }
        if !self.task.makes_files() {
            return Ok(true);
        }
        let files = self.journal.loader().made_files(&self.journal.state)?;
        let Some((stage, file)) = first_changed(files).await? else { return Ok(true) };
        let Some(bar) = self.journal.state.bar_to_going_back(&self.task, stage) else {
            return self
                .journal
                .record(Decision::Rebuild { stage, file: file.path })
                .map(|()| false);
        };
        let (maker, write) = (&self.task.stages[stage].name, &self.task.stages[bar].name);
        let detail = format!(
            "{} has changed or is gone since the stage {maker} made it. It is not made again, because that would repeat the write of the stage {write}. Put the file back, and retry.",
            file.path
        );
        let fault = Fault::halted(Reason::Constraint, "file changed", detail);
        self.journal.record(Event::Fault { stage: next, fault }).map(|()| false)
    }
}
