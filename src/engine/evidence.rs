//! How events refer to evidence: by the hash of its content.

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value as Json, json};

use crate::hash::Hash;
use crate::value::Value;

/// What a piece of evidence is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceKind {
    /// What a write was about to do.
    Request,
    /// What was asked and how it ended: a URL, status and headers, or arguments and an exit code.
    Exchange,
    /// A reply's body, or a rendered page.
    Response,
    /// A command's standard output, or a custom action's result.
    Output,
    Stderr,
    /// The part of a page or reply that values came from.
    Fragment,
    /// Computed values that are too large for the journal.
    Values,
    /// A page's visible text.
    Text,
    Screenshot,
    /// Accessibility nodes.
    Snapshot,
    /// What a page tried to do and was blocked from doing.
    Blocked,
    /// What an agent or a model was given to do.
    Prompt,
    /// One message of a model's conversation, or what a program printed on the way to its result.
    Transcript,
    /// What an agent said of its own work.
    Claim,
    /// The hashes of protected files.
    Baseline,
    /// What an agent changed in its workspace.
    Diff,
    /// What a verifier was given.
    Package,
    /// What a verifier found.
    Verdict,
    /// A lesson that values were read by, as it then was.
    Lesson,
    /// The paths and hashes of the files that a command made.
    Files,
    /// How each test ended in a run of a repository's tests.
    Tests,
}

/// Names a piece of evidence by the hash of its content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EvidenceRef {
    pub kind: EvidenceKind,
    pub hash: Hash,
    pub size: u64,
}

/// A piece of evidence with its content.
#[derive(Clone, Debug)]
pub struct Blob {
    pub piece: EvidenceRef,
    pub bytes: Bytes,
}

impl Blob {
    pub fn new(kind: EvidenceKind, bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        let piece = EvidenceRef { kind, hash: Hash::of(&bytes), size: bytes.len() as u64 };
        Self { piece, bytes }
    }

    pub fn json(kind: EvidenceKind, content: &impl Serialize) -> Self {
        let mut bytes = serde_json::to_vec_pretty(content).unwrap_or_default();
        bytes.push(b'\n');
        Self::new(kind, bytes)
    }

    pub fn pieces(blobs: &[Self]) -> Vec<EvidenceRef> {
        blobs.iter().map(|blob| blob.piece.clone()).collect()
    }

    pub fn read_json<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        let mut json = serde_json::Deserializer::from_slice(&self.bytes);
        // We wrote it, and it may wrap a reply that was just within the depth limit.
        json.disable_recursion_limit();
        T::deserialize(&mut json).ok()
    }
}

/// Computed values: in the journal when small, and otherwise saved as evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredValue {
    Inline(TaggedValue),
    Saved(EvidenceRef),
}

impl StoredValue {
    pub fn piece(&self) -> Option<&EvidenceRef> {
        if let Self::Saved(piece) = self { Some(piece) } else { None }
    }

    pub fn new(value: Value) -> (Self, Option<Blob>) {
        if fits(&value, &mut 2048) {
            return (Self::Inline(TaggedValue(value)), None);
        }
        let blob = Blob::json(EvidenceKind::Values, &TaggedValue(value));
        (Self::Saved(blob.piece.clone()), Some(blob))
    }
}

fn fits(value: &Value, room: &mut usize) -> bool {
    let mut take = |size: usize| room.checked_sub(size + 16).map(|left| *room = left).is_some();
    match value {
        Value::Text(text) => take(text.len()),
        Value::List(values) => take(0) && values.iter().all(|value| fits(value, room)),
        Value::Map(fields) => {
            take(fields.keys().map(|name| name.len()).sum())
                && fields.values().all(|value| fits(value, room))
        }
        _ => take(0),
    }
}

/// A value in its stored form, which keeps a decimal apart from text: `{"$decimal": "1.50"}`.
/// A name that really begins with `$` is stored with one more.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaggedValue(pub Value);

const DECIMAL: &str = "$decimal";

impl Serialize for TaggedValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Value::Decimal(number) => json!({ DECIMAL: number.to_string() }).serialize(serializer),
            Value::List(values) => serializer.collect_seq(values.iter().cloned().map(Self)),
            Value::Map(fields) => serializer.collect_map(fields.iter().map(|(name, value)| {
                let name =
                    if name.starts_with('$') { format!("${name}").into() } else { name.clone() };
                (name, Self(value.clone()))
            })),
            plain => plain.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for TaggedValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        restore(&Json::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

fn restore(json: &Json) -> Result<Value, rust_decimal::Error> {
    match json {
        Json::Array(values) => {
            values.iter().map(restore).collect::<Result<_, _>>().map(Value::List)
        }
        Json::Object(fields) if let Some(Json::String(digits)) = fields.get(DECIMAL) => {
            digits.parse().map(Value::Decimal)
        }
        Json::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(name, value)| Ok((name.strip_prefix('$').unwrap_or(name), restore(value)?)));
            fields.collect::<Result<Vec<_>, _>>().map(Value::map)
        }
        plain => Ok(plain.into()),
    }
}
