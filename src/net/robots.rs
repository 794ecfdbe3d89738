//! Fetches, keeps and obeys each site's robots.txt, as RFC 9309 has it.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;
use url::{Origin, Url};

use super::robots_txt::Rules;
use super::{
    AdmitError, Connection, Host, HostFailure, Network, Reach, RequestPolicy, describe,
    is_from_public, read_body, redirect_target, refusal, retry_after_header,
};
use crate::engine::{Fault, FaultKind, Reason};
use crate::scheduler::Slot;

const MAX_FILE_BYTES: usize = 512 << 10;
const MAX_REDIRECTS: usize = 5;
const FRESH_FOR: Duration = Duration::from_secs(24 * 3600);
const MAX_DELAY_SECS: f32 = 30.0;

/// The rules of each origin of a host. `None` allows everything.
#[derive(Default)]
pub struct Cache(tokio::sync::Mutex<HashMap<Origin, (Instant, Option<Rules>)>>);

impl Network {
    pub(super) async fn obey_robots(
        &self,
        host: &Host,
        url: &Url,
        policy: RequestPolicy,
        slot: &mut Slot,
    ) -> Result<(), AdmitError> {
        if self.task.constraints.rules_for(url).is_some_and(|rules| rules.ignore_robots) {
            return Ok(());
        }
        let mut cache = slot.queue(policy.under_way, host.robots.0.lock()).await?;
        if cache.get(&url.origin()).is_none_or(|(fetched, _)| fetched.elapsed() > FRESH_FOR) {
            let rules = self.fetch_robots(url, policy, slot).await?;
            if let Some(delay) = rules.as_ref().and_then(|it| it.delay).filter(|it| *it > 0.0) {
                host.limiter.keep_at_least(Duration::from_secs_f32(delay.min(MAX_DELAY_SECS)));
            }
            cache.insert(url.origin(), (Instant::now(), rules));
        }
        if forbids(&cache, url) {
            let detail = format!(
                "The site's robots.txt does not allow robots to fetch {url}, so it was not fetched."
            );
            return Err(Fault::halted(Reason::Blocked, "robots.txt", detail).into());
        }
        Ok(())
    }

    async fn fetch_robots(
        &self,
        page: &Url,
        policy: RequestPolicy,
        slot: &mut Slot,
    ) -> Result<Option<Rules>, AdmitError> {
        let mut next = page.join("/robots.txt").ok();
        // The file serves every item, so no row decides where it may redirect.
        let reach = Reach { named: self.named.clone(), ..Reach::default() };
        let mut access = policy.access;
        for redirects in 0..=MAX_REDIRECTS {
            // The file may be on any host, whatever the task's domains are. One that cannot be
            // reached through its redirects is unavailable, which allows everything.
            let Some(url) = next else { break };
            if redirects > 0 {
                access = reach.access(&url).await;
                if self.check_address(&url, access).await.is_err() {
                    break;
                }
            }
            let Some(host) = self.host(&url) else { break };
            let mut permit = slot.queue(policy.under_way, host.limiter.turn()).await?;
            let since = permit.start();
            let transport_error = |error: reqwest::Error| {
                if let Some(fault) = refusal(&url, &error) {
                    return fault.into();
                }
                let detail = format!("Could not reach {}: {}", host.name, describe(&error));
                let fault = Fault::new(FaultKind::NotSent, "no connection", detail);
                AdmitError::Fault(fault, Some(HostFailure::of(&url, &error, since)))
            };
            let client = self.clients.to(&url, Connection::Kept, access);
            let client = client.map_err(|why| Fault::new(FaultKind::NotSent, "no client", why))?;
            let request = client.get(url.clone()).timeout(self.task.constraints.timeout);
            let response = request.send().await.map_err(transport_error)?;
            let status = response.status();
            let retry_after = retry_after_header(&response);
            let host_failure = self.note_reply(&url, status.as_u16(), retry_after, since);
            if status.is_server_error() || host_failure.is_some() {
                let fault = unreadable(&url, &format!("answered {status}"));
                return Err(AdmitError::Fault(fault, host_failure));
            } else if status.is_success() {
                let (mut bytes, is_whole) =
                    read_body(response, MAX_FILE_BYTES).await.map_err(transport_error)?;
                // Half a rule could say the opposite of the whole.
                if !is_whole {
                    bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').unwrap_or(0));
                }
                return Ok(Some(Rules::parse(&bytes, env!("CARGO_PKG_NAME"))));
            }
            reach.visited.note(&url, is_from_public(&response));
            next = redirect_target(&response);
        }
        Ok(None)
    }
}

impl Cache {
    /// Whether rules that are already known forbid the URL.
    pub(super) async fn forbids(&self, url: &Url) -> bool {
        forbids(&*self.0.lock().await, url)
    }
}

fn forbids(cache: &HashMap<Origin, (Instant, Option<Rules>)>, url: &Url) -> bool {
    matches!(cache.get(&url.origin()), Some((_, Some(rules))) if !rules.allow(url))
}

fn unreadable(url: &Url, what: &str) -> Fault {
    let detail = format!("{url} {what}, and until it can be read, robots may fetch nothing there.");
    Fault::new(FaultKind::NotSent, "robots.txt unreadable", detail)
}
