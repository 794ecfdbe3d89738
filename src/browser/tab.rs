//! A tab in a browser context of its own, behind its own proxy.
//!
//! A new context costs more than twice what a page does, so a tab is used again, but only when
//! all that its page could have stored can be named and cleared. Any doubt disposes of it.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::channel::{Channel, Transport};
use super::error::{PageError, Result};
use super::interceptor::Interceptor;
use super::isolated_world::IsolatedWorld;
use super::proxy::TabProxy;
use super::state::{PageState, Tracker};
use super::upstream::Upstream;

/// Bounds whatever a renderer leaks.
const MAX_USES: u32 = 200;
/// Left to itself, a renderer keeps dozens of dead documents.
const USES_BETWEEN_COLLECTIONS: u32 = 16;

#[derive(Deserialize)]
struct Created {
    #[serde(alias = "browserContextId", alias = "targetId", alias = "sessionId")]
    id: String,
}

/// A tab that items use one after another.
pub struct Tab {
    pub channel: Channel,
    uses: u32,
    _proxy: TabProxy,
    _context: Context,
}

/// Dropping a context ends its pages, hung or not, and discards all that they stored.
struct Context {
    id: String,
    interceptor: Arc<Interceptor>,
}

impl Drop for Context {
    fn drop(&mut self) {
        self.interceptor.forget(&self.id);
        let context = json!({ "browserContextId": self.id });
        self.interceptor.cdp.post(None, "Target.disposeBrowserContext", context);
    }
}

impl Tab {
    pub async fn open(
        interceptor: &Arc<Interceptor>,
        upstream: &Arc<Upstream>,
        user_agent_suffix: &str,
    ) -> Result<Self> {
        let cdp = &interceptor.cdp;
        let tracker = Tracker::default();
        let proxy = TabProxy::open(Arc::clone(interceptor), Arc::clone(upstream), tracker.clone())
            .await
            .map_err(|error| {
                PageError::Failed(format!("the tab's proxy did not start: {error}"))
            })?;

        let options = json!({
            "proxyServer": proxy.proxy_rules,
            "proxyBypassList": "<-loopback>",
            "disposeOnDetach": true,
        });
        let Created { id } = cdp.call(None, "Target.createBrowserContext", options).await?;
        let context = Context { id, interceptor: Arc::clone(interceptor) };
        let no_downloads = json!({ "behavior": "deny", "browserContextId": context.id });
        cdp.call::<IgnoredAny>(None, "Browser.setDownloadBehavior", no_downloads).await?;
        // Even a headless window paints its toolbar for every navigation, unless it is full screen.
        let blank = json!({
            "url": "about:blank",
            "browserContextId": context.id,
            "newWindow": true,
            "windowState": "fullscreen",
        });
        let target: Created = cdp.call(None, "Target.createTarget", blank).await?;
        let attachment = json!({ "targetId": target.id, "flatten": true });
        let session: Created = cdp.call(None, "Target.attachToTarget", attachment).await?;

        tracker.send_replace(PageState::new(target.id));
        interceptor.watch(context.id.clone(), session.id.clone(), tracker.clone());
        let transport = Transport::Cdp { cdp: cdp.clone(), session: session.id };
        let channel = Channel { transport, tracker };
        channel.prepare(user_agent_suffix).await?;
        Ok(Self { channel, uses: 1, _proxy: proxy, _context: context })
    }

    pub fn is_reusable(&self) -> bool {
        let state = self.channel.tracker.borrow();
        let on_its_only_origin = state.origins.len() == 1 && state.document.is_some();
        self.uses < MAX_USES && !state.dirty && on_its_only_origin && state.navigation.is_none()
    }

    pub async fn clear(mut self) -> Result<Self> {
        let channel = &self.channel;
        let origin = channel.tracker.borrow().origins.iter().next().cloned();
        // With scripts off, the page cannot store anything anew as it is unloaded.
        channel.run("Emulation.setScriptExecutionDisabled", json!({ "value": true })).await?;
        let world = IsolatedWorld::enter(channel).await?;
        let forgotten: bool = world.call("forgetSession", &[json!(origin)]).await?;
        channel.show_blank().await?;
        let storage = json!({ "origin": origin, "storageTypes": "all" });
        tokio::try_join!(
            channel.run("Storage.clearDataForOrigin", storage),
            channel.run("Network.clearBrowserCookies", json!({})),
            channel.run("Network.clearBrowserCache", json!({})),
            channel.run("Page.resetNavigationHistory", json!({})),
            channel.run("Emulation.setScriptExecutionDisabled", json!({ "value": false })),
        )?;
        if self.uses.is_multiple_of(USES_BETWEEN_COLLECTIONS) {
            channel.run("HeapProfiler.collectGarbage", json!({})).await?;
        }
        if !forgotten || !self.is_reusable() {
            return Err(PageError::failed("the tab could not be cleared"));
        }
        channel.tracker.send_modify(|state| *state = PageState::new(state.main_frame.clone()));
        self.uses += 1;
        Ok(self)
    }
}
