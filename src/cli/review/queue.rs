//! `review list`.

use super::args::ListArgs;
use crate::cli::args::{Format, Global};
use crate::cli::exit::CliResult;
use crate::cli::{console, render};
use crate::report::FinallyState;
use crate::review::{self, Card, QueueFilter, QueuedCard};

pub fn list(global: &Global, args: &ListArgs) -> CliResult {
    let (reasons, host) = (&args.reason, args.host.as_deref());
    let only = QueueFilter { reasons, host, only_new: args.new };
    let cards = review::queue(&global.read_store()?, global.run(), only)?;
    match args.view.format {
        Format::Json => console::print_json(&cards),
        Format::Text if cards.is_empty() => {
            let report = global.read_store()?.report(global.run())?;
            let parents =
                std::iter::successors(report.inputs.as_deref(), |it| it.inputs.as_deref());
            let parents = parents.filter(|it| it.items.needs_human > 0).map(|it| &it.run_id);
            let finally = report.finally.iter().filter(|it| it.state == FinallyState::NeedsHuman);
            let parts = parents.chain(finally.filter_map(|it| it.run_id.as_ref()));
            let parts =
                render::indented(parts.map(|run| render::command(global, "review list", run)));
            let parts = render::section("Other parts of this run need one:", parts);
            console::print(&format!("No matching item needs a person.\n{parts}"))
        }
        Format::Text => {
            let shown = cards.iter().filter(|card| card.follows.is_none() || host.is_some());
            console::print(&shown.map(|card| describe(card, host.is_none())).collect::<String>())
        }
    }
}

fn describe(queued: &QueuedCard, stands_for_others: bool) -> String {
    let Card { result, alike, proposed, candidates, amendable, earlier, host, .. } = &queued.card;
    let reason = result.reason.map(|reason| reason.to_string()).unwrap_or_default();
    let others = match alike {
        0 | 1 => String::new(),
        all => format!(", {} more with this cause", all - 1),
    };
    let mut lines: Vec<String> = result.detail.iter().cloned().collect();
    if let Some(earlier) = earlier {
        lines.push(format!("Earlier answer: {}.", earlier.answer));
        lines.extend(earlier.changes.iter().map(|change| format!("Different now: {change}")));
    }
    let known = Some(render::outputs(&result.key, proposed)).filter(|known| !known.is_empty());
    lines.extend(known.map(|known| format!("Unverified: {known}")));
    for (place, candidate) in (1..).zip(candidates) {
        let words = candidate.words.as_ref().map(|words| format!(", in \"{words}\""));
        lines.push(format!("--pick {place}: {}{}", candidate.label, words.unwrap_or_default()));
    }
    if !amendable.is_empty() {
        let names: Vec<&str> = amendable.keys().map(String::as_str).collect();
        lines.push(format!("`approve --set` can change: {}", names.join(", ")));
    }
    if let Some(host) = host.as_ref().filter(|_| stands_for_others && queued.settles > 1) {
        lines.push(format!(
            "This is one question for {} pages of {host}. Answer it with `review accept KEY --pick N --teach`, or list them with --host {host}.",
            queued.settles
        ));
    }
    let lines: String = lines.iter().map(|line| format!("      {line}\n")).collect();
    format!("  {}  ({reason}{others}; seq {})\n{lines}", result.key, result.seq)
}
