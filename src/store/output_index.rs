//! An index of finished items' outputs, so that a search or a comparison need not decode states.

use redb::ReadableTable;

use super::{EvidenceSource, Snapshot, StoreResult, schema};
use crate::engine::{ItemNo, ItemState, Reason, RunNo, Status, StoredValue};
use crate::text::Search;
use crate::value::{Value, is_note};

/// Flags, a fingerprint and the text to search.
pub type PackedOutputDigest<'a> = (u8, u64, &'a str);

/// How an item ended. The default is that of an item that has not.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OutputDigest {
    pub has_output: bool,
    pub is_gone: bool,
    /// Its outputs are saved as evidence. It has no text, and equal outputs may differ in fingerprint.
    pub is_large: bool,
    pub is_carried: bool,
    /// The same for equal outputs, leaving out notes and nulls.
    pub fingerprint: u64,
}

/// A row of the index: an item's digest, and the text of its outputs to search.
#[derive(Debug, PartialEq)]
pub struct OutputIndexEntry {
    pub digest: OutputDigest,
    pub text: String,
}

impl OutputIndexEntry {
    /// `None` for an item whose digest is the default.
    pub fn of(state: &ItemState) -> Option<Self> {
        let has_output = state.status.has_output();
        let is_gone = state.status != Status::Pending && state.reason() == Some(Reason::Gone);
        if !has_output && !is_gone {
            return None;
        }
        let mut entry = Self::of_output(state.output.as_ref().filter(|_| has_output));
        entry.digest = OutputDigest {
            has_output,
            is_gone,
            is_carried: state.carried_from.is_some(),
            ..entry.digest
        };
        Some(entry)
    }

    pub(super) fn of_output(output: Option<&StoredValue>) -> Self {
        let mut hasher = blake3::Hasher::new();
        let mut text = String::new();
        match output {
            Some(StoredValue::Inline(output)) => {
                digest_fields(results(&output.0), &mut hasher);
                text = searchable(&output.0);
            }
            Some(StoredValue::Saved(piece)) => _ = hasher.update(&piece.hash.0),
            None => digest_fields(std::iter::empty(), &mut hasher),
        }
        let mut fingerprint = [0; 8];
        hasher.finalize_xof().fill(&mut fingerprint);
        let fingerprint = u64::from_le_bytes(fingerprint);
        let is_large = matches!(output, Some(StoredValue::Saved(_)));
        Self { digest: OutputDigest { is_large, fingerprint, ..OutputDigest::default() }, text }
    }

    pub(super) fn pack(&self) -> PackedOutputDigest<'_> {
        let OutputDigest { has_output, is_gone, is_large, is_carried, fingerprint } = self.digest;
        let flags = u8::from(has_output)
            | u8::from(is_gone) << 1
            | u8::from(is_large) << 2
            | u8::from(is_carried) << 3;
        (flags, fingerprint, &self.text)
    }
}

fn unpack((flags, fingerprint, text): PackedOutputDigest<'_>) -> (OutputDigest, &str) {
    let [has_output, is_gone, is_large, is_carried] =
        std::array::from_fn(|bit| flags >> bit & 1 == 1);
    (OutputDigest { has_output, is_gone, is_large, is_carried, fingerprint }, text)
}

fn fields(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = if let Value::Map(fields) = value { Some(fields.iter()) } else { None };
    fields.into_iter().flatten().map(|(name, value)| (&**name, value))
}

fn results(output: &Value) -> impl Iterator<Item = (&str, &Value)> {
    fields(output).filter(|(name, value)| !is_note(name) && **value != Value::Null)
}

/// Every text and number among the outputs in lower case, with a NUL after each.
fn searchable(output: &Value) -> String {
    let mut text = String::new();
    results(output).for_each(|(_, value)| gather_text(value, &mut text));
    text
}

pub(super) fn gather_text(value: &Value, text: &mut String) {
    match value {
        Value::Null => {}
        Value::List(values) => values.iter().for_each(|value| gather_text(value, text)),
        Value::Map(fields) => fields.values().for_each(|value| gather_text(value, text)),
        plain => text.extend([plain.to_string().to_lowercase().as_str(), "\0"]),
    }
}

fn digest_value(value: &Value, hasher: &mut blake3::Hasher) {
    match value {
        Value::Text(text) => digest_text(b'"', text, hasher),
        // 1.50 and 1.5 are one number.
        Value::Decimal(number) => digest_text(b'.', &number.normalize().to_string(), hasher),
        Value::List(values) => {
            hasher.update(b"[");
            values.iter().for_each(|value| digest_value(value, hasher));
            hasher.update(b"]");
        }
        Value::Map(_) => digest_fields(fields(value), hasher),
        plain => digest_text(b'=', &plain.to_string(), hasher),
    }
}

fn digest_fields<'a>(
    fields: impl Iterator<Item = (&'a str, &'a Value)>,
    hasher: &mut blake3::Hasher,
) {
    let mut fields: Vec<_> = fields.collect();
    fields.sort_unstable_by_key(|(name, _)| *name);
    hasher.update(b"{");
    for (name, value) in fields {
        digest_text(b':', name, hasher);
        digest_value(value, hasher);
    }
    hasher.update(b"}");
}

fn digest_text(kind: u8, text: &str, hasher: &mut blake3::Hasher) {
    hasher.update(&[kind]).update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes());
}

impl Snapshot {
    /// One for each of a run's `total` items.
    pub fn output_digests(&self, run: RunNo, total: u32) -> StoreResult<Vec<OutputDigest>> {
        let mut digests = vec![OutputDigest::default(); total as usize];
        self.each_output_entry(run, |item, digest, _| {
            if let Some(slot) = digests.get_mut(item as usize) {
                *slot = digest;
            }
            Ok(())
        })?;
        Ok(digests)
    }

    /// The items with an output that matches. Notes are not searched.
    pub fn with_output_like(&self, run: RunNo, search: &Search) -> StoreResult<Vec<ItemNo>> {
        let mut found = Vec::new();
        self.each_output_entry(run, |item, digest, text| {
            let output = if digest.is_large { self.state(run, item)?.output } else { None };
            let matches = match output {
                Some(stored) => search.matches(&searchable(&self.held(&stored)?)),
                None => search.matches(text),
            };
            if matches {
                found.push(item);
            }
            Ok(())
        })?;
        Ok(found)
    }

    pub fn output_index_entry(
        &self,
        run: RunNo,
        item: ItemNo,
    ) -> StoreResult<Option<OutputIndexEntry>> {
        Ok(self.transaction.open_table(schema::OUTPUT_DIGESTS)?.get((run, item))?.map(|packed| {
            let (digest, text) = unpack(packed.value());
            OutputIndexEntry { digest, text: text.to_owned() }
        }))
    }

    fn each_output_entry(
        &self,
        run: RunNo,
        mut visit: impl FnMut(ItemNo, OutputDigest, &str) -> StoreResult<()>,
    ) -> StoreResult<()> {
        let table = self.transaction.open_table(schema::OUTPUT_DIGESTS)?;
        table.range((run, 0)..=(run, ItemNo::MAX))?.try_for_each(|entry| {
            let (key, packed) = entry?;
            let (digest, text) = unpack(packed.value());
            visit(key.value().1, digest, text)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(output: serde_json::Value) -> OutputIndexEntry {
        let mut state = ItemState::default();
        state.status = Status::Verified;
        state.output = Some(StoredValue::Inline(serde_json::from_value(output).unwrap()));
        OutputIndexEntry::of(&state).unwrap()
    }

    #[test]
    fn a_fingerprint_follows_the_results_and_nothing_else() {
        let print = |output| entry(output).digest.fingerprint;
        let kettle = print(json!({ "name": "Kettle", "price": { "$decimal": "1.50" } }));
        let same =
            json!({ "price": { "$decimal": "1.5" }, "name": "Kettle", "a_note": "x", "b": null });
        assert_eq!(kettle, print(same));
        assert_ne!(kettle, print(json!({ "name": "Kettle", "price": "1.5" })));
        assert_ne!(kettle, print(json!({ "name": "kettle", "price": { "$decimal": "1.5" } })));
        assert_ne!(print(json!({ "a": [["x"], "y"] })), print(json!({ "a": [["x", "y"]] })));
    }

    #[test]
    fn the_text_keeps_cells_apart_and_leaves_out_notes() {
        let output = json!({ "name": "GRÜN", "sizes": [1, { "cm": 2.5 }], "a_note": "seen" });
        assert_eq!(entry(output).text, "grün\u{0}1\u{0}2.5\u{0}");
    }
}
