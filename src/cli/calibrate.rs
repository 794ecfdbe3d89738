//! `calibrate` and `verify`: measuring a judge, and acting as one.

use std::path::{Path, PathBuf};

use clap::Subcommand;

use super::args::{Global, ReviewerArgs, Vars, View};
use super::exit::{CliError, CliResult};
use super::{block_on, console, render};
use crate::actions::judge::{CriterionFinding, JudgeFindings};
use crate::assurance::{Calibration, ExampleResult};
use crate::error::Error;
use crate::report::Rate;
use crate::review::{self, FindingsForm};
use crate::tables;

/// The commands for judges.
#[derive(Subcommand)]
pub enum Command {
    /// Run a judge over labelled examples, and count its false positives and negatives
    Calibrate {
        /// A task file, or the name of a bundled task
        task: PathBuf,
        /// A table with the column `label`, and one for each thing that the judge is shown
        #[arg(long, value_name = "FILE")]
        examples: PathBuf,
        /// The encoding of a text file, such as windows-1252 [default: UTF-8]
        #[arg(long, value_name = "NAME")]
        encoding: Option<tables::Encoding>,
        /// The judge's stage [default: the task's only judge]
        #[arg(long, value_name = "NAME")]
        stage: Option<String>,
        #[command(flatten)]
        vars: Vars,
        #[command(flatten)]
        view: View,
    },
    /// Print the review package that waits for a person, or record that person's findings
    Verify {
        /// The item's key
        #[arg(allow_hyphen_values = true)]
        key: String,
        /// The printed package, with its `findings` filled in
        #[arg(long, value_name = "FILE")]
        findings: Option<PathBuf>,
        #[command(flatten)]
        reviewer: ReviewerArgs,
    },
}

pub fn dispatch(global: &Global, command: Command) -> CliResult {
    match command {
        Command::Calibrate { task, examples, encoding, stage, vars, view } => block_on(async {
            let task = vars.load(&task)?;
            let encoding = encoding.unwrap_or_default();
            let found = Calibration::run(&task, stage.as_deref(), &examples, encoding).await?;
            console::answer(view.format, &found, describe)
        }),
        Command::Verify { key, findings: None, .. } => print_package(global, &key),
        Command::Verify { key, findings: Some(file), reviewer } => {
            let store = global.existing_store()?;
            let run = store.find_run(global.run())?.id;
            let (findings, reviewer) = (read_findings(&file)?, reviewer.get());
            let verdict = review::give_findings(&store, Some(&run), &key, findings, &reviewer)?;
            let next = render::command(global, "resume", &run);
            console::print(&format!("Recorded the answer {}. To resume: {next}", verdict.answer))
        }
    }
}

fn print_package(global: &Global, key: &str) -> CliResult {
    let package = review::awaited_package(&global.read_store()?, global.run(), key)?;
    let blanks =
        package.criteria.iter().map(|it| CriterionFinding::unclear(&it.name, String::new()));
    let findings = JudgeFindings { findings: blanks.collect(), lacked: Vec::new() };
    console::print_json(&FindingsForm { findings, package: Some(package) })
}

fn read_findings(file: &Path) -> Result<FindingsForm, CliError> {
    let text = std::fs::read(file).and_then(|bytes| tables::decode_text(&bytes));
    let text = text.map_err(|cause| CliError::at(file, "read", &cause))?;
    let findings = serde_json::from_str(&text);
    Ok(findings.map_err(|cause| Error::Usage(format!("{}: {cause}", file.display())))?)
}

fn describe(found: &Calibration) -> String {
    let row = |name: &str, rate: &Rate, among: &str| {
        let range = rate.low.zip(rate.high).map(|(low, high)| {
            format!("{:.0}% to {:.0}%, at 95% confidence", low * 100.0, high * 100.0)
        });
        let count = format!("{} of {} {among}", rate.count, rate.of);
        vec![name.to_owned(), count, range.unwrap_or_default()]
    };
    let rates = render::table([
        row("false yes", &found.false_yes, "labelled no"),
        row("false no", &found.false_no, "labelled yes"),
        row("unclear", &found.unclear, "examples"),
        row("right", &found.right, "examples"),
    ]);
    let mut missed = String::new();
    for ExampleResult { row, label, answer, detail } in &found.examples {
        if answer != label {
            missed +=
                &format!("\n  row {row}: labelled {label}, answered {answer}\n      {detail}");
        }
    }
    let cost = found.cost.as_ref().map(|cost| format!("\nCost: {cost}\n")).unwrap_or_default();
    format!("The judge {}, which is {}:\n\n{rates}{cost}{missed}", found.stage, found.verifier)
}
