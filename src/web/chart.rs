//! Line charts over runs. Positions are percentages, so a chart fits any width with no script.

use serde::Serialize;

use crate::report::{HistoryEntry, Rates, Report};
use crate::value::Value;

/// The data that a template draws as a line chart.
#[derive(Serialize)]
pub struct Chart {
    title: String,
    ticks: Vec<Tick>,
    series: Vec<Series>,
    /// When the first and the last run began.
    from: String,
    to: String,
}

#[derive(Serialize)]
struct Tick {
    y: f64,
    label: String,
}

#[derive(Serialize)]
struct Series {
    name: &'static str,
    /// One for each run. A run with no value breaks the line.
    points: Vec<Option<Point>>,
}

#[derive(Serialize)]
struct Point {
    x: f64,
    y: f64,
    label: String,
}

/// Round numbers that span every value.
#[derive(Debug, PartialEq)]
struct Scale {
    low: f64,
    step: f64,
    steps: u8,
}

impl Chart {
    /// The four rates of a task's runs, the oldest first, if there are two runs or more.
    pub fn of_rates(runs: &[Report]) -> Option<Self> {
        let [first, .., last] = runs else { return None };
        let scale = Scale { low: 0.0, step: 25.0, steps: 4 };
        let series = |name, rate: fn(&Rates) -> Option<f64>| {
            let values = runs.iter().map(|run| {
                let share = rate(&run.rates)? * 100.0;
                Some((share, format!("{}: {share:.1}%", run.run_id)))
            });
            scale.series(name, values)
        };
        Some(Self {
            title: format!("Rates of the last {} runs of {}", runs.len(), last.task),
            ticks: scale.ticks("%"),
            series: vec![
                series("verified", |rates| rates.verified.rate),
                series("first_pass", |rates| rates.first_pass.rate),
                series("false_success", |rates| rates.false_success.rate),
                series("escalation", |rates| rates.escalation.rate),
            ],
            from: first.started.clone(),
            to: last.started.clone(),
        })
    }

    /// An item's `price` or else its first decimal output, in the currency that it last had.
    pub fn of_history(history: &[HistoryEntry]) -> Option<Self> {
        let [first, .., last] = history else { return None };
        let latest = &history.iter().rfind(|it| it.result.status.has_output())?.result.output;
        let decimal = || latest.iter().find(|(_, value)| matches!(value, Value::Decimal(_)));
        let (column, _) = latest.get_key_value("price").or_else(decimal)?;
        let currency = latest.get("currency");
        let unit = currency.map(Value::to_string).unwrap_or_default();
        let value = |entry: &HistoryEntry| {
            let output = Some(&entry.result.output).filter(|it| it.get("currency") == currency)?;
            let text = output.get(column)?.to_string();
            let number = text.parse().ok().filter(|number: &f64| number.abs() < 1e30)?;
            Some((
                number,
                format!(
                    "{:.10}, {}: {text} {unit}",
                    crate::time::local(entry.time()),
                    entry.run_id
                ),
            ))
        };
        let values: Vec<_> = history.iter().map(value).collect();
        let numbers = || values.iter().flatten().map(|(number, _)| *number);
        let scale = Scale::around(numbers().reduce(f64::min)?, numbers().reduce(f64::max)?);
        Some(Self {
            title: if unit.is_empty() { column.to_string() } else { format!("{column} in {unit}") },
            ticks: scale.ticks(""),
            series: vec![scale.series("value", values.into_iter())],
            from: first.time().to_owned(),
            to: last.time().to_owned(),
        })
    }
}

impl Scale {
    fn around(min: f64, max: f64) -> Self {
        let margin = ((max - min) * 0.1).max(max.abs() * 0.02).max(1e-6);
        let min = if min < 0.0 { min - margin } else { (min - margin).max(0.0) };
        let max = max + margin;
        let rough = (max - min) / 4.0;
        let power = 10f64.powf(rough.log10().floor());
        let round = [1.0, 2.0, 5.0].into_iter().find(|round| round * power >= rough);
        let step = round.unwrap_or(10.0) * power;
        let low = (min / step).floor() * step;
        Self { low, step, steps: ((max - low) / step).ceil() as u8 }
    }

    fn y(&self, value: f64) -> f64 {
        rounded(100.0 - (value - self.low) / (self.step * f64::from(self.steps)) * 100.0)
    }

    fn ticks(&self, unit: &str) -> Vec<Tick> {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        let values = (0..=self.steps).map(|tick| self.low + self.step * f64::from(tick));
        let tick = |it| Tick { y: self.y(it), label: format!("{it:.decimals$}{unit}") };
        values.map(tick).collect()
    }

    fn series(
        &self,
        name: &'static str,
        values: impl ExactSizeIterator<Item = Option<(f64, String)>>,
    ) -> Series {
        let gap = 100.0 / (values.len().max(2) - 1) as f64;
        let points = values.enumerate().map(|(index, value)| {
            let (value, label) = value?;
            Some(Point { x: rounded(gap * index as f64), y: self.y(value), label })
        });
        Series { name, points: points.collect() }
    }
}

fn rounded(percentage: f64) -> f64 {
    (percentage * 100.0).round() / 100.0
}

#[cfg(test)]
mod tests {
    use super::Scale;

    #[test]
    fn a_scale_has_round_ticks_and_room_for_every_value() {
        let labels = |min, max| -> Vec<String> {
            Scale::around(min, max).ticks("").into_iter().map(|tick| tick.label).collect()
        };
        assert_eq!(labels(11.5, 39.0), ["0", "10", "20", "30", "40", "50"]);
        assert_eq!(labels(19.9, 19.9), ["19.4", "19.6", "19.8", "20.0", "20.2", "20.4"]);
        for (min, max) in [(0.0, 0.0), (-5.0, -5.0), (-3.0, 1e9), (0.001, 0.002)] {
            let scale = Scale::around(min, max);
            assert!((0.0..=100.0).contains(&scale.y(min)), "{scale:?}");
            assert!((0.0..=100.0).contains(&scale.y(max)), "{scale:?}");
        }
    }
}
