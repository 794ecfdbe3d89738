//! Gives each row its key, and finds rows that share one.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::InputSchema;
use super::error::{InputErrorKind, Result};
use super::notes::Notes;
use super::record::Place;
use crate::text::shorten;
use crate::value::{Fields, Numeric, Value};

/// The keys of the rows read so far.
pub struct Keys {
    column: Option<String>,
    is_url: bool,
    /// Digests in a tree take 24 bytes a row, and never need twice the room in order to grow.
    seen: BTreeMap<[u8; 12], Seen>,
    notes: Notes,
}

struct Seen {
    number: u32,
    content: [u8; 8],
}

/// The key that a row is given.
pub enum RowKey {
    Own(String),
    /// The place of a doubtful row, whose own key is empty or taken.
    Fallback(String),
    /// The same row came before.
    Repeat,
}

impl Keys {
    pub fn new(wanted: &InputSchema, is_url: bool, notes: &Notes) -> Self {
        let column = wanted.key.clone().filter(|_| wanted.urls.is_none());
        Self { column, is_url, seen: BTreeMap::new(), notes: notes.clone() }
    }

    /// A doubtful row is probably not an item, so its key is no reason to refuse the input.
    pub fn assign(
        &mut self,
        cells: &Fields,
        place: Place,
        position: u64,
        is_doubtful: bool,
    ) -> Result<RowKey> {
        let Some(column) = &self.column else {
            return Ok(RowKey::Own(position.to_string()));
        };
        let key = self.key_in(cells, column, place);
        match key.and_then(|key| self.register(key, cells, place)) {
            Ok(key) => Ok(key.map_or(RowKey::Repeat, RowKey::Own)),
            Err(_) if is_doubtful => {
                let key = self.register(fallback_key(place), cells, place)?;
                Ok(key.map_or(RowKey::Repeat, RowKey::Fallback))
            }
            Err(error) => Err(error),
        }
    }

    /// The key is text, whatever the type of its cell.
    fn key_in(&self, cells: &Fields, column: &str, place: Place) -> Result<String> {
        let cell = cells.get(column).unwrap_or(&Value::Null);
        if matches!(cell, Value::List(_) | Value::Map(_)) {
            return Err(InputErrorKind::NestedKey { place, column: column.to_owned() });
        }
        let key = cell.to_string();
        if is_rounded(&key) {
            Err(InputErrorKind::RoundedKey { place, key })
        } else if !key.is_empty() {
            Ok(key)
        } else if self.is_url {
            Ok(fallback_key(place))
        } else {
            Err(InputErrorKind::EmptyKey { place, column: column.to_owned() })
        }
    }

    /// Gives the key back, unless the same row came before.
    fn register(&mut self, key: String, cells: &Fields, place: Place) -> Result<Option<String>> {
        let content = content_digest(cells);
        match self.seen.entry(prefix(blake3::hash(key.as_bytes()))) {
            Entry::Vacant(entry) => {
                // The limit on an input's size keeps the numbers of its rows within 32 bits.
                entry.insert(Seen { number: place.number.try_into().unwrap_or(u32::MAX), content });
                Ok(Some(key))
            }
            Entry::Occupied(entry) => {
                let first = Place { number: entry.get().number.into(), ..place };
                let key = shorten(&key, 200);
                if entry.get().content != content {
                    return Err(InputErrorKind::ConflictingRows { key, first, second: place });
                }
                let example = format_args!("{place} repeats {first} ({key:?})");
                self.notes.say_of("identical rows are worked once", example);
                Ok(None)
            }
        }
    }
}

fn fallback_key(place: Place) -> String {
    format!("row {}", place.number)
}

/// Excel saves the barcode 4006381333931 to CSV as `4.00638E+12`, which identifies nothing.
fn is_rounded(key: &str) -> bool {
    key.split_once("E+").is_some_and(|(digits, exponent)| {
        digits.replacen(',', ".", 1).parse::<f64>().is_ok_and(|digits| digits < 10.0)
            && exponent.parse::<u8>().is_ok_and(|exponent| exponent >= 11)
    })
}

/// The order of the cells, and whether a null one is present, make no difference.
fn content_digest(cells: &Fields) -> [u8; 8] {
    let mut filled: Vec<_> = cells
        .iter()
        .filter(|(_, value)| **value != Value::Null)
        .map(|(name, value)| (name, Numeric(value)))
        .collect();
    filled.sort_unstable_by_key(|(name, _)| *name);
    prefix(blake3::hash(&serde_json::to_vec(&filled).unwrap_or_default()))
}

fn prefix<const N: usize>(hash: blake3::Hash) -> [u8; N] {
    std::array::from_fn(|index| hash.as_bytes()[index])
}
