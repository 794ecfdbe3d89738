//! Watching protected files, within an item and from one item to the next.
//!
//! An item's own hashes are in its journal. A folder that is used in place also has a lease in the
//! store, from before an agent is let in until its files are seen to be unharmed. Without it, the
//! next item or run would take tests that were tampered with for the truth.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{blocking, cannot_open};
use crate::engine::agent::AgentWorkspace;
use crate::engine::{EvidenceRef, Fault, FaultKind, Reason, Status};
use crate::error::Error;
use crate::executor::ItemExecutor;
use crate::expr::StageId;
use crate::hash::Hash;
use crate::task::Protection;
use crate::text::abridge;
use crate::workspace::{Baseline, StateFile};

const MAX_NAMED_FILES: usize = 10;

/// Which item has a folder, and how it found the protected files.
#[derive(Serialize, Deserialize)]
struct Lease {
    run: String,
    key: String,
    protection: Protection,
    baseline: Baseline,
}

impl ItemExecutor {
    /// Gives the hashes, if it took them just now.
    pub(super) async fn acquire_lease(
        &mut self,
        folder: &Path,
    ) -> Result<Result<Option<Baseline>, Fault>, Error> {
        if self.task.constraints.protect.is_empty() {
            return Ok(Ok(None));
        } else if let Some(lease) = self.lease(folder)? {
            let is_own = self.holds(&lease);
            match self.breach(folder, lease).await? {
                Some(fault) => return Ok(Err(fault)),
                None if is_own => return Ok(Ok(None)),
                None => {}
            }
        }
        let file = self.lease_file(folder)?;
        let store = self.store_folder()?;
        let folder = folder.to_owned();
        let run = self.run_context.header.id.to_string();
        let key = self.journal.item.key.clone();
        let protection = self.task.constraints.protect.clone();
        let taken = blocking(move || {
            let baseline = Baseline::take(&folder, &protection, &store, None)?;
            let lease = Lease { run, key, protection, baseline };
            file.write(&lease).map(|()| Some(lease.baseline))
        });
        Ok(taken.await.map_err(|cause| cannot_open(&cause)))
    }

    pub(super) fn release_lease(&self, folder: &Path) -> Result<(), Error> {
        if self.lease(folder)?.is_some_and(|lease| self.holds(&lease)) {
            self.lease_file(folder)?.remove()?;
        }
        Ok(())
    }

    pub(in crate::executor::agent) async fn find_tampering(
        &mut self,
        id: StageId,
    ) -> Result<Option<Fault>, Error> {
        let Some(AgentWorkspace { folder, baseline: Some(piece), .. }) =
            self.journal.state.workspace(id).cloned()
        else {
            return Ok(None);
        };
        let baseline = self.read_baseline(&piece)?;
        // An item that is tried again may find files that others have added since.
        let lease = self.lease(&folder)?.filter(|lease| lease.baseline != baseline);
        let protection = self.task.constraints.protect.clone();
        match (differences(&folder, self.store_folder()?, protection, baseline).await, lease) {
            (Some(found), _) => Ok(Some(tampering(&folder, &found, "Restore them, and retry."))),
            (None, Some(lease)) => self.breach(&folder, lease).await,
            (None, None) => Ok(None),
        }
    }

    pub(in crate::executor::agent) fn baseline_of(
        &self,
        workspace: &AgentWorkspace,
    ) -> Result<Baseline, Error> {
        let baseline = workspace.baseline.as_ref().map(|piece| self.read_baseline(piece));
        Ok(baseline.transpose()?.unwrap_or_default())
    }

    fn read_baseline(&self, piece: &EvidenceRef) -> Result<Baseline, Error> {
        let baseline = self.journal.loader().blob(piece)?.read_json();
        baseline.ok_or_else(|| Error::failed("the hashes of the protected files cannot be read"))
    }

    async fn breach(&mut self, folder: &Path, lease: Lease) -> Result<Option<Fault>, Error> {
        let Lease { run, key, protection, baseline } = lease;
        let advice = format!(
            "The item {key:?} of the run {run} had the folder then. Restore them, and retry. If the change is wanted, accept that item, or delete {}.",
            self.lease_file(folder)?.path().display()
        );
        let found = differences(folder, self.store_folder()?, protection, baseline).await;
        Ok(found.map(|found| tampering(folder, &found, &advice)))
    }

    /// To accept an item is to accept what it did. To reject it leaves the damage in place.
    fn lease(&self, folder: &Path) -> Result<Option<Lease>, Error> {
        let Some(lease) = self.lease_file(folder)?.read()? else { return Ok(None) };
        let snapshot = self.run_context.local_backend()?.store.snapshot()?;
        if let Some(run) = snapshot.run(&lease.run)?
            && let Some(state) = snapshot.find_state(run.number, &lease.key)?
            && state.status == Status::Accepted
        {
            return Ok(None);
        }
        Ok(Some(lease))
    }

    fn holds(&self, lease: &Lease) -> bool {
        lease.run == self.run_context.header.id.as_str() && lease.key == self.journal.item.key
    }

    fn lease_file(&self, folder: &Path) -> Result<StateFile<Lease>, Error> {
        let name = format!("{:.16}.json", Hash::of(folder.as_os_str().as_bytes()));
        Ok(StateFile::at(self.store_folder()?.join("protected").join(name)))
    }
}

async fn differences(
    folder: &Path,
    store: PathBuf,
    protection: Protection,
    baseline: Baseline,
) -> Option<String> {
    let folder = folder.to_owned();
    let found = blocking(move || {
        let now = Baseline::take(&folder, &protection, &store, Some(&baseline))?;
        Ok(baseline.broken_by(&now, &protection))
    });
    let unreadable = |cause: io::Error| vec![format!("they can no longer be read ({cause})")];
    let found = found.await.unwrap_or_else(unreadable);
    (!found.is_empty()).then(|| abridge(found, MAX_NAMED_FILES, ", "))
}

fn tampering(folder: &Path, found: &str, advice: &str) -> Fault {
    let cache = match found.contains("__pycache__") {
        true => " Python makes __pycache__ itself, unless PYTHONDONTWRITEBYTECODE is set.",
        false => "",
    };
    let place = folder.display();
    let detail =
        format!("Protected files in {place} are not as they were: {found}. {advice}{cache}");
    Fault::new(FaultKind::Disproved(Reason::Constraint), "protected files", detail)
}
