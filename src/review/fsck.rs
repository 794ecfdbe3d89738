//! `fsck`: replays every journal through the engine, and reads every piece of evidence.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::TaskVersions;
use crate::engine::{FailureRecord, ItemNo, ItemState, Status, Tally};
use crate::error::Error;
use crate::hash::Hash;
use crate::store::{
    Item, OutputIndexEntry, RunHeader, RunId, Snapshot, StatusIndexEntry, Store, quote_of,
};

/// How much `fsck` checked, and the damage that it found.
#[derive(Default, Serialize)]
pub struct FsckReport {
    pub runs: u64,
    pub items: u64,
    pub records: u64,
    pub evidence: u64,
    pub damage: Vec<Damage>,
}

/// One problem in a store, and where it is.
#[derive(Serialize)]
pub struct Damage {
    pub run_id: Option<String>,
    pub key: Option<String>,
    pub hash: Option<Hash>,
    pub problem: String,
}

impl FsckReport {
    pub fn unreadable(problem: String) -> Self {
        let mut report = Self::default();
        report.add(None, None, None, problem);
        report
    }

    fn add(&mut self, run: Option<&RunId>, key: Option<&str>, hash: Option<Hash>, problem: String) {
        let (run_id, key) = (run.map(RunId::to_string), key.map(String::from));
        self.damage.push(Damage { run_id, key, hash, problem });
    }
}

pub fn fsck(store: &Store) -> Result<FsckReport, Error> {
    let snapshot = store.snapshot()?;
    let (report, sound, unsound) = Default::default();
    let mut check = Fsck { snapshot: &snapshot, report, sound, unsound };
    for hash in snapshot.hashes()? {
        check.report.evidence += 1;
        match snapshot.evidence(hash) {
            Ok(_) => drop(check.sound.insert(hash)),
            Err(error) => drop(check.unsound.insert(hash, error.to_string())),
        }
    }
    for run in snapshot.runs()? {
        check.report.runs += 1;
        if let Err(error) = check.run(&run) {
            check.report.add(Some(&run.id), None, None, error.to_string());
        }
    }
    if let Err(error) = check.memory() {
        check.report.add(None, None, None, format!("in memory or the lessons, {error}"));
    }
    let Fsck { mut report, unsound, .. } = check;
    let reported: HashSet<Hash> = report.damage.iter().filter_map(|damage| damage.hash).collect();
    for (hash, problem) in unsound.into_iter().filter(|(hash, _)| !reported.contains(hash)) {
        report.add(None, None, Some(hash), problem);
    }
    if let Err(error) = snapshot.ledger_entries() {
        report.add(None, None, None, format!("in the ledger of writes, {error}"));
    }
    if let Err(error) = snapshot.scores() {
        report.add(None, None, None, format!("in the scores of causes, {error}"));
    }
    Ok(report)
}

struct Fsck<'a> {
    snapshot: &'a Snapshot,
    report: FsckReport,
    sound: HashSet<Hash>,
    unsound: HashMap<Hash, String>,
}

impl Fsck<'_> {
    fn memory(&mut self) -> Result<(), Error> {
        let mut named = Vec::new();
        self.snapshot.each_memory(|_, key, memory| {
            named.extend(memory.pieces().map(|piece| (key.to_owned(), piece.hash)));
        })?;
        for lesson in self.snapshot.lessons(None)? {
            named.extend(lesson.evidence.iter().map(|it| (lesson.taught_on.clone(), it.hash)));
        }
        for (key, hash) in named.into_iter().filter(|(_, hash)| !self.sound.contains(hash)) {
            if self.report.damage.iter().all(|damage| damage.hash != Some(hash)) {
                let problem =
                    format!("the evidence {hash}, which memory keeps, is damaged or missing");
                self.report.add(None, Some(&key), Some(hash), problem);
            }
        }
        Ok(())
    }

    fn run(&mut self, run: &RunHeader) -> Result<(), Error> {
        let versions = TaskVersions::of(self.snapshot, run.number)?;
        let (mut pending, mut statuses, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        let (mut tally, mut whole) = (Tally::default(), true);
        for item in 0..run.total {
            self.report.items += 1;
            let Item { key, lane, .. } = match self.snapshot.item(run.number, item) {
                Ok(row) => row,
                Err(error) => {
                    whole = false;
                    let key = self.snapshot.key_of(run.number, item)?;
                    self.report.add(Some(&run.id), key.as_deref(), None, error.to_string());
                    continue;
                }
            };
            match self.item(&versions, run, item, &key) {
                Ok((state, failures)) => {
                    failed.extend(failures.map(|digest| (item, digest)));
                    tally.replace(&ItemState::default(), &state);
                    pending.extend((state.status == Status::Pending).then_some(item));
                    statuses.extend(StatusIndexEntry::of(&state, lane).map(|entry| (item, entry)));
                }
                Err(error) => {
                    whole = false;
                    self.report.add(Some(&run.id), Some(&key), None, error.to_string());
                }
            }
        }
        let indexed = self.snapshot.pending(run.number)?.into_iter().map(|(item, _)| item);
        let stored = self.snapshot.tally(run.number)?;
        let agree = Tally { revision: stored.revision, ..tally } == stored
            && indexed.eq(pending)
            && failed == self.snapshot.failure_index(run.number)?
            && statuses
                == self.snapshot.status_index(run.number)?.collect::<Result<Vec<_>, _>>()?;
        if whole && !agree {
            return Err(Error::failed("its counts and indexes do not follow from its journal"));
        }
        Ok(())
    }

    /// Its state, and the digest of its failures.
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
            self.report.records += 1;
            for hash in record.event.pieces().into_iter().map(|piece| piece.hash) {
                if !self.sound.contains(&hash) && seen.insert(hash) {
                    let missing = || format!("the evidence {hash} is missing");
                    let problem = self.unsound.get(&hash).cloned().unwrap_or_else(missing);
                    self.report.add(Some(&run.id), Some(key), Some(hash), problem);
                }
            }
        }
        if state != self.snapshot.state(run.number, item)? {
            return Err(Error::failed("its stored state does not follow from its journal"));
        }
        if OutputIndexEntry::of(&state) != self.snapshot.output_index_entry(run.number, item)? {
            let problem = "its entry in the search index does not follow from its journal";
            return Err(Error::failed(problem));
        }
        if self.snapshot.price(run.number, item)?.is_some_and(|price| price != quote_of(&state)) {
            return Err(Error::failed(
                "its entry in the price index does not follow from its journal",
            ));
        }
        let failures = FailureRecord::digest(&journal, &state, &run.stages);
        Ok((state, failures))
    }
}
