//! `fsck`: replays every journal through the engine, and reads every piece of evidence.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::TaskVersions;
use crate::engine::{FailureRecord, ItemNo, ItemState, Status, Tally};
use crate::error::Error;
use crate::hash::Hash;
use crate::store::{Item, OutputIndexEntry, RunHeader, Snapshot, StatusIndexEntry, Store};

#[derive(Default, Serialize)]
pub struct FsckReport {
    pub runs: u64,
    pub items: u64,
    pub records: u64,
    pub evidence: u64,
    pub damage: Vec<Damage>,
}

#[derive(Serialize)]
pub struct Damage {
    pub run_id: Option<String>,
    pub key: Option<String>,
    pub hash: Option<Hash>,
    pub problem: String,
}

impl FsckReport {
    pub fn unreadable(problem: String) -> Self {
        Self {
            damage: vec![Damage { run_id: None, key: None, hash: None, problem }],
            ..Self::default()
        }
    }
}

pub fn fsck(store: &Store) -> Result<FsckReport, Error> {
    let snapshot = store.snapshot()?;
    let mut check = Fsck {
        snapshot: &snapshot,
        found: FsckReport::default(),
        sound: HashSet::new(),
        unsound: HashMap::new(),
    };
    for hash in snapshot.hashes()? {
        check.found.evidence += 1;
        match snapshot.evidence(hash) {
            Ok(_) => drop(check.sound.insert(hash)),
            Err(error) => drop(check.unsound.insert(hash, error.to_string())),
        }
    }
    for run in snapshot.runs()? {
        check.found.runs += 1;
        if let Err(error) = check.run(&run) {
            check.note(Some(&run), None, None, error.to_string());
        }
    }
    let named: HashSet<Hash> = check.found.damage.iter().filter_map(|damage| damage.hash).collect();
    for (hash, problem) in
        std::mem::take(&mut check.unsound).into_iter().filter(|(hash, _)| !named.contains(hash))
    {
        check.note(None, None, Some(hash), problem);
    }
    if let Err(error) = snapshot.ledger_entries() {
        check.note(None, None, None, format!("in the ledger of writes, {error}"));
    }
    if let Err(error) = snapshot.scores() {
        check.note(None, None, None, format!("in the scores of causes, {error}"));
    }
    Ok(check.found)
}

struct Fsck<'a> {
    snapshot: &'a Snapshot,
    found: FsckReport,
    sound: HashSet<Hash>,
    unsound: HashMap<Hash, String>,
}

impl Fsck<'_> {
    fn run(&mut self, run: &RunHeader) -> Result<(), Error> {
        let versions = TaskVersions::of(self.snapshot, run.number)?;
        let (mut tally, mut pending, mut notable, mut whole) =
            (Tally::default(), Vec::new(), Vec::new(), true);
        let mut troubled = Vec::new();
        for item in 0..run.total {
            self.found.items += 1;
            let Item { key, lane, .. } = self.snapshot.item(run.number, item)?;
            match self.item(&versions, run, item, &key) {
                Ok((state, failures)) => {
                    troubled.extend(failures.map(|digest| (item, digest)));
                    tally.replace(&ItemState::default(), &state);
                    pending.extend((state.status == Status::Pending).then_some(item));
                    notable
                        .extend(StatusIndexEntry::of(&state, lane).map(|notable| (item, notable)));
                }
                Err(error) => {
                    whole = false;
                    self.note(Some(run), Some(&key), None, error.to_string());
                }
            }
        }
        let indexed: Vec<ItemNo> =
            self.snapshot.pending(run.number)?.into_iter().map(|(item, _)| item).collect();
        let agree = tally == self.snapshot.tally(run.number)?
            && pending == indexed
            && troubled == self.snapshot.failure_index(run.number)?
            && notable == self.snapshot.status_index(run.number)?.collect::<Result<Vec<_>, _>>()?;
        if whole && !agree {
            Err(Error::failed("its counts and indexes do not follow from its journal"))
        } else {
            Ok(())
        }
    }

    /// Its state, and the digest of its mishaps.
    fn item(
        &mut self,
        versions: &TaskVersions,
        run: &RunHeader,
        item: ItemNo,
        key: &str,
    ) -> Result<(ItemState, Option<u64>), Error> {
        let (journal, mut seen) = (self.snapshot.journal(run.number, item)?, HashSet::new());
        let state = versions.replay(&journal, |_, _| {})?;
        for record in &journal {
            self.found.records += 1;
            for hash in record.event.pieces().into_iter().map(|piece| piece.hash) {
                if !self.sound.contains(&hash) && seen.insert(hash) {
                    let problem = self
                        .unsound
                        .get(&hash)
                        .cloned()
                        .unwrap_or_else(|| format!("the evidence {hash} is missing"));
                    self.note(Some(run), Some(key), Some(hash), problem);
                }
            }
        }
        if state != self.snapshot.state(run.number, item)? {
            return Err(Error::failed("its stored state does not follow from its journal"));
        }
        if OutputIndexEntry::of(&state) != self.snapshot.output_index_entry(run.number, item)? {
            return Err(Error::failed(
                "its entry in the search index does not follow from its journal",
            ));
        }
        let failures = FailureRecord::digest(&journal, &state, &run.stages);
        Ok((state, failures))
    }

    fn note(
        &mut self,
        run: Option<&RunHeader>,
        key: Option<&str>,
        hash: Option<Hash>,
        problem: String,
    ) {
        self.found.damage.push(Damage {
            run_id: run.map(|run| run.id.to_string()),
            key: key.map(String::from),
            hash,
            problem,
        });
    }
}
