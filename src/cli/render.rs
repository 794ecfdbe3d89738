//! Results as text for people. Programs use the JSON, whose shape is stable; this is not.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use tabwriter::TabWriter;

use super::args::Global;
use super::author::{ItemActions, TaskFacts};
use crate::engine::Reason;
use crate::error::Error;
use crate::executor::Ending;
use crate::report::{self, FinallyState, HistoryEntry, ItemResult, Rate, Report, RunState};
use crate::store::{DEFAULT_STORE, RunId, Store};
use crate::task::Task;
use crate::text::shorten;
use crate::time;
use crate::value::{Fields, Value, is_note};

const CAUSES_SHOWN: usize = 5;
const ITEMS_SHOWN: usize = 5;
const HOSTS_SHOWN: usize = 10;
/// A longer cell, such as a long URL, does not widen its column.
const MAX_COLUMN_CHARS: usize = 80;

pub fn ending(ending: &Ending) -> String {
    match ending {
        Ending::Finished | Ending::Stopped => String::new(),
        Ending::Deadline => "Stopped at the deadline.\n".to_owned(),
        Ending::Halted(why) => format!("Stopped, because {}.\n", why.trim_end_matches('.')),
        Ending::Detached => {
            "The workers keep running. `counterfoil resume` follows them again, and `counterfoil stop` stops them.\n"
                .to_owned()
        }
        Ending::Limit => "Stopped at the limit.\n".to_owned(),
        Ending::HostsDown(hosts) => format!(
            "Stopped, because {} stayed down. If an address is wrong, resume with --outage 0 to hand its items to a person.\n",
            shorten(&hosts.join(", "), 200)
        ),
    }
}

/// `pacing` is for the suggested commands that go on with the run.
pub fn report(
    global: &Global,
    store: &Store,
    report: &Report,
    pacing: &str,
) -> Result<String, Error> {
    let rate = |name: &str, rate: Rate, meaning: &str| {
        let share = rate.rate.map_or("-".to_owned(), |rate| format!("{:.1}%", rate * 100.0));
        let width = report.rates.verified.of.to_string().len();
        let count = format!("{:>width$} of {}", rate.count, rate.of);
        vec![name.to_owned(), format!("{share:>6}"), count, meaning.to_owned()]
    };
    let rates = [
        rate("first pass", report.rates.first_pass, "verified with no failed attempt"),
        rate("verified", report.rates.verified, "checks passed on saved evidence"),
        rate(
            "false success",
            report.rates.false_success,
            "claimed success, and a check caught it; not a wrong result",
        ),
        rate("escalation", report.rates.escalation, "went to a person"),
    ];
    let escaped = report.rates.escaped.map(|it| rate("escaped", it, "verified, then found wrong"));
    let changes = report.criteria_changes.iter().map(|change| {
        let lines: String = change.changes.iter().map(|line| format!("      {line}\n")).collect();
        format!("  by {} at {}: {}\n{lines}", change.by, time::local(&change.at), change.why)
    });
    let causes = report::causes_by_host(store, Some(&report.run_id))?;
    let causes = causes.iter().take(CAUSES_SHOWN).map(|cause| {
        let place = cause.stage.as_ref().map(|stage| format!("{stage}: ")).unwrap_or_default();
        let host = cause.host.as_ref().map(|host| format!(", at {host}")).unwrap_or_default();
        vec![
            cause.count.to_string(),
            cause.reason.to_string(),
            format!("{place}{}{host}", cause.cause),
        ]
    });
    let items = report::needing_a_person(store, &report.run_id, ITEMS_SHOWN)?;
    let mut listed = waiting(&items);
    if let more @ 1.. = report.items.needs_human.saturating_sub(items.len() as u64) {
        listed += &format!("  and {more} more\n");
    }
    let waived = report.robots_waived.iter().map(|host| format!("robots.txt, for {host}"));
    let reused = (report.reused_writes.iter())
        .map(|it| format!("{}, written by the run {}", count(it.count, "item"), it.run_id));
    let sections = [
        format!("{}\n", report.headline()),
        table(rates.into_iter().chain(escaped)),
        section("Inputs", inputs(global, store, report)?),
        section("Finally", finally(global, report)),
        section("Accuracy", indented(&report.accuracy)),
        section("Accuracy over all runs", pooled(report)),
        section("The criteria changed", changes.collect()),
        section("Cost", indented(&report.cost)),
        section("Monitors", indented(&report.monitors)),
        section("Alerts", alerts(store, report)?),
        section("Not answering", indented(&report.hosts_down)),
        section("Not sent again", indented(reused)),
        section("Most common causes", table(causes)),
        section("For a person", listed),
        section("Not enforced", indented(waived.chain(report.unenforced.iter().cloned()))),
        section(
            "Next",
            next_commands(
                global,
                report,
                &items,
                store.find_run(Some(&report.run_id))?.has_comparison(),
                pacing,
            ),
        ),
    ];
    Ok(paragraphs(sections))
}

/// The runs that gave its rows, and their items that need a person.
fn inputs(global: &Global, store: &Store, report: &Report) -> Result<String, Error> {
    let Some(parent) = &report.inputs else { return Ok(String::new()) };
    let mut text = indented([parent.headline()]);
    let items = report::needing_a_person(store, &parent.run_id, ITEMS_SHOWN)?;
    if !items.is_empty() {
        text += waiting(&items).as_str();
        text += indented([command(global, "review list", &parent.run_id)]).as_str();
    }
    if report.outdated > 0 {
        let items = count(report.outdated, "item");
        let (run, snapshot) = (store.find_run(Some(&report.run_id))?, store.snapshot()?);
        let shown = report::outdated_items(&snapshot, &run)?.into_iter().take(ITEMS_SHOWN);
        let keys = shown.map(|item| Ok(format!("{:?}", snapshot.item(run.number, item)?.key)));
        let keys = keys.collect::<Result<Vec<_>, Error>>()?.join(", ");
        text += format!("  It no longer gives the rows of {items}, such as {keys}. `run TASK --from {}` takes its rows as they are now.\n", report.run_id).as_str();
    }
    Ok(text + inputs(global, store, parent)?.as_str())
}

fn finally(global: &Global, report: &Report) -> String {
    let Some(finally) = &report.finally else { return String::new() };
    let values = Some(outputs("", &finally.output)).filter(|values| !values.is_empty());
    let rejected = report.items.rejected + report.inputs.as_ref().map_or(0, |it| it.items.rejected);
    let left_out =
        (rejected > 0).then(|| format!("Left out as rejected: {}.", count(rejected, "item")));
    let words =
        if finally.state == FinallyState::NeedsHuman { "review list" } else { "show finally" };
    let next = finally.run_id.as_ref().map(|run| command(global, words, run));
    let state = format!("{}. {}", finally.state, finally.detail.as_deref().unwrap_or_default());
    indented([state.trim_end().to_owned()].into_iter().chain(values).chain(left_out).chain(next))
}

fn alerts(store: &Store, report: &Report) -> Result<String, Error> {
    let alerts = report::alerts(store, Some(&report.run_id))?;
    let (shown, more) = alerts.split_at(alerts.len().min(ITEMS_SHOWN));
    let more = (!more.is_empty()).then(|| format!("and {} more, which `alerts` lists", more.len()));
    Ok(super::compare::alert_lines(shown) + indented(more).as_str())
}

/// Left out while it says no more than the run's own figure.
fn pooled(report: &Report) -> String {
    let Some(pooled) = &report.pooled else { return String::new() };
    let hosts = if pooled.hosts.len() > 1 { &pooled.hosts[..] } else { &[] };
    if hosts.is_empty() && Some(pooled.escaped) == report.rates.escaped {
        return String::new();
    }
    let rows = hosts.iter().take(HOSTS_SHOWN).map(|it| vec![it.host.clone(), it.accuracy.clone()]);
    indented([&pooled.accuracy]) + table(rows).as_str()
}

fn next_commands(
    global: &Global,
    report: &Report,
    shown: &[ItemResult],
    compares: bool,
    pacing: &str,
) -> String {
    let mut commands = Vec::new();
    if report.state == RunState::Interrupted {
        commands.push(format!("resume{pacing}"));
    }
    commands.extend(compares.then(|| "compare".to_owned()));
    commands.push("export --output results.xlsx".to_owned());
    commands.extend(shown.first().map(|item| format!("show {}", quote(&item.key))));
    let has = |reason| report.causes.iter().any(|cause| cause.reason == reason);
    if report.items.needs_human > ITEMS_SHOWN as u64 || has(Reason::Approval) {
        commands.push("review list".to_owned());
    }
    if has(Reason::Approval) {
        commands.push("review approve KEY...".to_owned());
    }
    if has(Reason::EffectUnknown) {
        commands.push("review settle KEY... --done|--not-done".to_owned());
    }
    let worth_retrying =
        shown.iter().any(|it| it.reason == Some(Reason::AttemptsExhausted) && it.attempts > 1);
    if report.state == RunState::Finished && worth_retrying {
        commands.push(format!("retry --reason attempts_exhausted{pacing}"));
    }
    indented(commands.iter().map(|words| command(global, words, &report.run_id)))
}

/// A command to type, for this store and run.
pub fn command(global: &Global, words: &str, run: &RunId) -> String {
    let usual = std::env::var_os("COUNTERFOIL_STORE").unwrap_or_else(|| DEFAULT_STORE.into());
    let mut line = format!("counterfoil {words} -r {run}");
    if global.store != Path::new(&usual) {
        line += &format!(" --store {}", quote(&global.store.to_string_lossy()));
    }
    line
}

/// Such as `1 run` or `2 runs`.
pub fn count(number: impl ToString, thing: &str) -> String {
    let number = number.to_string();
    format!("{number} {thing}{}", if number == "1" { "" } else { "s" })
}

fn waiting(items: &[ItemResult]) -> String {
    let lines = items.iter().map(|item| {
        let reason = item.reason.map(|reason| reason.to_string()).unwrap_or_default();
        let detail = item.detail.as_deref().unwrap_or_default();
        format!("  {}  ({reason})\n      {detail}\n", item.key)
    });
    lines.collect()
}

/// Quotes one word for a shell. Only a NUL could make that fail, and the console replaces those.
pub fn quote(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
}

pub fn runs(runs: &[Report]) -> String {
    if runs.is_empty() {
        return "There are no runs yet. Try `counterfoil demo`.".to_owned();
    }
    let rows = runs.iter().map(|Report { run_id, task, started, state, items, .. }| {
        let cells: [&dyn Display; 7] = [
            run_id,
            task,
            &time::local(started),
            state,
            &items.total,
            &items.verified,
            &items.needs_human,
        ];
        cells.map(ToString::to_string).into()
    });
    headed_table(&["RUN", "TASK", "STARTED", "STATE", "ITEMS", "VERIFIED", "NEEDS_HUMAN"], rows)
}

/// An item's outputs in a line, without its key, its notes and those that are null.
pub fn outputs(key: &str, outputs: &Fields) -> String {
    let shown = outputs.iter().filter(|(name, value)| {
        !is_note(name) && value.as_str() != Some(key) && **value != Value::Null
    });
    shown.map(|(name, value)| format!("{name} {}", value.excerpt())).collect::<Vec<_>>().join(", ")
}

pub fn history(entries: &[HistoryEntry]) -> String {
    table(entries.iter().map(|entry @ HistoryEntry { run_id, result, .. }| {
        let what = if result.status.has_output() {
            outputs(&result.key, &result.output)
        } else {
            result.detail.clone().unwrap_or_default()
        };
        vec![time::local(entry.time()), run_id.to_string(), result.status.to_string(), what]
    }))
}

pub fn preview(task: &Task, facts: &TaskFacts, actions: &[ItemActions]) -> String {
    let unread = if task.inputs.listing.is_some() {
        "listed when the run begins".to_owned()
    } else if let Some(parent) = &task.definition.parent {
        format!("from {}, which runs first", parent.label)
    } else if task.inputs.comparison.is_some() {
        "the products of a price run".to_owned()
    } else {
        "none yet; give them with --input FILE".to_owned()
    };
    let hosts: Vec<_> =
        facts.hosts.iter().map(|(host, items)| format!("{host} ({items})")).collect();
    let rows = [
        ("stages", facts.stages.join(", ")),
        ("finally", facts.finally.join(", ")),
        ("items", facts.items.map_or(unread, |items| items.to_string())),
        ("hosts", shorten(&hosts.join(", "), 300)),
    ];
    let rows =
        rows.into_iter().filter(|it| !it.1.is_empty()).map(|(name, it)| vec![name.to_owned(), it]);
    let actions =
        actions.iter().map(|it| vec![it.key.escape_debug().to_string(), it.actions.concat()]);
    let actions = section("\nFirst actions", table(actions));
    format!("The task {} is valid: {}\n{}{actions}", task.name, task.goal, table(rows))
}

/// The parts that are not empty, with a blank line between them.
pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn section(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("{title}\n{body}") }
}

pub fn indented(lines: impl IntoIterator<Item: Display>) -> String {
    lines.into_iter().map(|line| format!("  {line}\n")).collect()
}

pub fn headed_table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    table([header.iter().map(ToString::to_string).collect()].into_iter().chain(rows))
}

/// A table whose columns of `figures` align right. With no rows, it is empty.
pub fn figure_table(
    header: &[&str],
    figures: &[usize],
    rows: impl Iterator<Item = Vec<String>>,
) -> String {
    let mut rows: Vec<Vec<String>> =
        [header.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect();
    for &column in figures {
        let width =
            rows.iter().filter_map(|row| row.get(column)).map(String::len).max().unwrap_or(0);
        rows.iter_mut()
            .filter_map(|row| row.get_mut(column))
            .for_each(|cell| *cell = format!("{cell:>width$}"));
    }
    if rows.len() > 1 { table(rows) } else { String::new() }
}

/// Indented rows, with their columns lined up.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let (mut tabbed, mut last_cells) = (String::new(), Vec::new());
    for mut row in rows {
        // The last cell needs no padding, so it keeps its own tabs and line breaks.
        last_cells.push(row.pop().unwrap_or_default());
        let mut overflows = false;
        for cell in row {
            overflows |= cell.chars().count() > MAX_COLUMN_CHARS;
            tabbed += &cell.replace(['\t', '\n'], " ");
            tabbed += if overflows { "  " } else { "\t" };
        }
        tabbed.push('\n');
    }
    let mut writer = TabWriter::new(Vec::new()).minwidth(0);
    // Writing to memory cannot fail.
    let _ = writer.write_all(tabbed.as_bytes());
    let aligned = writer.into_inner().unwrap_or_default();
    let aligned = String::from_utf8_lossy(&aligned);
    let lines = aligned.lines().zip(last_cells).map(|(start, last)| format!("  {start}{last}"));
    lines.map(|line| format!("{}\n", line.trim_end())).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_line_up_by_display_width_and_a_long_cell_widens_nothing() {
        let long = "x".repeat(81);
        let rows = [["价格", "a\n\tb"], ["price", "c"], ["", ""], [&long, "d"]];
        let table = super::table(rows.map(|row| row.map(String::from).into()));
        assert_eq!(table, format!("  价格   a\n\tb\n  price  c\n\n  {long}  d\n"));
    }
}
