//! Gives back the space in packs that no evidence uses.
//!
//! A pack is emptied from its end: a few pieces are copied to a new pack, the index is changed,
//! and the old pack is cut. So this needs little free space, however large the pack is.

use std::collections::{HashMap, HashSet};

use redb::ReadableTable;

use crate::hash::Hash;
use crate::store::packs::{self, Pack, PackLocation};
use crate::store::{Snapshot, Store, StoreResult, reserve, schema};

/// The most that is copied in one step, once as much has been freed.
const LARGEST_STEP: u64 = 64 << 20;

/// A pack that has waste, and the evidence in it.
pub struct PackUse {
    number: u64,
    length: u64,
    used: u64,
    /// In the order in which they stand.
    pieces: Vec<(Hash, PackLocation)>,
}

impl PackUse {
    /// Of the `idle` packs, as if `garbage` were not in the index. The emptiest comes first.
    pub fn all(
        snapshot: &Snapshot,
        idle: &[(u64, u64)],
        garbage: &HashSet<Hash>,
    ) -> StoreResult<Vec<Self>> {
        let empty = |&(number, length)| (number, Self { number, length, used: 0, pieces: vec![] });
        let mut packs: HashMap<u64, Self> = idle.iter().map(empty).collect();
        for entry in snapshot.transaction.open_table(schema::EVIDENCE)?.iter()? {
            let (hash, location) = entry?;
            let (hash, location) = (Hash(*hash.value()), location.value());
            if let Some(pack) = packs.get_mut(&location.0).filter(|_| !garbage.contains(&hash)) {
                pack.used += location.2;
                pack.pieces.push((hash, location));
            }
        }
        let mut packs: Vec<Self> = packs.into_values().collect();
        packs.iter_mut().for_each(|pack| pack.pieces.sort_by_key(|(_, location)| location.1));
        // One that is cut short may be half restored.
        packs.retain(|pack| pack.end() <= pack.length && (pack.waste() > 0 || pack.length == 0));
        packs.sort_by_key(|pack| (pack.used, pack.number));
        Ok(packs)
    }

    pub fn waste(&self) -> u64 {
        self.length.saturating_sub(self.used)
    }

    /// Where its last piece ends.
    fn end(&self) -> u64 {
        self.pieces.last().map_or(0, |(_, (_, offset, size))| offset + size)
    }

    /// Takes pieces from its end, of about `bytes` in all, until none has waste before it.
    fn take_last(&mut self, bytes: u64) -> Vec<(Hash, PackLocation)> {
        let (mut taken, used) = (Vec::new(), self.used);
        while self.end() > self.used
            && used - self.used < bytes
            && let Some((hash, location)) = self.pieces.pop()
        {
            self.used -= location.2;
            taken.push((hash, location));
        }
        taken
    }
}

pub fn repack(store: &Store, packs: Vec<PackUse>) -> StoreResult<()> {
    let (mut target, mut freed) = (None, 0);
    for mut pack in packs {
        while pack.waste() > 0 || pack.length == 0 {
            let waste = pack.waste();
            let pieces = pack.take_last((reserve::BYTES / 4 + freed / 2).min(LARGEST_STEP));
            move_pieces(store, &pieces, &mut target)?;
            pack.length = pack.end();
            packs::truncate(store.folder(), pack.number, pack.length)?;
            freed += waste - pack.waste();
            if pack.length == 0 {
                break;
            }
        }
    }
    Ok(())
}

/// Once a damaged piece has moved, the next backup would take it in place of its own sound copy.
fn ensure_sound(snapshot: &Snapshot, pieces: &[(Hash, PackLocation)]) -> StoreResult<()> {
    let lost = snapshot.lost_evidence()?;
    let mut hashes = pieces.iter().map(|(hash, _)| *hash).filter(|hash| !lost.contains(hash));
    hashes.try_for_each(|hash| snapshot.evidence(hash).map(drop))
}

fn move_pieces(
    store: &Store,
    pieces: &[(Hash, PackLocation)],
    target: &mut Option<Pack>,
) -> StoreResult<()> {
    if pieces.is_empty() {
        return Ok(());
    }
    ensure_sound(&store.snapshot()?, pieces)?;
    let target = Pack::get_or_create(target, &*store.volume)?;
    let mut moves = Vec::new();
    for &(hash, old) in pieces {
        moves.push((hash, old, target.append(&packs::read(&*store.volume, hash, old)?)?));
    }
    target.sync()?;
    store.write(|transaction| {
        let mut locations = transaction.open_table(schema::EVIDENCE)?;
        for (hash, old, new) in moves {
            // A run may have replaced a damaged copy meanwhile.
            if locations.get(&hash.0)?.is_some_and(|now| now.value() == old) {
                locations.insert(&hash.0, new)?;
            }
        }
        Ok(())
    })
}
