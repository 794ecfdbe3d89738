//! `audit` and `trial`.

mod table;

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

use super::args::{Global, Vars, View};
use super::exit::{CliResult, Exit};
use super::{block_on, console, render};
use crate::assurance::{Audit, CaseResult, Trial, TrialResult};
use crate::error::Error;
use crate::report::Rate;
use crate::text::hint;

/// The commands that test a task.
#[derive(Subcommand)]
pub enum Command {
    /// Show how a task can fail and what would catch that, and find the gaps
    Audit {
        /// A task file, or the name of a bundled task such as reprice
        task: PathBuf,
        #[command(flatten)]
        vars: Vars,
        /// For a terminal, a document or a program
        #[arg(long, default_value = "text")]
        format: TableFormat,
    },
    /// Run test cases several times each in a sandbox, and report pass^k
    Trial {
        /// The file of cases, which names the task
        file: PathBuf,
        /// How many times each case is run
        #[arg(short, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=10_000))]
        k: u32,
        /// Only the case of this name; may be repeated
        #[arg(long = "case", value_name = "NAME")]
        cases: Vec<String>,
        #[command(flatten)]
        vars: Vars,
        #[command(flatten)]
        view: View,
    },
}

/// The formats of `audit`.
#[derive(Clone, Copy, ValueEnum)]
pub enum TableFormat {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

pub fn dispatch(global: &Global, command: Command) -> CliResult {
    match command {
        Command::Audit { task, vars, format } => {
            let task = vars.load(&task)?;
            let audit = Audit::of(&task);
            match format {
                TableFormat::Text => console::print(&table::text(&audit))?,
                TableFormat::Markdown => console::print(&table::markdown(&audit))?,
                TableFormat::Json => console::print_json(&audit)?,
            };
            Ok(Exit::finished(audit.passed))
        }
        Command::Trial { file, k, cases, vars, view } => block_on(async {
            let trial = select_cases(Trial::load(&file, &vars.given)?, &cases)?;
            let result = trial.run(k, &global.store.join("trials")).await?;
            console::answer(view.format, &result, trial_text)?;
            Ok(Exit::finished(result.cases.iter().all(|case| case.passed)))
        }),
    }
}

fn select_cases(mut trial: Trial, names: &[String]) -> Result<Trial, Error> {
    let known = || trial.cases.iter().map(|case| &case.name);
    if let Some(name) = names.iter().find(|name| !known().any(|known| known == *name)) {
        let hint = hint(name, known());
        return Err(Error::Usage(format!("the trial has no case `{name}`; {hint}")));
    }
    trial.cases.retain(|case| names.is_empty() || names.contains(&case.name));
    Ok(trial)
}

fn trial_text(result: &TrialResult) -> String {
    let TrialResult { task, k, cases, .. } = result;
    let rate = |name: String, rate: Rate, meaning: &str| {
        let share = format!("{:5.1}%", rate.rate.unwrap_or_default() * 100.0);
        vec![name, share, format!("{} of {} {meaning}", rate.count, rate.of)]
    };
    let verdicts = cases.iter().map(|case| {
        let verdict = if case.passed { "pass" } else { "FAIL" };
        vec![verdict.to_owned(), format!("{} of {k}", case.passes), case.name.clone()]
    });
    let rates = [
        rate(format!("pass^{k}"), result.pass_k, "cases passed every time"),
        rate("pass rate".to_owned(), result.pass_rate, "runs passed"),
    ];
    format!(
        "Trial of {task}: {}, {} each.\n\n{}\n{}{}",
        render::count(cases.len(), "case"),
        render::count(k, "run"),
        render::table(verdicts),
        render::table(rates),
        cases.iter().map(failures).collect::<String>()
    )
}

fn failures(case: &CaseResult) -> String {
    const FAILURES_SHOWN: usize = 3;
    let mut text = String::new();
    for failure in case.failures.iter().take(FAILURES_SHOWN) {
        text += &format!("\n{}, run {}\n", case.name, failure.run);
        text += &render::indented(&failure.problems);
        let store = render::quote(&failure.store.to_string_lossy());
        text += &format!("  counterfoil show {} --store {store}\n", render::quote(&failure.key));
    }
    if let more @ 1.. = case.failures.len().saturating_sub(FAILURES_SHOWN) {
        text += &format!("\n{}: and {more} more; --format json lists them all\n", case.name);
    }
    text
}
