//! A Chromium that we started, from its launch until it, its driver or the interceptor fails.

use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::de::IgnoredAny;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::cdp::CdpClient;
use super::chromium::Chromium;
use super::error::{PageError, StartError};
use super::installation::Installation;
use super::interceptor::Interceptor;
use super::page::Lease;
use super::policy::Policy;
use super::proxy;
use super::tab::Tab;
use super::upstream::Upstream;
use crate::process::Watchdog;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const NEW_TAB_TIMEOUT: Duration = Duration::from_secs(30);
const CLEAR_TIMEOUT: Duration = Duration::from_secs(5);

/// A running Chromium of our own, with its spare tabs.
pub struct Local {
    pub interceptor: Arc<Interceptor>,
    upstream: Arc<Upstream>,
    /// Tabs that are being cleared, or have been.
    spare: Mutex<VecDeque<JoinHandle<Option<Tab>>>>,
    runtime: Handle,
    ending: CancellationToken,
    ended: CancellationToken,
}

impl Local {
    pub async fn start(
        installation: &Installation,
        watchdog: &Watchdog,
        policy: &Policy,
        upstream: Upstream,
    ) -> Result<Self, StartError> {
        timeout(START_TIMEOUT, Self::launch(installation, watchdog, policy, upstream))
            .await
            .map_err(|_| StartError::failed("it was not ready after a minute"))?
    }

    async fn launch(
        installation: &Installation,
        watchdog: &Watchdog,
        policy: &Policy,
        upstream: Upstream,
    ) -> Result<Self, StartError> {
        let dead_end =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(StartError::failed)?;
        let port = dead_end.local_addr().map_err(StartError::failed)?.port();
        let mut chromium = Chromium::launch(installation, watchdog, policy, port).await?;
        let (cdp, connection) = CdpClient::connect(&chromium.devtools).await?;
        let local = Self {
            interceptor: Arc::new(Interceptor::new(policy.clone(), cdp)),
            upstream: Arc::new(upstream),
            spare: Mutex::default(),
            runtime: Handle::current(),
            ending: CancellationToken::new(),
            ended: CancellationToken::new(),
        };

        let first_tab = json!({ "targetId": chromium.first_tab });
        let (interceptor, ending) = (Arc::clone(&local.interceptor), local.ending.clone());
        let ended = local.ended.clone().drop_guard();
        tokio::spawn(async move {
            tokio::select! {
                () = connection.run(|session, event| interceptor.handle(session, event)) => {}
                () = proxy::reject_all(dead_end) => {}
                _ = chromium.driver.child.wait() => {}
                () = ending.cancelled() => {}
            }
            // Without its connection, interception lets everything through.
            ending.cancel();
            interceptor.disconnect_all();
            let _ = tokio::task::spawn_blocking(|| chromium.destroy()).await;
            drop(ended);
        });

        for (method, params) in [
            ("Fetch.enable", json!({ "patterns": [{ "urlPattern": "*" }] })),
            ("Target.setDiscoverTargets", json!({ "discover": true })),
            ("Target.closeTarget", first_tab),
        ] {
            let enabled = local.interceptor.cdp.call::<IgnoredAny>(None, method, params).await;
            enabled.map_err(StartError::failed)?;
        }
        Ok(local)
    }

    pub fn is_alive(&self) -> bool {
        !self.ending.is_cancelled()
    }

    pub async fn stop(&self) {
        self.ending.cancel();
        self.ended.cancelled().await;
    }

    pub async fn lease(self: Arc<Self>, user_agent_suffix: &str) -> Result<Lease, PageError> {
        // To wait for a tab to be cleared is quicker than to open another.
        let spare = self.spare().pop_front();
        let cleared = match spare {
            Some(clearing) => clearing.await.ok().flatten(),
            None => None,
        };
        let tab = match cleared.filter(|tab| tab.channel.tracker.borrow().broken.is_none()) {
            Some(tab) => tab,
            None => {
                let opening = Tab::open(&self.interceptor, &self.upstream, user_agent_suffix);
                timeout(NEW_TAB_TIMEOUT, opening).await.map_err(|_| {
                    self.ending.cancel();
                    PageError::failed("the browser stopped answering")
                })??
            }
        };
        Ok(Lease::new(tab.channel.clone(), move || self.take_back(tab)))
    }

    fn take_back(&self, tab: Tab) {
        tab.channel.tracker.borrow().disconnect();
        if tab.is_reusable() {
            let clearing = async { timeout(CLEAR_TIMEOUT, tab.clear()).await.ok()?.ok() };
            self.spare().push_back(self.runtime.spawn(clearing));
        }
    }

    fn spare(&self) -> MutexGuard<'_, VecDeque<JoinHandle<Option<Tab>>>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        self.ending.cancel();
    }
}
