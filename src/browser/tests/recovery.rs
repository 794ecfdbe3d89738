//! Faults cost the page that they happen to, and no more.

use serde_json::{Value, json};

use super::site::Site;
use super::{VIEWPORT, after_millis, eventually, only, patiently, start, text, visit};
use crate::browser::{Backend, Browser, PageError};

#[tokio::test]
async fn a_hang_an_alert_or_a_crash_costs_one_page() {
    let site = Site::start().await;
    let good = site.page("/good", "good");
    let browser = start(only(&site)).await;
    let neighbour = visit(&browser, &good).await;

    let nagging =
        "<script>alert(1); document.write(confirm(2)); onbeforeunload = () => true</script>";
    assert_eq!(text(&visit(&browser, &site.page("/alert", nagging)).await).await, "false");

    for url in [site.page("/hang", "<script>for (;;);</script>"), site.url("/never")] {
        let page = browser.page(VIEWPORT).await.unwrap();
        let result = page.open(&url, after_millis(700)).await;
        assert!(matches!(result, Err(PageError::TimedOut(_))), "{result:?}");
        assert_eq!(page.document(), None);
    }

    let page = visit(&browser, &good).await;
    let crash = page.within(patiently(), "crashing", page.channel().run("Page.crash", json!({})));
    assert!(crash.await.is_err());
    assert_eq!(page.html(patiently()).await, Err(PageError::Failed("the page crashed".into())));
    drop(page);

    assert_eq!(text(&neighbour).await, "good");
    assert_eq!(text(&visit(&browser, &good).await).await, "good");
    browser.shutdown().await;
}

async fn browser_process(browser: &Browser) -> String {
    let Backend::Local(launcher) = &browser.backend else { panic!("not a local browser") };
    let cdp = launcher.running.lock().await.as_ref().unwrap().interceptor.cdp.clone();
    let info: Value = cdp.call(None, "SystemInfo.getProcessInfo", json!({})).await.unwrap();
    let mut processes = info["processInfo"].as_array().unwrap().iter();
    processes.find(|it| it["type"] == "browser").unwrap()["id"].to_string()
}

fn shell(script: &str, process: &str) -> bool {
    let mut shell = std::process::Command::new("/bin/sh");
    shell.args(["-c", script, "sh", process]).output().unwrap().status.success()
}

#[tokio::test]
async fn a_dead_driver_or_browser_is_replaced() {
    let site = Site::start().await;
    let good = site.page("/good", "good");
    let browser = start(only(&site)).await;

    // The driver is in the browser's process group.
    for kill in ["kill -9 $(pgrep -g $(ps -o pgid= -p $1) chromedriver)", "kill -9 $1"] {
        let page = visit(&browser, &good).await;
        let process = browser_process(&browser).await;
        assert!(shell(kill, &process));
        eventually("the page fails", async || page.text(patiently()).await.is_err()).await;
        let runs = "ps -o stat= -p $1 | grep -qv Z";
        eventually("the browser ends", async || !shell(runs, &process)).await;
    }
    assert_eq!(text(&visit(&browser, &good).await).await, "good");
    browser.shutdown().await;
}
