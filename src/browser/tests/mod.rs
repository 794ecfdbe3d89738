//! Tests against a real Chromium and servers on loopback.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use url::Url;

use self::site::Site;
use super::policy::UrlTest;
use super::{Browser, BrowserSettings, Focus, Installation, Page, Policy, Target, Viewport};
use crate::process::Watchdog;

/// The policy and isolation are tested on each kind of browser that may be found.
macro_rules! on_each_build {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn headless_shell() {
                super::$test("chromium-headless-shell").await;
            }

            #[tokio::test]
            async fn whole_browser() {
                super::$test("chromium").await;
            }
        }
    )*};
}

mod banners;
mod escape;
mod isolation;
mod loading;
mod network;
mod reading;
mod recovery;
mod remote;
mod site;
mod steps;

const VIEWPORT: Viewport = Viewport { width: 1280, height: 720 };

/// A deadline that only a fault would miss, even on a busy machine.
fn patiently() -> Instant {
    Instant::now() + Duration::from_secs(60)
}

fn after_millis(millis: u64) -> Instant {
    Instant::now() + Duration::from_millis(millis)
}

fn any_of(sites: &[&Site]) -> UrlTest {
    let ports: Vec<_> = sites.iter().map(|site| site.url("/").port()).collect();
    Arc::new(move |url: &Url| ports.contains(&url.port()))
}

fn only(site: &Site) -> Policy {
    Policy {
        domains: any_of(&[site]),
        assets: any_of(&[]),
        read_posts: any_of(&[]),
        forbid: Vec::new(),
        headers: Arc::new(|_| Vec::new()),
        closes_connections: false,
    }
}

fn settings(webdriver: Option<Url>, policy: Policy) -> BrowserSettings {
    BrowserSettings { webdriver, proxy: None, user_agent_suffix: "counterfoil/test".into(), policy }
}

async fn start_with(webdriver: Option<Url>, policy: Policy) -> Browser {
    Browser::start(settings(webdriver, policy), Arc::new(Watchdog::default())).await.unwrap()
}

async fn start_build(build: &str, policy: Policy) -> Browser {
    Browser::launch(Installation::of(build), settings(None, policy), Arc::default()).await.unwrap()
}

async fn start(policy: Policy) -> Browser {
    start_with(None, policy).await
}

async fn visit(browser: &Browser, url: &Url) -> Page {
    let page = browser.page(VIEWPORT).await.unwrap();
    page.open(url, patiently()).await.unwrap();
    page
}

async fn text(page: &Page) -> String {
    page.text(patiently()).await.unwrap()
}

fn css(selector: &str) -> Target {
    Target::Css(selector.into())
}

fn named(role: &str, name: &str) -> Target {
    Target::Role { role: Some(role.into()), names: vec![name.into()] }
}

async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let deadline = patiently();
    while !holds().await {
        assert!(Instant::now() < deadline, "never happened: {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

/// Compiles only if every future can move between threads.
const _: () = {
    fn sendable(_: impl Send) {}
    let _ = |browser: &Browser, page: &Page, url, step, target, settings, watchdog: Arc<_>| {
        sendable(Installation::survey(&watchdog));
        sendable(Browser::start(settings, watchdog));
        sendable((browser.page(VIEWPORT), browser.shutdown()));
        sendable((page.open(url, patiently()), page.perform(step, patiently())));
        sendable((page.find(target, patiently()), page.wait_for_price(patiently())));
        sendable((page.html(patiently()), page.screenshot(&Focus::Price, None, patiently())));
    };
};
