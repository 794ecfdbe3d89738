//! `recheck`.

use std::path::PathBuf;

use clap::Args;

use crate::cli::args::{Global, View, parse_var};
use crate::cli::exit::{CliError, Exit};
use crate::cli::{console, render};
use crate::executor::Reviewer;
use crate::review::{self, NewCriteria, RecheckReport, RecheckedItem};
use crate::store::Store;

const ITEMS_SHOWN: usize = 20;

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
    /// Say what would change, and record nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    view: View,
}

pub fn recheck(global: &Global, args: RecheckArgs) -> Result<Exit, CliError> {
    let RecheckArgs { task, vars, reason, by, dry_run, view } = args;
    let store = Store::open_existing(&global.store)?;
    let found = review::recheck(
        &store,
        global.run_id.as_ref(),
        &NewCriteria { task, vars },
        dry_run,
        &Reviewer::new(by, reason),
    )?;
    let report = store.report(Some(&found.run_id))?;
    let ending = if dry_run {
        "This was a dry run, and nothing was recorded.".to_owned()
    } else {
        report.headline()
    };
    console::answer(view.format, &found, |found| describe(found, ending))?;
    let mut unverified = report.items.needs_human + report.items.rejected;
    if dry_run {
        unverified =
            (unverified + found.failed.len() as u64).saturating_sub(found.passed.len() as u64);
    }
    Ok(if unverified == 0 { Exit::Success } else { Exit::NeedsPerson })
}

fn describe(found: &RecheckReport, ending: String) -> String {
    let group = |title: &str, items: &[RecheckedItem]| {
        let lines = items
            .iter()
            .take(ITEMS_SHOWN)
            .map(|item| format!("  {}\n      {}\n", item.key, item.detail));
        let more = items
            .len()
            .checked_sub(ITEMS_SHOWN + 1)
            .map(|more| format!("  and {} more\n", more + 1));
        render::section(&format!("{title}: {}", items.len()), lines.chain(more).collect())
    };
    let left = match found.not_checked {
        0 => String::new(),
        left => format!(", and left {left} that checks alone cannot decide"),
    };
    let same = [&found.failed, &found.passed, &found.altered].iter().all(|items| items.is_empty());
    let parts = [
        format!(
            "Checked {} again{left}.{}\n",
            render::count(found.checked, "item"),
            if same { " No result differs." } else { "" }
        ),
        render::section(
            "Changes to the criteria",
            found.changes.iter().map(|line| format!("  {line}\n")).collect(),
        ),
        group("No longer verified", &found.failed),
        group("Now verified", &found.passed),
        group("Verified, with other outputs", &found.altered),
        ending,
    ];
    render::paragraphs(parts)
}
