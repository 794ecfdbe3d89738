//! Every item's status and outputs, read without building its state, which is several times slower.

use std::borrow::Cow;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};

use crate::engine::{Exact, Held, Piece, Reason, Status};
use crate::store::{ItemNo, RunHeader, RunNo, Snapshot, StoreError};

/// How an item ended, in a few bytes.
#[derive(Clone, Copy, Default)]
pub struct Glance {
    pub has_output: bool,
    pub is_gone: bool,
    /// The same for equal outputs.
    pub fingerprint: u64,
}

/// The part of an `ItemState` that is read.
#[derive(Deserialize)]
struct State<'a> {
    status: Status,
    #[serde(borrow)]
    output: Option<Output<'a>>,
    escalation: Option<Escalation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Output<'a> {
    #[serde(borrow)]
    Inline(Cell<'a>),
    Saved(Piece),
}

#[derive(Deserialize)]
struct Escalation {
    cause: Cause,
}

#[derive(Deserialize)]
struct Cause {
    reason: Reason,
}

/// An [`Exact`] value that borrows its text.
#[derive(PartialEq)]
enum Cell<'a> {
    Null,
    Text(&'a str),
    Decimal(&'a str),
    /// A boolean or a binary number.
    Plain(String),
    List(Vec<Cell<'a>>),
    /// In the order of the names.
    Map(Vec<(&'a str, Cell<'a>)>),
}

impl Snapshot {
    /// One for each item of the run. Only `columns` go into the fingerprints.
    pub(super) fn glances(
        &self,
        run: &RunHeader,
        columns: &[&str],
    ) -> Result<Vec<Glance>, StoreError> {
        let mut glances = vec![Glance::default(); run.total as usize];
        self.each_output(run.number, |item, state, outputs| {
            let mut hasher = DefaultHasher::new();
            for (name, cell) in outputs {
                if *cell != Cell::Null && columns.contains(name) {
                    name.hash(&mut hasher);
                    cell.fingerprint(&mut hasher);
                }
            }
            if let Some(glance) = glances.get_mut(item as usize) {
                *glance = Glance {
                    has_output: state.status.has_output(),
                    is_gone: state
                        .escalation
                        .as_ref()
                        .is_some_and(|it| it.cause.reason == Reason::Gone),
                    fingerprint: hasher.finish(),
                };
            }
        })?;
        Ok(glances)
    }

    /// The items with this lower-case text in an output, in any case. Notes are not searched.
    pub fn with_output_like(&self, run: RunNo, text: &str) -> Result<Vec<ItemNo>, StoreError> {
        let mut found = Vec::new();
        self.each_output(run, |item, _, outputs| {
            let mut results = outputs.iter().filter(|(name, _)| !super::is_note(name));
            found.extend(results.any(|(_, cell)| cell.contains(text)).then_some(item));
        })?;
        Ok(found)
    }

    fn each_output(
        &self,
        run: RunNo,
        mut visit: impl FnMut(ItemNo, &State, &[(&str, Cell)]),
    ) -> Result<(), StoreError> {
        self.each_stored_state(run, |item, stored| {
            let saved;
            let mut state: State = read(stored)?;
            let output = match state.output.take().filter(|_| state.status.has_output()) {
                Some(Output::Inline(output)) => output,
                Some(Output::Saved(piece)) => {
                    saved = rmp_serde::to_vec(&Exact(self.held(&Held::Saved(piece))?))
                        .map_err(damaged)?;
                    read(&saved)?
                }
                None => Cell::Null,
            };
            visit(item, &state, if let Cell::Map(outputs) = &output { outputs } else { &[] });
            Ok(())
        })
    }
}

fn read<'a, T: Deserialize<'a>>(stored: &'a [u8]) -> Result<T, StoreError> {
    rmp_serde::from_slice(stored).map_err(damaged)
}

fn damaged(cause: impl fmt::Display) -> StoreError {
    StoreError::Damaged(format!("an item's state cannot be read: {cause}"))
}

impl Cell<'_> {
    fn fingerprint(&self, hasher: &mut DefaultHasher) {
        std::mem::discriminant(self).hash(hasher);
        match self {
            Self::Null => {}
            Self::Text(text) => text.hash(hasher),
            Self::Plain(text) => text.hash(hasher),
            // 1.50 and 1.5 are one number.
            Self::Decimal(digits) if digits.contains('.') => {
                digits.trim_end_matches('0').trim_end_matches('.').hash(hasher)
            }
            Self::Decimal(digits) => digits.hash(hasher),
            Self::List(cells) => {
                cells.len().hash(hasher);
                cells.iter().for_each(|cell| cell.fingerprint(hasher));
            }
            Self::Map(fields) => {
                fields.len().hash(hasher);
                for (name, cell) in fields {
                    name.hash(hasher);
                    cell.fingerprint(hasher);
                }
            }
        }
    }

    fn contains(&self, wanted: &str) -> bool {
        let has = |text: &str| {
            let is_lower = text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
            if is_lower { Cow::from(text) } else { text.to_lowercase().into() }.contains(wanted)
        };
        match self {
            Self::Null => false,
            Self::Text(text) | Self::Decimal(text) => has(text),
            Self::Plain(text) => has(text),
            Self::List(cells) => cells.iter().any(|cell| cell.contains(wanted)),
            Self::Map(fields) => fields.iter().any(|(_, cell)| cell.contains(wanted)),
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Cell<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CellVisitor)
    }
}

struct CellVisitor;

impl<'de> Visitor<'de> for CellVisitor {
    type Value = Cell<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an output")
    }

    fn visit_unit<E>(self) -> Result<Cell<'de>, E> {
        Ok(Cell::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Cell<'de>, E> {
        Ok(Cell::Plain(truth.to_string()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Cell<'de>, E> {
        Ok(Cell::Plain(number.to_string()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Cell<'de>, E> {
        Ok(Cell::Plain(number.to_string()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Cell<'de>, E> {
        Ok(Cell::Plain(format!("{number:?}")))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Cell<'de>, E> {
        Ok(Cell::Text(text))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Cell<'de>, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Cell::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Cell<'de>, A::Error> {
        let mut fields = Vec::new();
        while let Some(field) = map.next_entry::<&str, Cell>()? {
            match field {
                ("$decimal", Cell::Text(digits)) => return Ok(Cell::Decimal(digits)),
                (name, cell) => {
                    fields.reserve(map.size_hint().unwrap_or(0).min(64) + 1);
                    fields.push((name.strip_prefix('$').unwrap_or(name), cell));
                }
            }
        }
        fields.sort_unstable_by_key(|(name, _)| *name);
        Ok(Cell::Map(fields))
    }
}
