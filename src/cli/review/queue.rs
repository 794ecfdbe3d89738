//! `review list`.

use crate::cli::args::{Format, Global};
use crate::cli::exit::CliResult;
use crate::cli::{console, render};
use crate::engine::Reason;
use crate::review::{self, Card};

pub fn list(global: &Global, reasons: &[Reason], format: Format) -> CliResult {
    let cards = review::queue(&global.read_store()?, global.run(), reasons)?;
    match format {
        Format::Json => console::print_json(&cards),
        Format::Text if cards.is_empty() => console::print("No matching item needs a person."),
        Format::Text => console::print(&cards.iter().map(describe).collect::<String>()),
    }
}

fn describe(Card { result, alike, proposed, candidates, .. }: &Card) -> String {
    let reason = result.reason.map(|reason| reason.to_string()).unwrap_or_default();
    let others = match alike {
        0 | 1 => String::new(),
        all => format!(", {} more with this cause", all - 1),
    };
    let known = Some(render::outputs(&result.key, proposed)).filter(|known| !known.is_empty());
    let lines = (result.detail.iter().cloned())
        .chain(known.map(|known| format!("Unverified: {known}")))
        .chain((1..).zip(candidates).map(|(place, it)| format!("--pick {place}: {}", it.label)));
    let lines: String = lines.map(|line| format!("      {line}\n")).collect();
    format!("  {}  ({reason}{others}; seq {})\n{lines}", result.key, result.seq)
}
