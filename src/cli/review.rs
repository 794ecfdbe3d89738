//! `review`: a person's side of a run.

use clap::{Args, Subcommand};

use super::args::{Format, Global, View};
use super::{Exit, Failure, console, text};
use crate::engine::Ruling;
use crate::runner::{Selection, Signature};
use crate::{Reason, RunState, Store};

#[derive(Subcommand)]
pub enum Review {
    /// List the items that need a person
    List {
        /// Only the items with this reason; may be repeated
        #[arg(long, value_delimiter = ',')]
        reason: Vec<Reason>,
        #[command(flatten)]
        view: View,
    },
    /// Allow drafted writes; `resume` then makes them
    Approve(Items),
    /// Take items as good without proof; they are exported as ACCEPTED
    Accept(Items),
    /// Take items as bad, or refuse their drafts
    Reject(Items),
    /// Say whether writes with an unknown outcome were made
    Settle {
        #[command(flatten)]
        items: Items,
        /// They were made, and will not be repeated
        #[arg(long, required_unless_present = "not_done", conflicts_with = "not_done")]
        done: bool,
        /// They were not, and `resume` may make them
        #[arg(long)]
        not_done: bool,
    },
}

#[derive(Args)]
pub struct Items {
    /// The items' keys
    #[arg(value_name = "KEY", required_unless_present = "all", conflicts_with = "all")]
    keys: Vec<String>,
    /// Every item that needs a person and that this applies to
    #[arg(long)]
    all: bool,
    /// With --all, only the items with this reason
    #[arg(long, value_delimiter = ',', conflicts_with = "keys")]
    reason: Vec<Reason>,
    #[command(flatten)]
    signer: Signer,
}

#[derive(Args)]
pub struct Signer {
    /// Who decides [default: the user who is logged in]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", visible_alias = "note")]
    why: Option<String>,
}

impl Signer {
    pub fn signature(&self) -> Signature {
        Signature::new(self.by.clone(), self.why.clone())
    }
}

pub async fn review(global: &Global, review: Review) -> Result<Exit, Failure> {
    let (items, ruling, verb) = match review {
        Review::List { reason, view } => return list(global, &reason, view.format),
        Review::Approve(items) => (items, Ruling::Approve, "Approved"),
        Review::Accept(items) => (items, Ruling::Accept { output: None }, "Accepted"),
        Review::Reject(items) => (items, Ruling::Reject, "Rejected"),
        Review::Settle { items, done, .. } => (items, Ruling::Settle { done }, "Settled"),
    };
    let store = Store::open_existing(&global.store)?;
    let run = store.find_run(global.run_id.as_ref())?.id;
    let selection =
        if items.all { Selection::Waiting(&items.reason) } else { Selection::Keys(&items.keys) };
    let count = store.review(Some(&run), selection, &ruling, &items.signer.signature()).await?;
    let next = match store.report(Some(&run))?.state {
        RunState::Interrupted => format!(" To go on: {}", text::command(global, "resume", &run)),
        _ => String::new(),
    };
    console::print(&format!("{verb} {}.{next}", text::count(count, "item")))
}

fn list(global: &Global, reasons: &[Reason], format: Format) -> Result<Exit, Failure> {
    let store = Store::open_for_reading(&global.store)?;
    let mut items =
        store.needing_a_person(&store.find_run(global.run_id.as_ref())?.id, usize::MAX)?;
    items.retain(|item| {
        reasons.is_empty() || item.reason.is_some_and(|reason| reasons.contains(&reason))
    });
    match format {
        Format::Json => console::print_json(&items),
        Format::Text if items.is_empty() => console::print("No such item needs a person."),
        Format::Text => console::print(&text::waiting(&items)),
    }
}
