//! `lessons`, and what a decision did to them.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};

use crate::cli::args::{Global, View};
use crate::cli::exit::{CliError, CliResult, Exit};
use crate::cli::{console, render};
use crate::error::Error;
use crate::executor::Reviewer;
use crate::review::{self, LessonSummary, Taught};
use crate::store::Store;
use crate::{atomic_file, tables};

/// The flags of `lessons`.
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct LessonsArgs {
    #[command(subcommand)]
    command: Option<LessonsCommand>,
    /// Only the lessons of the task with this name
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    #[command(flatten)]
    view: View,
}

#[derive(Subcommand)]
enum LessonsCommand {
    /// Forget a lesson; what it has read so far stays as it is
    Forget {
        /// The lesson's ID, or the start of it
        id: String,
    },
    /// Write the lessons that apply as JSON
    Export {
        /// The file to write [default: standard output]
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Only the lessons of the task with this name
        #[arg(long, value_name = "NAME")]
        task: Option<String>,
    },
    /// Add the lessons in a file that `lessons export` wrote
    Import {
        /// The file, or - for standard input
        file: PathBuf,
    },
}

pub fn lessons(global: &Global, args: LessonsArgs) -> CliResult {
    let reviewer = Reviewer::new(None, None);
    match args.command {
        None => {
            let lessons = review::lessons(&global.read_store()?, args.task.as_deref())?;
            console::answer(args.view.format, &lessons, |lessons| list(lessons))
        }
        Some(LessonsCommand::Forget { id }) => {
            let lesson = review::forget_lesson(&global.existing_store()?, &id, &reviewer)?;
            console::print(&format!("Forgot the lesson {}.", describe(&lesson)))
        }
        Some(LessonsCommand::Export { output, task }) => {
            let text = review::export_lessons(&global.read_store()?, task.as_deref())?;
            let Some(path) = output.filter(|path| path != Path::new("-")) else {
                return console::print_bytes(text.as_bytes());
            };
            let written = atomic_file::draft_with(&path, text)
                .and_then(|draft| atomic_file::replace(draft, &path));
            written.map_err(|cause| CliError::at(&path, "write", &cause))?;
            tracing::info!("wrote the lessons to {}", path.display());
            Ok(Exit::Success)
        }
        Some(LessonsCommand::Import { file }) => {
            let text = read(&file).map_err(|cause| CliError::at(&file, "read", &cause))?;
            let (store, name) = (Store::open(&global.store)?, file.display().to_string());
            let new = review::import_lessons(&store, &name, &text, &reviewer)?;
            let lines = render::indented(new.iter().map(describe));
            console::print(&format!(
                "Imported {}.\n{lines}",
                render::count(new.len(), "new lesson")
            ))
        }
    }
}

fn read(file: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    match file == Path::new("-") {
        true => drop(std::io::copy(&mut std::io::stdin(), &mut bytes)?),
        false => bytes = std::fs::read(file)?,
    }
    tables::decode_text(&bytes)
}

fn list(lessons: &[LessonSummary]) -> String {
    if lessons.is_empty() {
        return "There are no lessons. `review accept KEY --pick N --teach` makes one.".to_owned();
    }
    let rows = lessons.iter().map(|it| {
        let wrong = it.found_wrong.first().map(|wrong| {
            format!("; SUSPENDED, because {} was found wrong in {}", wrong.key, wrong.run_id)
        });
        let says = format!("{}{}", it.says, wrong.unwrap_or_default());
        let taught = format!("{:.10} by {}", it.at, it.by);
        vec![it.id.to_string(), it.task.clone(), it.subject.clone(), taught, says]
    });
    render::headed_table(&["ID", "TASK", "FOR", "TAUGHT", "LESSON"], rows)
}

fn describe(LessonSummary { id, subject, says, .. }: &LessonSummary) -> String {
    format!("{id}: for {subject}, {says}")
}

/// What a decision has done to lessons, or would do.
pub fn effects(taught: &Taught) -> String {
    let mut text = String::new();
    for lesson in &taught.learnt {
        text += &format!("The lesson {}.\n", describe(lesson));
    }
    if !taught.learnt.is_empty() {
        let settled = render::count(taught.settled, "other waiting item");
        let such_as = if taught.settled > taught.examples.len() { ", such as" } else { "" };
        text += &format!(
            "It settles {settled}{such_as}{}\n",
            if taught.settled > 0 { ":" } else { "." }
        );
        let row = |key: &str, output| vec![key.to_owned(), render::outputs(key, output)];
        text += &render::table(taught.examples.iter().map(|it| row(&it.key, &it.output)));
    }
    if taught.reopened > 0 {
        let items = render::count(taught.reopened, "more item");
        text += &format!("{items} can now be read, and will be finished by `resume`.\n");
    }
    for lesson in &taught.stopped {
        text += &format!("No longer applies: the lesson {}.\n", describe(lesson));
    }
    if !taught.stopped.is_empty() {
        let (here, elsewhere) = (taught.unverified, taught.in_other_runs);
        text += &format!(
            "What it read was rechecked: {here} in this run and {elsewhere} in others are no longer verified.\n"
        );
    }
    text
}

/// Shows what an answer would teach, and asks whether to go on.
pub fn confirm(taught: &Taught) -> Result<bool, Error> {
    console::note(&format!("{}Save it? [Y/n]", effects(taught)));
    let mut line = String::new();
    let is_answered = std::io::stdin().read_line(&mut line)? > 0;
    Ok(is_answered && matches!(line.trim().to_lowercase().as_str(), "" | "y" | "yes"))
}
