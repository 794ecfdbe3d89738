//! Each task's latest run, and any that is running, in Prometheus's text format.

use std::collections::{BTreeMap, HashSet};

use crate::error::Error;
use crate::report::{Report, RunState};
use crate::store::{RunHeader, Store};
use crate::time::Timestamp;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A gauge's values for one run, each with the value of the gauge's own label.
type Samples = Vec<(String, f64)>;

/// A name, a help text, the name of its own label if it has one, and its values for a run.
type Gauge = (&'static str, &'static str, Option<&'static str>, fn(&Report) -> Samples);

const GAUGES: [Gauge; 7] = [
    ("items", "Items, by status.", Some("status"), items),
    ("rate", "The run's rates, from 0 to 1.", Some("rate"), rates),
    ("escaped_bound", "The 95% interval of the escaped rate.", Some("bound"), |run| {
        let bounds = run.rates.escaped.map(|it| [("low", it.low), ("high", it.high)]);
        bounds.map(known).unwrap_or_default()
    }),
    ("needs_human", "Items that need a person, by reason.", Some("reason"), reasons),
    ("run_state", "1 for the state that the run is in.", Some("state"), |run| {
        let states = [RunState::Running, RunState::Interrupted, RunState::Finished];
        states.map(|state| (state.to_string(), u8::from(state == run.state).into())).into()
    }),
    ("run_start_time_seconds", "When the run began, in seconds since 1970.", None, |run| {
        known([("", Timestamp::parse_rfc3339(&run.started).map(|it| it.0 as f64 / 1000.0))])
    }),
    ("cost_dollars", "What agents and judges cost, as far as prices are known.", None, |run| {
        known([("", run.cost.as_ref().and_then(|cost| cost.usd.parse().ok()))])
    }),
];

pub fn metrics(store: Option<&Store>) -> Result<String, Error> {
    let runs = store.map(current_runs).transpose()?.unwrap_or_default();
    let mut lines = Vec::new();
    for (name, help, label, samples) in GAUGES {
        lines.push(format!("# HELP counterfoil_{name} {help}\n# TYPE counterfoil_{name} gauge\n"));
        for run in &runs {
            let labels =
                format!("task={},run_id={}", quoted(&run.task), quoted(run.run_id.as_str()));
            lines.extend(samples(run).into_iter().map(|(which, value)| {
                let own = label.map(|label| format!(",{label}={}", quoted(&which)));
                format!("counterfoil_{name}{{{labels}{}}} {value}\n", own.unwrap_or_default())
            }));
        }
    }
    Ok(lines.concat())
}

fn current_runs(store: &Store) -> Result<Vec<Report>, Error> {
    let (runs, mut tasks) = (store.snapshot()?.runs()?, HashSet::new());
    let is_running = |run: &RunHeader| store.is_running(run.id.as_str());
    let current = runs.iter().rev().filter(|run| tasks.insert(&run.task) || is_running(run));
    let report = |run: &RunHeader| {
        let report = store.report(Some(&run.id))?;
        // A part's cost is in its owner's, and a sum must not count it twice.
        Ok(Report { cost: report.cost.filter(|_| run.links.part_of.is_none()), ..report })
    };
    current.map(report).collect()
}

fn items(run: &Report) -> Samples {
    let items = run.items;
    let counts = [
        ("pending", items.pending),
        ("verified", items.verified),
        ("needs_human", items.needs_human),
        ("accepted", items.accepted),
        ("rejected", items.rejected),
    ];
    known(counts.map(|(status, count)| (status, Some(count as f64))))
}

fn rates(run: &Report) -> Samples {
    known([
        ("first_pass", run.rates.first_pass.rate),
        ("verified", run.rates.verified.rate),
        ("false_success", run.rates.false_success.rate),
        ("escalation", run.rates.escalation.rate),
        ("escaped", run.rates.escaped.and_then(|escaped| escaped.rate)),
    ])
}

fn reasons(run: &Report) -> Samples {
    let mut counts = BTreeMap::<String, f64>::new();
    for cause in &run.causes {
        *counts.entry(cause.reason.to_string()).or_default() += cause.count as f64;
    }
    counts.into_iter().collect()
}

fn known<const N: usize>(samples: [(&str, Option<f64>); N]) -> Samples {
    samples.into_iter().filter_map(|(which, value)| Some((which.to_owned(), value?))).collect()
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
