//! `until`: a read that is repeated until its result meets a condition.

use std::time::Duration;

use super::toml_tree::{Parsed, TomlEntry, TomlTable};
use crate::expr::{Expr, Names};

const DEFAULT_EVERY: Duration = Duration::from_secs(10);
const DEFAULT_WITHIN: Duration = Duration::from_secs(3600);

/// What a read waits for, how often it is made, and for how long.
#[derive(Debug)]
pub struct Poll {
    pub until: Expr,
    pub every: Duration,
    pub within: Duration,
}

impl Poll {
    pub(super) const KEYS: [&str; 3] = ["until", "every", "within"];

    /// The last of the stages in `names` is the one that polls.
    pub(super) fn parse(
        table: &TomlTable,
        names: &Names,
        duration: impl Fn(TomlEntry) -> Parsed<Duration>,
    ) -> Parsed<Option<Self>> {
        let Some(entry) = table.get("until") else {
            return table.ensure_absent(&Self::KEYS, "goes with `until`").map(|()| None);
        };
        let until = entry.expr(names)?;
        if until.reads().stages.last().map(|last| last + 1) != Some(names.stages.len()) {
            return Err(
                entry.error("`until` must read this stage's result, or it can never change")
            );
        }
        let every = table.optional("every", |entry| match duration(entry)? {
            Duration::ZERO => Err(entry.error("`every` must be longer than zero")),
            every => Ok(every),
        })?;
        let within = table.optional("within", duration)?.unwrap_or(DEFAULT_WITHIN);
        Ok(Some(Self { until, every: every.unwrap_or(DEFAULT_EVERY), within }))
    }
}
