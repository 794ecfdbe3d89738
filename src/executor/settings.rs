//! Effective settings: options override the task.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::domains::HostPattern;
use crate::engine::ItemNo;
use crate::error::Error;
use crate::expr::StageId;
use crate::net::{IdleBudget, Network, Pacing};
use crate::process::open_files;
use crate::store::RunId;
use crate::task::{ActionSpec, MAX_CONCURRENCY, Stage, Task};
use crate::time::Timestamp;

/// The open files that a run needs beside its items': the store, probes of hosts, a browser.
const BASE_OPEN_FILES: usize = 96;
/// A host's address often leads on to HTTPS, and from there to `www`.
const ORIGINS_PER_HOST: usize = 3;

/// The limits and permissions of one execution. A cluster's workers are sent them too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSettings {
    pub concurrency: usize,
    pub per_host: usize,
    pub delay: Duration,
    pub outage: Duration,
    /// The hosts that `from-inputs` allows.
    pub input_hosts: Vec<String>,
    /// The hosts whose pages gave the rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listed_by: Vec<String>,
    /// How many hosts the items go to first.
    pub lanes: usize,
    /// Hosts that are waited for even if they have never answered.
    pub busy_hosts: HashSet<String>,
    pub webdriver: Option<String>,
    pub allow_unenforced: bool,
    pub repeat_once: bool,
    /// The items whose row no longer holds, and which must begin no write.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub outdated: BTreeSet<ItemNo>,
    /// The items that a later run has taken over with `--from`, and which must begin none either.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub passed_on: BTreeSet<ItemNo>,
    #[serde(default, skip_serializing_if = "UndoneWrites::is_empty")]
    pub undone: UndoneWrites,
    /// When the run that this one is a part of started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole_started: Option<Timestamp>,
}

/// What `undo` has done, in other runs, to the writes of a run's items.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UndoneWrites {
    /// The inherited results that may no longer be in the record, and can be worked again.
    pub gone: BTreeSet<(ItemNo, StageId)>,
    /// The inherited writes whose undo has not succeeded.
    pub in_doubt: BTreeSet<(ItemNo, StageId)>,
    /// How many of each item's writes it came to in the earlier runs, apart from those held here.
    pub counts: BTreeMap<ItemNo, usize>,
    /// For an item, the stage and the run of an undo that may still land.
    #[serde(default)]
    pub under_way: BTreeMap<ItemNo, (String, RunId)>,
}

impl UndoneWrites {
    fn is_empty(&self) -> bool {
        self.gone.is_empty()
            && self.in_doubt.is_empty()
            && self.counts.is_empty()
            && self.under_way.is_empty()
    }
}

impl RunSettings {
    pub fn webdriver(&self) -> Result<Option<Url>, Error> {
        address("WebDriver server", self.webdriver.as_deref())
    }

    /// As many items at once as were asked for, and as this process has open files for.
    pub(super) fn fitting_concurrency(&self, task: &Task) -> usize {
        // Each item of a chain starts from the one before it.
        if task.stages.iter().filter_map(|it| it.agent()?.worktree.as_ref()).any(|it| it.chain) {
            return 1;
        }
        let asked = self.concurrency.clamp(1, MAX_CONCURRENCY);
        let each = files_per_item(task);
        let room = open_files(BASE_OPEN_FILES + asked * each).saturating_sub(BASE_OPEN_FILES);
        room.checked_div(each).map_or(asked, |fitting| fitting.clamp(1, asked))
    }

    pub(super) fn network(&self, task: &Arc<Task>, at_once: usize) -> Network {
        let from_inputs = self.input_hosts.iter().filter_map(|host| HostPattern::parse(host));
        let domains = task.constraints.domains.iter().cloned().chain(from_inputs).collect();
        let per_host = self.per_host.clamp(1, MAX_CONCURRENCY);
        let others = self.lanes.saturating_sub(1) * ORIGINS_PER_HOST;
        let connections = per_host.min(at_once);
        let in_use = BASE_OPEN_FILES + at_once * files_per_item(task);
        // Each host's connections stay open for a while after its last request.
        let spare = open_files(in_use + others * connections).saturating_sub(in_use);
        let idle_room = IdleBudget::share(spare, others, connections);
        let pacing = Pacing { per_host, idle_room, delay: self.delay, outage: self.outage };
        Network::new(task.clone(), domains, pacing, self.busy_hosts.clone())
    }
}

/// The most that one item has open at once. A program has three pipes, each with two ends at first.
fn files_per_item(task: &Task) -> usize {
    let scope = task.scope();
    let actions =
        task.stages.iter().filter(|stage| !stage.is_ruled_out(&scope)).flat_map(Stage::actions);
    let files = actions.map(|action| match action {
        ActionSpec::Set(_) | ActionSpec::Extract { .. } | ActionSpec::Custom(_) => 0,
        ActionSpec::Http(_) | ActionSpec::Llm(_) => 2,
        ActionSpec::Command(_) | ActionSpec::Judge(_) | ActionSpec::Tests(_) => 5,
        ActionSpec::Agent(_) => 8,
        ActionSpec::Browser(_) => 24,
    });
    files.max().unwrap_or(0)
}

pub fn address(what: &str, text: Option<&str>) -> Result<Option<Url>, Error> {
    let Some(text) = text else { return Ok(None) };
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let invalid =
        || format!("the {what} `{text}` is not an address that begins with https or http");
    url.map(Some).ok_or_else(|| Error::Usage(invalid()))
}

pub static PROCESSORS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
