//! A stored value is MessagePack with named fields, so a field can be added without a new format.
//! All but the short ones are compressed, with a dictionary that takes away the cost of the names.

use std::borrow::Cow;
use std::cell::Cell;
use std::io;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe;

use super::StoreResult;
use super::error::damaged_file;
use super::open::DATABASE;

/// Typical records. They are part of the format, so a change to them needs a new one.
const SAMPLES: &str = include_str!("dictionary.json");
const SHORTEST_COMPRESSED: usize = 96;
/// How a zstd frame begins. In MessagePack it would be a bare number, which no value is.
const FRAME_START: [u8; 4] = zstd_safe::MAGICNUMBER.to_le_bytes();

fn dictionary() -> io::Result<Vec<u8>> {
    rmp_serde::to_vec(&serde_json::from_str::<serde_json::Value>(SAMPLES)?)
        .map_err(io::Error::other)
}

pub fn encode(value: &impl Serialize) -> StoreResult<Vec<u8>> {
    let mut plain = Vec::with_capacity(1024);
    rmp_serde::encode::write_named(&mut plain, value).map_err(io::Error::other)?;
    Ok(compress(plain)?)
}

pub fn decode<T: DeserializeOwned>(stored: &[u8]) -> StoreResult<T> {
    rmp_serde::from_slice(&decompress(stored)?).map_err(unreadable)
}

fn compress(plain: Vec<u8>) -> io::Result<Vec<u8>> {
    thread_local!(static COMPRESSOR: Cell<Option<Compressor<'static>>> = const { Cell::new(None) });
    if plain.len() < SHORTEST_COMPRESSED {
        return Ok(plain);
    }
    let new = || Compressor::with_dictionary(1, &dictionary()?);
    let mut compressor = COMPRESSOR.take().map_or_else(new, Ok)?;
    let compressed = compressor.compress(&plain);
    COMPRESSOR.set(Some(compressor));
    compressed
}

/// A value's MessagePack, in which its texts stand as they are.
pub fn decompress(stored: &[u8]) -> StoreResult<Cow<'_, [u8]>> {
    thread_local!(static DECOMPRESSOR: Cell<Option<Decompressor<'static>>> = const { Cell::new(None) });
    if !stored.starts_with(&FRAME_START) {
        return Ok(stored.into());
    }
    let size = zstd_safe::get_frame_content_size(stored).map_err(unreadable)?;
    let size = size.and_then(|size| u32::try_from(size).ok()).unwrap_or_default();
    let new = || Decompressor::with_dictionary(&dictionary()?);
    let mut decompressor = DECOMPRESSOR.take().map_or_else(new, Ok)?;
    let plain = decompressor.decompress(stored, size as usize);
    DECOMPRESSOR.set(Some(decompressor));
    Ok(plain.map_err(unreadable)?.into())
}

fn unreadable(cause: impl std::fmt::Display) -> crate::error::StoreError {
    damaged_file(Path::new(DATABASE), format!("has a record that cannot be read ({cause})"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash::Hash;

    #[test]
    fn the_dictionary_is_the_one_that_stores_were_written_with() {
        assert_eq!(format!("{:.16}", Hash::of(&dictionary().unwrap())), "772cfba1bd137fec");
    }

    #[test]
    fn short_and_long_values_come_back_whole() {
        for length in [0, 100, 200, 1 << 20] {
            let value = vec!["x".repeat(length)];
            assert_eq!(decode::<Vec<String>>(&encode(&value).unwrap()).unwrap(), value);
        }
    }
}
