//! `[monitors.NAME]`: a figure of a run, and the range that it should stay in.

use std::fmt;

use strum::{IntoStaticStr, VariantArray};

use super::control::percent;
use super::names_of_a_result;
use crate::expr::Expr;
use crate::task::Task;
use crate::task::toml_tree::{Parsed, TomlEntry, TomlTable};
use crate::text::one_line;

/// A figure of a run, with the bounds outside which it raises an alert.
#[derive(Debug)]
pub struct Monitor {
    pub name: String,
    pub measure: Measure,
    /// Whether its figures are shares of the finished items, and not numbers of them.
    pub in_shares: bool,
    pub at_least: Option<f64>,
    pub at_most: Option<f64>,
    pub earlier: Option<RecentRuns>,
    /// A run with fewer finished items says too little.
    pub least_items: u64,
}

/// What a monitor measures.
#[derive(Debug)]
pub enum Measure {
    Rate(RateName),
    /// The finished items that this is true of.
    Count(Box<Expr>),
}

/// One of the rates in a run's report.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum RateName {
    FirstPass,
    Verified,
    FalseSuccess,
    Escalation,
    Escaped,
}

/// The range of the task's latest runs, as a bound.
#[derive(Debug)]
pub struct RecentRuns {
    pub runs: usize,
    pub margin: f64,
    pub only: Option<Side>,
}

/// The side of a range on which a figure raises an alert.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Side {
    Above,
    Below,
}

const FIGURES: [&str; 3] = ["at_least", "at_most", "margin"];

impl Monitor {
    pub(super) fn parse(entry: TomlEntry, task: &Task) -> Parsed<Self> {
        let others = ["rate", "count", "earlier", "only", "least_items"];
        let table = entry.table(&[&others[..], &FIGURES].concat())?;
        let measure = match table.one_of(&["rate", "count"])? {
            Some(rate) if rate.key == "rate" => Measure::Rate(rate.variant()?),
            Some(count) => Measure::Count(Box::new(parse_count(count, task)?)),
            None => return Err(entry.key_error("a monitor needs `rate` or `count`")),
        };
        let is_share = |key: &&str| table.get(key).is_some_and(|figure| figure.is_text());
        let in_shares = matches!(measure, Measure::Rate(_)) || FIGURES.iter().any(is_share);
        let figure = |key| {
            table.optional(key, |figure| match (in_shares, &measure) {
                (true, Measure::Count(_)) if !figure.is_text() => {
                    Err(figure.error("a monitor's figures are all shares, or all whole numbers"))
                }
                (true, _) => figure.share(),
                (false, _) => figure.number(0..=u32::MAX).map(f64::from),
            })
        };
        let monitor = Self {
            name: entry.key.to_owned(),
            at_least: figure("at_least")?,
            at_most: figure("at_most")?,
            earlier: RecentRuns::parse(&table, figure("margin")?)?,
            least_items: table.optional("least_items", |it| it.number(1..=u64::MAX))?.unwrap_or(1),
            in_shares,
            measure,
        };
        match (monitor.at_least, monitor.at_most, &monitor.earlier) {
            (None, None, None) => Err(entry
                .key_error(format!("the monitor `{}` has nothing to compare with", entry.key))
                .help("add `at_most`, `at_least`, or earlier = 7 for the range of the last runs")),
            (Some(least), Some(most), _) if least > most => {
                Err(table.required("at_least")?.error("`at_least` is more than `at_most`"))
            }
            _ => Ok(monitor),
        }
    }

    pub fn spell(&self, figure: f64) -> String {
        if self.in_shares { percent(figure) } else { figure.to_string() }
    }
}

fn parse_count(entry: TomlEntry, task: &Task) -> Parsed<Expr> {
    let count = entry.expr(&names_of_a_result(task))?;
    if count.reads().run || count.reads().previous {
        return Err(entry.error("a count can read only `item`, `vars`, `result` and `output`"));
    }
    Ok(count)
}

impl RecentRuns {
    fn parse(table: &TomlTable, margin: Option<f64>) -> Parsed<Option<Self>> {
        let Some(runs) = table.get("earlier") else {
            table.ensure_absent(&["margin", "only"], "goes with `earlier`")?;
            return Ok(None);
        };
        Ok(Some(Self {
            runs: runs.number(1..=1000)?,
            margin: margin.unwrap_or_default(),
            only: table.optional("only", TomlEntry::variant)?,
        }))
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rate(rate) => f.pad(rate.into()),
            Self::Count(count) => f.pad(&one_line(count.source())),
        }
    }
}

impl fmt::Display for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bounds = [
            self.at_least.map(|least| format!("at least {}", self.spell(least))),
            self.at_most.map(|most| format!("at most {}", self.spell(most))),
            self.earlier.as_ref().map(|it| format!("as in the last {} runs", it.runs)),
        ];
        let bounds: Vec<String> = bounds.into_iter().flatten().collect();
        write!(f, "{}: {}", self.measure, bounds.join(", "))
    }
}
