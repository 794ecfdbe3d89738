//! Short links, refreshes, redirects, cookies and certificates, on the way to a product's page.

use std::process::Command;

use crate::support::{
    Project, RUN_PRICES, Reply, Running, Server, cells, column, outcomes, page, product,
    product_page, text,
};

#[test]
fn a_short_link_is_followed_unless_the_shop_then_drops_the_variant_or_the_product() {
    let shop = Server::start(|request| match request.path.as_str() {
        "/p/2?variant=7" => Reply::redirect("/p/2"),
        "/p/3" => Reply::redirect("/p/9"),
        "/s/Xy7Qk" => Reply::redirect("/p/1"),
        _ => product(1),
    });
    let base = shop.url("");
    let shortener = Server::start(move |request| {
        let target = match request.path.as_str() {
            "/d/a1Bc" => "/p/2?variant=7",
            "/d/b2Cd" => "/p/3",
            "/d/c3De" => "/",
            _ => "/p/1",
        };
        Reply::redirect(&format!("{base}{target}"))
    });
    let wrapped = format!("/out?u={}", shop.url("/p/1"));
    let paths = ["/7hQ2x?ref=share", &wrapped, "/d/a1Bc", "/d/b2Cd", "/d/c3De", "/p/4"];
    let urls = paths.iter().map(|path| shortener.url(path)).chain([shop.url("/s/Xy7Qk")]);
    let project = Project::with_urls(&urls.collect::<Vec<_>>());
    let expected = [&["VERIFIED"; 2][..], &["handed_over"; 4], &["VERIFIED"]].concat();
    project.run(RUN_PRICES).exits(3);
    assert_eq!(outcomes(&project.rows()), expected);
}

#[test]
fn an_instant_refresh_is_a_redirect() {
    let refresh = |content| format!("<META HTTP-EQUIV='Refresh' CONTENT='{content}'>");
    let shop = Server::start(move |request| match request.path.as_str() {
        "/p/1" => Reply::html(refresh("0; URL=/en/p/1")),
        "/p/2" => Reply::html("").header("refresh", "0;url='/en/p/2'"),
        "/p/3" => Reply::html(product_page(3, "1.00") + refresh("0;url=/p/9").as_str()),
        "/p/4" => Reply::html(format!(
            "<noscript>{}</noscript>{}",
            refresh("0;url=/"),
            product_page(4, "4.00")
        )),
        "/p/5" => Reply::html(product_page(5, "5.00") + refresh("600;url=/").as_str()),
        "/p/6" => Reply::html(refresh("0;url=http://127.0.0.1:1/p/6")),
        _ => product(request.number()),
    });
    let project = Project::with_urls(&shop.products(6));
    project.run(RUN_PRICES).exits(3);
    assert_eq!(
        cells(&project.rows(), &["price", "reason"]),
        [
            "11.50 null",
            "12.50 null",
            "null handed_over",
            "4.00 null",
            "5.00 null",
            "null constraint"
        ]
    );
}

#[test]
fn a_redirect_keeps_its_bytes_and_the_fragment() {
    let shop = Server::start(|request| match request.path.as_str() {
        "/p/12345" => Reply::status(301).raw_header("location", b"/th\xe9i\xe8re/12345?q=\xe9"),
        "/th%E9i%E8re/12345?q=%E9" => product(1),
        _ => Reply::status(404),
    });
    let project = Project::with_urls(&[shop.url("/p/12345"), shop.url("/p/12345#large")]);
    project.run(RUN_PRICES).exits(3).prints("only a script can choose");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "unclear"]);
}

#[test]
fn cookies_of_one_name_are_all_sent_with_the_longer_path_first() {
    let shop = Server::start(|request| match request.header("cookie") {
        "" => Reply::redirect("/p/1")
            .header("set-cookie", "region=any; Path=/")
            .header("set-cookie", "region=Éire; Path=/p"),
        _ => product(1),
    });
    Project::with_urls(&shop.products(1)).run(RUN_PRICES).exits(0);
    assert_eq!(shop.requests_under("/p/1")[1].header("cookie"), "region=Éire; region=any");
}

#[test]
fn robots_txt_is_followed_to_another_host() {
    let rules =
        Server::with_own_robots(|_| Reply::text("User-agent: *\nDisallow:\nDisallow: /%70/2"));
    let moved = rules.url("/shared/robots.txt");
    let shop = Server::with_own_robots(move |request| match request.path.as_str() {
        "/robots.txt" => Reply::redirect(&moved),
        _ => product(request.number()),
    });
    let project = Project::with_urls(&shop.products(2));
    project.run(RUN_PRICES).exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "blocked"]);
    assert_eq!(rules.requests().len(), 1);
}

#[test]
fn a_bad_certificate_is_named_at_once_by_a_fetch_and_by_a_browser() {
    let project = Project::new();
    let request =
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=shop";
    project.shell(request).exits(0);
    let script = "const [key, cert] = ['key.pem', 'cert.pem'].map((it) => fs.readFileSync(it));
        const server = https.createServer({ key, cert }).listen(0, '127.0.0.1', () => {
          fs.writeFileSync('port', String(server.address().port));
          console.error('listening');
        });";
    let mut shop =
        Running::start(Command::new("node").args(["-e", script]).current_dir(project.path("")));
    shop.wait_for_log("listening");
    let host = format!("127.0.0.1:{}", project.read("port"));
    let project = project.urls(&[1, 2, 3].map(|number| format!("https://{host}/p/{number}")));
    // Without robots.txt to fetch, the browser is the first to meet the certificate.
    project.run("init prices-browser").exits(0);
    project
        .append("prices-browser.toml", &format!("[constraints.hosts.'{host}']\nrobots = false\n"));
    for task in ["prices", "prices-browser.toml"] {
        project.run(&format!("run {task} --input urls.csv --delay 0s")).exits(3);
        let rows = project.rows();
        assert_eq!(cells(&rows, &["reason", "attempts"]), ["blocked 1"; 3], "{task}");
        assert!(text(&rows[0]["detail"]).contains("certificate of 127.0.0.1"), "{}", rows[0]);
    }
}

/// A page that shows €59.00 until `request` has been answered.
fn late_price(request: &str) -> Reply {
    let script = format!("{request}.then(() => {{ price.textContent = '€47.20' }})");
    let offer =
        format!("<p id=price>€59.00</p><button>Add to cart</button><script>{script}</script>");
    Reply::html(page("Teapot", &offer))
}

#[test]
fn a_browser_never_verifies_while_a_request_may_change_the_price() {
    let never = crate::support::Gate::default();
    let shop = Server::start(move |request| match request.path.as_str() {
        "/p/1" => late_price("fetch('/api/slow')"),
        "/p/2" => late_price("fetch('/api/stuck')"),
        "/p/3" => late_price("fetch('/api/prices', { method: 'POST' })"),
        "/p/4" => late_price("fetch('/analytics/stuck')"),
        "/api/slow" => {
            // Longer than a page is given to settle when it is opened.
            std::thread::sleep(std::time::Duration::from_secs(4));
            Reply::text("")
        }
        _ => {
            never.wait();
            Reply::text("")
        }
    });
    let project = Project::with_urls(&shop.products(4));
    project.run("run prices-browser --input urls.csv --delay 0s").exits(3).prints("/api/stuck");
    let rows = project.rows();
    assert_eq!(column(&rows, "price"), ["47.20", "null", "null", "59.00"]);
    assert!(text(&rows[2]["detail"]).contains("read_posts"), "{}", rows[2]);
}

#[test]
fn a_placeholder_is_not_verified_when_the_request_for_the_price_fails() {
    let cases = [
        ("get('/api/product/500')", "null"),
        ("get('/api/product/429')", "null"),
        ("get('/api/price/403')", "null"),
        ("get('/api/price/401')", "null"),
        ("get('/api/products/404')", "null"),
        ("get('/api/dropped')", "null"),
        ("import('/chunks/503')", "null"),
        ("post('/graphql', { query: 'query { product { price } }' })", "null"),
        ("new Promise(() => price.ariaBusy = 'true')", "null"),
        ("get('/api/flaky').catch(() => get('/api/flaky'))", "47.20"),
        ("import('/chunks/slow')", "47.20"),
        ("new Promise((go) => { price.ariaBusy = 'true'; setTimeout(go, 700) })", "47.20"),
        ("get('/api/price/slow', { signal: AbortSignal.timeout(100) })", "null"),
        ("post('/api/product/7', {})", "null"),
        ("get('/ajax.php', { method: 'POST', body: 'id=7&action=get_product_price' })", "null"),
        ("post('/?wc-ajax=get_variation', {})", "null"),
        ("get('/graphql/403?operationName=ProductPrice')", "null"),
        ("get('/api/garden-cart/503')", "null"),
        ("get('/ajax.php', { method: 'POST', body: form('action', 'get_price') })", "null"),
        ("post('/api/inventory', {})", "null"),
        ("post('/api/back-in-stock', {})", "59.00"),
        ("first(new WebSocket('/live/prices'))", "null"),
        ("first(new WebSocket('/live/chat'))", "59.00"),
        ("first(new EventSource('/stream/prices'))", "47.20"),
        ("first(new EventSource('/stream/prices/greeting'))", "47.20"),
        ("get('/api/price/challenge')", "null"),
        ("get('/api/price/moved')", "null"),
        ("get('/api/products/teapot.json')", "null"),
        ("get('/api/me')", "59.00"),
        ("post('/api/delivery/availability', {})", "59.00"),
        ("fetch('/api/price/fragment').then((reply) => reply.text())", "47.20"),
        ("get('/api/price/dropped')", "null"),
        (
            "get('/ajax.php', { method: 'POST', body: 'action=load_related_products&page=/prices' })",
            "59.00",
        ),
        ("get('/pricing/503', { headers: { 'next-router-prefetch': '1' } })", "59.00"),
        ("get('/api/account/401')", "59.00"),
        ("get('/api/member-price/401')", "59.00"),
        ("get('/api/cart/products/404')", "59.00"),
        ("get('/api/reviews/503')", "59.00"),
        ("post('/graphql', { query: 'query { cart { totalPrice } }' })", "59.00"),
        ("get('/analytics/500')", "59.00"),
        ("post('/graphql', { query: 'query { consent }' })", "59.00"),
        ("new Promise(() => new Worker('/chunks/worker'))", "59.00"),
    ];
    let shop = Server::start(move |request| {
        match request.path.as_str() {
        path if path.starts_with("/p/") => late_price(&format!(
            "const get = (url, how) => fetch(url, how).then((reply) => reply.json());
            const post = (url, body) => get(url, {{ method: 'POST', body: JSON.stringify(body) }});
            const form = (name, value) => {{ const all = new FormData(); all.set(name, value); return all }};
            const first = (source) => new Promise((go) => source.onmessage = go);
            {}.then(() => price.ariaBusy = 'false')",
            cases[request.number() - 1].0
        )),
        "/api/dropped" | "/api/price/dropped" => Reply::dropped(),
        "/api/price/challenge" => Reply::html("<h1>Checking your browser</h1>"),
        "/api/price/fragment" => Reply::html("<b>€47.20</b> <a href=/login>Log in</a> for more"),
        "/api/price/moved" | "/api/me" | "/api/products/teapot.json" => Reply::redirect("/signin"),
        "/signin" => Reply::html(page("Sign in", "<form><input type=password></form>")),
        "/stream/prices" => {
            std::thread::sleep(std::time::Duration::from_secs(1));
            Reply::of("text/event-stream", "data: 47.20\n\n")
        }
        "/stream/prices/greeting" => {
            let events = ["retry: 700\nevent: hello\ndata: ok\n\n", "data: 47.20\n\n"];
            Reply::of("text/event-stream", events[usize::from(request.nth > 1)])
        }
        "/api/flaky" if request.nth == 1 => Reply::status(503),
        "/api/flaky" => Reply::text("1"),
        "/chunks/slow" | "/chunks/worker" | "/api/price/slow" => {
            std::thread::sleep(std::time::Duration::from_secs(1));
            Reply::of("text/javascript", "")
        }
        path => Reply::status(path.split(['/', '?']).find_map(|it| it.parse().ok()).unwrap_or(404)),
    }
    });
    let urls: Vec<_> =
        (1..=cases.len()).map(|it| shop.url(&format!("/p/garden-cart/{it}"))).collect();
    let project = Project::with_urls(&urls);
    project.run("run prices-browser --input urls.csv --delay 0s").exits(3);
    let rows = project.rows();
    assert_eq!(column(&rows, "price"), cases.map(|(_, price)| price), "{rows:#?}");
    assert!(text(&rows[0]["detail"]).contains("answered 500"), "{}", rows[0]);
}

#[test]
fn a_price_that_a_timer_or_a_worker_changes_is_read_after_the_change() {
    let cases = [
        "after(1200)",
        "after(400).then(() => after(400))",
        "after(400).then(() => fetch('/api/slow')).then(() => after(400))",
        "fetch('/api/slow').then(() => after(800))",
        "new Promise((go) => setInterval(go, 900))",
        "new Promise((go) => { new Worker('/worker').onmessage = go })",
        "new Promise((go) => { new SharedWorker('/shared').port.onmessage = go })",
    ];
    let shop = Server::start(move |request| match request.path.as_str() {
        "/worker" => Reply::of("text/javascript", "setTimeout(() => postMessage(1), 700)"),
        "/shared" => Reply::of(
            "text/javascript",
            "onconnect = ({ ports }) => setTimeout(() => ports[0].postMessage(1), 700)",
        ),
        "/api/slow" => {
            std::thread::sleep(std::time::Duration::from_millis(300));
            Reply::text("")
        }
        path if path.starts_with("/p/") => late_price(&format!(
            "const after = (ms) => new Promise((go) => setTimeout(go, ms)); {}",
            cases[request.number() - 1]
        )),
        _ => Reply::status(404),
    });
    let project = Project::with_urls(&shop.products(cases.len()));
    project.run("run prices-browser --input urls.csv --delay 0s").exits(0);
    assert_eq!(column(&project.rows(), "price"), cases.map(|_| "47.20"));
}

#[test]
fn markup_alone_and_a_fragment_are_settled_by_the_browser() {
    let stale =
        r#"{"@type":"Product","name":"Teapot","offers":{"price":59,"priceCurrency":"EUR"}}"#;
    let shop = Server::start(move |request| {
        let offer = match request.number() {
            1 => format!(
                "<script type=application/ld+json>{stale}</script><div id=offer class=price>€0.00</div>\
                <button>Add to cart</button><p>Free delivery over €75.00</p><script>\
                setTimeout(() => {{ offer.innerHTML = '<s>€59.00</s> €39.00' }}, 1000)</script>"
            ),
            _ => "<p id=price>€59.00</p><select name=size id=size><option selected>small<option>large\
                </select><button>Add to cart</button><script>if (location.href.includes('large')) {\
                  size.value = 'large'; price.textContent = '€89.00' }</script>"
                .to_owned(),
        };
        Reply::html(page("Teapot", &offer))
    });
    let project = Project::with_urls(&[
        shop.url("/p/1"),
        shop.url("/p/2#large"),
        shop.url("/p/3?size=large"),
    ]);
    project.run(RUN_PRICES).exits(3).prints("browser=auto");
    assert_eq!(outcomes(&project.rows()), ["unclear"; 3]);
    project.run(&format!("{RUN_PRICES} --var browser=auto")).exits(0);
    assert_eq!(column(&project.rows(), "price"), ["39.00", "89.00", "89.00"]);
}
