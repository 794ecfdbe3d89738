//! The way out to the network. Every request is admitted here, or not made.

mod client;
mod idle;
mod moved;
mod outage;
mod private;
mod reach;
mod robots;
mod robots_txt;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use reqwest::StatusCode;
use tokio::time::Instant;
use url::Url;

pub use self::client::{
    Clients, Connection, cookies_for, describe, is_from_public, proxies, read_body,
    redirect_target, retry_after, retry_after_header,
};
pub use self::idle::IdleBudget;
pub use self::moved::Moved;
pub use self::private::{Barred, all_private, is_private, resolve};
pub use self::reach::{Access, Reach, Visited};
use crate::domains::{Domains, HostPattern};
use crate::engine::{Fault, Reason};
use crate::scheduler::{HostLimiter, HostPermit, PermitRequest, Slot, Stopping};
use crate::task::Task;

/// How fast requests may go. It may differ between the executions of a run.
#[derive(Clone, Copy, Debug)]
pub struct Pacing {
    pub per_host: usize,
    pub delay: Duration,
    pub outage: Duration,
    pub idle_room: IdleBudget,
}

/// Admits requests, by the task's domains and by each host's pace, health and robots.txt.
pub struct Network {
    task: Arc<Task>,
    pub domains: Arc<Domains>,
    /// Those of them that the task itself names.
    pub named: Arc<Domains>,
    pub clients: Clients,
    pacing: Pacing,
    hosts: Mutex<HashMap<HostPattern, Arc<Host>>>,
    /// Hosts with enough items that, if they never answer, waiting beats failing them all.
    busy_hosts: HashSet<String>,
    probe_host: outage::ProbeHost,
    probes: tokio::sync::Semaphore,
    /// The hosts that are being waited for, or that stayed down.
    pub down: tokio::sync::watch::Sender<BTreeSet<String>>,
}

struct Host {
    name: String,
    limiter: Arc<HostLimiter>,
    robots: robots::Cache,
    health: tokio::sync::RwLock<outage::Health>,
    has_answered: AtomicBool,
    given_up: AtomicBool,
}

/// How a request is admitted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RequestPolicy {
    /// Whether robots.txt applies.
    pub crawls: bool,
    /// Whether it follows a redirect, so that a stop may not end its wait.
    pub under_way: bool,
    pub access: Access,
}

/// Why a request was not made.
#[derive(Debug)]
pub enum AdmitError {
    Fault(Fault, Option<HostFailure>),
    /// The run is stopping or the host stayed down, so the item stays pending.
    Postponed,
    /// The runner lacks something that every item needs.
    Broken(String),
}

/// A failure that may be the host's and not the item's.
#[derive(Clone, Debug)]
pub struct HostFailure {
    url: Box<Url>,
    pub kind: HostFailureKind,
    /// When the request left.
    since: Instant,
}

impl HostFailure {
    pub fn new(url: &Url, kind: HostFailureKind, since: Instant) -> Self {
        Self { url: Box::new(url.clone()), kind, since }
    }

    /// For a request that got no whole reply.
    pub fn of(url: &Url, error: &reqwest::Error, since: Instant) -> Self {
        use HostFailureKind::{NoAnswer, NoConnection};
        Self::new(url, if error.is_connect() { NoConnection } else { NoAnswer }, since)
    }
}

/// How a host failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostFailureKind {
    NoConnection,
    NoAnswer,
    RateLimited,
    SessionExpired,
    /// The same write, by its idempotency key, is still being made.
    InProgress,
}

impl From<Stopping> for AdmitError {
    fn from(_: Stopping) -> Self {
        Self::Postponed
    }
}

impl From<Fault> for AdmitError {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault, None)
    }
}

impl Network {
    pub fn new(
        task: Arc<Task>,
        domains: Domains,
        pacing: Pacing,
        busy_hosts: HashSet<String>,
    ) -> Self {
        Self {
            clients: Clients::new(&task.constraints).with_idle_budget(pacing.idle_room),
            named: Arc::new(task.constraints.domains.iter().cloned().collect()),
            task,
            domains: Arc::new(domains),
            pacing,
            hosts: Mutex::default(),
            busy_hosts,
            probe_host: outage::ProbeHost::default(),
            down: Default::default(),
            probes: tokio::sync::Semaphore::new(outage::PROBES_AT_ONCE),
        }
    }

    /// Waits until the constraints allow a request to `url`, or says why they never will.
    pub async fn admit(
        &self,
        url: &Url,
        policy: RequestPolicy,
        slot: &mut Slot,
    ) -> Result<HostPermit, AdmitError> {
        let host = match self.host(url) {
            Some(host) if self.domains.allows(url) => host,
            _ => return Err(outside(url, policy).into()),
        };
        self.check_address(url, policy.access).await.map_err(|why| barred(url, why))?;
        slot.request_permit(|| PermitRequest::Host(host.name.clone())).await?;
        slot.queue(policy.under_way, async { drop(host.health.read().await) }).await?;
        if policy.crawls && !host.given_up.load(Ordering::Relaxed) {
            self.obey_robots(&host, url, policy, slot).await?;
        }
        if host.given_up.load(Ordering::Relaxed) {
            return Err(AdmitError::Postponed);
        }
        Ok(slot.queue(policy.under_way, host.limiter.turn()).await?)
    }

    async fn check_address(&self, url: &Url, access: Access) -> Result<(), Barred> {
        if access.allows_private() {
            return Ok(());
        }
        let addresses = resolve(url).await.unwrap_or_default();
        access.select(addresses, self.clients.is_proxied(url)).map(drop)
    }

    /// Records a reply, and returns the failure if it may be the host's.
    pub fn note_reply(
        &self,
        url: &Url,
        status: u16,
        retry_after: Option<&str>,
        since: Instant,
    ) -> Option<HostFailure> {
        let host = self.host(url)?;
        let kind = match StatusCode::from_u16(status) {
            Ok(StatusCode::TOO_MANY_REQUESTS) => HostFailureKind::RateLimited,
            _ if outage::means_down(status) => HostFailureKind::NoAnswer,
            _ => {
                host.limiter.speed_up();
                if !host.has_answered.swap(true, Ordering::Relaxed) {
                    self.probe_host.remember(url);
                }
                return None;
            }
        };
        if kind == HostFailureKind::RateLimited {
            host.limiter.slow_down(since);
        }
        if let Some(wait) = retry_after.and_then(client::retry_after) {
            self.pause(&host, wait);
        }
        Some(HostFailure::new(url, kind, since))
    }

    /// A write that the service is still making is worth sending again only after a pause.
    pub fn still_in_progress(&self, url: &Url, since: Instant) -> HostFailure {
        if let Some(host) = self.host(url) {
            host.limiter.slow_down(since);
        }
        HostFailure::new(url, HostFailureKind::InProgress, since)
    }

    /// The hosts whose items were left pending.
    pub fn given_up(&self) -> Vec<String> {
        let hosts = self.hosts.lock().unwrap_or_else(PoisonError::into_inner);
        let down = hosts.values().filter(|host| host.given_up.load(Ordering::Relaxed));
        let mut names: Vec<String> = down.map(|host| host.name.clone()).collect();
        names.sort();
        names
    }

    /// Waits out the host's delay, so that another worker may go next. This gives how many may go
    /// at once, which is none if it stayed down, or `None` if it has had no request.
    #[cfg(feature = "temporal")]
    pub async fn rest(&self, name: &str) -> Option<usize> {
        let name = HostPattern::parse(name)?;
        let host = self.hosts.lock().unwrap_or_else(PoisonError::into_inner).get(&name).cloned()?;
        let places = host.limiter.rest().await;
        Some(if host.given_up.load(Ordering::Relaxed) { 0 } else { places })
    }

    fn host(&self, url: &Url) -> Option<Arc<Host>> {
        let mut hosts = self.hosts.lock().unwrap_or_else(PoisonError::into_inner);
        let host = hosts.entry(HostPattern::of(url)?).or_insert_with_key(|name| {
            let rules = self.task.constraints.rules_for(url);
            let at_once = rules.and_then(|rules| rules.per_host).unwrap_or(self.pacing.per_host);
            let delay = rules.and_then(|rules| rules.delay).unwrap_or(self.pacing.delay);
            Arc::new(Host {
                name: name.to_string(),
                limiter: HostLimiter::new(at_once, delay),
                robots: robots::Cache::default(),
                health: tokio::sync::RwLock::default(),
                has_answered: AtomicBool::new(false),
                given_up: AtomicBool::new(false),
            })
        });
        Some(host.clone())
    }
}

/// The fault of a connection that we refused ourselves, which is no outage and will not pass.
pub fn refusal(url: &Url, error: &reqwest::Error) -> Option<Fault> {
    if let Some(why) = Barred::behind(error) {
        return Some(barred(url, why));
    }
    let cause = describe(error);
    (error.is_connect() && cause.contains("certificate")).then(|| bad_certificate(url, &cause))
}

pub fn bad_certificate(url: &Url, cause: &str) -> Fault {
    let host = url.host_str().unwrap_or_default();
    let detail = format!(
        "The certificate of {host} cannot be trusted ({cause}), so nothing was sent. \
         Check the address, or tell the site's owner."
    );
    Fault::halted(Reason::Blocked, "bad certificate", detail)
}

/// The fault of a request that was not made because of its host's address.
pub fn barred(url: &Url, why: Barred) -> Fault {
    let detail = format!("No request was made to {url}: {why}.");
    Fault::halted(Reason::Constraint, "private address", detail)
}

fn outside(url: &Url, policy: RequestPolicy) -> Fault {
    let how = if policy.under_way { "The reply redirects to" } else { "The request would go to" };
    let detail = format!("{how} {url}, whose host is not among the task's allowed domains.");
    Fault::halted(Reason::Constraint, "outside domains", detail)
}
