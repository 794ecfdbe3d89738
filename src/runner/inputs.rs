//! Reading a task's inputs: to store them in a new run, or only to say what would happen.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use url::Url;

use super::{Options, compared};
use crate::actions::{self, Prepared};
use crate::catalogue::{self, Entry};
use crate::domains::{HostPattern, addresses_in};
use crate::engine::{Lane, TaggedValue};
use crate::error::Error;
use crate::expr::{ContextVar, Scope};
use crate::hash::Hash;
use crate::store::{Item, Links, NewRun, ParentLink, RunHeader, RunId, RunManifest, Store};
use crate::tables::{Input, InputSchema, Row, Source};
use crate::task::{ActionSpec, Stage, Task};
use crate::time::Timestamp;
use crate::value::{Fields, Value};

/// Turns an input's rows into items, and collects their hosts.
struct InputLoader<'a> {
    task: &'a Task,
    input: Input,
    catalogue: Option<catalogue::Loader<'a>>,
    /// What the last row of a catalogue has yet to add.
    entries: std::vec::IntoIter<Entry<Row>>,
    /// The keys that the run has from an earlier input.
    stored_keys: HashSet<String>,
    /// By row: keys in place of the rows' numbers, which would move as rows are added.
    own_keys: Vec<String>,
    /// Each lane's host and size. Items that go to no host share the name "".
    lanes: IndexMap<String, u64>,
    hosts: BTreeSet<String>,
}

impl<'a> InputLoader<'a> {
    /// `None` for an input with no rows, if the task allows that.
    fn open(task: &'a Task, source: &Source, options: &Options) -> Result<Option<Self>, Error> {
        let reads = &task.reads;
        let mut schema = InputSchema {
            key: task.inputs.key.clone(),
            columns: reads.columns.difference(&reads.tested_columns).cloned().collect(),
            optional_columns: reads.tested_columns.iter().cloned().collect(),
            sheet: options.sheet.as_ref().or(task.inputs.sheet.as_ref()).cloned(),
            encoding: options.encoding()?.or(task.inputs.encoding).unwrap_or_default(),
            urls: task.catalogue.as_ref().map(catalogue::url_choice),
        };
        // A catalogue finds this column itself, and keeps the user's heading for it.
        schema.optional_columns.retain(|name| task.catalogue.is_none() || name != "gtin");
        let input = match Input::open(source, &schema) {
            Err(error) if error.is_empty_input() && task.inputs.allow_empty => return Ok(None),
            opened => opened?,
        };
        let catalogue =
            task.catalogue.as_ref().map(|spec| catalogue::Loader::new(task, spec, &input));
        Ok(Some(Self {
            own_keys: Vec::new(),
            catalogue: catalogue.transpose().map_err(|why| refusal(&input, &why))?,
            task,
            input,
            entries: Default::default(),
            stored_keys: HashSet::new(),
            lanes: IndexMap::new(),
            hosts: BTreeSet::new(),
        }))
    }

    fn next_entry(&mut self) -> Result<Option<Entry<Row>>, Error> {
        loop {
            if let Some(entry) = self.entries.next() {
                return Ok(Some(entry));
            }
            let Some(mut row) = self.input.next().transpose()? else { return Ok(None) };
            if let Some(key) =
                (row.number as usize).checked_sub(1).and_then(|it| self.own_keys.get(it))
            {
                row.key.clone_from(key);
            }
            if let Some(catalogue) = &mut self.catalogue {
                let entries = catalogue.read(row, &self.input);
                self.entries = entries.map_err(|why| refusal(&self.input, &why))?.into_iter();
            } else if !self.stored_keys.contains(&row.key) {
                return Ok(Some(Entry::Item(row)));
            }
        }
    }

    /// Stores what the input adds to a run, or nothing.
    fn store(
        mut self,
        mut run: NewRun,
        mut header: RunHeader,
        mut manifest: RunManifest,
    ) -> Result<RunHeader, Error> {
        run.add(&mut self)?;
        self.log_notes();
        if run.total() == 0 && !self.task.inputs.allow_empty {
            return Err(empty_list(self.input.origin()));
        }
        let columns = match &self.catalogue {
            _ if self.task.definition.is_finally => Vec::new(),
            Some(catalogue) => catalogue.own_columns(&self.input),
            None => self.input.columns().to_vec(),
        };
        header.columns = IndexSet::<String>::from_iter(header.columns.into_iter().chain(columns))
            .into_iter()
            .collect();
        header.catalogue = self.catalogue.map(|catalogue| catalogue.header);
        manifest.lanes = self.lanes.into_keys().collect();
        manifest.input_hosts = self.hosts.into_iter().collect();
        Ok(run.commit(header, &manifest)?)
    }

    /// Stores the rows that a run does not have yet.
    fn extend(
        mut self,
        store: &Store,
        header: RunHeader,
        manifest: RunManifest,
    ) -> Result<RunHeader, Error> {
        let (snapshot, number) = (store.snapshot()?, header.number);
        self.lanes = manifest.lanes.iter().map(|host| (host.clone(), 0)).collect();
        self.hosts = manifest.input_hosts.iter().cloned().collect();
        let (keys, run) = (snapshot.keys(number, header.total)?, store.new_run(Some(number))?);
        match &mut self.catalogue {
            Some(catalogue) => catalogue.after(
                keys,
                &snapshot.products(number)?,
                &snapshot.offers(number)?,
                run.rows(),
            ),
            None => self.stored_keys = keys.into_iter().collect(),
        }
        self.store(run, header, manifest)
    }

    fn item(&mut self, row: Row) -> Item {
        let cells = Value::from(row.cells);
        let scope = scope(self.task, &cells);
        let stages = self.task.stages.iter();
        let urls: Vec<Url> =
            stages.filter_map(|stage| stage.action.url()?.url(&scope).ok()).collect();
        let host_of = |url: &Url| HostPattern::of(url).map(|host| host.to_string());
        if self.task.constraints.domains_from_inputs {
            let read =
                self.task.reads.columns.iter().filter_map(|column| cells.get(column)?.as_str());
            let cells: Vec<Url> = read.flat_map(addresses_in).collect();
            self.hosts.extend(urls.iter().chain(&cells).filter_map(host_of));
        }
        let entry = self.lanes.entry(urls.first().and_then(host_of).unwrap_or_default());
        let lane = entry.index() as Lane;
        *entry.or_default() += 1;
        Item { key: row.key, cells: TaggedValue(cells), lane, doubt: row.doubt.map(Box::new) }
    }

    fn log_notes(&self) {
        self.input.notes().iter().for_each(|note| tracing::info!("{note}"));
        let constraints = &self.task.constraints;
        let urls = self.hosts.iter().filter_map(|host| Url::parse(&format!("http://{host}")).ok());
        let used: HashSet<_> = urls.flat_map(|url| HostPattern::matching(&url)).collect();
        for (host, rules) in &constraints.hosts {
            if constraints.domains_from_inputs
                && !rules.must_show.is_empty()
                && !used.contains(host)
            {
                tracing::warn!("`must_show` is set for {host}, which no item's address has");
            }
        }
    }
}

impl Iterator for InputLoader<'_> {
    type Item = Result<Entry<Item>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.next_entry().transpose()?.map(|entry| entry.with_item(|row| self.item(row))))
    }
}

fn refusal(input: &Input, why: &str) -> Error {
    Error::Usage(format!("{}: {why}", input.origin()))
}

pub fn empty_list(origin: &str) -> Error {
    Error::Usage(format!(
        "{origin} gave no rows; if that is no mistake, set `allow_empty = true` in [inputs]"
    ))
}

fn scope(task: &Task, cells: &Value) -> Scope {
    Scope { item: Some(cells.clone()), ..task.scope() }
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

/// Whether the input that is given now differs from the run's. A pipe is read to find out.
pub fn has_changed(
    store: &Store,
    run: &RunHeader,
    task: &Task,
    options: &Options,
) -> Result<bool, Error> {
    let snapshot = store.snapshot()?;
    if let Some(now) = fingerprint(task, options) {
        return Ok(Some(now) != snapshot.manifest(run.number)?.input_file);
    }
    let is_pipe = |source: &Source| match source {
        Source::File(path) => path.exists(),
        other => matches!(other, Source::Stdin),
    };
    let Some(source) = source(task, options).filter(is_pipe) else { return Ok(false) };
    // The run needs no input to go on, so one that cannot be read is only different.
    let Ok(loader) = InputLoader::open(task, &source, options) else { return Ok(true) };
    let mut count = 0;
    for entry in loader.into_iter().flatten() {
        let item = match entry {
            Ok(Entry::Item(item)) => item,
            Ok(_) => continue,
            Err(_) => return Ok(true),
        };
        let Some(number) = snapshot.find_item(run.number, &item.key)? else { return Ok(true) };
        if snapshot.item(run.number, number)?.cells != item.cells {
            return Ok(true);
        }
        count += 1;
    }
    Ok(count != run.total)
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

/// Rows that another task's results give.
#[derive(Default)]
pub struct GivenRows {
    /// Where they come from, for messages.
    pub origin: String,
    pub rows: Vec<Fields>,
    /// Each row's key, if the task names no column for that.
    pub keys: Vec<String>,
}

impl GivenRows {
    /// The hash of each item's cells, by its key.
    pub fn hashes(&self, task: &Task) -> Result<HashMap<String, Hash>, Error> {
        let mut hashes = HashMap::new();
        for entry in self.loader(task)?.into_iter().flatten() {
            if let Entry::Item(item) = entry? {
                hashes.insert(item.key.clone(), item.hash());
            }
        }
        Ok(hashes)
    }

    fn loader<'a>(&self, task: &'a Task) -> Result<Option<InputLoader<'a>>, Error> {
        if self.rows.is_empty() {
            return Ok(None);
        }
        let source = Source::Given(self.origin.clone(), self.rows.clone());
        let own_keys = if task.inputs.key.is_none() { self.keys.clone() } else { Vec::new() };
        Ok(InputLoader::open(task, &source, &Options::default())?
            .map(|it| InputLoader { own_keys, ..it }))
    }
}

/// Stores the header, with those of the rows that the run does not have.
pub fn add_given_rows(
    store: &Store,
    task: &Task,
    header: RunHeader,
    rows: GivenRows,
) -> Result<RunHeader, Error> {
    let manifest = store.snapshot()?.manifest(header.number)?;
    match rows.loader(task)? {
        Some(loader) => loader.extend(store, header, manifest),
        None => Ok(store.record_header(&header).map(|()| header)?),
    }
}

/// What a run would work on. Making one sends nothing and stores nothing.
pub struct InputPreview {
    pub items: u64,
    /// Each host, with how many items go there first.
    pub hosts: Vec<(String, u64)>,
}

impl InputPreview {
    /// `None` if there is no input to read. `each` gets every item's key and first action.
    pub fn make(
        task: &Task,
        options: &Options,
        mut each: impl FnMut(&str, &dyn Fn() -> String),
    ) -> Result<Option<Self>, Error> {
        let Some(source) = source(task, options) else { return Ok(None) };
        let Some(mut loader) = InputLoader::open(task, &source, options)? else {
            return Ok(Some(Self { items: 0, hosts: Vec::new() }));
        };
        for entry in &mut loader {
            let Entry::Item(item) = entry? else { continue };
            each(&item.key, &|| match &item.doubt {
                Some(doubt) => format!("would go to a person: {}", doubt.detail),
                None => first_action(task, scope(task, &item.cells.0)),
            });
        }
        loader.log_notes();
        let items = loader.lanes.values().sum();
        let hosts = loader.lanes.into_iter().filter(|(host, _)| !host.is_empty()).collect();
        Ok(Some(Self { items, hosts }))
    }
}

fn first_action(task: &Task, mut scope: Scope) -> String {
    for stage in &task.stages {
        let result = match &stage.action {
            _ if stage.is_ruled_out(&scope) => None,
            ActionSpec::Set(values) => actions::set(values, &scope).values.map(|it| it.0),
            ActionSpec::Extract { .. } => None,
            _ => {
                let request = Prepared::preview(stage, &scope.with(ContextVar::Cursor, "".into()));
                return request.map_or_else(
                    |fault| format!("cannot begin: {}", fault.detail),
                    |request| request.describe(),
                );
            }
        };
        scope.stages.push(result.unwrap_or_default());
    }
    "only computes".to_owned()
}
