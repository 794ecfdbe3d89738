//! A page as its difference from an earlier one, by zstd's reference prefix.

use std::io;

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

/// The largest window that zstd reads by default is 2 to this power.
const MAX_WINDOW_LOG: u32 = 27;

/// `None` if the two are too large for one window.
pub fn compress(base: &[u8], page: &[u8]) -> io::Result<Option<Vec<u8>>> {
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
    difference.shrink_to_fit();
    Ok(Some(difference))
}

pub fn decompress(base: &[u8], difference: &[u8]) -> Option<Vec<u8>> {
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
