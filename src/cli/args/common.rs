//! The flags that several commands share.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use crate::store::{DEFAULT_STORE, RunId};

#[derive(Args)]
#[command(next_help_heading = "For every command")]
pub struct Global {
    /// The folder that holds runs and evidence
    #[arg(long, global = true, value_name = "DIR", env = "COUNTERFOIL_STORE", default_value = DEFAULT_STORE)]
    pub store: PathBuf,
    /// Whether the user named the store, by the flag or its variable.
    #[arg(skip)]
    pub store_is_named: bool,
    /// The run to start, resume or read [default: a new run, or the latest]
    #[arg(long, short, global = true, value_name = "ID")]
    pub run_id: Option<RunId>,
    /// Show no progress, only warnings and results
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// How progress, warnings and errors are written to standard error
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        env = "COUNTERFOIL_LOG_FORMAT",
        default_value = "text"
    )]
    pub log_format: Format,
}

#[derive(Args)]
pub struct View {
    /// For people, or for programs
    #[arg(long, default_value = "text")]
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}
