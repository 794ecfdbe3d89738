//! The commands for a reviewer: `review`, `score`, `recheck`, `failures` and `cases`.

mod args;
mod cases;
mod failures;
mod lessons;
mod queue;
mod recheck;
mod spot_check;

use std::io::IsTerminal;

use self::args::{CorrectionArgs, SelectionArgs};
pub use self::args::{Review, ScoreArgs};
pub use self::cases::{Cases, cases};
pub use self::failures::{FailuresArgs, failures};
pub use self::lessons::{LessonsArgs, lessons};
pub use self::recheck::{RecheckArgs, recheck};
pub use self::spot_check::score;
use super::args::Global;
use super::exit::{CliResult, Exit};
use super::{console, render};
use crate::error::Error;
use crate::report::{Filter, RunState};
use crate::review::{self, Choice, DecisionOptions, DecisionResult, ItemRef, Selection};
use crate::runner::{Delivery, up_to_date};
use crate::store::{RunId, Store};
use crate::value::{Fields, is_note};

const LEFT_OUT_SHOWN: usize = 5;

pub fn review(global: &Global, review: Review) -> CliResult {
    let mut options = DecisionOptions::default();
    let (items, choice) = match review {
        Review::List(args) => return queue::list(global, &args),
        Review::Sample(args) => return spot_check::sample(global, &args),
        Review::Accept { items, values, lasting, teach, dry_run } => {
            let (choice, at) = acceptance(global, &items, values)?;
            options = DecisionOptions { this_run: lasting.this_run, teach, at, dry_run, ..options };
            (items, choice)
        }
        Review::Approve { items, set } if set.is_empty() => (items, Choice::Approve),
        Review::Approve { items, set } => (items, Choice::Amend(set.into_iter().collect())),
        Review::Overrule(items) => (items, Choice::Overrule),
        Review::Reject { items, lasting } => {
            options.this_run = lasting.this_run;
            (items, Choice::Reject)
        }
        Review::Retry(items) => (items, Choice::Retry),
        Review::Settle { items, done, .. } => (items, Choice::Settle { done }),
        Review::TakeBack(named) => (named.into(), Choice::TakeBack),
        Review::Right(named) => (named.into(), Choice::Right),
        Review::Wrong { items, lasting } => {
            options.this_run = lasting.this_run;
            (items.into(), Choice::Wrong)
        }
    };
    decide(global, &items, &choice, options)
}

/// The choice, and where on the page a picked amount is.
fn acceptance(
    global: &Global,
    items: &SelectionArgs,
    values: CorrectionArgs,
) -> Result<(Choice, Option<usize>), Error> {
    let (mut typed, mut at) = (indexmap::IndexMap::new(), None);
    if let Some(number) = values.pick {
        let ([key], false) = (items.keys.as_slice(), items.same_cause) else {
            return Err(Error::usage("--pick is for one item, since each has its own candidates"));
        };
        let candidates = review::card(&global.read_store()?, global.run(), key)?.candidates;
        let has = render::count(candidates.len(), "candidate");
        let missing = || Error::Usage(format!("{key} has {has}; `review list` shows them"));
        let picked = candidates.into_iter().nth(number.get() - 1).ok_or_else(missing)?;
        (typed, at) = (picked.values, picked.at);
    }
    if values.set.iter().any(|(name, _)| name == "price") {
        // These were said of the picked amount.
        typed.retain(|name, _| !["tax", "unit", "unit_price"].contains(&name.as_str()));
    }
    typed.extend(values.set);
    Ok((if typed.is_empty() { Choice::Accept } else { Choice::Correct(typed) }, at))
}

fn decide(
    global: &Global,
    items: &SelectionArgs,
    choice: &Choice,
    options: DecisionOptions,
) -> CliResult {
    let store = global.existing_store()?;
    let run = store.find_run(global.run())?.id;
    let refs: Vec<ItemRef> =
        items.keys.iter().map(|key| ItemRef { key: key.clone(), seq: items.seq }).collect();
    let filter = Filter { host: items.host.clone(), ..Filter::default() };
    let selection = match refs.as_slice() {
        [] => Selection::Waiting(&items.reason, &filter),
        [one] if items.same_cause => Selection::Alike(one, &filter),
        [_, _, ..] if items.same_cause || items.seq.is_some() => {
            return Err(Error::usage("--same-cause and --seq go with one key").into());
        }
        _ if items.host.is_some() => {
            return Err(Error::usage("--host goes with --all or --same-cause").into());
        }
        refs => Selection::Items(refs),
    };
    let reviewer = items.reviewer.get();
    let make = |options| review::decide(&store, Some(&run), selection, choice, options, &reviewer);
    let asks = options.teach && std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    if asks
        && !options.dry_run
        && !lessons::confirm(&make(DecisionOptions { dry_run: true, ..options })?.lessons)?
    {
        return console::print("Nothing was saved.");
    }
    let result = make(options)?;
    let store = up_to_date(store.clone())?;
    for replaced in &result.replaced {
        if let Some(decided) = &replaced.decided {
            tracing::warn!("{}: this replaces an earlier decision: {decided}", replaced.key);
        }
    }
    let superseded = result.superseded.iter().take(LEFT_OUT_SHOWN);
    superseded.for_each(|item| tracing::warn!("{}: {}", item.key, item.why));
    let effects = lessons::effects(&result.lessons) + left_out(&result).as_str();
    let count = render::count(result.items.len(), "item");
    if options.dry_run {
        return console::print(&format!("Would accept {count}.\n{effects}Nothing was saved."));
    }
    let done = match choice {
        Choice::Accept => format!("Accepted {count}."),
        Choice::Correct(_) => format!("Corrected and accepted {count}."),
        Choice::Reject => format!("Rejected {count}."),
        Choice::Approve => format!("Approved {count}."),
        Choice::Amend(_) => {
            format!(
                "Amended and approved {count}: {}.",
                result.sends.as_deref().unwrap_or_default()
            )
        }
        Choice::Overrule => format!("Overruled the rule for {count}."),
        Choice::Retry => format!("Reopened {count}."),
        Choice::Settle { .. } => format!("Settled {count}."),
        Choice::TakeBack => format!("Took back the last decision on {count}."),
        Choice::Right => format!("Marked {count} as right."),
        Choice::Wrong => format!("Marked {count} as wrong, and no longer verified."),
    };
    let next = follow_up(global, &store, &run, choice, &result.items)?;
    let delivery = Delivery::attempt(&store, Some(&run))?;
    let notices: String = delivery.notices().map(|notice| format!("{notice}\n")).collect();
    console::print(&format!("{done}{next}\n{notices}{effects}"))?;
    Ok(Exit::finished(delivery.refused.is_empty() || !matches!(choice, Choice::Settle { .. })))
}

fn left_out(DecisionResult { left_out, .. }: &DecisionResult) -> String {
    let shown = left_out.iter().take(LEFT_OUT_SHOWN).map(|it| format!("{}: {}", it.key, it.why));
    let title = format!("Left out {}", render::count(left_out.len(), "item"));
    render::section(&title, render::indented(shown))
}

/// What to print after a decision: its effect, or the next command.
fn follow_up(
    global: &Global,
    store: &Store,
    run: &RunId,
    choice: &Choice,
    items: &[ItemRef],
) -> Result<String, Error> {
    let report = store.report(Some(run))?;
    Ok(match (choice, items) {
        (Choice::Right | Choice::Wrong, _) => {
            report.accuracy.map(|claim| format!("\n{claim}")).unwrap_or_default()
        }
        (Choice::Accept | Choice::Correct(_) | Choice::TakeBack, [item]) => {
            let result = review::card(store, Some(run), &item.key)?.result;
            let outputs = render::outputs(&result.key, &result.output);
            let notes =
                if let Choice::Correct(_) = choice { notes(&result.output) } else { Vec::new() };
            format!("\n  {}  {}  {outputs}{}", result.key, result.status, notes.concat())
        }
        _ if report.state == RunState::Interrupted => {
            format!(" To resume: {}", render::command(global, "resume", run))
        }
        _ => String::new(),
    })
}

fn notes(output: &Fields) -> Vec<String> {
    let notes = output.iter().filter(|(name, _)| is_note(name));
    notes.map(|(_, note)| format!("\n      {note}")).collect()
}
