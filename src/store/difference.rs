//! A page as its difference from an earlier one, by zstd's reference prefix.
//!
//! It is stored in a skippable frame, after the hash of its base, so that a pack explains itself.

use std::io;

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use crate::hash::Hash;

const FRAME_START: [u8; 4] = zstd_safe::MAGIC_SKIPPABLE_START.to_le_bytes();
/// The start, the length of the rest, and the hash.
pub const HEADER_BYTES: usize = 4 + 4 + 32;
/// The largest window that zstd reads by default is 2 to this power.
const MAX_WINDOW_LOG: u32 = 27;

/// `None` if the two are too large for one window.
pub fn compress(base_hash: Hash, base: &[u8], page: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let window_log = (base.len() + page.len()).next_power_of_two().ilog2().max(10);
    if window_log > MAX_WINDOW_LOG {
        return Ok(None);
    }
    let mut context = CCtx::create();
    // The level's own table is too small to remember the start of a large page.
    let hash_log = window_log.saturating_sub(4).clamp(12, 22);
    for parameter in [
        CParameter::CompressionLevel(1),
        CParameter::WindowLog(window_log),
        CParameter::HashLog(hash_log),
    ] {
        context.set_parameter(parameter).map_err(failure)?;
    }
    context.ref_prefix(base).map_err(failure)?;
    let mut difference = Vec::with_capacity(zstd_safe::compress_bound(page.len()));
    context.compress2(&mut difference, page).map_err(failure)?;
    let length = (base_hash.0.len() + difference.len()) as u32;
    Ok(Some([&FRAME_START[..], &length.to_le_bytes(), &base_hash.0, &difference].concat()))
}

/// The base, and how many bytes follow the header. `None` if this is no difference.
pub fn read_header(stored: &[u8]) -> Option<(Hash, u32)> {
    let (length, rest) = stored.strip_prefix(&FRAME_START)?.split_first_chunk()?;
    let base = Hash(*rest.first_chunk()?);
    Some((base, u32::from_le_bytes(*length).checked_sub(base.0.len() as u32)?))
}

pub fn decompress(base: &[u8], stored: &[u8]) -> Option<Vec<u8>> {
    let difference = stored.get(HEADER_BYTES..)?;
    let size = zstd_safe::get_frame_content_size(difference).ok()??;
    let mut page = Vec::with_capacity(size.min(1 << MAX_WINDOW_LOG) as usize);
    let mut context = DCtx::create();
    context.ref_prefix(base).ok()?;
    context.decompress(&mut page, difference).ok()?;
    Some(page)
}

fn failure(code: zstd_safe::ErrorCode) -> io::Error {
    io::Error::other(zstd_safe::get_error_name(code))
}
