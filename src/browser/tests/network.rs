//! The proxy's choice of where to connect.

use std::sync::Arc;

use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::site::Site;
use super::{VIEWPORT, any_of, only, patiently, start, text, visit};
use crate::browser::local::Local;
use crate::browser::upstream::{Outbound, Upstream};
use crate::browser::{Installation, Page, Policy};
use crate::process::Watchdog;

#[tokio::test]
async fn an_asset_name_may_be_private_only_if_the_page_is() {
    let (site, assets) = (Site::start().await, Site::named("localhost").await);
    let script = assets.script("/price.js", "document.write('$5.00')");
    let url = site.page("/", &format!("Price: <script src={script}></script>"));
    let browser = start(Policy { assets: any_of(&[&assets]), ..only(&site) }).await;

    let page = browser.page(VIEWPORT).await.unwrap();
    // Stands in for a shop on the internet, which a test cannot have.
    page.channel().tracker.send_modify(|state| state.domains_are_private = Some(false));
    page.open(&url, patiently()).await.unwrap();
    assert_eq!(assets.connections(), 0);
    assert!(page.take_blocked().iter().any(|it| it.why.contains("private address")));
    drop(page);

    assert_eq!(text(&visit(&browser, &url).await).await, "Price: $5.00");
    browser.shutdown().await;
}

#[tokio::test]
async fn a_tab_goes_through_the_users_proxy_except_where_told_not_to() {
    let (proxy, shop) = (Site::start().await, Site::start().await);
    let direct = Site::named("localhost").await;
    let authority = shop.url("/").authority().to_owned();
    let images = format!("<img src={}><img src=https://{authority}/>", direct.url("/logo"));
    proxy.page("/shop", &format!("proxied{images}"));
    let address = proxy.url("/").as_str().replace("//", "//user:word@");
    let upstream = Upstream(Matcher::builder().all(address).no("localhost").build());
    let policy = Policy { assets: any_of(&[&direct]), ..only(&shop) };
    let (installation, watchdog) = (Installation::find().unwrap(), Watchdog::default());
    let local = Arc::new(Local::start(&installation, &watchdog, &policy, upstream).await.unwrap());
    let lease = Arc::clone(&local).lease("").await.unwrap();
    let page = Page::new(lease, policy, VIEWPORT).await.unwrap();

    page.open(&shop.url("/shop"), patiently()).await.unwrap();
    assert_eq!(text(&page).await, "proxied");
    for request in [format!("GET {}", shop.url("/shop")), format!("CONNECT {authority}")] {
        assert_eq!(proxy.header(&request, "proxy-authorization").unwrap(), "Basic dXNlcjp3b3Jk");
    }
    assert_eq!(shop.connections(), 0);
    assert!(direct.got("GET /logo"));
    local.stop().await;
}

#[tokio::test]
async fn a_socks_proxy_gets_the_login_and_the_hosts_name() {
    let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = format!("socks5h://ann:pw@{}", server.local_addr().unwrap()).parse().unwrap();
    let url = "https://a.test/".parse().unwrap();
    let proxy = Upstream::new(Some(&proxy)).proxy_for(&url).unwrap();
    let serve = async {
        let (mut client, _) = server.accept().await.unwrap();
        for (expected, reply) in [
            (&b"\x05\x01\x02"[..], &b"\x05\x02"[..]),
            (b"\x01\x03ann\x02pw", b"\x01\0"),
            (b"\x05\x01\0\x03\x06a.test\x01\xbb", b"\x05\0\0\x01\0\0\0\0\0\0"),
        ] {
            let mut got = vec![0; expected.len()];
            client.read_exact(&mut got).await.unwrap();
            assert_eq!(got, expected);
            client.write_all(reply).await.unwrap();
        }
    };
    tokio::join!(Outbound::through(&proxy, &url, false), serve).0.unwrap();
}
