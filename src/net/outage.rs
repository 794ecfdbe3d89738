//! Telling a host that is down from a page that is broken, and waiting for it to come back.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;
use url::Url;

use super::{Access, Connection, Host, HostFailure, HostFailureKind, Network};
use crate::scheduler::{Slot, Stopping};
use crate::time::format_duration;

pub const PROBES_AT_ONCE: usize = 16;
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(15);
/// A `Retry-After` this short is honoured even when the task waits for no outage.
const SHORT_PAUSE: Duration = Duration::from_secs(60);
/// With no host heard from yet, so many silent ones mean that the network is down.
const SILENT_HOSTS: usize = 3;

/// When a host was last found to be up.
#[derive(Default)]
pub struct Health {
    seen_up: Option<Instant>,
    came_back: Option<Instant>,
}

/// A host that has answered, by which to tell whether the network as a whole is up.
#[derive(Default)]
pub struct ProbeHost {
    url: Mutex<Option<Url>>,
    silent: Mutex<HashSet<String>>,
    last_asked: tokio::sync::Mutex<Option<(Instant, bool)>>,
    given_up: AtomicBool,
}

impl ProbeHost {
    pub(super) fn remember(&self, url: &Url) {
        *self.url.lock().unwrap_or_else(PoisonError::into_inner) = Some(url.clone());
    }
}

pub(super) fn means_down(status: u16) -> bool {
    matches!(status, 502..=504 | 520..=524)
}

impl Network {
    /// Whether the failure was the host's. If it is down, this returns when the wait for it ends.
    pub async fn is_free_retry(
        &self,
        host_failure: &HostFailure,
        slot: &mut Slot,
    ) -> Result<bool, Stopping> {
        let Some(host) = self.host(&host_failure.url) else { return Ok(false) };
        let silent =
            matches!(host_failure.kind, HostFailureKind::NoConnection | HostFailureKind::NoAnswer);
        if !silent || host.given_up.load(Ordering::Relaxed) {
            return Ok(true);
        } else if self.pacing.outage.is_zero() {
            return Ok(false);
        }
        let failed = Some(Instant::now());
        slot.queue(false, async {
            // Holding this keeps the host's other items back.
            let mut health = host.health.write().await;
            if host.given_up.load(Ordering::Relaxed) || health.came_back > Some(host_failure.since)
            {
                return true;
            } else if health.seen_up > failed || self.probe(&host_failure.url).await {
                health.seen_up = Some(Instant::now());
                return false;
            }
            let worth_waiting =
                host.has_answered.load(Ordering::Relaxed) || self.busy_hosts.contains(&host.name);
            if !worth_waiting && self.network_is_up(&host).await {
                return false;
            }
            self.wait_for(&host, &host_failure.url, worth_waiting).await;
            health.came_back = Some(Instant::now());
            true
        })
        .await
    }

    pub(super) fn pause(&self, host: &Host, wait: Duration) {
        if wait <= self.pacing.outage.max(SHORT_PAUSE) {
            host.limiter.pause(wait);
        } else if !host.given_up.swap(true, Ordering::Relaxed) {
            let wait = format_duration(wait);
            tracing::warn!(
                "{} asks for a pause of {wait}; its items are left for a resume",
                host.name
            );
        }
    }

    /// Waits for the host itself or, if it is not `worth_waiting` for, only for the network.
    async fn wait_for(&self, host: &Host, url: &Url, worth_waiting: bool) {
        let (end, mut pause) = (Instant::now() + self.pacing.outage, FIRST_PAUSE);
        let limit = format_duration(self.pacing.outage);
        tracing::warn!("{} is not answering; its items wait for up to {limit}", host.name);
        self.down.send_if_modified(|down| down.insert(host.name.clone()));
        while Instant::now() < end
            && (worth_waiting || !self.probe_host.given_up.load(Ordering::Relaxed))
        {
            tokio::time::sleep_until(end.min(Instant::now() + pause)).await;
            pause = (pause * 3 / 2).min(MAX_PAUSE);
            if self.probe(url).await || !worth_waiting && self.network_is_up(host).await {
                tracing::info!("trying {} again", host.name);
                self.down.send_if_modified(|down| down.remove(&host.name));
                return;
            }
        }
        tracing::warn!("{} stayed down; its items are left for a resume", host.name);
        host.given_up.store(true, Ordering::Relaxed);
        self.probe_host.given_up.fetch_or(!worth_waiting, Ordering::Relaxed);
    }

    async fn network_is_up(&self, silent: &Host) -> bool {
        let known = self.probe_host.url.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let Some(url) = known else {
            let mut hosts = self.probe_host.silent.lock().unwrap_or_else(PoisonError::into_inner);
            hosts.insert(silent.name.clone());
            return hosts.len() < SILENT_HOSTS;
        };
        let mut last = self.probe_host.last_asked.lock().await;
        match *last {
            Some((asked, up)) if asked.elapsed() < FIRST_PAUSE => up,
            _ => {
                let up = self.probe(&url).await;
                *last = Some((Instant::now(), up));
                up
            }
        }
    }

    /// Whether the site's front page gives any answer but "down".
    async fn probe(&self, url: &Url) -> bool {
        let (Some(host), Ok(mut front), Ok(client)) =
            (self.host(url), url.join("/"), self.clients.to(url, Connection::Kept, Access::Any))
        else {
            return false;
        };
        if host.robots.forbids(&front).await {
            front.set_path("/robots.txt");
        }
        let mut permit = host.limiter.turn().await;
        let _probing = self.probes.acquire().await;
        permit.start();
        let timeout = PROBE_TIMEOUT.min(self.task.constraints.timeout);
        let reply = client.get(front.clone()).timeout(timeout).send().await;
        let up = reply.is_ok_and(|reply| !means_down(reply.status().as_u16()));
        if up {
            self.probe_host.remember(&front);
        }
        up
    }
}
