//! How a write is proved: its read-back, and how to take it back.

use std::time::Duration;

use super::toml_tree::{Parsed, TomlEntry, TomlTable};
use super::{ActionSpec, Effect, Stage};
use crate::expr::{ContextVar, Expr, FieldPath, Names, Reads};

#[derive(Debug)]
pub struct ReadBackSpec {
    /// The read, whose `expect` holds the codes that mean "no such record".
    pub read: Stage,
    pub applied: Expr,
    pub unchanged: Vec<FieldPath>,
    /// Fields that change by themselves, such as a clock.
    pub ignore: Vec<FieldPath>,
    pub settle: Duration,
    /// The longest that a write can take to land, by the task's word.
    pub resend_after: Option<Duration>,
    pub undo: Option<Stage>,
}

pub(super) const KEYS: [&str; 6] =
    ["read_back", "applied", "unchanged", "settle", "resend_after", "undo"];

impl ReadBackSpec {
    /// `names` are those of the stages before this one.
    pub(super) fn parse(
        stage: &TomlTable,
        name: &str,
        effect: Option<Effect>,
        names: &Names,
    ) -> Parsed<Option<Box<Self>>> {
        let Some(entry) = stage.get("read_back") else {
            return match (KEYS.iter().find_map(|key| stage.get(key)), effect) {
                (Some(stray), _) => Err(stray.key_error(format!(
                    "`{}` needs `read_back`, which says how to read the record",
                    stray.key
                ))),
                (None, Some(Effect::CheckFirst)) => Err(stage
                    .required("effect")?
                    .error("a check-first write needs `read_back` and `applied`")),
                (None, _) => Ok(None),
            };
        };
        if !effect.is_some_and(Effect::writes) {
            return Err(entry.key_error("only a stage that writes has a `read_back`"));
        }
        stage.one_of(&["read_back", "optional"])?;
        let table =
            entry.table(&[&ActionSpec::REACHING[..], &["absent", "ignore", "timeout"]].concat())?;
        let mut look = Stage::auxiliary(&table, name, Effect::Read, names)?;
        look.expect = table.or_default("absent", TomlEntry::codes)?;
        let (fields, names) =
            (look.action.result_fields(), names.with(&[ContextVar::Before, ContextVar::After]));
        let paths =
            |entry: TomlEntry| entry.one_or_each(|path| parse_path(path, fields.as_deref()));
        let written = stage.required("applied")?;
        let applied = written.expr(&names)?;
        if !applied.reads().specials.contains(&ContextVar::After) {
            return Err(written.error("`applied` must read `after`, the latest read-back"));
        }
        let undo = stage.optional("undo", |undo| {
            Stage::auxiliary(
                &undo.table(&[&ActionSpec::REACHING[..], &["timeout"]].concat())?,
                name,
                Effect::CheckFirst,
                &names,
            )
        })?;
        Ok(Some(Box::new(Self {
            unchanged: stage.or_default("unchanged", paths)?,
            ignore: table.or_default("ignore", paths)?,
            settle: stage
                .optional("settle", TomlEntry::duration)?
                .unwrap_or(Duration::from_secs(2)),
            resend_after: stage.optional("resend_after", TomlEntry::duration)?,
            read: look,
            applied,
            undo,
        })))
    }

    /// How long the record is watched for a send that had this timeout, and got no answer.
    pub fn wait_without_answer(&self, timeout: Duration) -> Duration {
        self.resend_after.unwrap_or(timeout) + self.settle
    }

    pub(super) fn add_reads(&self, reads: &mut Reads) {
        reads.add(self.applied.reads());
        self.undo.iter().chain([&self.read]).for_each(|stage| stage.add_reads(reads));
    }
}

/// A path such as `json.deadline`, into a result with these `fields`.
pub(super) fn parse_path(entry: TomlEntry, fields: Option<&[String]>) -> Parsed<FieldPath> {
    let path = FieldPath::parse(entry.text()?);
    match fields {
        Some(fields) if !fields.iter().any(|field| path.starts_with(field)) => {
            let diagnostic = entry.error(format!("the result has no field `{path}`"));
            Err(diagnostic.help(format!(
                "a path begins with one of {}, as in json.{path}",
                fields.join(", ")
            )))
        }
        _ => Ok(path),
    }
}
