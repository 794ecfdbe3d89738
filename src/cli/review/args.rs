//! The flags of `review` and `score`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::cli::args::{ReviewerArgs, View, parse_var};
use crate::engine::Reason;
use crate::tables::Encoding;
use crate::task::parse_share;

/// The subcommands of `review`.
#[derive(Subcommand)]
pub enum Review {
    /// List the items that need a person, with the candidates to pick from
    List(ListArgs),
    /// Accept items without proof, or correct them; they are exported as ACCEPTED
    #[command(visible_alias = "correct")]
    Accept {
        #[command(flatten)]
        items: SelectionArgs,
        #[command(flatten)]
        values: CorrectionArgs,
        #[command(flatten)]
        lasting: LastingArgs,
        /// Also teach a lesson, so that pages like this one are verified from now on
        #[arg(long, conflicts_with_all = ["this_run", "all", "same_cause"])]
        teach: bool,
        /// Show what would be saved and taught, and save nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Reject items, or their drafted writes
    Reject {
        #[command(flatten)]
        items: SelectionArgs,
        #[command(flatten)]
        lasting: LastingArgs,
    },
    /// Approve drafted writes; `resume` then makes them
    Approve {
        #[command(flatten)]
        items: SelectionArgs,
        /// Amend the draft: another value for a column or field that it is made from; may be repeated
        #[arg(long, value_name = "NAME=VALUE", value_parser = parse_var)]
        set: Vec<(String, String)>,
    },
    /// Let writes go ahead past the rule that handed them over; `resume` then makes them
    Overrule(SelectionArgs),
    /// Give items a fresh set of attempts; `resume` then makes them
    Retry(SelectionArgs),
    /// Say whether writes with an unknown outcome were made
    Settle {
        #[command(flatten)]
        items: SelectionArgs,
        /// They were made, and will not be repeated
        #[arg(long, required_unless_present = "not_done", conflicts_with = "not_done")]
        done: bool,
        /// They were not, and `resume` may make them
        #[arg(long)]
        not_done: bool,
    },
    /// Take back the last decision on items, or the earlier answer that was carried to them
    TakeBack(KeyArgs),
    /// Draw a random share of the verified items, and list those still to be checked
    Sample(SampleArgs),
    /// Mark verified items as right
    Right(KeyArgs),
    /// Mark verified items as wrong; they then need a person
    Wrong {
        #[command(flatten)]
        items: KeyArgs,
        #[command(flatten)]
        lasting: LastingArgs,
    },
}

/// The flags of `review list`.
#[derive(Args)]
pub struct ListArgs {
    /// Only the items with this reason; may be repeated
    #[arg(long, value_delimiter = ',')]
    pub reason: Vec<Reason>,
    /// Only the items that go to this host, each listed in full
    #[arg(long, value_name = "HOST")]
    pub host: Option<String>,
    /// Only the items that did not wait for the same cause in the run before
    #[arg(long)]
    pub new: bool,
    #[command(flatten)]
    pub view: View,
}

/// The flag of the decisions that later runs remember.
#[derive(Args)]
pub struct LastingArgs {
    /// Decide for this run alone, so that later runs do not remember it
    #[arg(long)]
    pub this_run: bool,
}

/// The items that a decision applies to.
#[derive(Args)]
pub struct SelectionArgs {
    /// The items' keys
    #[arg(value_name = "KEY", required_unless_present = "all", conflicts_with = "all")]
    pub keys: Vec<String>,
    /// Every item that needs a person and that this applies to
    #[arg(long)]
    all: bool,
    /// With --all, only the items with this reason
    #[arg(long, value_delimiter = ',', conflicts_with = "keys")]
    pub reason: Vec<Reason>,
    /// Also every item that waits for the same reason, at the same stage and check
    #[arg(long, conflicts_with = "all")]
    pub same_cause: bool,
    /// With --all or --same-cause, only the items that go to this host
    #[arg(long, value_name = "HOST")]
    pub host: Option<String>,
    /// The item's seq when you looked at it; if it has changed since, nothing is decided
    #[arg(long, value_name = "N", conflicts_with = "all")]
    pub seq: Option<u32>,
    #[command(flatten)]
    pub reviewer: ReviewerArgs,
}

/// Items that can be named only by their keys.
#[derive(Args)]
pub struct KeyArgs {
    /// The items' keys
    #[arg(value_name = "KEY", required = true)]
    keys: Vec<String>,
    /// The item's seq when you looked at it; if it has changed since, nothing is decided
    #[arg(long, value_name = "N")]
    seq: Option<u32>,
    #[command(flatten)]
    reviewer: ReviewerArgs,
}

impl From<KeyArgs> for SelectionArgs {
    fn from(KeyArgs { keys, seq, reviewer }: KeyArgs) -> Self {
        Self { keys, all: false, reason: Vec::new(), same_cause: false, host: None, seq, reviewer }
    }
}

/// The outputs that `review accept` replaces.
#[derive(Args)]
pub struct CorrectionArgs {
    /// An output's right value, or nothing for null; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_var)]
    pub set: Vec<(String, String)>,
    /// Use the values of this candidate, by its number in `review list`
    #[arg(long, value_name = "N")]
    pub pick: Option<NonZeroUsize>,
}

/// The flags of `review sample`.
#[derive(Args)]
pub struct SampleArgs {
    /// How much to draw, such as 25% [default: the task's spot_check, or 10%]
    #[arg(long, value_parser = parse_share)]
    pub share: Option<f64>,
    /// How many items to draw, in place of a share
    #[arg(long, value_name = "N", conflicts_with = "share")]
    pub count: Option<u64>,
    /// The same seed draws the same items from the same results [default: from the run's ID]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub reviewer: ReviewerArgs,
    #[command(flatten)]
    pub view: View,
}

/// The flags of `score`.
#[derive(Args)]
pub struct ScoreArgs {
    /// A table with a column `key`, or the task's key column, and any of the outputs
    #[arg(long, value_name = "FILE")]
    pub answers: PathBuf,
    /// The sheet of a workbook to read
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// The encoding of a text file, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<Encoding>,
    #[command(flatten)]
    pub reviewer: ReviewerArgs,
    #[command(flatten)]
    pub view: View,
}
