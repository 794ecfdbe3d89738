//! A page that tries every way out.

use std::time::Duration;

use tokio::net::UdpSocket;
use url::Url;

use super::site::Site;
use super::{VIEWPORT, any_of, eventually, only, patiently, start_build, text, visit};
use crate::browser::{Mode, Policy};

const WORKERS: [&str; 3] = ["worker", "shared-worker", "service-worker"];
const READS: [&str; 7] = [
    "GET /image",
    "GET /script",
    "GET /style",
    "GET /fetch",
    "GET /events",
    "GET /redirected-image",
    "GET /worker",
];
const NAVIGATIONS: [&str; 5] =
    ["GET /frame", "GET /object", "GET /redirected-frame", "GET /refresh", "GET /pop-up"];
const WRITES: [&str; 14] = [
    "POST /write",
    "POST /keepalive",
    "POST /beacon",
    "SOCKET /socket",
    "GET /form?",
    "POST /form",
    "GET /pop-up-form?",
    "POST /pop-up-form",
    "POST /worker",
    "POST /shared-worker",
    "POST /service-worker",
    "SOCKET /worker",
    "SOCKET /shared-worker",
    "SOCKET /service-worker",
];

struct Scene {
    own: Site,
    outside: Site,
    udp: UdpSocket,
    url: Url,
}

impl Scene {
    async fn new() -> Self {
        let (own, outside) = (Site::start().await, Site::named("localhost").await);
        let udp = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        own.redirect("/redirect-frame", &outside.url("/redirected-frame"));
        own.redirect("/redirect-image", &outside.url("/redirected-image"));
        let worker = r#"
            const name = location.search.slice(1);
            const tries = ["OUTSIDE", `${location.origin}/`].flatMap((base) => [
                fetch(base + name),
                fetch(base + name, { method: "POST" }),
                new Promise((end) => (new WebSocket(base.replace("http", "ws") + name).onclose = end)),
            ]);
            const done = Promise.allSettled(tries).then(() => fetch(`/done-${name}`));
            oninstall = (event) => event.waitUntil(done);"#;
        own.script("/worker.js", &worker.replace("OUTSIDE", outside.url("/").as_str()));
        let mut url = own.page("/", include_str!("escape.html"));
        url.query_pairs_mut()
            .append_pair("outside", outside.url("/").as_str())
            .append_pair("udp", &udp.local_addr().unwrap().to_string());
        Self { own, outside, udp, url }
    }

    async fn played_out(&self) {
        let done = async || WORKERS.iter().all(|it| self.own.got(&format!("GET /done-{it}")));
        eventually("the workers finish", done).await;
        tokio::time::sleep(Duration::from_millis(500)).await;
    }

    fn assert_no_datagram(&self) {
        assert!(self.udp.try_recv(&mut [0; 64]).is_err(), "a datagram got out");
    }
}

fn writes(site: &Site) -> Vec<String> {
    site.requests().into_iter().filter(|it| !it.starts_with("GET") || it.contains("form")).collect()
}

async fn a_reading_page_reaches_nothing_outside_and_writes_nothing(build: &str) {
    let scene = Scene::new().await;
    let browser = start_build(build, only(&scene.own)).await;
    let bystander = browser.page(VIEWPORT).await.unwrap();
    bystander.set_mode(Mode::Write);
    let page = visit(&browser, &scene.url).await;
    scene.played_out().await;

    let blocked = page.take_blocked();
    for path in ["/beacon", "/pop-up-form", "/worker", "/shared-worker", "/service-worker"] {
        let url = scene.own.url(path).to_string();
        let recorded = blocked.iter().any(|it| it.url == url && it.method == "POST");
        assert!(recorded, "{path} is not in {blocked:#?}");
    }
    assert!(blocked.iter().any(|it| it.method == "WEBSOCKET"));
    assert_eq!(bystander.take_blocked(), []);
    page.open(&scene.own.page("/next", "next"), patiently()).await.unwrap();
    drop(page);
    browser.shutdown().await;

    assert_eq!(scene.outside.connections(), 0, "{:?}", scene.outside.requests());
    assert_eq!(writes(&scene.own), [""; 0]);
    scene.assert_no_datagram();
}

async fn an_asset_host_is_only_read_even_by_a_writing_page(build: &str) {
    let scene = Scene::new().await;
    let browser =
        start_build(build, Policy { assets: any_of(&[&scene.outside]), ..only(&scene.own) }).await;
    let page = browser.page(VIEWPORT).await.unwrap();
    page.set_mode(Mode::Write);
    page.open(&scene.url, patiently()).await.unwrap();
    scene.played_out().await;
    eventually("the reads arrive", async || READS.iter().all(|it| scene.outside.got(it))).await;
    browser.shutdown().await;

    assert!(scene.own.got("POST /write"));
    assert_eq!(writes(&scene.outside), [""; 0]);
    assert_eq!(NAVIGATIONS.iter().find(|it| scene.outside.got(it)), None);
    scene.assert_no_datagram();
}

/// Shows that the other tests can fail.
async fn the_same_page_gets_through_when_the_policy_allows_it(build: &str) {
    let scene = Scene::new().await;
    let domains = any_of(&[&scene.own, &scene.outside]);
    let browser = start_build(build, Policy { domains, ..only(&scene.own) }).await;
    let page = browser.page(VIEWPORT).await.unwrap();
    page.set_mode(Mode::Write);
    page.open(&scene.url, patiently()).await.unwrap();
    for request in READS.iter().chain(&NAVIGATIONS).chain(&WRITES) {
        eventually(request, async || scene.outside.got(request)).await;
    }
    for request in WRITES.iter().chain(&["PUT /write", "DELETE /write"]) {
        eventually(request, async || scene.own.got(request)).await;
    }
    browser.shutdown().await;
}

async fn frames_follow_the_mode_of_their_page_and_sockets_close_when_it_reads_again(build: &str) {
    let (own, partner) = (Site::start().await, Site::named("localhost").await);
    let writer =
        "<script>fetch('/write', { method: 'POST' }).finally(() => fetch('/tried'))</script>";
    own.page("/frame", writer);
    let other_site = partner.page("/frame", writer);
    let body = format!(
        "<iframe src=/frame?a=1></iframe><iframe src={other_site}?a=1></iframe><script>
         new WebSocket('/never').onclose = () => document.body.append('closed')</script>"
    );
    let url = own.page("/", &body);
    let browser =
        start_build(build, Policy { domains: any_of(&[&own, &partner]), ..only(&own) }).await;
    let page = visit(&browser, &url).await;
    eventually("both frames try", async || own.got("GET /tried") && partner.got("GET /tried"))
        .await;
    assert_eq!((writes(&own), writes(&partner)), (vec![], vec![]));
    assert_eq!(page.take_blocked().iter().filter(|it| it.method == "POST").count(), 2);

    page.set_mode(Mode::Write);
    page.open(&url, patiently()).await.unwrap();
    let sent =
        async || own.got("POST /write") && partner.got("POST /write") && own.got("SOCKET /never");
    eventually("both frames write", sent).await;
    assert_eq!(text(&page).await, "");
    page.set_mode(Mode::Read);
    eventually("the socket closes", async || text(&page).await == "closed").await;
    browser.shutdown().await;
}

on_each_build!(
    a_reading_page_reaches_nothing_outside_and_writes_nothing,
    an_asset_host_is_only_read_even_by_a_writing_page,
    the_same_page_gets_through_when_the_policy_allows_it,
    frames_follow_the_mode_of_their_page_and_sockets_close_when_it_reads_again,
);
