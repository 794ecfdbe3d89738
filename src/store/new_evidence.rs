//! Storing evidence: compressed by the item's own thread, and then added by the journal's writer.

use bytes::Bytes;
use redb::{ReadableTable, Table, WriteTransaction};

use super::evidence::{EvidenceIndex, HashKey};
use super::packs::{self, Pack, PackLocation};
use super::{Snapshot, StoreResult, Volume, difference, schema};
use crate::engine::{Blob, Event, EvidenceKind, Record};
use crate::hash::Hash;

/// Below this, a difference would save less than it costs to look for a base.
const SMALLEST_PAGE: usize = 4096;
/// A page is stored whole again after this many differences, which bounds what damage to one
/// base can take with it.
const MAX_DIFFERENCES: u32 = 90;
/// And when its difference is over this share of its base's stored size.
const MAX_SHARE: f64 = 0.4;

/// The stage and the kind of a page, which tell it from its item's other pages.
#[derive(Clone, Copy)]
pub(super) struct PageRole(u32, u8);

/// A task, an item's key and a [`PageRole`].
pub type PageKey<'a> = (&'a str, &'a str, u32, u8);

impl PageRole {
    /// `None` for evidence that is always stored whole.
    pub fn of(blob: &Blob, records: &[Record]) -> Option<Self> {
        if blob.bytes.len() < SMALLEST_PAGE || blob.piece.kind == EvidenceKind::Screenshot {
            return None;
        }
        let record = records.iter().find(|it| it.event.pieces().contains(&&blob.piece))?;
        let stage = match &record.event {
            Event::Evidence(gathered) => gathered.stage,
            Event::ReadBack(read) => read.stage,
            Event::Waiting { stage, .. } => *stage,
            _ => return None,
        };
        Some(Self(stage as u32, blob.piece.kind as u8))
    }

    fn key<'a>(self, (task, item): (&'a str, &'a str)) -> PageKey<'a> {
        (task, item, self.0, self.1)
    }
}

/// A piece of evidence that is ready for a pack.
pub(super) struct NewEvidence {
    hash: Hash,
    content: Bytes,
    role: Option<PageRole>,
    form: Form,
}

enum Form {
    Whole(Vec<u8>),
    Difference {
        base: Hash,
        bytes: Vec<u8>,
    },
    /// The store had an intact copy.
    Known,
}

impl NewEvidence {
    pub fn whole(blob: &Blob) -> StoreResult<Self> {
        Ok(Self::new(blob, None, Form::Whole(packs::compress(&blob.bytes)?)))
    }

    /// A page of the item that has this task and key.
    pub fn page(
        blob: &Blob,
        role: PageRole,
        item: (&str, &str),
        snapshot: &Snapshot,
    ) -> StoreResult<Self> {
        let (index, volume) = (snapshot.evidence_index()?, &*snapshot.store.volume);
        let form = match index.read(volume, blob.piece.hash) {
            Ok(Some(_)) => Some(Form::Known),
            Ok(None) => as_difference(&blob.bytes, role.key(item), snapshot)?,
            // A damaged piece may be the base of others, so its new copy is whole.
            Err(_) => None,
        };
        let form = form.map_or_else(|| packs::compress(&blob.bytes).map(Form::Whole), Ok)?;
        Ok(Self::new(blob, Some(role), form))
    }

    fn new(blob: &Blob, role: Option<PageRole>, form: Form) -> Self {
        Self { hash: blob.piece.hash, content: blob.bytes.clone(), role, form }
    }
}

fn as_difference(page: &[u8], key: PageKey, snapshot: &Snapshot) -> StoreResult<Option<Form>> {
    let Some(entry) = snapshot.transaction.open_table(schema::PAGE_BASES)?.get_owned(key)? else {
        return Ok(None);
    };
    let (base, differences) = entry.value();
    let base = Hash(*base);
    let location = snapshot.evidence_index()?.location(base)?;
    let Some(location) = location.filter(|_| differences < MAX_DIFFERENCES) else {
        return Ok(None);
    };
    let Ok(earlier) = packs::read_whole(&*snapshot.store.volume, base, location) else {
        return Ok(None);
    };
    let bytes = difference::compress(base, &earlier, page)?;
    let is_small = |bytes: &Vec<u8>| bytes.len() as f64 <= MAX_SHARE * location.2 as f64;
    Ok(bytes.filter(is_small).map(|bytes| Form::Difference { base, bytes }))
}

/// The tables of evidence, open for writing.
pub(super) struct EvidenceTables<'t> {
    transaction: &'t WriteTransaction,
    index: EvidenceIndex<Table<'t, HashKey, PackLocation>, Table<'t, HashKey, HashKey>>,
    page_bases: Table<'t, PageKey<'static>, (HashKey, u32)>,
}

impl<'t> EvidenceTables<'t> {
    pub fn open(transaction: &'t WriteTransaction) -> StoreResult<Self> {
        let index = EvidenceIndex {
            locations: transaction.open_table(schema::EVIDENCE)?,
            bases: Some(transaction.open_table(schema::BASES)?),
        };
        Ok(Self { transaction, index, page_bases: transaction.open_table(schema::PAGE_BASES)? })
    }

    /// Appends a piece to the pack in `slot`, unless the store has an intact copy.
    pub fn add(
        &mut self,
        new: &NewEvidence,
        item: (&str, &str),
        slot: &mut Option<Pack>,
        volume: &dyn Volume,
    ) -> StoreResult<()> {
        let known = self.index.location(new.hash)?;
        let is_ours = |location| slot.as_ref().is_some_and(|pack| pack.holds(location));
        let is_stored = known.is_some_and(|at| is_ours(at) || self.is_intact(new, at, volume));
        let base = if is_stored {
            self.index.base(new.hash)?
        } else {
            self.append(new, known.is_some(), Pack::get_or_create(slot, volume)?)?
        };
        let Some(key) = new.role.map(|role| role.key(item)) else { return Ok(()) };
        let whole = base.unwrap_or(new.hash);
        let entry = self.page_bases.get(key)?.filter(|entry| *entry.value().0 == whole.0);
        match entry.map(|entry| entry.value().1) {
            Some(_) if is_stored => {}
            differences => {
                self.page_bases.insert(key, (&whole.0, differences.map_or(0, |n| n + 1)))?;
            }
        }
        Ok(())
    }

    fn is_intact(&self, new: &NewEvidence, location: PackLocation, volume: &dyn Volume) -> bool {
        match &new.form {
            Form::Known => true,
            Form::Whole(bytes)
                if packs::read(volume, new.hash, location).is_ok_and(|old| old == *bytes) =>
            {
                true
            }
            _ => self.index.read(volume, new.hash).is_ok(),
        }
    }

    /// Gives its base, if it is stored as a difference.
    fn append(
        &mut self,
        new: &NewEvidence,
        replaces_damaged: bool,
        pack: &mut Pack,
    ) -> StoreResult<Option<Hash>> {
        let (location, base) = match &new.form {
            Form::Whole(bytes) => (pack.append(bytes)?, None),
            Form::Difference { base, bytes } if !replaces_damaged && self.is_whole(*base)? => {
                (pack.append(bytes)?, Some(*base))
            }
            // What it was to rest on has gone meanwhile.
            _ => (pack.append(&packs::compress(&new.content)?)?, None),
        };
        self.index.locations.insert(&new.hash.0, location)?;
        match (&mut self.index.bases, base) {
            (Some(bases), Some(base)) => drop(bases.insert(&new.hash.0, &base.0)?),
            (Some(bases), None) => drop(bases.remove(&new.hash.0)?),
            (None, _) => {}
        }
        if replaces_damaged {
            self.transaction.open_table(schema::LOST_EVIDENCE)?.remove(&new.hash.0)?;
        }
        Ok(base)
    }

    fn is_whole(&self, hash: Hash) -> StoreResult<bool> {
        Ok(self.index.location(hash)?.is_some() && self.index.base(hash)?.is_none())
    }
}
