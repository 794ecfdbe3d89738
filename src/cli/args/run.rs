//! The flags that name a task, and those that apply to one execution of its run.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use url::Url;

use super::{ClusterArgs, Vars, View};
use crate::error::Error;
use crate::runner::Options;
use crate::tables::Encoding;
use crate::task::{MAX_CONCURRENCY, Task, parse_duration};
use crate::time::{Timestamp, format_duration, until_clock_time};

/// The flags that name a task and its input.
#[derive(Args)]
pub struct TaskArgs {
    /// A task file, or the name of a bundled task such as prices
    pub task: PathBuf,
    /// The items: CSV, xlsx, JSON, JSONL or a list of URLs; - reads standard input
    #[arg(long, short, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// The sheet of a workbook to read
    #[arg(long, value_name = "NAME")]
    pub sheet: Option<String>,
    /// The encoding of a text input, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<Encoding>,
    #[command(flatten)]
    vars: Vars,
}

/// The flags that may differ between a run and its resumes.
#[derive(Args)]
pub struct ExecutionArgs {
    /// How many items to work on at once
    #[arg(long, value_name = "N", value_parser = parallelism())]
    pub concurrency: Option<usize>,
    /// How many requests go to one host at once
    #[arg(long, value_name = "N", value_parser = parallelism())]
    pub per_host: Option<usize>,
    /// The time between requests to one host, such as 500ms
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub delay: Option<Duration>,
    /// How long to wait for a host that is down; 0 counts its failures as attempts
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub outage: Option<Duration>,
    /// Work on N items, and leave the rest for a resume
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub limit: Option<usize>,
    /// Stop after a time such as 6h, or at a local time such as 06:30; the run can be resumed
    #[arg(long, value_name = "TIME", value_parser = parse_deadline)]
    pub deadline: Option<Duration>,
    /// A shell command to run when the run ends; it gets the report as JSON on standard input
    #[arg(long, value_name = "COMMAND")]
    pub on_end: Option<String>,
    /// An address to post the report to when the run ends
    #[arg(long, value_name = "URL")]
    pub webhook: Option<Url>,
    /// Use this WebDriver server in place of a local Chromium
    #[arg(long, value_name = "URL")]
    pub webdriver: Option<Url>,
    /// Accept that some constraints cannot be enforced through --webdriver
    #[arg(long, requires = "webdriver")]
    pub allow_unenforced: bool,
    /// Repeat the `once` writes that earlier runs made
    #[arg(long)]
    pub repeat_once: bool,
    /// Take a renamed task, stage or key to make new writes, and repeat no others
    #[arg(long)]
    pub new_writes: bool,
    /// Limit the whole run's agents and judges, such as usd=20 or turns=500; may be repeated
    #[arg(long, value_name = "KIND=AMOUNT")]
    pub budget: Vec<String>,
    #[command(flatten)]
    pub view: View,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

impl ExecutionArgs {
    /// Those of the flags that set the pace, each after a space.
    pub fn pacing_flags(&self) -> String {
        let time = |duration| format_duration(duration).replace(' ', "");
        let flags = [
            self.concurrency.map(|count| format!(" --concurrency {count}")),
            self.per_host.map(|count| format!(" --per-host {count}")),
            self.delay.map(|delay| format!(" --delay {}", time(delay))),
            self.outage.map(|outage| format!(" --outage {}", time(outage))),
        ];
        flags.into_iter().flatten().collect()
    }
}

impl TaskArgs {
    /// Adds the options that say where the items are and how to read them.
    pub fn with_input(&self, options: Options) -> Options {
        Options {
            input: self.input.clone(),
            sheet: self.sheet.clone(),
            encoding: self.encoding.map(|encoding| encoding.name().to_owned()),
            ..options
        }
    }

    pub fn load(&self) -> Result<Task, Error> {
        self.vars.load(&self.task)
    }
}

pub fn parallelism() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=MAX_CONCURRENCY as u64)
}

fn parse_deadline(text: &str) -> Result<Duration, String> {
    let timestamp = || Timestamp::parse_rfc3339(text).map(|then| Timestamp::now().until(then));
    until_clock_time(text).or_else(timestamp).map_or_else(|| parse_duration(text), Ok)
}
