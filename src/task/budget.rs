//! `constraints.budget`: how much agents and judges may use, for an item and for a run.

use std::time::Duration;

use rust_decimal::Decimal;

use super::parse_duration;
use super::toml_tree::{Parsed, TomlEntry};
use super::vars::TaskVars;
use crate::text::hint;

const KINDS: [&str; 4] = ["turns", "tokens", "usd", "time"];

/// The limits on agents and judges, for each item and for the whole run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub item: Limits,
    pub run: Limits,
}

/// Upper bounds on usage. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub turns: Option<u64>,
    pub tokens: Option<u64>,
    pub usd: Option<Decimal>,
    pub time: Option<Duration>,
}

impl Budget {
    pub(super) fn parse(entry: TomlEntry, vars: &TaskVars) -> Parsed<Self> {
        let table = entry.table(&["item", "run"])?;
        let limits = |entry: TomlEntry| {
            entry.table(&KINDS)?;
            let mut limits = Limits::default();
            for limit in entry.entries()? {
                let amount = vars.fill(limit)?;
                limits.set(limit.key, &amount).map_err(|cause| limit.error(cause))?;
            }
            Ok(limits)
        };
        Ok(Self { item: table.or_default("item", limits)?, run: table.or_default("run", limits)? })
    }
}

impl Limits {
    /// An empty amount lifts the limit.
    pub fn set(&mut self, kind: &str, amount: &str) -> Result<(), String> {
        let amount = Some(amount.trim()).filter(|amount| !amount.is_empty());
        let count = |text: &str| {
            let number = text.replace('_', "").parse();
            number.map_err(|_| format!("`{text}` is not a whole number of {kind}"))
        };
        match kind {
            "turns" => self.turns = amount.map(count).transpose()?,
            "tokens" => self.tokens = amount.map(count).transpose()?,
            "usd" => self.usd = amount.map(parse_dollars).transpose()?,
            "time" => self.time = amount.map(parse_duration).transpose()?,
            _ => return Err(format!("there is no budget of `{kind}`; {}", hint(kind, KINDS))),
        }
        Ok(())
    }
}

pub(super) fn parse_dollars(text: &str) -> Result<Decimal, String> {
    let amount = Decimal::from_str_exact(text.trim().trim_start_matches('$')).ok();
    amount
        .filter(|amount| (Decimal::ZERO..=Decimal::from(1_000_000_000)).contains(amount))
        .ok_or_else(|| format!("`{text}` is not an amount of dollars such as 2.50"))
}
