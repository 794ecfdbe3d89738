//! Nothing passes from one page to the next.

use super::site::Site;
use super::{css, only, patiently, start_build, text, visit};
use crate::browser::{Page, Step};

const STORE: &str = r#"<body><script type=module>
    const mark = () => {
        document.cookie = 'script=1; max-age=999';
        localStorage.mark = sessionStorage.mark = window.name = 'mark';
    };
    mark();
    onpagehide = document.onvisibilitychange = mark;
    setInterval(mark, 5);
    history.pushState(0, '', '#more');
    await new Promise((done) => (indexedDB.open('mark').onsuccess = done));
    await (await caches.open('mark')).put('/mark', new Response('mark'));
    await (await navigator.storage.getDirectory()).getFileHandle('mark', { create: true });
    await navigator.storageBuckets.open('mark');
    await fetch('/cached');
    if (location.search) await navigator.serviceWorker.register('/worker.js');
    document.body.innerHTML = '<p id=done>stored</p>';
</script>"#;

const RECALL: &str = r#"<body><script type=module>
    const found = [
        document.cookie, localStorage.mark, sessionStorage.mark, window.name, document.referrer,
        history.length > 2 && 'history',
        ...(await indexedDB.databases()).map(() => 'database'),
        ...(await caches.keys()).map(() => 'cache'),
        ...await Array.fromAsync((await navigator.storage.getDirectory()).keys()),
        ...(await navigator.storageBuckets.keys()).map(() => 'bucket'),
        ...(await navigator.serviceWorker.getRegistrations()).map(() => 'worker'),
        await (await fetch('/cached', { cache: 'force-cache' })).text(),
    ];
    document.body.innerHTML = `<p id=done>found: ${found.filter(Boolean)}</p>`;
</script>"#;

async fn outcome(page: &Page) -> String {
    page.perform(&Step::Wait(css("#done")), patiently()).await.unwrap();
    text(page).await
}

async fn no_state_outlives_its_page(build: &str) {
    let site = Site::start().await;
    site.reply("/store", 200, &[("set-cookie", "server=1; HttpOnly")], STORE);
    site.script("/worker.js", "");
    let recall = site.page("/recall", RECALL);
    let cacheable = [("cache-control", "max-age=999")];
    let browser = start_build(build, only(&site)).await;
    let tab = |page: &Page| page.state(|state| state.main_frame.clone());

    for (path, tab_is_reused) in [("/store", true), ("/store?worker", false)] {
        site.reply("/cached", 200, &cacheable, "cached");
        let first = visit(&browser, &site.url(path)).await;
        assert_eq!(outcome(&first).await, "stored");
        site.reply("/cached", 200, &cacheable, "");
        let first_tab = tab(&first);
        drop(first);

        let second = visit(&browser, &recall).await;
        assert_eq!(outcome(&second).await, "found:", "{path}");
        assert_eq!(site.header("GET /recall", "cookie"), None);
        assert_eq!(tab(&second) == first_tab, tab_is_reused, "{path}");
    }

    let first = visit(&browser, &site.url("/store")).await;
    outcome(&first).await;
    assert_eq!(outcome(&visit(&browser, &recall).await).await, "found:");
    first.open(&recall, patiently()).await.unwrap();
    assert!(outcome(&first).await.contains("script=1,mark,mark"), "a page keeps its own state");
    browser.shutdown().await;
}

on_each_build!(no_state_outlives_its_page,);
