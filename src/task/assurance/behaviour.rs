//! One `[[behaviour]]`: what is expected, its worst failure, and the rows that would catch that.

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use super::{Capability, Control, ControlType, sentence};
use crate::task::toml_tree::{Parsed, TomlEntry};
use crate::text::hint;

/// One expected behaviour, with its risk and the controls that would catch its failure.
#[derive(Debug)]
pub struct Behaviour {
    pub kind: Expectation,
    pub text: String,
    pub worst: String,
    pub risk: Risk,
    /// In place of whoever reviewed the whole table.
    pub reviewed_by: Option<String>,
    /// The stages and tools that it is about.
    pub covers: Vec<Capability>,
    pub rows: Vec<Control>,
}

/// Whether a behaviour is required, forbidden, or a reason to hand over.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Expectation {
    Should,
    MustNever,
    HandOver,
}

/// How bad a failure would be, and how hard to reverse and to detect.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Risk {
    pub severity: Severity,
    pub reversibility: Difficulty,
    pub detectability: Difficulty,
}

/// How much harm a failure would do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
}

/// How hard a failure is to reverse or to detect.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Difficulty {
    Easy,
    Hard,
    Impossible,
}

const KINDS: [&str; 3] = ["should", "must_never", "hand_over"];

impl Behaviour {
    pub(super) fn parse(
        entry: TomlEntry,
        controls: &[Control],
        capabilities: &[Capability],
    ) -> Parsed<Self> {
        let own = ["worst", "risk", "reviewed_by", "covers"];
        let types: Vec<&str> = ControlType::VARIANTS.iter().map(|kind| kind.key()).collect();
        let table = entry.table(&[&KINDS[..], &own, &types].concat())?;
        let stated = table.one_of(&KINDS)?.ok_or_else(|| {
            entry.key_error("a behaviour needs one of `should`, `must_never` and `hand_over`")
        })?;
        let find = |name: TomlEntry| find_capability(name, capabilities);
        let covers = table.or_default("covers", |names| names.one_or_each(find))?;
        let covered = if covers.is_empty() { capabilities } else { &covers };
        let mut rows = Vec::new();
        for &kind in ControlType::VARIANTS {
            for name in table.or_default(kind.key(), TomlEntry::one_or_more)? {
                rows.push(find_control(name, kind, controls)?.against(covered));
            }
        }
        Ok(Self {
            kind: match stated.key {
                "should" => Expectation::Should,
                "must_never" => Expectation::MustNever,
                _ => Expectation::HandOver,
            },
            text: sentence(stated)?,
            worst: sentence(table.required("worst")?)?,
            risk: Risk::parse(table.required("risk")?)?,
            reviewed_by: table.optional("reviewed_by", sentence)?,
            covers,
            rows,
        })
    }

    /// The rows that can be relied on.
    pub fn sound_rows(&self) -> impl Iterator<Item = &Control> {
        self.rows.iter().filter(|row| row.flaw.is_none())
    }

    pub fn names(&self, capability: &Capability) -> bool {
        self.covers.iter().any(|covered| covered.name == capability.name)
    }
}

impl Risk {
    fn parse(entry: TomlEntry) -> Parsed<Self> {
        let table = entry.table(&["severity", "reversibility", "detectability"])?;
        Ok(Self {
            severity: table.required("severity")?.variant()?,
            reversibility: table.required("reversibility")?.variant()?,
            detectability: table.required("detectability")?.variant()?,
        })
    }
}

fn find_capability(entry: TomlEntry, capabilities: &[Capability]) -> Parsed<Capability> {
    let name = entry.text()?;
    capabilities.iter().find(|it| it.name == name).cloned().ok_or_else(|| {
        let help = hint(name, capabilities.iter().map(|it| &it.name));
        entry.error(format!("`{name}` is neither a stage that acts nor a granted tool")).help(help)
    })
}

fn find_control(entry: TomlEntry, kind: ControlType, controls: &[Control]) -> Parsed<Control> {
    let name = entry.text()?;
    let fitting = || controls.iter().filter(|control| control.serves_as(kind));
    if let Some(control) = fitting().find(|control| control.name == name) {
        return Ok(control.clone());
    }
    let choices = match fitting().next() {
        Some(_) => hint(name, fitting().map(|control| &control.name)),
        None => format!("it has none; {}", kind.origin()),
    };
    Err(match controls.iter().find(|control| control.name == name) {
        Some(other) => entry
            .error(format!("`{name}` is no {kind}; {}", kind.origin()))
            .help(format!("list it under `{}`", other.kind.key())),
        None => entry.error(format!("the task has no {kind} `{name}`")).help(choices),
    })
}
