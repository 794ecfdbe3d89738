//! Makes the index of evidence again from the packs, in which every piece is a zstd frame.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use redb::{ReadableTable, WriteTransaction};

use super::packs::{self, PackLocation};
use super::{StoreResult, Volume, difference, schema};
use crate::hash::Hash;

/// Adds the pieces that the index lacks. A pack is read up to any damage in it.
pub fn add_missing(volume: &dyn Volume, transaction: &WriteTransaction) -> StoreResult<()> {
    let mut locations = transaction.open_table(schema::EVIDENCE)?;
    let mut bases = transaction.open_table(schema::BASES)?;
    let mut differences = Vec::new();
    for (pack, _) in packs::idle(volume.folder())? {
        for (piece, location) in pieces_of(volume.folder(), pack)? {
            match piece {
                Piece::Whole(hash) if locations.get(&hash.0)?.is_none() => {
                    locations.insert(&hash.0, location)?;
                }
                Piece::Whole(_) => {}
                Piece::Difference { base } => differences.push((base, location)),
            }
        }
    }
    for (base, location) in differences {
        let Some(base_location) = locations.get(&base.0)?.map(|at| at.value()) else { continue };
        let read = || {
            let earlier = packs::read_whole(volume, base, base_location).ok()?;
            difference::decompress(&earlier, &packs::read(volume, base, location).ok()?)
        };
        let Some(hash) = read().map(|page| Hash::of(&page)) else { continue };
        if locations.get(&hash.0)?.is_none_or(|known| known.value() == location) {
            locations.insert(&hash.0, location)?;
            bases.insert(&hash.0, &base.0)?;
        }
    }
    Ok(())
}

enum Piece {
    Whole(Hash),
    Difference { base: Hash },
}

fn pieces_of(store: &Path, pack: u64) -> io::Result<Vec<(Piece, PackLocation)>> {
    let mut file = BufReader::new(File::open(packs::path(store, pack))?);
    let (mut pieces, mut start) = (Vec::new(), 0);
    while !file.fill_buf()?.is_empty()
        && let Ok(piece) = next_piece(&mut file)
    {
        let end = file.stream_position()?;
        pieces.push((piece, (pack, start, end - start)));
        start = end;
    }
    Ok(pieces)
}

fn next_piece(file: &mut BufReader<File>) -> io::Result<Piece> {
    let mut start = Vec::new();
    file.take(difference::HEADER_BYTES as u64).read_to_end(&mut start)?;
    if let Some((base, length)) = difference::read_header(&start) {
        file.seek_relative(length.into())?;
        return Ok(Piece::Difference { base });
    }
    file.seek_relative(-(start.len() as i64))?;
    let mut hasher = blake3::Hasher::new();
    hasher.update_reader(zstd::Decoder::with_buffer(file)?.single_frame())?;
    Ok(Piece::Whole(Hash(hasher.finalize().into())))
}
