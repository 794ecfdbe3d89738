//! Turning an input's rows into items, and storing them.

use std::collections::{BTreeSet, HashSet};

use indexmap::{IndexMap, IndexSet};
use url::Url;

use super::empty_list;
use crate::catalogue::{self, Entry};
use crate::domains::{HostPattern, addresses_in};
use crate::engine::{Lane, TaggedValue};
use crate::error::Error;
use crate::expr::Scope;
use crate::runner::Options;
use crate::store::{Item, NewRun, RunHeader, RunManifest, Store};
use crate::tables::{Input, InputSchema, Row, Source};
use crate::task::Task;
use crate::value::Value;

/// Turns an input's rows into items, and collects their hosts.
pub struct InputLoader<'a> {
    task: &'a Task,
    input: Input,
    catalogue: Option<catalogue::Loader<'a>>,
    /// What the last row of a catalogue has yet to add.
    entries: std::vec::IntoIter<Entry<Row>>,
    /// The keys that the run has from an earlier input.
    stored_keys: HashSet<String>,
    /// By row: keys in place of the rows' numbers, which would move as rows are added.
    pub own_keys: Vec<String>,
    /// Each lane's host and size. Items that go to no host share the name "".
    pub lanes: IndexMap<String, u64>,
    hosts: BTreeSet<String>,
}

impl<'a> InputLoader<'a> {
    /// `None` for an input with no rows, if the task allows that.
    pub fn open(task: &'a Task, source: &Source, options: &Options) -> Result<Option<Self>, Error> {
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
    pub fn store(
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
    pub fn extend(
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

    pub fn log_notes(&self) {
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

pub fn scope(task: &Task, cells: &Value) -> Scope {
    Scope { item: Some(cells.clone()), ..task.scope() }
}
