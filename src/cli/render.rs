//! Results as text for people. Programs use the JSON, whose shape is a promise; this is not.

use std::path::Path;

use super::args::Global;
use crate::engine::Reason;
use crate::error::Error;
use crate::executor::Ending;
use crate::report::{self, Diff, Difference, HistoryEntry, ItemResult, Rate, Report, RunState};
use crate::runner::InputPreview;
use crate::store::{DEFAULT_STORE, RunId, Store, is_note};
use crate::task::Task;
use crate::text::shorten;
use crate::value::{Fields, Value};

const CAUSES_SHOWN: usize = 5;
const ITEMS_SHOWN: usize = 5;

pub fn ending(ending: &Ending) -> String {
    match ending {
        Ending::Finished | Ending::Stopped => String::new(),
        Ending::Deadline => "Stopped at the deadline.\n".to_owned(),
        Ending::Halted(why) => format!("Stopped, because {}.\n", why.trim_end_matches('.')),
        Ending::Detached => {
            "The workers go on. `counterfoil resume` follows them again, and `counterfoil stop` stops them.\n"
                .to_owned()
        }
        Ending::Limit => "Stopped at the limit.\n".to_owned(),
        Ending::HostsDown(hosts) => format!(
            "Stopped, because {} stayed down. If an address is wrong, resume with --outage 0 to hand its items to a person.\n",
            shorten(&hosts.join(", "), 200)
        ),
    }
}

pub fn report(global: &Global, store: &Store, report: &Report) -> Result<String, Error> {
    let rate = |name: &str, rate: Rate, meaning: &str| {
        let share = rate.rate.map_or("-".to_owned(), |rate| format!("{:.1}%", rate * 100.0));
        let width = report.rates.verified.of.to_string().len();
        vec![
            name.to_owned(),
            format!("{share:>6}"),
            format!("{:>width$} of {}", rate.count, rate.of),
            meaning.to_owned(),
        ]
    };
    let rates = [
        rate("first pass", report.rates.first_pass, "verified with no failed attempt"),
        rate("verified", report.rates.verified, "checks passed on saved evidence"),
        rate("false success", report.rates.false_success, "claimed success, then failed a check"),
        rate("escalation", report.rates.escalation, "went to a person"),
    ];
    let escaped = report
        .rates
        .escaped
        .map(|escaped| rate("escaped", escaped, "verified, and found wrong when looked at"));
    let changes = report.criteria_changes.iter().map(|change| {
        let lines: String = change.changes.iter().map(|line| format!("      {line}\n")).collect();
        format!("  by {} at {}: {}\n{lines}", change.by, change.at, change.why)
    });
    let causes = report.causes.iter().take(CAUSES_SHOWN).map(|cause| {
        let place = cause.stage.as_ref().map(|stage| format!("{stage}: ")).unwrap_or_default();
        vec![cause.count.to_string(), cause.reason.to_string(), format!("{place}{}", cause.cause)]
    });
    let items = report::needing_a_person(store, &report.run_id, ITEMS_SHOWN)?;
    let mut listed = waiting(&items);
    if let more @ 1.. = report.items.needs_human.saturating_sub(items.len() as u64) {
        listed += &format!("  and {more} more\n");
    }
    let waived = report.robots_waived.iter().map(|host| format!("  robots.txt, for {host}\n"));
    let reused = report.reused_writes.iter().map(|reused| {
        format!("  {}, written by the run {}\n", count(reused.count, "item"), reused.run_id)
    });
    let sections = [
        format!("{}\n", report.headline()),
        table(rates.into_iter().chain(escaped)),
        section("Accuracy", report.accuracy.iter().map(|claim| format!("  {claim}\n")).collect()),
        section("The criteria changed", changes.collect()),
        section("Cost", report.cost.iter().map(|cost| format!("  {cost}\n")).collect()),
        section("Monitors", report.monitors.iter().map(|it| format!("  {it}\n")).collect()),
        section("Not sent again", reused.collect()),
        section("Commonest causes", table(causes)),
        section("For a person", listed),
        section(
            "Set aside",
            waived.chain(report.unenforced.iter().map(|what| format!("  {what}\n"))).collect(),
        ),
        section("Next", next_commands(global, report, &items)),
    ];
    Ok(paragraphs(sections))
}

fn next_commands(global: &Global, report: &Report, shown: &[ItemResult]) -> String {
    let mut commands = Vec::new();
    if report.state == RunState::Interrupted {
        commands.push("resume".to_owned());
    }
    commands.push("export --output results.xlsx".to_owned());
    commands.extend(shown.first().map(|item| format!("show {}", quote(&item.key))));
    let has = |reason| report.causes.iter().any(|cause| cause.reason == reason);
    commands.extend(
        (report.items.needs_human > ITEMS_SHOWN as u64 || has(Reason::Approval))
            .then(|| "review list".to_owned()),
    );
    commands.extend(has(Reason::Approval).then(|| "review approve KEY...".to_owned()));
    commands.extend(
        has(Reason::EffectUnknown).then(|| "review settle KEY... --done|--not-done".to_owned()),
    );
    let worth_retrying = shown
        .iter()
        .any(|item| item.reason == Some(Reason::AttemptsExhausted) && item.attempts > 1);
    if report.state == RunState::Finished && worth_retrying {
        commands.push("retry --reason attempts_exhausted".to_owned());
    }
    commands.iter().map(|words| format!("  {}\n", command(global, words, &report.run_id))).collect()
}

/// A command to type, for this store and run.
pub fn command(global: &Global, words: &str, run: &RunId) -> String {
    let usual = std::env::var_os("COUNTERFOIL_STORE").unwrap_or_else(|| DEFAULT_STORE.into());
    let store = if global.store == Path::new(&usual) {
        String::new()
    } else {
        format!(" --store {}", quote(&global.store.to_string_lossy()))
    };
    format!("counterfoil {words} -r {run}{store}")
}

/// Such as `1 run` or `2 runs`.
pub fn count(number: impl ToString, thing: &str) -> String {
    let number = number.to_string();
    format!("{number} {thing}{}", if number == "1" { "" } else { "s" })
}

fn waiting(items: &[ItemResult]) -> String {
    let lines = items.iter().map(|item| {
        let reason = item.reason.map(|reason| reason.to_string()).unwrap_or_default();
        format!(
            "  {}  ({reason})\n      {}\n",
            item.key,
            item.detail.as_deref().unwrap_or_default()
        )
    });
    lines.collect()
}

/// One word for a shell.
pub fn quote(word: &str) -> String {
    let plain = !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@%+,".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

pub fn runs(runs: &[Report]) -> String {
    if runs.is_empty() {
        return "There are no runs yet. Try `counterfoil demo`.".to_owned();
    }
    let header = ["RUN", "TASK", "STARTED", "STATE", "ITEMS", "VERIFIED", "NEEDS_HUMAN"]
        .map(String::from)
        .to_vec();
    let rows = runs.iter().map(|run| {
        let counts = [run.items.total, run.items.verified, run.items.needs_human]
            .map(|count| count.to_string());
        [run.run_id.to_string(), run.task.clone(), run.started.clone(), run.state.to_string()]
            .into_iter()
            .chain(counts)
            .collect()
    });
    table([header].into_iter().chain(rows))
}

pub fn diff(diff: &Diff) -> String {
    let describe = |difference: &Difference| {
        let fields = difference.fields.iter().filter(|field| {
            field.from.to_string() != difference.key && field.to.to_string() != difference.key
        });
        let changes = fields.map(|field| match (&field.from, &field.to) {
            (Value::Null, to) => format!("{} {}", field.name, to.excerpt()),
            (from, Value::Null) => format!("{} was {}", field.name, from.excerpt()),
            (from, to) => format!("{} {} -> {}", field.name, from.excerpt(), to.excerpt()),
        });
        vec![difference.key.clone(), changes.collect::<Vec<_>>().join(", ")]
    };
    let mut text = format!("From {} to {}: {} unchanged.\n", diff.from, diff.to, diff.unchanged);
    for (name, items) in diff.groups().into_iter().filter(|(_, items)| !items.is_empty()) {
        text += &format!("\n{} {name}\n{}", items.len(), table(items.iter().map(describe)));
    }
    text
}

/// An item's outputs in a line, without its key, its notes and those that are null.
pub fn outputs(key: &str, outputs: &Fields) -> String {
    let shown = outputs.iter().filter(|(name, value)| {
        !is_note(name) && value.as_str() != Some(key) && **value != Value::Null
    });
    shown.map(|(name, value)| format!("{name} {}", value.excerpt())).collect::<Vec<_>>().join(", ")
}

pub fn history(entries: &[HistoryEntry]) -> String {
    table(entries.iter().map(|HistoryEntry { run_id, started, result, .. }| {
        let what = if result.status.has_output() {
            outputs(&result.key, &result.output)
        } else {
            result.detail.clone().unwrap_or_default()
        };
        vec![started.clone(), run_id.to_string(), result.status.to_string(), what]
    }))
}

pub fn plan(task: &Task, plan: Option<&InputPreview>, first_actions: &[Vec<String>]) -> String {
    let stages: Vec<&str> = task.stages.iter().map(|stage| stage.name.as_str()).collect();
    let mut text = format!("The task {} is valid: {}\n", task.name, task.goal);
    let mut facts = vec![vec!["stages".to_owned(), stages.join(", ")]];
    let unread = if task.inputs.listing.is_some() {
        "listed when the run begins"
    } else {
        "none yet; give them with --input FILE"
    };
    let items = plan.map_or(unread.to_owned(), |plan| plan.items.to_string());
    facts.push(vec!["items".to_owned(), items]);
    if let Some(plan) = plan.filter(|plan| !plan.hosts.is_empty()) {
        let hosts: Vec<String> =
            plan.hosts.iter().map(|(host, items)| format!("{host} ({items})")).collect();
        facts.push(vec!["hosts".to_owned(), shorten(&hosts.join(", "), 300)]);
    }
    text += &table(facts);
    [text, section("\nFirst actions", table(first_actions.iter().cloned()))].concat()
}

/// The parts that have something to say, with a blank line between them.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn section(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("{title}\n{body}") }
}

/// Indented rows, with their columns lined up.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<String>> = rows.into_iter().collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width).map(|width| width.min(80)).collect();
    let lines = rows.iter().map(|row| {
        let cells: String =
            row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        format!("{}\n", cells.trim_end())
    });
    lines.collect()
}
