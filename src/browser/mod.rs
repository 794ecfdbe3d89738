//! Drives a real Chromium, and holds its pages to a [`Policy`].
//!
//! No one mechanism sees everything that a page can send, so there are three. The `interceptor`
//! checks each request before it leaves. The `proxy` is the browser's only way to the network, and
//! connects only for what the interceptor has allowed. Settings turn off WebRTC's UDP and
//! prefetching, which would bypass both.

mod cdp;
mod channel;
mod chromium;
mod cookies;
mod endpoint;
mod error;
mod events;
mod held_reply;
mod installation;
mod interceptor;
mod isolated_world;
mod keys;
mod local;
mod locate;
mod page;
mod policy;
mod price_requests;
mod price_wait;
mod profile_dir;
mod proxy;
mod read;
mod remote;
mod state;
mod steps;
mod tab;
mod target;
#[cfg(test)]
mod tests;
mod upstream;
mod webdriver;

use std::sync::Arc;

use tokio::sync::Mutex;
use url::Url;

pub use self::error::{PageError, StartError};
pub use self::installation::{Installation, InstalledProgram, Missing};
use self::local::Local;
use self::page::Lease;
pub use self::page::{Page, Viewport};
pub use self::policy::{Mode, Policy};
pub use self::read::{Focus, SecretTest};
use self::remote::Remote;
pub use self::remote::UNENFORCED_REMOTELY;
pub use self::state::Loaded;
pub use self::steps::{Moment, Step};
pub use self::target::Target;
use self::upstream::Upstream;
use crate::process::Watchdog;

/// How a browser is started, and what its pages may do.
pub struct BrowserSettings {
    /// Somebody else's WebDriver server, to use in place of a browser of our own.
    pub webdriver: Option<Url>,
    /// In place of any that the environment names.
    pub proxy: Option<Url>,
    pub user_agent_suffix: String,
    pub policy: Policy,
}

/// A source of pages that share no state.
pub struct Browser {
    settings: BrowserSettings,
    backend: Backend,
}

enum Backend {
    Local(Launcher),
    Remote(Remote),
}

impl Browser {
    pub async fn start(
        settings: BrowserSettings,
        watchdog: Arc<Watchdog>,
    ) -> Result<Self, StartError> {
        match &settings.webdriver {
            Some(server) => {
                Ok(Self { backend: Backend::Remote(Remote::connect(server).await?), settings })
            }
            None => Self::launch(Installation::find()?, settings, watchdog).await,
        }
    }

    async fn launch(
        installation: Installation,
        settings: BrowserSettings,
        watchdog: Arc<Watchdog>,
    ) -> Result<Self, StartError> {
        let launcher = Launcher { installation, watchdog, running: Mutex::new(None) };
        launcher.ensure_running(&settings).await?;
        Ok(Self { settings, backend: Backend::Local(launcher) })
    }

    /// A blank page in [`Mode::Read`].
    pub async fn page(&self, viewport: Viewport) -> Result<Page, PageError> {
        let lease = match &self.backend {
            Backend::Local(launcher) => launcher.lease(&self.settings).await?,
            Backend::Remote(remote) => remote.lease(&self.settings.user_agent_suffix).await?,
        };
        Page::new(lease, self.settings.policy.clone(), viewport).await
    }

    /// Stops the browser and removes its files. Pages that are still open fail.
    pub async fn shutdown(&self) {
        match &self.backend {
            Backend::Local(launcher) => {
                if let Some(local) = launcher.running.lock().await.take() {
                    local.stop().await;
                }
            }
            Backend::Remote(remote) => remote.await_closing().await,
        }
    }
}

/// Keeps one Chromium running.
struct Launcher {
    installation: Installation,
    watchdog: Arc<Watchdog>,
    running: Mutex<Option<Arc<Local>>>,
}

impl Launcher {
    async fn ensure_running(&self, settings: &BrowserSettings) -> Result<Arc<Local>, StartError> {
        let mut running = self.running.lock().await;
        if let Some(local) = running.as_ref().filter(|local| local.is_alive()) {
            return Ok(Arc::clone(local));
        }
        if let Some(dead) = running.take() {
            tracing::warn!("the browser stopped; starting another");
            dead.stop().await;
        }
        let upstream = Upstream::new(settings.proxy.as_ref());
        let local =
            Local::start(&self.installation, &self.watchdog, &settings.policy, upstream).await?;
        Ok(Arc::clone(running.insert(Arc::new(local))))
    }

    async fn lease(&self, settings: &BrowserSettings) -> Result<Lease, PageError> {
        let attempt = || async {
            let local = self.ensure_running(settings).await.map_err(PageError::failed)?;
            local.lease(&settings.user_agent_suffix).await
        };
        // A browser that has only just died is found out by the first attempt.
        match attempt().await {
            Ok(lease) => Ok(lease),
            Err(_) => attempt().await,
        }
    }
}
