//! How a write is proved: its read-back, and its undo.

use std::time::Duration;

use super::toml_tree::{Parsed, TomlEntry, TomlTable};
use super::{Effect, Stage};
use crate::expr::{ContextVar, Expr, FieldPath, Names, Reads};
use crate::time::Timestamp;

/// How to read the record that a stage writes, and decide whether the write was applied.
#[derive(Debug)]
pub struct ReadBackSpec {
    /// The read, whose `expect` holds the codes that mean "no such record".
    pub read: Stage,
    pub applied: Expr,
    pub unchanged: Vec<FieldPath>,
    /// Fields that change by themselves, such as a clock.
    pub ignore: Vec<FieldPath>,
    pub settle: Duration,
    /// The longest that a write can take to be applied, according to the task.
    pub resend_after: Option<Duration>,
    pub undo: Option<Stage>,
}

const DEFAULT_SETTLE: Duration = Duration::from_secs(2);

pub(super) const KEYS: [&str; 6] =
    ["read_back", "applied", "unchanged", "settle", "resend_after", "undo"];

impl ReadBackSpec {
    /// Whether it proves a change, such as a balance that has grown, and not a state.
    pub fn applied_reads_before(&self) -> bool {
        self.applied.reads().specials.contains(&ContextVar::Before)
    }

    /// `names` are those of the stages before this one.
    pub(super) fn parse(
        stage: &TomlTable,
        name: &str,
        effect: Option<Effect>,
        names: &Names,
    ) -> Parsed<Option<Box<Self>>> {
        let Some(entry) = stage.get("read_back") else {
            stage.ensure_absent(&KEYS, "needs `read_back`, which says how to read the record")?;
            if effect == Some(Effect::CheckFirst) {
                let message = "a check-first write needs `read_back` and `applied`";
                return Err(stage.required("effect")?.error(message));
            }
            return Ok(None);
        };
        if !effect.is_some_and(Effect::writes) {
            return Err(entry.key_error("only a stage that writes has a `read_back`"));
        }
        stage.one_of(&["read_back", "optional"])?;
        let table = Stage::auxiliary_table(entry, &["absent", "ignore", "timeout"])?;
        let mut read = Stage::auxiliary(&table, name, Effect::Read, names)?;
        read.expect = table.or_default("absent", TomlEntry::codes)?;
        let settle = stage.optional("settle", TomlEntry::duration)?.unwrap_or(DEFAULT_SETTLE);
        read.max_age = Some(settle);
        let fields = read.action.result_fields();
        let names = names.with(&[ContextVar::Before, ContextVar::After]);
        let paths = |entry: TomlEntry| entry.one_or_each(|it| parse_path(it, fields.as_deref()));
        let applied_entry = stage.required("applied")?;
        let applied = applied_entry.expr(&names)?;
        if !applied.reads().specials.contains(&ContextVar::After) {
            return Err(applied_entry.error("`applied` must read `after`, the latest read-back"));
        }
        let undo = stage.optional("undo", |undo| {
            let table = Stage::auxiliary_table(undo, &["timeout"])?;
            Stage::auxiliary(&table, name, Effect::CheckFirst, &names)
        })?;
        Ok(Some(Box::new(Self {
            unchanged: stage.or_default("unchanged", paths)?,
            ignore: table.or_default("ignore", paths)?,
            settle,
            resend_after: stage.optional("resend_after", TomlEntry::duration)?,
            read,
            applied,
            undo,
        })))
    }

    /// How long the record is watched for a send that had this timeout, and got no answer.
    pub fn wait_without_answer(&self, timeout: Duration) -> Duration {
        self.resend_after.unwrap_or(timeout) + self.settle
    }

    /// How much longer than `now` a reading may miss a write that was proved `at`, if at all. A
    /// time in the future was a wrong clock's.
    pub fn lag_left(&self, at: Timestamp, now: Timestamp) -> Option<Duration> {
        let passed = Duration::from_millis(u64::try_from(now.0 - at.0).ok()?);
        self.settle.checked_sub(passed).filter(|left| !left.is_zero())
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
            let fields = fields.join(", ");
            let help = format!("a path begins with one of {fields}, as in json.{path}");
            Err(entry.error(format!("the result has no field `{path}`")).help(help))
        }
        _ => Ok(path),
    }
}
