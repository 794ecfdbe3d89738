//! A WebDriver server that is not ours to control.

use super::loading::assert_real_statuses;
use super::site::Site;
use super::steps::assert_forbidden;
use super::{css, named, only, patiently, start_with, text, visit};
use crate::browser::chromium::start_driver;
use crate::browser::{Installation, PageError, Policy, Step};
use crate::process::Watchdog;

#[tokio::test]
async fn a_remote_browser_gives_real_statuses_and_obeys_forbid() {
    let (site, outside) = (Site::start().await, Site::start().await);
    let installation = Installation::find().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let watchdog = Watchdog::default();
    let driver = start_driver(&installation, &watchdog, folder.path(), &["--url-base=/wd/hub"]);
    let (_driver, port) = driver.await.unwrap();
    let server = format!("http://127.0.0.1:{port}/wd/hub").parse().unwrap();

    let policy = Policy { forbid: vec![named("button", "Buy")], ..only(&site) };
    let browser = start_with(Some(server), policy).await;
    assert_real_statuses(&browser, &site).await;

    let body = "<script>alert(1)</script><button id=buy>Buy</button><form><button id=go>Go";
    let page = visit(&browser, &site.page("/shop", body)).await;
    assert_eq!(page.find(&named("button", "buy"), patiently()).await.unwrap().len(), 1);
    assert_forbidden(&page, Step::Click(css("#buy"))).await;
    assert_forbidden(&page, Step::Click(css("#go"))).await;

    let result = page.open(&site.redirect("/away", &outside.page("/", "$1")), patiently()).await;
    assert!(matches!(result, Err(PageError::Forbidden(_))), "{result:?}");
    assert_eq!(text(&page).await, "");
    drop(page);
    browser.shutdown().await;
}

#[tokio::test]
async fn the_installed_programs_are_described() {
    let survey = Installation::survey(&Watchdog::default()).await;
    assert_eq!(survey.mismatch(), None);
    for program in [survey.chromium.unwrap(), survey.driver.unwrap()] {
        assert!(program.path.is_file() && program.version.is_some(), "{program:?}");
    }
}
