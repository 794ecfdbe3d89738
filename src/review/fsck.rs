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
    pub fn unreadable(error: Error) -> Self {
        let mut report = Self::default();
        report.add(None, None, None, problem_in(error));
        report
    }

    fn add(&mut self, run: Option<&RunId>, key: Option<&str>, hash: Option<Hash>, problem: String) {
        let (run_id, key) = (run.map(RunId::to_string), key.map(String::from));
        self.damage.push(Damage { run_id, key, hash, problem });
    }
}

pub fn fsck(store: &Store) -> Result<FsckReport, Error> {
    let _no_gc = store.hold_evidence()?;
    let mut report = check_records(store)?;
    if report.damage.iter().all(|damage| damage.hash.is_some())
        && let Err(error) = store.check_pages()
    {
        report.add(None, None, None, problem_in(error.into()));
    }
    Ok(report)
}

/// All of `fsck` that does not need the database's file.
pub fn check_records(store: &Store) -> Result<FsckReport, Error> {
    let (report, sound, unsound, lost) = Default::default();
    let mut check = Fsck { snapshot: store.snapshot()?, report, sound, unsound, lost };
    check.part("the key", |_| Ok(store.existing_key().map(drop)?))?;
    check.part("the index of evidence", Fsck::evidence)?;
    check.part("the list of runs", |check| {
        for run in check.snapshot.runs()? {
            check.report.runs += 1;
            if let Err(error) = check.run(&run) {
                let problem = check.recover(error)?;
                check.report.add(Some(&run.id), None, None, problem);
            }
        }
        Ok(())
    })?;
    check.part("memory or the lessons", Fsck::memory)?;
    check.part("the ledger of writes", |check| Ok(check.snapshot.ledger_entries().map(drop)?))?;
    let Fsck { mut report, unsound, .. } = check;
    let reported: HashSet<Hash> = report.damage.iter().filter_map(|damage| damage.hash).collect();
    for (hash, problem) in unsound.into_iter().filter(|(hash, _)| !reported.contains(hash)) {
        report.add(None, None, Some(hash), problem);
    }
    Ok(report)
}

/// An error's words, without the advice to run `fsck`.
pub(super) fn problem_in(error: Error) -> String {
    let text = error.to_string();
    let text = text.strip_prefix("the store is damaged: ").unwrap_or(&text);
    let advice = [". `counterfoil fsck`", ". Restore"].into_iter().find_map(|it| text.find(it));
    text[..advice.unwrap_or(text.len())].to_owned()
}

struct Fsck {
    snapshot: Snapshot,
    report: FsckReport,
    sound: HashSet<Hash>,
    unsound: HashMap<Hash, String>,
    /// A repair has dealt with these.
    lost: HashSet<Hash>,
}

impl Fsck {
    /// Checks one part of the store, whose failure is a finding.
    fn part(
        &mut self,
        name: &str,
        check: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Err(error) = check(self) {
            let problem = format!("in {name}, {}", self.recover(error)?);
            self.report.add(None, None, None, problem);
        }
        Ok(())
    }

    /// Makes the snapshot usable again after an error, and gives the error's words.
    fn recover(&mut self, error: Error) -> Result<String, Error> {
        if error.is_store_failure() {
            self.snapshot.reopen()?;
        }
        Ok(problem_in(error))
    }

    fn evidence(&mut self) -> Result<(), Error> {
        self.lost = self.snapshot.lost_evidence()?;
        for hash in self.snapshot.hashes()? {
            self.report.evidence += 1;
            self.problem_of(hash)?;
        }
        Ok(())
    }

    /// What is wrong with a piece of evidence, which is read only once.
    fn problem_of(&mut self, hash: Hash) -> Result<Option<String>, Error> {
        let is_known = self.sound.contains(&hash) || self.unsound.contains_key(&hash);
        if !is_known && !self.lost.contains(&hash) {
            match self.snapshot.evidence(hash) {
                Ok(Some(_)) => drop(self.sound.insert(hash)),
                Ok(None) => {
                    drop(self.unsound.insert(hash, format!("the evidence {hash} is missing")))
                }
                Err(error) => {
                    let problem = self.recover(error.into())?;
                    self.unsound.insert(hash, problem);
                }
            }
        }
        Ok(self.unsound.get(&hash).cloned())
    }

    fn memory(&mut self) -> Result<(), Error> {
        let mut named = Vec::new();
        self.snapshot.each_memory(|_, key, memory| {
            named.extend(memory.pieces().map(|piece| (key.to_owned(), piece.hash)));
        })?;
        for lesson in self.snapshot.lessons(None)? {
            named.extend(lesson.evidence.iter().map(|it| (lesson.taught_on.clone(), it.hash)));
        }
        for (key, hash) in named {
            if self.problem_of(hash)?.is_some()
                && self.report.damage.iter().all(|damage| damage.hash != Some(hash))
            {
                let problem =
                    format!("the evidence {hash}, which memory keeps, is damaged or missing");
                self.report.add(None, Some(&key), Some(hash), problem);
            }
        }
        Ok(())
    }

    fn run(&mut self, run: &RunHeader) -> Result<(), Error> {
        let versions = TaskVersions::of(&self.snapshot, run.number)?;
        let (mut pending, mut statuses, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        let (mut tally, mut whole) = (Tally::default(), true);
        for item in 0..run.total {
            self.report.items += 1;
            let Item { key, lane, .. } = match self.snapshot.item(run.number, item) {
                Ok(row) => row,
                Err(error) => {
                    whole = false;
                    let problem = self.recover(error.into())?;
                    let key = self.snapshot.try_read(|it| it.key_of(run.number, item));
                    self.report.add(Some(&run.id), key.ok().flatten().as_deref(), None, problem);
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
                    let problem = self.recover(error)?;
                    self.report.add(Some(&run.id), Some(&key), None, problem);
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
                if seen.insert(hash)
                    && let Some(problem) = self.problem_of(hash)?
                {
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
