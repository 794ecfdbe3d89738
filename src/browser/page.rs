//! A page: opening it, and knowing when it is fit to be read.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::channel::Channel;
use super::error::{PageError, Result};
use super::isolated_world::IsolatedWorld;
use super::policy::{BlockReason, Blocked, Mode, Policy, Purpose};
use super::state::{Loaded, PageState, update};
use crate::net::Reach;

/// The longest wait for a page that is on screen to stop loading and changing.
const MAX_SETTLE_TIME: Duration = Duration::from_secs(3);
const SET_UP_TIMEOUT: Duration = Duration::from_secs(30);
/// How long after a failed command the browser may report the navigation that was its cause.
const NAVIGATION_LAG: Duration = Duration::from_millis(200);

/// The size of a page, in CSS pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Viewport {
    pub width: u32,
    pub height: u32,
}

/// The use of a tab, which goes back to its owner on drop.
pub(super) struct Lease {
    channel: Channel,
    give_back: Option<Box<dyn FnOnce() + Send + Sync>>,
}

impl Lease {
    pub fn new(channel: Channel, give_back: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self { channel, give_back: Some(Box::new(give_back)) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(give_back) = self.give_back.take() {
            give_back();
        }
    }
}

/// One item's page, held to the policy.
pub struct Page {
    lease: Lease,
    pub(super) policy: Policy,
}

impl Page {
    pub(super) async fn new(
        lease: Lease,
        policy: Policy,
        Viewport { width, height }: Viewport,
    ) -> Result<Self> {
        let page = Self { lease, policy };
        let metrics = json!({
            "width": width, "height": height, "screenWidth": width, "screenHeight": height,
            "deviceScaleFactor": 1, "mobile": false,
        });
        let resize = page.channel().run("Emulation.setDeviceMetricsOverride", metrics);
        page.within(Instant::now() + SET_UP_TIMEOUT, "setting up the page", resize).await?;
        Ok(page)
    }

    pub fn set_mode(&self, mode: Mode) {
        self.channel().tracker.send_modify(|state| {
            if state.mode == Mode::Write && mode == Mode::Read && state.broken.is_none() {
                std::mem::replace(&mut state.sockets, CancellationToken::new()).cancel();
            }
            state.dirty |= mode == Mode::Write;
            state.mode = mode;
        });
    }

    /// Limits the private addresses, among the domains, that the page may go to.
    pub fn set_reach(&self, reach: Option<Reach>) {
        self.channel().tracker.send_modify(|state| state.reach = reach.map(Arc::new));
    }

    pub fn has_secret_field(&self) -> bool {
        self.state(|state| state.has_secret_field)
    }

    /// A sentence on the form, if any since the last call, that was posted to a moved address.
    pub fn take_moved_form(&self) -> Option<String> {
        update(&self.channel().tracker, |state| state.moved_form.take())
    }

    /// The last reply that the main frame got, or `None` if what it shows came from no reply.
    pub fn document(&self) -> Option<Loaded> {
        self.state(|state| state.document.clone())
    }

    /// The distinct requests that were refused since the last call, up to a limit.
    pub fn take_blocked(&self) -> Vec<Blocked> {
        update(&self.channel().tracker, |state| std::mem::take(&mut state.blocked))
    }

    /// Loads `url`. Any reply is a success, so look at [`Page::document`] for its status.
    pub async fn open(&self, url: &Url, deadline: Instant) -> Result<()> {
        let opening = self.navigate(url, deadline);
        let result = self.within(deadline, &format!("loading {url}"), opening).await;
        if result.is_err() {
            self.disown_document();
        }
        result
    }

    async fn navigate(&self, url: &Url, deadline: Instant) -> Result<()> {
        let channel = self.channel();
        if let Err(reason) = self.policy.judge(Mode::Read, "GET", url, Purpose::Navigation) {
            let why = update(&channel.tracker, |state| state.block("GET", url.as_str(), reason));
            return Err(PageError::Forbidden(why));
        }
        // Coming from a blank page, even a change of fragment is a request with a status.
        if self.state(|state| state.generation > 0 || state.navigation.is_some()) {
            channel.show_blank().await?;
        }
        let before = update(&channel.tracker, |state| {
            state.document = None;
            state.escape = None;
            state.load_error = None;
            state.stale = false;
            state.following_link.insert(state.main_frame.clone());
            state.generation
        });
        let outcome: Navigated =
            channel.call("Page.navigate", json!({ "url": url.as_str() })).await?;
        if outcome.error_text.is_none() {
            channel.until(|state| state.generation > before).await?;
        }
        self.settle(deadline).await?;
        if self.document().is_none() {
            let why = outcome.error_text.as_deref().unwrap_or("no reply was seen");
            return Err(PageError::Failed(format!("{url} did not load: {why}")));
        }
        self.dismiss_banner(deadline).await
    }

    /// Waits, within bounds, until the page has loaded, has no fetch in flight and is still.
    pub(super) async fn settle(&self, deadline: Instant) -> Result<()> {
        let idle = |state: &PageState| !state.loading && state.requests.is_idle();
        let mut current = None;
        let mut limit = deadline;
        loop {
            let generation = self.ready().await?;
            if current.replace(generation) != Some(generation) {
                let now = Instant::now();
                limit = now + MAX_SETTLE_TIME.min(deadline.saturating_duration_since(now) / 2);
            }
            let moved_on = |state: &PageState| state.generation != generation;
            let waiting = self.channel().until(|state| idle(state) || moved_on(state));
            timeout_at(limit, waiting).await.unwrap_or(Ok(()))?;
            self.on_document(|world| async move {
                world.call::<()>("untilQuiet", &[millis_until(limit)]).await
            })
            .await?;
            let settled = self.state(idle) || Instant::now() >= limit;
            if self.ready().await? == generation && settled {
                return Ok(());
            }
        }
    }

    /// Waits out a navigation, and ensures that the screen shows [`Page::document`] or nothing.
    ///
    /// Returns the generation of the document.
    pub(super) async fn ready(&self) -> Result<u64> {
        let channel = self.channel();
        loop {
            channel
                .until(|state| state.navigation.is_none() && (state.parsed || !state.loading))
                .await?;
            let failure = update(&channel.tracker, |state| {
                state.escape.take().map(PageError::Forbidden).or(state.load_error.take())
            });
            if let Some(failure) = failure {
                return Err(failure);
            }
            // Only a browser without our interceptor can have got this far.
            if let Some(outside) = self.document().filter(|it| !(self.policy.domains)(&it.url)) {
                self.disown_document();
                let why = format!("the page went to {}: {}", outside.url, BlockReason::Outside);
                return Err(PageError::Forbidden(why));
            }
            match self.state(|state| (state.stale, state.generation)) {
                (false, generation) => return Ok(generation),
                // The browser's error page follows the failure, and must not follow our blank.
                (true, _) => channel.until(|state| !state.loading).await?,
            }
            channel.show_blank().await?;
        }
    }

    /// Runs `read` on the current document, and again if another replaced it meanwhile.
    pub(super) async fn on_document<'a, T, F>(
        &'a self,
        read: impl Fn(IsolatedWorld<'a>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        loop {
            let generation = self.ready().await?;
            let remembered = self.state(PageState::known_world).is_some();
            let result = match IsolatedWorld::enter(self.channel()).await {
                Ok(world) => read(world).await,
                Err(error) => Err(error),
            };
            let replaced = |state: &PageState| state.generation != generation;
            if matches!(result, Err(PageError::Failed(_))) {
                let _ = timeout(NAVIGATION_LAG, self.channel().until(replaced)).await;
                // A `javascript:` URL replaces the document, and our world, with no event.
                if remembered {
                    self.channel().tracker.send_modify(|state| state.world = None);
                    continue;
                }
            }
            if !self.state(replaced) {
                return result;
            }
        }
    }

    /// Runs `work` until the deadline, or until the page or the browser dies.
    pub(super) async fn within<T>(
        &self,
        deadline: Instant,
        doing: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let tracker = &self.channel().tracker;
        let death = async {
            let mut states = tracker.subscribe();
            let why = states.wait_for(|state| state.broken.is_some()).await.map(|it| it.broken);
            PageError::failed(why.ok().flatten().unwrap_or_default())
        };
        tokio::select! {
            biased;
            error = death => Err(error),
            result = timeout_at(deadline, Box::pin(work)) => result.unwrap_or_else(|_| {
                tracker.send_modify(|state| state.dirty = true);
                Err(PageError::TimedOut(format!("time ran out while {doing}")))
            }),
        }
    }

    fn disown_document(&self) {
        self.channel().tracker.send_modify(PageState::disown_document);
    }

    pub(super) fn channel(&self) -> &Channel {
        &self.lease.channel
    }

    pub(super) fn state<T>(&self, read: impl FnOnce(&PageState) -> T) -> T {
        read(&self.channel().tracker.borrow())
    }
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Navigated {
    error_text: Option<String>,
}

/// The time that is left, as an argument for a script.
pub(super) fn millis_until(deadline: Instant) -> serde_json::Value {
    let left = deadline.saturating_duration_since(Instant::now()).as_millis();
    // A longer timer would overflow and fire at once.
    i32::try_from(left).unwrap_or(i32::MAX).into()
}
