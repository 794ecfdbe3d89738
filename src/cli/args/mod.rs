//! The flags that several commands share.

mod cluster;
mod run;
mod values;

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

pub use self::cluster::ClusterArgs;
pub use self::run::{ExecutionArgs, TaskArgs, parallelism};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::runner::up_to_date;
use crate::store::{DEFAULT_STORE, RunId, Store};
use crate::task::Task;

/// The flags that every command takes.
#[derive(Args)]
#[command(next_help_heading = "For every command")]
pub struct Global {
    /// The folder that holds runs and evidence
    #[arg(long, global = true, value_name = "DIR", env = "COUNTERFOIL_STORE", default_value = DEFAULT_STORE)]
    pub store: PathBuf,
    /// Whether the user named the store, by the flag or its variable.
    #[arg(skip)]
    pub store_is_named: bool,
    /// The task whose latest run is meant.
    #[arg(skip)]
    pub task: Option<String>,
    /// The run to start, resume or read [default: a new run, or the latest]
    #[arg(long, short, global = true, value_name = "ID")]
    pub run_id: Option<RunId>,
    /// Show no progress, only warnings and results
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// How progress, warnings and errors are written to standard error
    #[arg(long, global = true, value_name = "FORMAT")]
    #[arg(env = "COUNTERFOIL_LOG_FORMAT", default_value = "text")]
    pub log_format: Format,
}

impl Global {
    pub fn run(&self) -> Option<&RunId> {
        self.run_id.as_ref()
    }

    pub fn read_store(&self) -> Result<Store, Error> {
        Ok(Store::open_for_reading(&self.store)?)
    }

    /// Opens the store for writing, and does not create it.
    pub fn existing_store(&self) -> Result<Store, Error> {
        Ok(up_to_date(Store::open_existing(&self.store)?)?)
    }
}

/// The `--format` flag.
#[derive(Args)]
pub struct View {
    /// Text for people, or JSON for programs
    #[arg(long, default_value = "text")]
    pub format: Format,
}

/// How results or logs are printed.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// The `--var` flags.
#[derive(Args)]
pub struct Vars {
    /// Replace one of the task's variables; may be repeated
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_var)]
    pub given: Vec<(String, String)>,
}

impl Vars {
    /// Loads a task with these in place of its defaults.
    pub fn load(&self, task: &Path) -> Result<Task, Error> {
        Task::load_from(Path::new(""), task, self.given.iter().cloned().collect())
    }
}

pub fn parse_var(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// The flags that say who makes a decision, and why.
#[derive(Args)]
pub struct ReviewerArgs {
    /// Who decides [default: the user who is logged in]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", visible_alias = "note")]
    why: Option<String>,
}

impl ReviewerArgs {
    pub fn get(&self) -> Reviewer {
        Reviewer::new(self.by.clone(), self.why.clone())
    }
}
