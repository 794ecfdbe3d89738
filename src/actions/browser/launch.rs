//! An execution's one browser, started when an item first needs it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, Semaphore};
use url::Url;

use super::OpenPage;
use super::request::target;
use crate::actions::{ActionContext, ActionEnv};
use crate::browser::{
    Browser, BrowserSettings, Installation, Policy, UNENFORCED_REMOTELY, Viewport,
};
use crate::error::Error;
use crate::net::AdmitError;
use crate::task::{ActionSpec, Task};

/// Waits between tries for a page, before the browser is taken to be broken.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

/// Hands out the pages of one browser, up to a limit at once.
pub struct Browsers {
    webdriver: Option<Url>,
    browser: OnceCell<Result<Browser, String>>,
    permits: Arc<Semaphore>,
}

impl Browsers {
    pub fn new(task: &Task, webdriver: Option<Url>, processors: usize) -> Self {
        let pages = task.constraints.browser.pages.unwrap_or((2 * processors).max(4));
        Self { webdriver, browser: OnceCell::new(), permits: Arc::new(Semaphore::new(pages)) }
    }

    /// A browser that cannot give a page is no item's fault, so it ends the execution.
    pub(super) async fn page(
        &self,
        (width, height): (u32, u32),
        context: &mut ActionContext<'_>,
    ) -> Result<OpenPage, AdmitError> {
        // Every permit may be held by an item that waits for this login.
        let permit = match context.is_login {
            true => None,
            false => context.slot.queue(false, self.permits.clone().acquire_owned()).await?.ok(),
        };
        let browser = self.browser.get_or_init(|| self.start(context.env)).await;
        let browser = browser.as_ref().map_err(|cause| AdmitError::Broken(cause.clone()))?;
        let mut pauses = PAUSES.into_iter();
        loop {
            match (browser.page(Viewport { width, height }).await, pauses.next()) {
                (Ok(page), _) => return Ok(OpenPage { page, _permit: permit }),
                (Err(_), Some(pause)) => tokio::time::sleep(pause).await,
                (Err(cause), None) => {
                    return Err(AdmitError::Broken(format!("the browser opens no page: {cause}")));
                }
            }
        }
    }

    pub async fn shut_down(&self) {
        if let Some(Ok(browser)) = self.browser.get() {
            browser.shutdown().await;
        }
    }

    async fn start(&self, env: &ActionEnv) -> Result<Browser, String> {
        let domains = env.network.domains.clone();
        let [assets, posts, hosts] = [(); 3].map(|()| env.task.clone());
        let scope = env.task.scope();
        let forbid = env.task.constraints.browser.forbid.iter().map(|it| target(it, &scope));
        let forbid: Result<_, _> = forbid.collect();
        let policy = Policy {
            domains: Arc::new(move |url| domains.allows(url)),
            assets: Arc::new(move |url| assets.constraints.browser.allows_asset(url)),
            read_posts: Arc::new(move |url| posts.constraints.browser.post_only_reads(url)),
            headers: Arc::new(move |url| {
                hosts
                    .constraints
                    .rules_for(url)
                    .map(|rules| rules.headers.clone())
                    .unwrap_or_default()
            }),
            closes_connections: env.task.writing_stages().any(|stage| {
                let undo = stage.read_back.as_ref().and_then(|it| it.undo.as_ref());
                let mut writes = [stage].into_iter().chain(undo);
                !stage.is_repeatable()
                    && writes.any(|it| matches!(it.action, ActionSpec::Browser(_)))
            }),
            forbid: forbid.map_err(|cause| format!("cannot use `forbid`: {cause}"))?,
        };
        let settings = BrowserSettings {
            webdriver: self.webdriver.clone(),
            proxy: env.task.constraints.proxy.clone(),
            user_agent_suffix: env.network.clients.user_agent.clone(),
            policy,
        };
        Browser::start(settings, env.watchdog.clone()).await.map_err(|cause| cause.to_string())
    }
}

/// The constraints that would not hold for this task in that browser.
pub fn unenforced(task: &Task, webdriver: Option<&Url>) -> Vec<String> {
    if webdriver.is_none() || !task.may_browse() {
        return Vec::new();
    }
    let proxy = task.constraints.proxy.as_ref().map(|_| &("proxy", "the browser does not use it"));
    let gaps = UNENFORCED_REMOTELY.iter().chain(proxy);
    gaps.map(|(constraint, risk)| format!("{constraint}: {risk}")).collect()
}

/// Refuses a task that needs a browser which is missing, or cannot hold it to its constraints.
pub fn ensure_usable(
    task: &Task,
    webdriver: Option<&Url>,
    allow_unenforced: bool,
) -> Result<(), Error> {
    let gaps = unenforced(task, webdriver);
    if !gaps.is_empty() && !allow_unenforced {
        return Err(Error::Usage(format!(
            "this task needs constraints that cannot be enforced through --webdriver:\n  {}\n\
             Leave out --webdriver or, if that browser's own network is confined, add --allow-unenforced.",
            gaps.join("\n  ")
        )));
    }
    if task.may_browse() && webdriver.is_none() {
        Installation::find().map_err(Error::usage)?;
    }
    Ok(())
}
