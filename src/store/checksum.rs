//! A stored value is a mark, its MessagePack, and a checksum: four bytes of BLAKE3.

use super::StoreResult;
use crate::error::StoreError;

/// No MessagePack begins with this byte. A value of format 1 has no mark and no checksum.
const MARK: u8 = 0xc1;
const LENGTH: usize = 4;

pub fn add(content: &[u8]) -> Vec<u8> {
    [&[MARK][..], content, &blake3::hash(content).as_bytes()[..LENGTH]].concat()
}

pub fn is_present(value: &[u8]) -> bool {
    value.first() == Some(&MARK)
}

/// The value's MessagePack, unless it has changed since it was written.
pub fn verify(value: &[u8]) -> StoreResult<&[u8]> {
    match value.strip_prefix(&[MARK]).map(<[u8]>::split_last_chunk::<LENGTH>) {
        None => Ok(value),
        Some(Some((content, sum))) if blake3::hash(content).as_bytes().starts_with(sum) => {
            Ok(content)
        }
        Some(_) => Err(damaged("does not match its checksum")),
    }
}

pub fn damaged(how: &str) -> StoreError {
    StoreError::Damaged(format!(
        "a record in journal.redb {how}. `counterfoil fsck` names its item; restore a backup, or start a new run"
    ))
}

#[cfg(test)]
mod tests {
    use crate::engine::ItemState;
    use crate::store::schema::{decode, encode};

    #[test]
    fn no_flipped_bit_and_no_cut_goes_unnoticed() {
        let stored = encode(&ItemState::default()).unwrap();
        assert_eq!(decode::<ItemState>(&stored).unwrap(), ItemState::default());
        for bit in 0..stored.len() * 8 {
            let mut flipped = stored.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(decode::<ItemState>(&flipped).is_err(), "bit {bit}");
            assert!(decode::<ItemState>(&stored[..bit / 8]).is_err(), "cut at {}", bit / 8);
        }
    }
}
