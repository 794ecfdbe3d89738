//! Finds the evidence that nothing refers to.

use std::collections::HashSet;

use redb::ReadableTable;

use super::runs::memories_with_evidence;
use crate::engine::{EvidenceRef, Observation, Record};
use crate::hash::Hash;
use crate::store::encoding::decode;
use crate::store::{RunHeader, Snapshot, StoreResult, schema};

/// As if the runs in `without` had been removed. A difference comes before its base, so that
/// removing them in this order never leaves one that cannot be read.
pub fn unreferenced(snapshot: &Snapshot, without: &[RunHeader]) -> StoreResult<Vec<Hash>> {
    let mut referenced = referenced(snapshot, without)?;
    let index = snapshot.evidence_index()?;
    let mut bases = Vec::new();
    for hash in &referenced {
        bases.extend(index.base(*hash)?);
    }
    referenced.extend(bases);
    let (mut differences, mut whole) = (Vec::new(), Vec::new());
    for hash in snapshot.hashes()?.into_iter().filter(|hash| !referenced.contains(hash)) {
        match index.base(hash)? {
            Some(_) => differences.push(hash),
            None => whole.push(hash),
        }
    }
    Ok([differences, whole].concat())
}

fn referenced(snapshot: &Snapshot, without: &[RunHeader]) -> StoreResult<HashSet<Hash>> {
    let hash = |piece: &EvidenceRef| piece.hash;
    let is_kept = |run| without.iter().all(|removed| removed.number != run);
    let mut hashes = HashSet::new();
    for entry in snapshot.ledger_entries()? {
        hashes.extend(entry.pieces().map(hash));
    }
    for entry in snapshot.transaction.open_table(schema::JOURNAL)?.iter()? {
        let (id, records) = entry?;
        if is_kept(id.value().0) {
            let records: Vec<Record> = decode(records.value())?;
            hashes.extend(records.iter().flat_map(|record| record.event.pieces()).map(hash));
        }
    }
    snapshot.each_memory(|_, _, memory| hashes.extend(memory.pieces().map(hash)))?;
    for run in without {
        for (_, memory) in memories_with_evidence(snapshot, run)? {
            hashes.extend(memory.pieces().map(hash));
        }
    }
    if let Some(baselines) = snapshot.table_if_any(schema::BASELINES)? {
        for entry in baselines.iter()? {
            let (id, baseline) = entry?;
            let last: Option<Observation> = decode(baseline.value().3)?;
            let last = last.filter(|_| is_kept(id.value().0));
            hashes.extend(last.and_then(|last| last.output.piece().map(hash)));
        }
    }
    for lesson in snapshot.lessons(None)? {
        hashes.extend(lesson.evidence.iter().map(hash));
    }
    Ok(hashes)
}
