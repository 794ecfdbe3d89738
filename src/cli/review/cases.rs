//! `cases`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::cli::args::{Global, View, parse_var};
use crate::cli::exit::{CliError, Exit};
use crate::cli::{console, render};
use crate::review;
use crate::review::cases::{Expectation, RegressionResult, run_cases};
use crate::store::Store;

#[derive(Subcommand)]
pub enum Cases {
    /// Write an item and its evidence as a case, in plain files
    Add {
        /// The item's key
        #[arg(allow_hyphen_values = true)]
        key: String,
        /// It should be verified, with this output; may be repeated [default: what came of the item]
        #[arg(long, value_name = "NAME=VALUE", value_parser = parse_var)]
        expect: Vec<(String, String)>,
        /// It should go to a person
        #[arg(long, conflicts_with = "expect")]
        needs_human: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Run a task's cases, with no network
    Run {
        /// A task file, or the name of a bundled task
        task: PathBuf,
        /// Replace a variable in every case; may be repeated
        #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_var)]
        vars: Vec<(String, String)>,
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        view: View,
    },
}

#[derive(Args)]
pub struct Place {
    /// The folder of cases, which holds one for each task
    #[arg(long, value_name = "DIR", default_value = "cases")]
    dir: PathBuf,
}

pub fn cases(global: &Global, command: Cases) -> Result<Exit, CliError> {
    match command {
        Cases::Add { key, expect, needs_human, place } => {
            let expectation = match (needs_human, expect.is_empty()) {
                (true, _) => Expectation::NeedsHuman,
                (false, true) => Expectation::AsDecided,
                (false, false) => Expectation::Outputs(expect.into_iter().collect()),
            };
            let store = Store::open_for_reading(&global.store)?;
            let (path, expected) = review::cases::save_case(
                &store,
                global.run_id.as_ref(),
                &key,
                &place.dir,
                expectation,
            )?;
            console::print(&format!("Wrote {}, which expects {expected}.", path.display()))
        }
        Cases::Run { task, vars, place, view } => {
            let results = run_cases(&task, &vars, &place.dir)?;
            console::answer(view.format, &results, |results| describe(results))?;
            Ok(if results.iter().all(|result| result.passed) {
                Exit::Success
            } else {
                Exit::NeedsPerson
            })
        }
    }
}

fn describe(results: &[RegressionResult]) -> String {
    let lines = results.iter().map(|result| match &result.problem {
        None => format!("  pass  {}\n", result.case.display()),
        Some(problem) => format!("  FAIL  {}\n        {problem}\n", result.case.display()),
    });
    let passed = results.iter().filter(|result| result.passed).count();
    format!(
        "{}\n{passed} of {} passed.",
        lines.collect::<String>(),
        render::count(results.len(), "case")
    )
}
