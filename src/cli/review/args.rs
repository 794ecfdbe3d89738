//! The flags of `review` and `score`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::cli::args::{View, parse_var};
use crate::engine::Reason;
use crate::executor::Reviewer;
use crate::tables::Encoding;
use crate::task::parse_share;

#[derive(Subcommand)]
pub enum Review {
    /// List the items that need a person, with the candidates to pick from
    List {
        /// Only the items with this reason; may be repeated
        #[arg(long, value_delimiter = ',')]
        reason: Vec<Reason>,
        #[command(flatten)]
        view: View,
    },
    /// Take items as good without proof, or correct them; they are exported as ACCEPTED
    #[command(visible_alias = "correct")]
    Accept {
        #[command(flatten)]
        items: Items,
        #[command(flatten)]
        values: Values,
    },
    /// Take items as bad, or refuse their drafts
    Reject(Items),
    /// Allow drafted writes; `resume` then makes them
    Approve(Items),
    /// Give items a fresh set of attempts; `resume` then makes them
    Retry(Items),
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
    /// Put items back as they stood before the last decision on them
    TakeBack(Named),
    /// Draw a random share of the verified items, and list those still to be looked at
    Sample(SampleArgs),
    /// Say that verified items are right
    Right(Named),
    /// Say that verified items are wrong; they then need a person
    Wrong(Named),
}

#[derive(Args)]
pub struct Items {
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
    /// The item's seq when you looked at it; if it has changed since, nothing is decided
    #[arg(long, value_name = "N", conflicts_with = "all")]
    pub seq: Option<u32>,
    #[command(flatten)]
    pub signer: Signer,
}

#[derive(Args)]
pub struct Named {
    /// The items' keys
    #[arg(value_name = "KEY", required = true)]
    keys: Vec<String>,
    /// The item's seq when you looked at it; if it has changed since, nothing is decided
    #[arg(long, value_name = "N")]
    seq: Option<u32>,
    #[command(flatten)]
    signer: Signer,
}

impl From<Named> for Items {
    fn from(Named { keys, seq, signer }: Named) -> Self {
        Self { keys, all: false, reason: Vec::new(), same_cause: false, seq, signer }
    }
}

#[derive(Args)]
pub struct Values {
    /// An output's right value, or nothing for null; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_var)]
    pub set: Vec<(String, String)>,
    /// Take the values of this candidate, by its number in `review list`
    #[arg(long, value_name = "N")]
    pub pick: Option<NonZeroUsize>,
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
    pub fn reviewer(&self) -> Reviewer {
        Reviewer::new(self.by.clone(), self.why.clone())
    }
}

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
    pub signer: Signer,
    #[command(flatten)]
    pub view: View,
}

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
    pub signer: Signer,
    #[command(flatten)]
    pub view: View,
}
