//! A sitting's settings, once the options and the task have both had their say.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::domains::HostPattern;
use crate::error::Error;
use crate::net::{IdleBudget, Network, Pacing};
use crate::process::open_files;
use crate::task::{ActionSpec, MAX_CONCURRENCY, Stage, Task};

/// The open files that a run needs beside its items': the store, probes of hosts, a browser.
const FILES_BESIDE: usize = 96;
/// A host's address often leads on to HTTPS, and from there to `www`.
const ORIGINS_FOR_A_HOST: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunSettings {
    pub concurrency: usize,
    pub per_host: usize,
    pub delay: Duration,
    pub outage: Duration,
    /// The hosts that `from-inputs` allows.
    pub input_hosts: Vec<String>,
    /// How many hosts the items go to first.
    pub lanes: usize,
    /// Hosts that are waited for even if they have never answered.
    pub busy_hosts: HashSet<String>,
    pub webdriver: Option<String>,
    pub allow_unenforced: bool,
    pub repeat_once: bool,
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
        let (asked, each) = (self.concurrency.clamp(1, MAX_CONCURRENCY), files_for_an_item(task));
        let room = open_files(FILES_BESIDE + asked * each).saturating_sub(FILES_BESIDE);
        room.checked_div(each).map_or(asked, |fitting| fitting.clamp(1, asked))
    }

    pub(super) fn network(&self, task: &Arc<Task>, at_once: usize) -> Network {
        let from_inputs = self.input_hosts.iter().filter_map(|host| HostPattern::parse(host));
        let domains = task.constraints.domains.iter().cloned().chain(from_inputs).collect();
        let per_host = self.per_host.clamp(1, MAX_CONCURRENCY);
        let others = self.lanes.saturating_sub(1) * ORIGINS_FOR_A_HOST;
        let most = per_host.min(at_once);
        let in_use = FILES_BESIDE + at_once * files_for_an_item(task);
        // Each host's connections stay open for a while after its last request.
        let spare = open_files(in_use + others * most).saturating_sub(in_use);
        let idle_room = IdleBudget::share(spare, others, most);
        let pacing = Pacing { per_host, idle_room, delay: self.delay, outage: self.outage };
        Network::new(task.clone(), domains, pacing, self.busy_hosts.clone())
    }
}

/// The most that one item has open at once. A program has three pipes, each with two ends at first.
fn files_for_an_item(task: &Task) -> usize {
    let scope = task.scope();
    let actions =
        task.stages.iter().filter(|stage| !stage.is_ruled_out(&scope)).flat_map(Stage::actions);
    let files = actions.map(|action| match action {
        ActionSpec::Set(_) | ActionSpec::Extract { .. } | ActionSpec::Custom(_) => 0,
        ActionSpec::Http(_) => 2,
        ActionSpec::Command(_) | ActionSpec::Judge(_) => 5,
        ActionSpec::Agent(_) => 8,
        ActionSpec::Browser(_) => 24,
    });
    files.max().unwrap_or(0)
}

pub fn address(what: &str, text: Option<&str>) -> Result<Option<Url>, Error> {
    let Some(text) = text else { return Ok(None) };
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(Some).ok_or_else(|| {
        Error::Usage(format!(
            "the {what} `{text}` is not an address that begins with https or http"
        ))
    })
}

pub static PROCESSORS: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
