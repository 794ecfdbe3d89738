//! The commands and their flags.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Parser, Subcommand, ValueEnum};
use url::Url;

use super::args::{ExecutionArgs, Global, TaskArgs, View};
use super::compare::{CompareArgs, DiffArgs};
use super::review::{Cases, FailuresArgs, LessonsArgs, RecheckArgs, Review, ScoreArgs};
use super::{assure, calibrate, cluster, gate, serve, undo};
use crate::engine::{Reason, Status};
use crate::store::RunId;
use crate::tables;
use crate::task::parse_duration;

const FIRST_STEPS: &str =
    "Start with `counterfoil demo`, or `counterfoil run prices --input urls.csv`.";

/// The whole command line.
#[derive(Parser)]
#[command(version, about, after_help = FIRST_STEPS)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

/// Every command. `help.rs` groups them for `--help`.
#[derive(Subcommand)]
pub enum Command {
    /// Run two nights of the price job on built-in shops, with a crash, and open the page
    Demo {
        /// Use shops whose prices need scripts, and a real browser
        #[arg(long)]
        browser: bool,
    },
    /// Write a bundled task to a file, for you to edit
    Init {
        /// The bundled task: prices, prices-browser, match-cheapest, reprice, intake, deploy-smoke, fix-tests or publish
        name: String,
        /// Where to write it [default: NAME.toml]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Validate a task and its inputs
    Check {
        #[command(flatten)]
        task: TaskArgs,
        #[command(flatten)]
        view: View,
    },
    /// Start a run, or resume the one that --run-id names
    Run {
        #[command(flatten)]
        task: TaskArgs,
        /// Show every write without making it; for a task that only reads, send nothing
        #[arg(long)]
        dry_run: bool,
        /// When resuming, let the input's new rows join the run
        #[arg(long, conflicts_with = "dry_run")]
        add_rows: bool,
        /// Go on from this run under the task and input as they are now, keeping the work done
        #[arg(long, value_name = "RUN", conflicts_with = "dry_run")]
        from: Option<RunId>,
        #[command(flatten)]
        execution: ExecutionArgs,
    },
    /// Resume a run from each item's last good step
    Resume(ExecutionArgs),
    /// Retry the items that need a person
    Retry {
        /// Only the items with this reason; may be repeated
        #[arg(long, value_delimiter = ',')]
        reason: Vec<Reason>,
        /// Start again at this read or idempotent stage, even where it had finished
        #[arg(long, value_name = "STAGE")]
        from: Option<String>,
        #[command(flatten)]
        execution: ExecutionArgs,
    },
    /// Accept, correct, reject, approve or retry items, and spot-check verified ones
    #[command(subcommand)]
    Review(Review),
    /// List, forget, export or import what answers have taught about shops
    Lessons(LessonsArgs),
    /// Compare a run's verified items with an answer key
    Score(ScoreArgs),
    /// Run the checks again on saved evidence, or change the criteria of a run
    Recheck(RecheckArgs),
    /// List false successes, escapes and escalations across runs, grouped by cause
    Failures(FailuresArgs),
    /// Save failed items as regression cases for their task, and run them offline
    #[command(subcommand)]
    Cases(Cases),
    /// Undo a run's writes, the latest first
    Undo(undo::UndoArgs),
    /// Serve the review page on this machine
    Serve(serve::ServeArgs),
    /// List the runs in the store
    Runs(View),
    /// Show a run's counts, rates and causes
    Report {
        /// [default: by the output's extension, or else text]
        #[arg(long)]
        format: Option<ReportFormat>,
        /// The file to write [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Write a run's results, one row for each item
    Export {
        /// [default: by the output's extension, or else csv]
        #[arg(long)]
        format: Option<tables::Format>,
        /// The file to write [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Only the items with this status; may be repeated
        #[arg(long, ignore_case = true, value_delimiter = ',')]
        status: Vec<Status>,
    },
    /// Set each product of a catalogue against its cheapest rival
    Compare(CompareArgs),
    /// List the alerts that a run has raised
    Alerts(View),
    /// Show one item's steps, evidence and findings
    Show {
        /// The item's key, such as its URL
        #[arg(allow_hyphen_values = true)]
        key: String,
        #[command(flatten)]
        view: View,
    },
    /// Print one piece of evidence
    Evidence {
        /// Its hash, or the start of it
        hash: String,
        /// The file to write [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Show what changed since each item's last known value, or between two runs
    Diff(DiffArgs),
    /// Show one item's result in every run
    History {
        /// The item's key, such as its URL
        #[arg(allow_hyphen_values = true)]
        key: String,
        #[command(flatten)]
        view: View,
    },
    /// Run the product reader on a saved page, and print the result as JSON
    Extract {
        /// The page's HTML
        file: PathBuf,
        /// The address that it was saved from
        #[arg(long)]
        url: Url,
        /// The page's encoding, such as windows-1252 [default: the one that it declares, or UTF-8]
        #[arg(long, value_name = "NAME")]
        encoding: Option<tables::Encoding>,
    },
    #[command(flatten)]
    Assure(assure::Command),
    #[command(flatten)]
    Calibrate(calibrate::Command),
    #[command(flatten)]
    Gate(gate::Command),
    #[command(flatten)]
    Cluster(cluster::Command),
    /// Check the journal and every piece of evidence
    Fsck {
        /// Save what is sound in a damaged store, and hand the other items to a person
        #[arg(long)]
        repair: bool,
        #[command(flatten)]
        view: View,
    },
    /// Copy the store to a folder while runs go on; a later backup copies only what is new
    Backup {
        /// An empty folder, or an earlier backup of this store
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        view: View,
    },
    /// Remove old runs, and evidence that no run uses
    Gc {
        /// Remove all but each task's latest N runs
        #[arg(long, value_name = "N")]
        keep: Option<usize>,
        /// Remove runs older than this, such as 90d
        #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
        /// Show what would be removed, and remove nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        view: View,
    },
    /// Serve a practice API and site on this machine, for the bundled tasks and trials
    Sandbox {
        /// The port on 127.0.0.1; 0 takes any free one
        #[arg(long, default_value_t = 8717)]
        port: u16,
        /// How long a token lasts
        #[arg(long, value_name = "TIME", default_value = "60s", value_parser = parse_duration)]
        token_life: Duration,
        /// How many requests it answers in a second
        #[arg(long, value_name = "N", default_value_t = 200)]
        rate: u32,
    },
    /// Show which programs are installed, and how to get the rest
    Doctor,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// The formats of `report`.
#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    /// For a terminal
    Text,
    /// For programs
    Json,
    /// One self-contained page, to share
    Html,
    /// For CI, with a test case for each item
    Junit,
}

impl ReportFormat {
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "json" => Some(Self::Json),
            "html" | "htm" => Some(Self::Html),
            "xml" => Some(Self::Junit),
            _ => None,
        }
    }
}
