//! The commands for writing and trying a task, which touch no store.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;
use url::Url;

use super::args::{Format, TaskArgs};
use super::exit::{CliError, CliResult};
use super::{console, render};
use crate::engine::{Reason, Status};
use crate::error::Error;
use crate::product::{self, Selectors};
use crate::runner::{InputPreview, Options};
use crate::tables::Encoding;
use crate::task::{Task, source};
use crate::time;
use crate::{actions, html};

/// How many items a dry run shows, unless --limit says.
const ITEMS_SHOWN: usize = 20;

pub fn init(name: &str, output: Option<PathBuf>) -> CliResult {
    let text = source::bundled(name)
        .map_err(|hint| Error::Usage(format!("there is no bundled task {name}; {hint}")))?;
    let path = output.unwrap_or_else(|| format!("{name}.toml").into());
    let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|cause| CliError::at(&path, "write", &cause))?;
    let path = render::quote(&path.to_string_lossy());
    console::print(&format!("Wrote {path}. Edit it, and then:\n  counterfoil check {path}"))
}

/// A valid task, and what is known of its input.
#[derive(Serialize)]
pub struct TaskFacts {
    pub task: String,
    pub goal: String,
    pub stages: Vec<String>,
    pub finally: Vec<String>,
    pub outputs: Vec<String>,
    /// `None` if they are not known before the run.
    pub items: Option<u64>,
    /// How many items go first to each host.
    pub hosts: IndexMap<String, u64>,
}

/// What a run would do.
#[derive(Serialize)]
pub struct DryRunResult {
    #[serde(flatten)]
    pub task: TaskFacts,
    pub actions: Vec<ItemActions>,
    pub writes: usize,
    /// Why it did not reach every item.
    pub stopped: Option<String>,
}

/// An item's writes or, in a task that makes none, its first action.
#[derive(Serialize)]
pub struct ItemActions {
    pub key: String,
    pub actions: Vec<String>,
}

impl TaskFacts {
    pub fn of(task: &Task) -> Self {
        let stages = |task: &Task| task.stages.iter().map(|stage| stage.name.clone()).collect();
        Self {
            task: task.name.clone(),
            goal: task.goal.clone(),
            stages: stages(task),
            finally: task.finally.as_deref().map(stages).unwrap_or_default(),
            outputs: task.done_when.output.iter().map(|(name, _)| name.clone()).collect(),
            items: None,
            hosts: IndexMap::new(),
        }
    }
}

pub fn check(args: &TaskArgs, format: Format) -> CliResult {
    let task = args.load()?;
    let (facts, _) = preview(&task, args, 0)?;
    console::answer(format, &facts, |facts| render::preview(&task, facts, &[]))
}

pub fn dry_run(task: &Task, args: &TaskArgs, limit: Option<usize>, format: Format) -> CliResult {
    let shown = if format == Format::Json { usize::MAX } else { ITEMS_SHOWN };
    let (facts, actions) = preview(task, args, limit.unwrap_or(shown))?;
    let result = DryRunResult { task: facts, actions, writes: 0, stopped: None };
    console::answer(format, &result, |result| {
        let preview = render::preview(task, &result.task, &result.actions);
        format!("{preview}This was a dry run: nothing was sent, run or stored.")
    })
}

fn preview(
    task: &Task,
    args: &TaskArgs,
    shown: usize,
) -> Result<(TaskFacts, Vec<ItemActions>), Error> {
    let mut actions = Vec::new();
    let options = args.with_input(Options::default());
    let preview = InputPreview::make(task, &options, |key, first_action| {
        if actions.len() < shown {
            actions.push(ItemActions { key: key.to_owned(), actions: vec![first_action()] });
        }
    })?;
    let (items, hosts) = preview.map(|it| (it.items, it.hosts.into_iter().collect())).unzip();
    Ok((TaskFacts { items, hosts: hosts.unwrap_or_default(), ..TaskFacts::of(task) }, actions))
}

#[derive(Serialize)]
struct Extraction {
    status: Status,
    reason: Option<Reason>,
    detail: Option<String>,
    name: Option<String>,
    price: Option<String>,
    currency: Option<String>,
    availability: Option<product::Availability>,
    #[serde(flatten)]
    details: product::Details,
    evidence_note: String,
    candidates: Vec<product::Candidate>,
}

pub fn extract(file: &Path, url: &Url, encoding: Option<Encoding>) -> CliResult {
    let mut bytes = Vec::new();
    let read = if file == Path::new("-") {
        std::io::stdin().read_to_end(&mut bytes)
    } else {
        File::open(file).and_then(|mut file| file.read_to_end(&mut bytes))
    };
    read.map_err(|cause| CliError::at(file, "read", &cause))?;
    let content_type = encoding.map(|encoding| format!("text/html; charset={}", encoding.name()));
    let page = html::decode(&bytes, content_type.as_deref());
    let reading = product::read(&page.text, url, &Selectors::default(), time::today());
    if let Some(encoding) = page.malformed
        && actions::is_garbled(&page.text, &reading)
    {
        let advice = "name its encoding, as in --encoding windows-1252";
        let why = format!("{} is not valid {encoding}; {advice}", file.display());
        return Err(Error::Usage(why).into());
    }
    let doubt = reading.doubt;
    let reason = doubt.as_ref().map(|doubt| actions::product_fault(doubt).final_reason());
    console::print_json(&Extraction {
        status: if doubt.is_some() { Status::NeedsHuman } else { Status::Verified },
        reason: reason.map(|reason| reason.unwrap_or(Reason::Unclear)),
        detail: doubt.map(|doubt| doubt.detail),
        name: reading.name,
        price: reading.price.map(|price| price.to_string()),
        currency: reading.currency,
        availability: reading.availability,
        details: reading.details,
        evidence_note: reading.evidence_note,
        candidates: reading.candidates,
    })
}
