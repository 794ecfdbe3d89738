//! Reading evidence. A piece is stored whole, or as its difference from one whole piece, its base.

use std::collections::{HashMap, HashSet};

use redb::{ReadOnlyTable, ReadableTable};

use super::packs::{self, PackLocation};
use super::{Snapshot, StoreResult, Volume, difference, schema};
use crate::engine::{
    Blob, Event, EvidenceRef, ItemNo, Record, ReviewDecision, RunNo, StoredValue, TaggedValue,
};
use crate::error::StoreError;
use crate::hash::Hash;
use crate::value::Value;

/// A hash as a table's key or value.
pub type HashKey = &'static [u8; 32];

/// The tables that say where evidence is, in a snapshot or in a transaction.
pub(super) struct EvidenceIndex<L, B> {
    pub locations: L,
    /// A store of format 1 has none.
    pub bases: Option<B>,
}

pub(super) type SnapshotIndex =
    EvidenceIndex<ReadOnlyTable<HashKey, PackLocation>, ReadOnlyTable<HashKey, HashKey>>;

impl<L, B> EvidenceIndex<L, B>
where
    L: ReadableTable<HashKey, PackLocation>,
    B: ReadableTable<HashKey, HashKey>,
{
    pub fn location(&self, hash: Hash) -> StoreResult<Option<PackLocation>> {
        Ok(self.locations.get(&hash.0)?.map(|location| location.value()))
    }

    pub fn base(&self, hash: Hash) -> StoreResult<Option<Hash>> {
        let Some(bases) = &self.bases else { return Ok(None) };
        Ok(bases.get(&hash.0)?.map(|base| Hash(*base.value())))
    }

    /// Refuses a piece unless it, and any base, still has its hash.
    pub fn read(&self, volume: &dyn Volume, hash: Hash) -> StoreResult<Option<Vec<u8>>> {
        let Some(location) = self.location(hash)? else { return Ok(None) };
        let Some(base) = self.base(hash)? else {
            return packs::read_whole(volume, hash, location).map(Some);
        };
        let base_location = self.location(base)?.ok_or_else(|| missing_evidence(base))?;
        let base = packs::read_whole(volume, base, base_location)?;
        let bytes = difference::decompress(&base, &packs::read(volume, hash, location)?);
        packs::verify(volume, hash, location, bytes).map(Some)
    }
}

impl Snapshot {
    pub(super) fn evidence_index(&self) -> StoreResult<SnapshotIndex> {
        Ok(EvidenceIndex {
            locations: self.transaction.open_table(schema::EVIDENCE)?,
            bases: self.table_if_any(schema::BASES)?,
        })
    }

    pub fn evidence(&self, hash: Hash) -> StoreResult<Option<Vec<u8>>> {
        let volume = &*self.store.volume;
        self.evidence_index()?.read(volume, hash).or_else(|error| {
            // `gc` may have moved it since this snapshot was taken.
            let again = || self.store.snapshot()?.evidence_index()?.read(volume, hash);
            again().ok().flatten().map(Some).ok_or(error)
        })
    }

    pub fn hashes(&self) -> StoreResult<Vec<Hash>> {
        let table = self.transaction.open_table(schema::EVIDENCE)?;
        table.iter()?.map(|entry| Ok(Hash(*entry?.0.value()))).collect()
    }

    /// Up to two of the hashes from `first` to `last`.
    pub fn hashes_between(&self, first: Hash, last: Hash) -> StoreResult<Vec<Hash>> {
        let table = self.transaction.open_table(schema::EVIDENCE)?;
        let entries = table.range(&first.0..=&last.0)?.take(2);
        entries.map(|entry| Ok(Hash(*entry?.0.value()))).collect()
    }

    /// The evidence that a repair has given up.
    pub fn lost_evidence(&self) -> StoreResult<HashSet<Hash>> {
        let Some(table) = self.table_if_any(schema::LOST_EVIDENCE)? else {
            return Ok(HashSet::new());
        };
        table.iter()?.map(|entry| Ok(Hash(*entry?.0.value()))).collect()
    }

    /// Whether an item's journal names evidence that a repair has given up.
    pub fn has_lost_evidence(&self, run: RunNo, item: ItemNo) -> StoreResult<bool> {
        let lost = self.lost_evidence()?;
        if lost.is_empty() {
            return Ok(false);
        }
        let journal = self.journal(run, item)?;
        Ok(journal.iter().flat_map(|it| it.event.pieces()).any(|piece| lost.contains(&piece.hash)))
    }

    /// Whether a repair has found so much of an item lost that it cannot be tried again.
    pub fn is_given_up(&self, run: RunNo, item: ItemNo) -> StoreResult<bool> {
        Ok(self.journal(run, item)?.iter().any(|record| {
            matches!(record.event, Event::Review(ReviewDecision::Damaged { may_retry: false, .. }))
        }))
    }

    pub fn presence(&self) -> StoreResult<Presence<'_>> {
        let (index, lost) = (self.evidence_index()?, self.lost_evidence()?);
        Ok(Presence { snapshot: self, index, lost, pack_lengths: HashMap::new() })
    }
}

/// Tells whether evidence is in its pack, without the cost of reading it.
pub struct Presence<'a> {
    snapshot: &'a Snapshot,
    index: SnapshotIndex,
    lost: HashSet<Hash>,
    pack_lengths: HashMap<u64, u64>,
}

impl Presence<'_> {
    /// Whether it has all that an item's journal names, since any repair of that item.
    pub fn has_all(&mut self, run: RunNo, item: ItemNo) -> StoreResult<bool> {
        let journal = self.snapshot.journal(run, item)?;
        let is_repair =
            |it: &Record| matches!(it.event, Event::Review(ReviewDecision::Damaged { .. }));
        let since_repair = journal.iter().rev().take_while(|record| !is_repair(record));
        for piece in since_repair.flat_map(|record| record.event.pieces()) {
            if !self.has(piece.hash)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn has(&mut self, hash: Hash) -> StoreResult<bool> {
        let mut is_in_pack = !self.lost.contains(&hash);
        for part in [hash].into_iter().chain(self.index.base(hash)?) {
            let Some((pack, offset, size)) = self.index.location(part)? else { return Ok(false) };
            let path = || packs::path(self.snapshot.store.folder(), pack);
            let measure = || path().metadata().map_or(0, |file| file.len());
            is_in_pack &= offset + size <= *self.pack_lengths.entry(pack).or_insert_with(measure);
        }
        Ok(is_in_pack || self.snapshot.evidence(hash).is_ok())
    }
}

/// Whatever can give the content of evidence.
pub trait EvidenceSource {
    fn blob(&self, piece: &EvidenceRef) -> StoreResult<Blob>;

    /// A value that is stored inline or as evidence.
    fn held(&self, stored: &StoredValue) -> StoreResult<Value> {
        match stored {
            StoredValue::Inline(value) => Ok(value.0.clone()),
            StoredValue::Saved(piece) => {
                let value = self.blob(piece)?.read_json::<TaggedValue>();
                Ok(value.ok_or_else(|| missing_evidence(piece.hash))?.0)
            }
        }
    }
}

impl EvidenceSource for Snapshot {
    fn blob(&self, piece: &EvidenceRef) -> StoreResult<Blob> {
        let bytes = self.evidence(piece.hash)?.ok_or_else(|| missing_evidence(piece.hash))?;
        Ok(Blob { piece: piece.clone(), bytes: bytes.into() })
    }
}

fn missing_evidence(hash: Hash) -> StoreError {
    StoreError::Damaged(format!("the evidence {hash} is missing"))
}
