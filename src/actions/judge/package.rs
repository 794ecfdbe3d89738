//! The review package: all that a verifier is given, with claims kept apart from evidence.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::engine::EvidenceKind;
use crate::expr::{EvalError, Scope, StageSet};
use crate::hash::Hash;
use crate::task::{JudgeSpec, Task};
use crate::value::Value;

const MAX_TEXT_BYTES: usize = 256 << 10;
/// The API's limit of 5 MB on some clouds, before base64.
const MAX_IMAGE_BYTES: usize = 3_750_000;

/// All that a verifier is given for one item.
#[derive(Serialize, Deserialize)]
pub struct Package {
    version: u32,
    pub task: String,
    pub goal: String,
    pub item: String,
    pub criteria: Vec<Criterion>,
    pub artifacts: Vec<Artifact>,
    /// The required sources that are missing, or were cut short.
    pub lacking: Vec<String>,
    pub limits: Vec<String>,
    /// The raw evidence behind the artifacts, for `counterfoil evidence`.
    pub evidence: Vec<Reference>,
    /// What agents said of their own work. None of it is evidence.
    pub claims: Vec<Declared>,
    #[serde(skip)]
    pub screenshot: Option<Bytes>,
}

/// A named question for a verifier.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub name: String,
    pub question: String,
}

/// A text or a screenshot that a verifier is shown.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub name: String,
    pub hash: Hash,
    pub size: usize,
    /// `None` for a screenshot.
    pub text: Option<String>,
}

/// Points to one piece of stored evidence.
#[derive(Serialize, Deserialize)]
pub struct Reference {
    pub stage: String,
    pub kind: EvidenceKind,
    pub hash: Hash,
}

/// What an agent said of its work in one stage.
#[derive(Serialize, Deserialize)]
pub struct Declared {
    pub stage: String,
    pub summary: String,
    pub limits: Vec<String>,
}

impl Package {
    pub fn asks_the_same(&self, other: &Self) -> bool {
        let hashes = |package: &Self| Vec::from_iter(package.artifacts.iter().map(|it| it.hash));
        self.item == other.item && self.criteria == other.criteria && hashes(self) == hashes(other)
    }

    /// What the judge's `show` gives in this scope.
    pub fn exhibits(judge: &JudgeSpec, scope: &Scope) -> Vec<Option<String>> {
        let values = judge.show.iter().map(|(_, expr)| expr.eval(scope, &mut StageSet::new()).ok());
        values.map(|it| it.filter(|it| *it != Value::Null).map(|it| it.to_string())).collect()
    }

    /// `texts` are in the order of the judge's `show`.
    pub fn new(
        task: &Task,
        judge: &JudgeSpec,
        key: &str,
        scope: &Scope,
        texts: Vec<Option<String>>,
        screenshot: Option<Bytes>,
    ) -> Result<Self, EvalError> {
        let criteria = judge.criteria().iter().map(|(name, question)| {
            Ok(Criterion { name: name.clone(), question: question.text(scope)? })
        });
        let screenshot = screenshot.filter(|picture| picture.len() <= MAX_IMAGE_BYTES);
        let texts = judge.show.iter().zip(texts);
        let texts = texts.filter_map(|((name, _), text)| Some(Artifact::of_text(name, text?)));
        let picture = screenshot.iter().map(|picture| Artifact {
            name: "screenshot".to_owned(),
            hash: Hash::of(picture),
            size: picture.len(),
            text: None,
        });
        let artifacts: Vec<Artifact> = texts.chain(picture).collect();
        let is_whole = |name: &str| artifacts.iter().any(|it| it.name == name && it.is_whole());
        let missing = judge.sources().filter(|name| !is_whole(name)).map(String::from);
        let (optional, lacking): (Vec<_>, Vec<_>) =
            missing.partition(|name| judge.may_lack.contains(name));
        let optional = optional.iter().map(|name| {
            format!("The source {name} is missing or cut short, which the task allows.")
        });
        Ok(Self {
            version: 1,
            task: task.name.clone(),
            goal: task.goal.clone(),
            item: key.to_owned(),
            criteria: criteria.collect::<Result<_, _>>()?,
            limits: judge.limits.iter().cloned().chain(optional).collect(),
            artifacts,
            lacking,
            evidence: Vec::new(),
            claims: Vec::new(),
            screenshot,
        })
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.artifacts.iter().filter_map(|it| Some((it.name.as_str(), it.text.as_deref()?)))
    }
}

impl Artifact {
    fn of_text(name: &str, mut text: String) -> Self {
        let (hash, size) = (Hash::of(text.as_bytes()), text.len());
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        Self { name: name.to_owned(), hash, size, text: Some(text) }
    }

    fn is_whole(&self) -> bool {
        self.text.as_ref().is_none_or(|text| text.len() == self.size)
    }
}
