//! One `[[behaviour]]`: what is expected, its worst failure, and the rows that would catch that.

use serde::Serialize;

use super::{Capability, Control, ControlType, sentence};
use crate::task::toml_tree::{Parsed, TomlEntry};
use crate::text::hint;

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

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Expectation {
    Should,
    MustNever,
    HandOver,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Risk {
    pub severity: Severity,
    pub reversibility: Difficulty,
    pub detectability: Difficulty,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Low,
    Medium,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Difficulty {
    Easy,
    Hard,
    Impossible,
}

const KINDS: [&str; 3] = ["should", "must_never", "hand_over"];

impl Behaviour {
    pub(super) fn parse(
        entry: TomlEntry,
        guards: &[Control],
        powers: &[Capability],
    ) -> Parsed<Self> {
        let own = ["worst", "risk", "reviewed_by", "covers"];
        let table =
            entry.table(&[&KINDS[..], &own, &ControlType::ALL.map(ControlType::key)].concat())?;
        let stated = table.one_of(&KINDS)?.ok_or_else(|| {
            entry.key_error("a behaviour needs one of `should`, `must_never` and `hand_over`")
        })?;
        let covers: Vec<Capability> = table
            .or_default("covers", |names| names.one_or_each(|name| find_power(name, powers)))?;
        let at_stake = if covers.is_empty() { powers } else { &covers };
        let mut rows = Vec::new();
        for kind in ControlType::ALL {
            for name in table.or_default(kind.key(), TomlEntry::one_or_more)? {
                rows.push(find_guard(name, kind, guards)?.against(at_stake));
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

    pub fn names(&self, power: &Capability) -> bool {
        self.covers.iter().any(|covered| covered.name == power.name)
    }
}

impl Risk {
    fn parse(entry: TomlEntry) -> Parsed<Self> {
        use Difficulty::{Easy, Hard, Impossible};
        use Severity::{High, Low, Medium};
        let table = entry.table(&["severity", "reversibility", "detectability"])?;
        let difficulty = |key| {
            table.required(key)?.choice(&[
                ("easy", Easy),
                ("hard", Hard),
                ("impossible", Impossible),
            ])
        };
        let severities = [("low", Low), ("medium", Medium), ("high", High)];
        Ok(Self {
            severity: table.required("severity")?.choice(&severities)?,
            reversibility: difficulty("reversibility")?,
            detectability: difficulty("detectability")?,
        })
    }
}

fn find_power(entry: TomlEntry, powers: &[Capability]) -> Parsed<Capability> {
    let name = entry.text()?;
    powers.iter().find(|power| power.name == name).cloned().ok_or_else(|| {
        entry
            .error(format!("`{name}` is neither a stage that acts nor a granted tool"))
            .help(hint(name, powers.iter().map(|power| &power.name)))
    })
}

fn find_guard(entry: TomlEntry, kind: ControlType, guards: &[Control]) -> Parsed<Control> {
    let name = entry.text()?;
    let fitting = || guards.iter().filter(|guard| guard.serves_as(kind));
    if let Some(guard) = fitting().find(|guard| guard.name == name) {
        return Ok(guard.clone());
    }
    let choices = match fitting().next() {
        Some(_) => hint(name, fitting().map(|guard| &guard.name)),
        None => format!("it has none; {}", kind.origin()),
    };
    Err(match guards.iter().find(|guard| guard.name == name) {
        Some(other) => entry
            .error(format!("`{name}` is no {kind}; {}", kind.origin()))
            .help(format!("list it under `{}`", other.kind.key())),
        None => entry.error(format!("the task has no {kind} `{name}`")).help(choices),
    })
}
