//! `calibrate` and `verify`: trying a judge, and being one.

use std::path::{Path, PathBuf};

use clap::Subcommand;

use super::args::{Global, Vars, View};
use super::exit::{CliError, Exit};
use super::review::Signer;
use super::{block_on, console, render};
use crate::actions::judge::{CriterionFinding, JudgeFindings};
use crate::assurance::Calibration;
use crate::error::Error;
use crate::report::Rate;
use crate::store::Store;
use crate::{review, tables};

#[derive(Subcommand)]
pub enum Command {
    /// Run a judge over labelled examples, and count its false yeses and false noes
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
    /// Print the review package that waits for a person, or give the findings on it
    Verify {
        /// The item's key
        #[arg(allow_hyphen_values = true)]
        key: String,
        /// The printed package, with its `findings` filled in
        #[arg(long, value_name = "FILE")]
        findings: Option<PathBuf>,
        #[command(flatten)]
        signer: Signer,
    },
}

pub fn dispatch(global: &Global, command: Command) -> Result<Exit, CliError> {
    match command {
        Command::Calibrate { task, examples, encoding, stage, vars, view } => block_on(async {
            let task = vars.load(&task)?;
            let encoding = encoding.unwrap_or_default();
            let found = Calibration::run(&task, stage.as_deref(), &examples, encoding).await?;
            console::answer(view.format, &found, describe)
        }),
        Command::Verify { key, findings: None, .. } => print_package(global, &key),
        Command::Verify { key, findings: Some(file), signer } => {
            let store = Store::open_existing(&global.store)?;
            let run = store.find_run(global.run_id.as_ref())?.id;
            let verdict = review::give_findings(
                &store,
                Some(&run),
                &key,
                read_findings(&file)?,
                &signer.reviewer(),
            )?;
            let next = render::command(global, "resume", &run);
            console::print(&format!("Recorded the answer {}. To go on: {next}", verdict.answer))
        }
    }
}

fn print_package(global: &Global, key: &str) -> Result<Exit, CliError> {
    #[derive(serde::Serialize)]
    struct Form<P> {
        #[serde(flatten)]
        findings: JudgeFindings,
        package: P,
    }
    let package = review::awaited_package(
        &Store::open_for_reading(&global.store)?,
        global.run_id.as_ref(),
        key,
    )?;
    let blanks = package
        .criteria
        .iter()
        .map(|criterion| CriterionFinding::unclear(&criterion.name, String::new()));
    console::print_json(&Form {
        findings: JudgeFindings { findings: blanks.collect(), lacked: Vec::new() },
        package,
    })
}

fn read_findings(file: &Path) -> Result<JudgeFindings, CliError> {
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
        vec![
            name.to_owned(),
            format!("{} of {} {among}", rate.count, rate.of),
            range.unwrap_or_default(),
        ]
    };
    let rates = render::table([
        row("false yes", &found.false_yes, "labelled no"),
        row("false no", &found.false_no, "labelled yes"),
        row("unclear", &found.unclear, "examples"),
        row("right", &found.right, "examples"),
    ]);
    let missed = found.examples.iter().filter(|it| it.answer != it.label);
    let missed: String = missed
        .map(|it| {
            format!(
                "\n  row {}: labelled {}, answered {}\n      {}",
                it.row, it.label, it.answer, it.detail
            )
        })
        .collect();
    let cost = found.cost.as_ref().map(|cost| format!("\nCost: {cost}\n")).unwrap_or_default();
    format!("The judge {}, which is {}:\n\n{rates}{cost}{missed}", found.stage, found.verifier)
}
