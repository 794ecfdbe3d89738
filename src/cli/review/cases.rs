//! `cases`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::cli::args::{Global, View, parse_var};
use crate::cli::exit::{CliResult, Exit};
use crate::cli::{console, render};
use crate::review::cases::{CaseKind, RegressionResult, run_cases, save_case};

/// The subcommands of `cases`.
#[derive(Subcommand)]
pub enum Cases {
    /// Write an item and its evidence as a case, in plain files
    Add {
        /// The item's key
        #[arg(allow_hyphen_values = true)]
        key: String,
        /// It should be verified, with this output; may be repeated [default: the item's result]
        #[arg(long, value_name = "NAME=VALUE", value_parser = parse_var)]
        expect: Vec<(String, String)>,
        /// It should go to a person
        #[arg(long, conflicts_with = "expect")]
        needs_human: bool,
        #[command(flatten)]
        folder: FolderArgs,
    },
    /// Run a task's cases, with no network
    Run {
        /// A task file, or the name of a bundled task
        task: PathBuf,
        /// Replace a variable in every case; may be repeated
        #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_var)]
        vars: Vec<(String, String)>,
        #[command(flatten)]
        folder: FolderArgs,
        #[command(flatten)]
        view: View,
    },
}

#[derive(Args)]
pub struct FolderArgs {
    /// The folder of cases, which holds one for each task
    #[arg(long, value_name = "DIR", default_value = "cases")]
    dir: PathBuf,
}

pub fn cases(global: &Global, command: Cases) -> CliResult {
    match command {
        Cases::Add { key, expect, needs_human, folder } => {
            let expectation = match (needs_human, expect.is_empty()) {
                (true, _) => CaseKind::NeedsHuman,
                (false, true) => CaseKind::AsDecided,
                (false, false) => CaseKind::Outputs(expect.into_iter().collect()),
            };
            let store = global.read_store()?;
            let (path, expected) = save_case(&store, global.run(), &key, &folder.dir, expectation)?;
            console::print(&format!("Wrote {}, which expects {expected}.", path.display()))
        }
        Cases::Run { task, vars, folder, view } => {
            let results = run_cases(&task, &vars, &folder.dir)?;
            console::answer(view.format, &results, |results| describe(results))?;
            Ok(Exit::finished(results.iter().all(|result| result.passed)))
        }
    }
}

fn describe(results: &[RegressionResult]) -> String {
    let lines = results.iter().map(|result| match &result.problem {
        None => format!("  pass  {}\n", result.case.display()),
        Some(problem) => format!("  FAIL  {}\n        {problem}\n", result.case.display()),
    });
    let passed = results.iter().filter(|result| result.passed).count();
    let cases = render::count(results.len(), "case");
    format!("{}\n{passed} of {cases} passed.", lines.collect::<String>())
}
