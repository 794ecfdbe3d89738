//! `recheck`.

use std::path::PathBuf;

use clap::Args;

use crate::cli::args::{Global, View, parse_var};
use crate::cli::exit::{CliResult, Exit};
use crate::cli::{console, render};
use crate::executor::Reviewer;
use crate::review::{self, NewCriteria, RecheckReport, RecheckedItem};

const ITEMS_SHOWN: usize = 20;

/// The flags of `recheck`.
#[derive(Args)]
pub struct RecheckArgs {
    /// The task with other checks, rules, extraction or outputs [default: the run's own]
    #[arg(long, value_name = "FILE")]
    task: Option<PathBuf>,
    /// Replace a variable that only the criteria read; may be repeated
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_var)]
    vars: Vec<(String, String)>,
    /// Why the criteria change, for the record
    #[arg(long, value_name = "TEXT", visible_alias = "why")]
    reason: Option<String>,
    /// Who asks for it [default: the user who is logged in]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Show what would change, and record nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    view: View,
}

pub fn recheck(global: &Global, args: RecheckArgs) -> CliResult {
    let RecheckArgs { task, vars, reason, by, dry_run, view } = args;
    let store = if dry_run { global.read_store()? } else { global.existing_store()? };
    let (criteria, reviewer) = (NewCriteria { task, vars }, Reviewer::new(by, reason));
    let found = review::recheck(&store, global.run(), &criteria, dry_run, &reviewer)?;
    let report = store.report(Some(&found.run_id))?;
    let ending = if dry_run {
        "This was a dry run, and nothing was recorded.".to_owned()
    } else {
        report.headline()
    };
    console::answer(view.format, &found, |found| describe(found, &ending))?;
    let mut unverified = report.items.needs_human + report.items.rejected;
    if dry_run {
        unverified += found.failed.len() as u64;
        unverified = unverified.saturating_sub(found.passed.len() as u64);
    }
    Ok(Exit::finished(unverified == 0))
}

fn describe(found: &RecheckReport, ending: &str) -> String {
    let group = |title: &str, items: &[RecheckedItem]| {
        let shown = items.iter().take(ITEMS_SHOWN);
        let lines = shown.map(|item| format!("  {}\n      {}\n", item.key, item.detail));
        let hidden = items.len().saturating_sub(ITEMS_SHOWN);
        let more = (hidden > 0).then(|| format!("  and {hidden} more\n"));
        render::section(&format!("{title}: {}", items.len()), lines.chain(more).collect())
    };
    let left = match found.not_checked {
        0 => String::new(),
        left => format!(", and left {left} that checks alone cannot decide"),
    };
    let same = [&found.failed, &found.passed, &found.altered].iter().all(|items| items.is_empty());
    let checked = render::count(found.checked, "item");
    let verdict = if same { " No result differs." } else { "" };
    render::paragraphs([
        format!("Checked {checked} again{left}.{verdict}\n"),
        render::section("Changes to the criteria", render::indented(&found.changes)),
        group("No longer verified", &found.failed),
        group("Now verified", &found.passed),
        group("Verified, with other outputs", &found.altered),
        ending.to_owned(),
    ])
}
