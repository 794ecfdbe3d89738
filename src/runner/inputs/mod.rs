//! A task's inputs: where they come from, and the run that they are stored in.

mod change;
mod given;
mod loader;
mod preview;

use std::collections::BTreeSet;
use std::path::Path;

pub use self::change::ensure_same_input;
pub use self::given::{GivenRows, add_given_rows};
use self::loader::InputLoader;
pub use self::preview::InputPreview;
use super::{Options, compared};
use crate::error::Error;
use crate::hash::Hash;
use crate::store::{Links, ParentLink, RunHeader, RunId, RunManifest, Store};
use crate::tables::Source;
use crate::task::{ActionSpec, Stage, Task};
use crate::time::Timestamp;

pub fn empty_list(origin: &str) -> Error {
    Error::Usage(format!(
        "{origin} gave no rows; if that is no mistake, set `allow_empty = true` in [inputs]"
    ))
}

fn source(task: &Task, options: &Options) -> Option<Source> {
    match (&options.input, &task.inputs.file) {
        (Some(path), _) if path == Path::new("-") => Some(Source::Stdin),
        (Some(path), _) => Some(Source::File(path.clone())),
        (None, Some(file)) => Some(Source::File(task.definition.folder.join(file))),
        (None, None) => task.inputs.items.clone().map(Source::Inline),
    }
}

fn no_input(task: &Task) -> Error {
    let column = task.inputs.key.as_ref().map(|key| format!(", with a column `{key}`"));
    let (name, column) = (&task.name, column.unwrap_or_default());
    Error::Usage(format!("the task {name} names no input; give it one with --input FILE{column}"))
}

/// The hash of the input, if that is a plain file, which can be read twice.
fn fingerprint(task: &Task, options: &Options) -> Option<Hash> {
    let Source::File(path) = source(task, options)? else { return None };
    path.is_file().then(|| Hash::of_file(&path).ok())?
}

pub fn ensure_actions_exist(task: &Task, exists: impl Fn(&str) -> bool) -> Result<(), Error> {
    task.stages.iter().flat_map(Stage::actions).try_for_each(|action| match action {
        ActionSpec::Custom(custom) if !exists(&custom.name) => Err(Error::Usage(format!(
            "the task needs the custom action `{}`, which this program does not have",
            custom.name
        ))),
        _ => Ok(()),
    })
}

/// The header of a run that is yet to be stored.
pub fn new_header(
    task: &Task,
    id: RunId,
    (links, salt): (Links, u64),
    options: &Options,
) -> RunHeader {
    let waived = task.constraints.hosts.iter().filter(|(_, rules)| rules.ignore_robots);
    let waived: BTreeSet<_> = waived.map(|(host, _)| host.to_string()).collect();
    RunHeader {
        number: 0,
        total: 0,
        listing: false,
        id,
        task: task.name.clone(),
        started: Timestamp::now(),
        stages: task.stages.iter().map(|stage| stage.name.clone()).collect(),
        outputs: task.done_when.output.iter().map(|(name, _)| name.clone()).collect(),
        columns: Vec::new(),
        key_column: task.inputs.key.clone(),
        salt,
        budget: options.budget.clone(),
        catalogue: None,
        robots_waived: waived.into_iter().collect(),
        links: Links { finally: task.finally.is_some().then(Default::default), ..links },
    }
}

/// Makes a run. If a service, a command or another task lists its items, it has none yet.
pub fn begin(
    store: &Store,
    earlier: &Store,
    task: &Task,
    mut header: RunHeader,
    options: &Options,
) -> Result<RunHeader, Error> {
    let (source, compared_task) = match (source(task, options), &task.inputs.comparison) {
        (None, Some(run)) => {
            let (task, products) = compared::products(earlier, run)?;
            (Some(products), Some(task))
        }
        (source, _) => (source, None),
    };
    if source.is_none() && task.inputs.listing.is_none() && task.inputs.parent.is_none() {
        return Err(no_input(task));
    }
    if source.is_none() && options.encoding.is_some() {
        return Err(Error::usage(
            "--encoding is for a file of items; name the encoding of a listing in `inputs.encoding`",
        ));
    }
    header.listing = source.is_none();
    if header.listing && task.inputs.parent.is_some() {
        let run = header.id.part("inputs");
        header.links.parent =
            Some(ParentLink { run, revision: None, outdated: Vec::new(), hosts: Vec::new() });
    }
    store_run(store, task, header, source, compared_task, options)
}

/// Stores the task and every item, or nothing.
pub fn store_run(
    store: &Store,
    task: &Task,
    header: RunHeader,
    source: Option<Source>,
    compared_task: Option<String>,
    options: &Options,
) -> Result<RunHeader, Error> {
    let loader =
        source.map(|source| InputLoader::open(task, &source, options)).transpose()?.flatten();

    let manifest = RunManifest {
        definition: task.definition.clone(),
        lanes: Vec::new(),
        input_hosts: Vec::new(),
        input_file: fingerprint(task, options),
        compared_task,
    };
    let run = store.new_run(Some(header.number).filter(|number| *number > 0))?;
    match loader {
        Some(loader) => loader.store(run, header, manifest),
        None => Ok(run.commit(header, &manifest)?),
    }
}

/// Adds the input's rows that the run does not have. Those that it has stay as they were.
pub fn add_rows(
    store: &Store,
    task: &Task,
    header: RunHeader,
    options: &Options,
) -> Result<RunHeader, Error> {
    let source = source(task, options).filter(|_| task.inputs.key.is_some() && !header.listing);
    let source = source
        .ok_or_else(|| Error::usage("--add-rows needs an input, and a task with `inputs.key`"))?;
    let (mut manifest, before) = (store.snapshot()?.manifest(header.number)?, header.total);
    let input_file = fingerprint(task, options);
    if input_file.is_some() && input_file == manifest.input_file {
        return Ok(header);
    }
    manifest.input_file = input_file;
    let Some(loader) = InputLoader::open(task, &source, options)? else { return Ok(header) };
    let header = loader.extend(store, header, manifest)?;
    tracing::info!(
        "{} of the input's items are new, and have joined {}",
        header.total - before,
        header.id
    );
    Ok(header)
}
