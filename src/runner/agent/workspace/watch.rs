//! Watching protected files, within an item and from one item to the next.
//!
//! An item's own hashes are in its journal. A folder that is used in place also has a note in the
//! store, from before an agent is let in until its files are seen to be unharmed. Without it, the
//! next item or run would take tests that were tampered with for the truth.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{blocking, cannot_open};
use crate::Error;
use crate::engine::agent::Workspace;
use crate::engine::{Fault, FaultKind, Hash, Piece, Reason, Status};
use crate::expr::StageId;
use crate::runner::work::Work;
use crate::spec::Protection;
use crate::workspace::{Baseline, Note};

const MOST_NAMED: usize = 10;

/// Which item has a folder, and how it found the protected files.
#[derive(Serialize, Deserialize)]
struct Custody {
    run: String,
    key: String,
    protection: Protection,
    baseline: Baseline,
}

impl Work {
    /// Gives the hashes, if it took them just now.
    pub(super) async fn take_custody(
        &mut self,
        folder: &Path,
    ) -> Result<Result<Option<Baseline>, Fault>, Error> {
        if self.task.constraints.protect.is_empty() {
            return Ok(Ok(None));
        } else if let Some(custody) = self.custody(folder)? {
            let is_own = self.holds(&custody);
            match self.breach(folder, custody).await? {
                Some(fault) => return Ok(Err(fault)),
                None if is_own => return Ok(Ok(None)),
                None => {}
            }
        }
        let (note, store, folder) =
            (self.custody_note(folder)?, self.store_folder()?, folder.to_owned());
        let (run, key) = (self.shared.header.id.to_string(), self.sheet.item.key.clone());
        let protection = self.task.constraints.protect.clone();
        let taken = blocking(move || {
            let baseline = Baseline::take(&folder, &protection, &store, None)?;
            let custody = Custody { run, key, protection, baseline };
            note.write(&custody).map(|()| Some(custody.baseline))
        });
        Ok(taken.await.map_err(|cause| cannot_open(&cause)))
    }

    pub(super) fn give_up_custody(&self, folder: &Path) -> Result<(), Error> {
        if self.custody(folder)?.is_some_and(|custody| self.holds(&custody)) {
            self.custody_note(folder)?.remove()?;
        }
        Ok(())
    }

    pub(in crate::runner::agent) async fn find_tampering(
        &mut self,
        id: StageId,
    ) -> Result<Option<Fault>, Error> {
        let Some(Workspace { folder, baseline: Some(piece), .. }) =
            self.sheet.state.workspace(id).cloned()
        else {
            return Ok(None);
        };
        let baseline = self.read_baseline(&piece)?;
        // An item that is tried again may find files that others have added since.
        let custody = self.custody(&folder)?.filter(|custody| custody.baseline != baseline);
        let protection = self.task.constraints.protect.clone();
        match (differences(&folder, &self.store_folder()?, protection, baseline).await, custody) {
            (Some(found), _) => Ok(Some(tampering(&folder, &found, "Restore them, and retry."))),
            (None, Some(custody)) => self.breach(&folder, custody).await,
            (None, None) => Ok(None),
        }
    }

    pub(in crate::runner::agent) fn read_baseline(&self, piece: &Piece) -> Result<Baseline, Error> {
        let baseline = self.sheet.recall().blob(piece)?.read_json();
        baseline.ok_or_else(|| Error::failed("the hashes of the protected files cannot be read"))
    }

    async fn breach(&mut self, folder: &Path, custody: Custody) -> Result<Option<Fault>, Error> {
        let Custody { run, key, protection, baseline } = custody;
        let advice = format!(
            "The item {key:?} of the run {run} had the folder then. Restore them, and retry. If the change is wanted, accept that item, or delete {}.",
            self.custody_note(folder)?.path().display()
        );
        let found = differences(folder, &self.store_folder()?, protection, baseline).await;
        Ok(found.map(|found| tampering(folder, &found, &advice)))
    }

    /// To accept an item is to accept what it did. To reject it leaves the damage in place.
    fn custody(&self, folder: &Path) -> Result<Option<Custody>, Error> {
        let Some(custody) = self.custody_note(folder)?.read()? else { return Ok(None) };
        let snapshot = self.shared.book()?.store.snapshot()?;
        if let Some(run) = snapshot.run(&custody.run)?
            && let Some(item) = snapshot.find_item(run.number, &custody.key)?
            && snapshot.state(run.number, item)?.status == Status::Accepted
        {
            return Ok(None);
        }
        Ok(Some(custody))
    }

    fn holds(&self, custody: &Custody) -> bool {
        custody.run == self.shared.header.id.as_str() && custody.key == self.sheet.item.key
    }

    fn custody_note(&self, folder: &Path) -> Result<Note<Custody>, Error> {
        let name = format!("{:.16}.json", Hash::of(folder.as_os_str().as_bytes()));
        Ok(Note::at(self.store_folder()?.join("protected").join(name)))
    }
}

async fn differences(
    folder: &Path,
    store: &Path,
    protection: Protection,
    baseline: Baseline,
) -> Option<String> {
    let (folder, store) = (folder.to_owned(), store.to_owned());
    let found = blocking(move || {
        let now = Baseline::take(&folder, &protection, &store, Some(&baseline))?;
        Ok(baseline.broken_by(&now, &protection))
    });
    let unreadable = |cause: io::Error| vec![format!("they can no longer be read ({cause})")];
    let mut found = found.await.unwrap_or_else(unreadable);
    if let more @ 1.. = found.len().saturating_sub(MOST_NAMED) {
        found.splice(MOST_NAMED.., [format!("and {more} more")]);
    }
    (!found.is_empty()).then(|| found.join(", "))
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
