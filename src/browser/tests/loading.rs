//! What a page really was.

use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use url::Url;

use super::site::Site;
use super::{VIEWPORT, css, only, patiently, start, text, visit};
use crate::browser::{Browser, Focus, PageError, Policy, Step};

/// Holds for a browser of our own and for a remote one alike.
pub async fn assert_real_statuses(browser: &Browser, site: &Site) {
    let product = site.page("/product", "<h1>Kettle</h1>$12.00");
    let page = browser.page(VIEWPORT).await.unwrap();
    let attachment = [("content-disposition", "attachment")];
    for (url, status, shown) in [
        (site.reply("/gone", 404, &[], "Not here"), 404, "Not here"),
        (site.reply("/bare", 404, &[], ""), 404, ""),
        (site.reply("/empty", 204, &[], ""), 204, ""),
        (site.reply("/file", 200, &attachment, "$1.00"), 200, ""),
        (site.reply("/busy", 503, &[("retry-after", "7")], "Busy"), 503, "Busy"),
    ] {
        page.open(&product, patiently()).await.unwrap();
        page.open(&url, patiently()).await.unwrap();
        assert_eq!(text(&page).await, shown, "{url}");
        let document = page.document().unwrap();
        assert_eq!((document.status, &document.url), (status, &url));
    }
    assert_eq!(page.document().unwrap().retry_after.as_deref(), Some("7"));

    for url in [
        site.redirect("/moved", &site.url("/gone")),
        site.page("/script", "<script>location.replace('/gone?from=script')</script>"),
        site.page("/meta", "<meta http-equiv=refresh content='0;url=/gone?from=meta'>$1.00"),
    ] {
        page.open(&url, patiently()).await.unwrap();
        let document = page.document().unwrap();
        assert_eq!((document.status, document.url.path()), (404, "/gone"), "{url}");
    }

    let links = site.page("/links", "$9.00 <a id=a href=/gone?a>a</a> <a id=b href=/empty>b</a>");
    for (link, status, shown) in [("#a", 404, "Not here"), ("#b", 204, "")] {
        page.open(&links, patiently()).await.unwrap();
        page.perform(&Step::Click(css(link)), patiently()).await.unwrap();
        assert_eq!(page.document().unwrap().status, status);
        assert_eq!(text(&page).await, shown);
    }
    page.screenshot(&Focus::Price, None, patiently()).await.unwrap();
    assert!(site.header("GET /product", "user-agent").unwrap().ends_with(" counterfoil/test"));
}

#[tokio::test]
async fn the_status_and_the_url_are_the_real_ones() {
    let site = Site::start().await;
    let browser = start(only(&site)).await;
    assert_real_statuses(&browser, &site).await;

    let routed = site.page("/routed", "<script>history.replaceState(0, '', '/home')</script>");
    let document = visit(&browser, &routed).await.document().unwrap();
    assert_eq!((document.url, document.address), (routed, site.url("/home")));
    browser.shutdown().await;
}

#[tokio::test]
async fn a_page_that_is_cut_short_is_not_read() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url: Url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            let _ = stream.read(&mut [0; 4096]).await;
            let reply =
                "HTTP/1.1 200 OK\r\ncontent-type: text/html\r\ncontent-length: 4\r\n\r\n$12";
            let _ = stream.write_all(reply.as_bytes()).await;
        }
    });
    let port = url.port();
    let domains = Arc::new(move |url: &Url| url.port() == port);
    let browser = start(Policy { domains, ..only(&Site::start().await) }).await;
    let page = browser.page(VIEWPORT).await.unwrap();
    let result = page.open(&url, patiently()).await;
    assert!(matches!(result, Err(PageError::Failed(_))), "{result:?}");
    assert_eq!((text(&page).await, page.document()), (String::new(), None));
    browser.shutdown().await;
}

#[tokio::test]
async fn a_load_that_fails_leaves_nothing_to_read() {
    let (site, outside) = (Site::start().await, Site::start().await);
    // A socket that is bound but not listening refuses connections, and keeps its port.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let dead: Url = format!("http://{}/", closed.local_addr().unwrap()).parse().unwrap();
    let mut policy = only(&site);
    let (own, dead_port) = (policy.domains, dead.port());
    policy.domains = Arc::new(move |url| own(url) || url.port() == dead_port);
    let browser = start(policy).await;
    let page = visit(&browser, &site.page("/product", "$12.00")).await;

    let away = outside.url("/");
    for url in [
        away.clone(),
        "about:version".parse().unwrap(),
        site.redirect("/moved", &away),
        site.page("/script", &format!("$1.00<script>location = '{away}'</script>")),
        site.page("/meta", &format!("<meta http-equiv=refresh content='0;url={away}'>$1.00")),
    ] {
        let result = page.open(&url, patiently()).await;
        assert!(matches!(result, Err(PageError::Forbidden(_))), "{url}: {result:?}");
        assert_eq!((text(&page).await, page.document()), (String::new(), None));
    }
    assert_eq!(outside.connections(), 0);

    let result = page.open(&dead, patiently()).await;
    assert!(matches!(result, Err(PageError::Unreachable(_))), "{result:?}");
    assert_eq!((text(&page).await, page.document()), (String::new(), None));
    let result = page.open(&site.redirect("/to-dead", &dead), patiently()).await;
    assert!(matches!(result, Err(PageError::Failed(_))), "{result:?}");
    page.open(&site.url("/product"), patiently()).await.unwrap();
    assert_eq!(text(&page).await, "$12.00");
    browser.shutdown().await;
}
