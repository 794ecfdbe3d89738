//! Gives each row its key, and finds rows that share one.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::Wanted;
use super::error::Problem;
use super::notes::Notes;
use super::record::Place;
use crate::value::{Fields, Value, shorten};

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

impl Keys {
    pub fn new(wanted: &Wanted, is_url: bool, notes: &Notes) -> Self {
        Self { column: wanted.key.clone(), is_url, seen: BTreeMap::new(), notes: notes.clone() }
    }

    /// The key of a row, or none if the same row came before.
    pub fn claim(
        &mut self,
        cells: &Fields,
        place: Place,
        position: u64,
    ) -> Result<Option<String>, Problem> {
        let Some(column) = &self.column else {
            return Ok(Some(position.to_string()));
        };
        let key = match cells.get(column.as_str()) {
            Some(Value::List(_) | Value::Map(_)) => {
                return Err(Problem::NestedKey { place, column: column.clone() });
            }
            Some(Value::Text(key)) if is_rounded(key) => {
                return Err(Problem::RoundedKey { place, key: key.to_string() });
            }
            Some(Value::Text(key)) if !key.is_empty() => key.to_string(),
            _ if self.is_url => format!("row {}", place.number),
            _ => return Err(Problem::EmptyKey { place, column: column.clone() }),
        };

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
                    return Err(Problem::ConflictingRows { key, first, second: place });
                }
                let example = format_args!("{place} repeats {first} ({key:?})");
                self.notes.say_of("identical rows are worked once", example);
                Ok(None)
            }
        }
    }
}

/// Excel saves the barcode 4006381333931 to CSV as `4.00638E+12`, which identifies nothing.
fn is_rounded(key: &str) -> bool {
    key.split_once("E+").is_some_and(|(digits, exponent)| {
        digits.replacen(',', ".", 1).parse::<f64>().is_ok_and(|digits| digits < 10.0)
            && exponent.parse::<u8>().is_ok_and(|exponent| exponent >= 11)
    })
}

/// The order of the cells, and whether an empty one is present, make no difference.
fn content_digest(cells: &Fields) -> [u8; 8] {
    let mut filled: Vec<_> = cells.iter().filter(|(_, value)| value.as_str() != Some("")).collect();
    filled.sort_unstable_by_key(|(name, _)| *name);
    prefix(blake3::hash(&serde_json::to_vec(&filled).unwrap_or_default()))
}

fn prefix<const N: usize>(hash: blake3::Hash) -> [u8; N] {
    std::array::from_fn(|index| hash.as_bytes()[index])
}
