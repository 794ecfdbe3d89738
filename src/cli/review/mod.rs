//! The commands for a reviewer: `review`, `score`, `recheck`, `failures` and `cases`.

mod args;
mod cases;
mod failures;
mod queue;
mod recheck;
mod spot_check;

use self::args::{CorrectionArgs, SelectionArgs};
pub use self::args::{Review, ScoreArgs};
pub use self::cases::{Cases, cases};
pub use self::failures::{FailuresArgs, failures};
pub use self::recheck::{RecheckArgs, recheck};
pub use self::spot_check::score;
use super::args::Global;
use super::exit::CliResult;
use super::{console, render};
use crate::error::Error;
use crate::report::RunState;
use crate::review::{self, Choice, ItemRef, Selection};
use crate::store::{RunId, Store};

pub fn review(global: &Global, review: Review) -> CliResult {
    let (items, choice) = match review {
        Review::List { reason, view } => return queue::list(global, &reason, view.format),
        Review::Sample(args) => return spot_check::sample(global, &args),
        Review::Accept { items, values } => {
            let choice = acceptance(global, &items, values)?;
            (items, choice)
        }
        Review::Approve(items) => (items, Choice::Approve),
        Review::Reject(items) => (items, Choice::Reject),
        Review::Retry(items) => (items, Choice::Retry),
        Review::Settle { items, done, .. } => (items, Choice::Settle { done }),
        Review::TakeBack(named) => (named.into(), Choice::TakeBack),
        Review::Right(named) => (named.into(), Choice::Right),
        Review::Wrong(named) => (named.into(), Choice::Wrong),
    };
    decide(global, &items, &choice)
}

fn acceptance(
    global: &Global,
    items: &SelectionArgs,
    values: CorrectionArgs,
) -> Result<Choice, Error> {
    let mut typed = indexmap::IndexMap::new();
    if let Some(number) = values.pick {
        let [key] = items.keys.as_slice() else {
            return Err(Error::usage("--pick is for one item, since each has its own candidates"));
        };
        let candidates = review::card(&global.read_store()?, global.run(), key)?.candidates;
        let has = render::count(candidates.len(), "candidate");
        let missing = || Error::Usage(format!("{key} has {has}; `review list` shows them"));
        typed = candidates.into_iter().nth(number.get() - 1).ok_or_else(missing)?.values;
    }
    typed.extend(values.set);
    Ok(if typed.is_empty() { Choice::Accept } else { Choice::Correct(typed) })
}

fn decide(global: &Global, items: &SelectionArgs, choice: &Choice) -> CliResult {
    let store = global.existing_store()?;
    let run = store.find_run(global.run())?.id;
    let refs: Vec<ItemRef> =
        items.keys.iter().map(|key| ItemRef { key: key.clone(), seq: items.seq }).collect();
    let selection = match refs.as_slice() {
        [] => Selection::Waiting(&items.reason),
        [one] if items.same_cause => Selection::Alike(one),
        [_, _, ..] if items.same_cause || items.seq.is_some() => {
            return Err(Error::usage("--same-cause and --seq go with one key").into());
        }
        refs => Selection::Items(refs),
    };
    let result = review::decide(&store, Some(&run), selection, choice, &items.reviewer.get())?;
    for replaced in &result.replaced {
        if let Some(decided) = &replaced.decided {
            tracing::warn!("{}: this replaces an earlier decision: {decided}", replaced.key);
        }
    }
    let count = render::count(result.items.len(), "item");
    let done = match choice {
        Choice::Accept => format!("Accepted {count}."),
        Choice::Correct(_) => format!("Corrected and accepted {count}."),
        Choice::Reject => format!("Rejected {count}."),
        Choice::Approve => format!("Approved {count}."),
        Choice::Retry => format!("Reopened {count}."),
        Choice::Settle { .. } => format!("Settled {count}."),
        Choice::TakeBack => format!("Took back the last decision on {count}."),
        Choice::Right => format!("Marked {count} as right."),
        Choice::Wrong => format!("Marked {count} as wrong, and no longer verified."),
    };
    console::print(&format!("{done}{}", follow_up(global, &store, &run, choice, &result.items)?))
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
            let mut line = format!("\n  {}  {}  ", result.key, result.status);
            if result.status.has_output() {
                line += &render::outputs(&result.key, &result.output);
            }
            line
        }
        _ if report.state == RunState::Interrupted => {
            format!(" To resume: {}", render::command(global, "resume", run))
        }
        _ => String::new(),
    })
}
