//! A run's monitors, and whether each is within its bounds.
//!
//! Rates come from the tally. A count by an expression reads every item, so the runner takes it
//! once, as it ends, and stores it with that execution.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::{ItemResult, Rates};
use crate::engine::Status;
use crate::error::Error;
use crate::expr::{Expr, Scope, StageSet};
use crate::store::{RunHeader, Snapshot, Store, StoreResult};
use crate::task::assurance::{Measure, Monitor, RateName, Side};
use crate::task::{STATUS_COLUMNS, Task};
use crate::value::Value;

/// By expression: the items that it was true of, and those that it had no answer for.
type ExprCounts = BTreeMap<String, (u64, u64)>;

/// One run alone is no range.
const MIN_EARLIER_RUNS: usize = 2;
/// What adding a margin may lose to rounding.
const EPSILON: f64 = 1e-9;
/// Where expressions find `output`.
const OUTPUT: usize = 1;

/// What one of a task's monitors shows for a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MonitorReading {
    /// The monitor's name.
    pub name: String,
    /// The rate's name, or the expression that it counts by.
    pub measure: String,
    /// A share from 0 to 1, or a number of items. `None` until there is something to measure.
    pub value: Option<f64>,
    /// The least that is expected.
    pub low: Option<f64>,
    /// The most that is expected.
    pub high: Option<f64>,
    /// Whether the value is outside those bounds, or may be.
    pub alert: bool,
    /// All of this in words.
    pub detail: String,
}

impl fmt::Display for MonitorReading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}: {}", if self.alert { "ALERT " } else { "" }, self.name, self.detail)
    }
}

/// What a monitor measured of one run.
struct Figure {
    count: u64,
    /// Items that may or may not count.
    unclear: u64,
    of: u64,
}

impl Figure {
    fn scaled(&self, items: u64, monitor: &Monitor) -> f64 {
        items as f64 / if monitor.in_shares { self.of as f64 } else { 1.0 }
    }

    fn describe(&self, monitor: &Monitor) -> String {
        let items = format!("{} of {}", self.count, self.of);
        let mut text = match monitor.in_shares {
            true => format!("{} ({items})", monitor.spell(self.scaled(self.count, monitor))),
            false => items,
        };
        if self.unclear > 0 {
            text += &format!(", with no answer for {}", self.unclear);
        }
        text
    }
}

/// A limit, and where it comes from.
struct Bound {
    limit: f64,
    source: String,
}

pub(super) fn readings(snapshot: &Snapshot, run: &RunHeader) -> Result<Vec<MonitorReading>, Error> {
    let definition = snapshot.manifest(run.number)?.definition;
    if !definition.text.contains("monitors") {
        return Ok(Vec::new());
    }
    let task = match Task::from_definition(definition) {
        Ok(task) => task,
        Err(cause) => {
            tracing::warn!("the monitors of the run {} cannot be read: {cause}", run.id);
            return Ok(Vec::new());
        }
    };
    let mut counts = stored_counts(snapshot, run)?;
    let finished = snapshot.is_finished(run)?;
    // The runner died between its last result and the count.
    if finished && counts.is_empty() {
        counts = count(snapshot, run, &task)?;
    }
    let read = |monitor| {
        let figure = measure(snapshot, run, monitor, &counts)?;
        Ok(judge(monitor, figure, &past_values(snapshot, run, monitor)?, finished))
    };
    task.assurance.monitors.iter().map(read).collect()
}

fn judge(monitor: &Monitor, figure: Option<Figure>, earlier: &[f64], done: bool) -> MonitorReading {
    let (low, high) = (bound(monitor, earlier, Side::Below), bound(monitor, earlier, Side::Above));
    let reading = MonitorReading {
        name: monitor.name.clone(),
        measure: monitor.measure.to_string(),
        value: figure.as_ref().map(|figure| figure.scaled(figure.count, monitor)),
        low: low.as_ref().map(|low| low.limit),
        high: high.as_ref().map(|high| high.limit),
        alert: false,
        detail: "nothing measured yet".to_owned(),
    };
    let (Some(figure), Some(value)) = (figure, reading.value) else { return reading };
    let most = figure.scaled(figure.count + figure.unclear, monitor);
    let beyond = |words: &str, Bound { limit, source }: &Bound| {
        (true, format!("{words} {}, {source}", monitor.spell(*limit)))
    };
    // A number of items can still grow.
    let can_be_low = done || monitor.in_shares;
    let (alert, verdict) = match (&low, &high) {
        _ if figure.of < monitor.least_items => (false, "too few items to judge".to_owned()),
        (_, Some(high)) if value > high.limit + EPSILON => beyond("above", high),
        (_, Some(high)) if most > high.limit + EPSILON => beyond("perhaps above", high),
        (Some(low), _) if can_be_low && value < low.limit - EPSILON => beyond("below", low),
        (Some(_), _) if !can_be_low => (false, "so far".to_owned()),
        (None, None) => (false, "too few earlier runs to compare with".to_owned()),
        _ => (false, "as expected".to_owned()),
    };
    MonitorReading { alert, detail: format!("{}, {verdict}", figure.describe(monitor)), ..reading }
}

/// The tighter of the fixed bound and that of the earlier runs.
fn bound(monitor: &Monitor, earlier: &[f64], side: Side) -> Option<Bound> {
    let (fixed, outwards, word) = match side {
        Side::Above => (monitor.at_most, 1.0, "most"),
        Side::Below => (monitor.at_least, -1.0, "least"),
    };
    let fixed = fixed.map(|limit| Bound { limit, source: format!("the {word} allowed") });
    let rule = monitor.earlier.as_ref().filter(|rule| {
        rule.only.is_none_or(|only| only == side)
            && earlier.len() >= rule.runs.min(MIN_EARLIER_RUNS)
    });
    let furthest = earlier.iter().copied().max_by(|a, b| (a * outwards).total_cmp(&(b * outwards)));
    let learnt = rule.zip(furthest).map(|(rule, furthest)| {
        let margin = if rule.margin > 0.0 { ", with the margin" } else { "" };
        let runs = match earlier.len() {
            1 => "run".to_owned(),
            runs => format!("{runs} runs"),
        };
        Bound {
            limit: (furthest + rule.margin * outwards).max(0.0),
            source: format!("the {word} in the last {runs}{margin}"),
        }
    });
    let bounds = fixed.into_iter().chain(learnt);
    bounds.min_by(|a, b| (a.limit * outwards).total_cmp(&(b.limit * outwards)))
}

/// The monitors that raise an alert for a run, each with the earlier values that it goes by.
pub fn alerting_monitors(
    store: &Store,
    run: &RunHeader,
    task: &Task,
    counts: &ExprCounts,
) -> Result<BTreeMap<String, Vec<f64>>, Error> {
    let (snapshot, mut alerting) = (store.snapshot()?, BTreeMap::new());
    for monitor in &task.assurance.monitors {
        let (figure, earlier) =
            (measure(&snapshot, run, monitor, counts)?, past_values(&snapshot, run, monitor)?);
        if judge(monitor, figure, &earlier, snapshot.is_finished(run)?).alert {
            alerting.insert(monitor.name.clone(), earlier);
        }
    }
    Ok(alerting)
}

/// The monitor's values in the task's latest runs that finished, were large enough and raised no
/// alert. A run that raised one has kept the values from before it, which `gc` may have removed.
fn past_values(snapshot: &Snapshot, run: &RunHeader, monitor: &Monitor) -> StoreResult<Vec<f64>> {
    let (wanted, mut values) = (monitor.earlier.as_ref().map_or(0, |it| it.runs), Vec::new());
    for other in snapshot.runs_before(run.number)? {
        if values.len() == wanted {
            break;
        }
        let other = other?;
        if other.task == run.task && snapshot.is_finished(&other)? {
            let last = snapshot.executions(other.number)?.pop();
            if let Some(earlier) = last.and_then(|mut it| it.monitor_alerts.remove(&monitor.name)) {
                values.extend(earlier.into_iter().take(wanted - values.len()));
                break;
            }
            let figure = measure(snapshot, &other, monitor, &stored_counts(snapshot, &other)?)?;
            let figure = figure.filter(|figure| figure.of >= monitor.least_items);
            values.extend(figure.map(|figure| figure.scaled(figure.count, monitor)));
        }
    }
    Ok(values)
}

fn measure(
    snapshot: &Snapshot,
    run: &RunHeader,
    monitor: &Monitor,
    counts: &ExprCounts,
) -> StoreResult<Option<Figure>> {
    let tally = snapshot.tally(run.number)?;
    let figure = match &monitor.measure {
        Measure::Count(expr) => {
            let of = tally.finished();
            counts.get(expr.source()).map(|&(count, unclear)| Figure { count, unclear, of })
        }
        Measure::Rate(name) => {
            let rates = Rates::of(&tally);
            let rate = match name {
                RateName::FirstPass => Some(rates.first_pass),
                RateName::Verified => Some(rates.verified),
                RateName::FalseSuccess => Some(rates.false_success),
                RateName::Escalation => Some(rates.escalation),
                RateName::Escaped => rates.escaped,
            };
            rate.map(|rate| Figure { count: rate.count, unclear: 0, of: rate.of })
        }
    };
    // A run with no items has no share of them, but it has a number.
    Ok(figure.filter(|figure| figure.of > 0 || !monitor.in_shares))
}

fn stored_counts(snapshot: &Snapshot, run: &RunHeader) -> StoreResult<ExprCounts> {
    Ok(snapshot.executions(run.number)?.pop().map(|execution| execution.counts).unwrap_or_default())
}

/// What the task's monitors count among the run's finished items.
pub fn count_for_monitors(
    store: &Store,
    run: &RunHeader,
    task: &Task,
) -> Result<ExprCounts, Error> {
    count(&store.snapshot()?, run, task)
}

fn count(snapshot: &Snapshot, run: &RunHeader, task: &Task) -> Result<ExprCounts, Error> {
    let counted = task.assurance.monitors.iter().filter_map(|monitor| match &monitor.measure {
        Measure::Count(expr) => Some((&**expr, (0, 0))),
        Measure::Rate(_) => None,
    });
    let mut counts: Vec<(&Expr, (u64, u64))> = counted.collect();
    if counts.is_empty() {
        return Ok(ExprCounts::new());
    }
    for number in 0..run.total {
        let item = ItemResult::read(snapshot, run, number)?;
        if item.status == Status::Pending {
            continue;
        }
        let scope = item.scope(task);
        for (expr, (count, unclear)) in &mut counts {
            match expr.test(&scope, &mut StageSet::new()) {
                Ok(holds) => *count += u64::from(holds),
                Err(_) if !item.status.has_output() && expr.reads().stages.contains(&OUTPUT) => {}
                Err(_) => *unclear += 1,
            }
        }
    }
    Ok(counts.into_iter().map(|(expr, counts)| (expr.source().to_owned(), counts)).collect())
}

impl ItemResult {
    /// What an expression about this item reads: `item`, `vars`, `result` and `output`.
    pub(crate) fn scope(&self, task: &Task) -> Scope {
        let result: [Value; 5] = [
            self.key.as_str().into(),
            self.status.to_string().into(),
            self.reason.map(|reason| reason.to_string()).unwrap_or_default().into(),
            self.detail.clone().unwrap_or_default().into(),
            Value::Int(self.attempts.into()),
        ];
        let result = Value::map(STATUS_COLUMNS.into_iter().zip(result));
        Scope {
            item: Some(self.input.clone().into()),
            stages: vec![result, self.output.clone().into()],
            ..task.scope()
        }
    }
}
