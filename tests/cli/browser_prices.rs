//! The price job in a real browser.

use serde_json::Value;

use crate::support::{
    Gate, Project, Reply, Server, cells, column, is_alive, outcomes, page, price_of, product,
    rates, scripted_page, text, wait_until,
};

const BROWSE: &str = "run prices-browser --input urls.csv --delay 0s";
const BUTTON: &str = "<button>Add to cart</button>";

fn scripted(number: usize) -> Reply {
    Reply::html(scripted_page(number, BUTTON))
}

#[test]
fn scripted_pages_killed_at_the_nineteenth_end_with_every_row_and_its_evidence() {
    let never = Gate::default();
    let shop = Server::start(move |request| {
        if request.number() == 19 && request.nth == 1 {
            never.wait();
        }
        scripted(request.number())
    });
    let project = Project::with_urls(&shop.products(25));
    let mut run = project.spawn(&format!("{BROWSE} --concurrency 1"));
    run.wait_for_log("[9/25]");
    run.wait_for_log("[18/25]");
    shop.wait_for("/p/19");
    let browser = run.descendants();
    assert!(browser.len() > 3, "a driver, a browser and its helpers are not just {browser:?}");
    run.kill();
    wait_until("no browser process is left", || {
        project.processes().is_empty() && !browser.iter().copied().any(is_alive)
    });

    project.run("resume --delay 0s").exits(0);
    wait_until("no browser process is left", || project.processes().is_empty());
    let rows = project.rows();
    let expected: Vec<_> =
        (1..=25).map(|n| format!("Teapot {n} {} EUR true", price_of(n))).collect();
    assert_eq!(cells(&rows, &["name", "price", "currency", "add_to_cart_enabled"]), expected);
    for (number, url) in (1..).zip(shop.products(25)) {
        let json = |kind| serde_json::from_slice::<Value>(&project.evidence(&url, kind)).unwrap();
        assert_eq!(shop.count(&format!("/p/{number}")), if number == 19 { 2 } else { 1 });
        assert!(project.evidence(&url, "screenshot").len() > 1000);
        assert_eq!(json("fragment")["price"], price_of(number));
        assert_eq!(json("snapshot")["nodes"][0]["name"], "Add to cart");
    }
}

#[test]
fn an_error_page_is_never_verified_nor_is_the_price_of_the_product_before_it() {
    let shop = Server::start(|request| match request.number() {
        204 => Reply::status(204),
        status @ (404 | 503) => scripted(9).with_status(status as u16),
        number => scripted(number),
    });
    let urls = [1, 204, 2, 404, 3, 503].map(|number| shop.url(&format!("/p/{number}")));
    let project = Project::with_urls(&urls);
    project.run(&format!("{BROWSE} --concurrency 1")).exits(3);
    let rows = project.rows();
    assert_eq!(column(&rows, "price"), ["11.50", "null", "12.50", "null", "13.50", "null"]);
    assert_eq!(outcomes(&rows)[3..], ["gone", "VERIFIED", "attempts_exhausted"]);
}

#[test]
fn the_state_of_the_button_is_a_verified_output() {
    let controls = [
        "<button>In den Warenkorb</button>",
        "<button disabled>Add to cart</button>",
        "<div role=button aria-disabled=true>Add to basket</div>",
        "<p class=stock>Sold out</p>",
        "<button>Make it mine</button>",
        "<button hidden>Add to cart</button>",
        "<a role=button style='pointer-events: none'>Add to cart</a>",
    ];
    let shop = Server::start(move |request| match request.number() {
        0 => Reply::status(404),
        number => Reply::html(scripted_page(number, controls[number - 1])),
    });
    let project = Project::with_urls(&shop.products(controls.len()));
    let more_names = ["--var", "add_to_cart=Gimme,Make it mine"];
    project.run_args(&BROWSE.split(' ').chain(more_names).collect::<Vec<_>>()).exits(3);
    let rows = project.rows();
    assert_eq!(
        column(&rows, "add_to_cart_enabled"),
        ["true", "false", "false", "false", "true", "null", "false"]
    );
    assert!(text(&rows[5]["detail"]).contains("--var add_to_cart="), "{}", rows[5]);
}

#[test]
fn cents_that_a_style_sheet_draws_are_part_of_the_price() {
    let prices = [
        "<p class=price data-drawn='.99'>€39</p>",
        "<p class=price data-drawn=99>€39</p>",
        "<p class=price>€39<span data-drawn=99></span></p>",
        "<p class=price data-drawn='.99 each'>€39</p>",
        "<p class=price>€39<span data-drawn=99 style='margin-right: 3em'></span></p>",
        "<p class=price data-drawn=' 99' style='color: transparent; background: red text'>€39</p>",
        "<p class=price data-drawn=٩٩>€٣٩</p>",
        "<p class=price data-drawn='*'>€39</p>",
        "<p class='price below' data-drawn=12>€39</p>",
        "<p class=price data-drawn='30 days free returns'>€39</p>",
        "<p class='price note' data-drawn=1>€39</p>",
        "<p class='price tip' data-drawn=12>€39</p>",
        "<p class=price><i data-first=5></i>€39</p>",
        "<p class='price was' data-drawn=€49>€39</p>",
        "<p class=price>€39<span data-drawn=12 style='margin-left: 3em'></span></p>",
        "<p class=price data-drawn=9>€3</p>",
        "<p class=price data-drawn=99.00>€1,2</p>",
        "<p class='price badge' data-drawn=12>€39</p>",
        "<p class=price data-first=1>39 €</p>",
    ];
    let shop = Server::start(move |request| match request.number() {
        0 => Reply::status(404),
        number => {
            let style = "<style>[data-drawn]::after { content: attr(data-drawn) } \
                [data-first]::before { content: attr(data-first) } \
                .note::after { vertical-align: super } .badge::after { float: right } \
                .below::after { display: block } .tip::after { opacity: 0 } .was::after { text-decoration: line-through }</style>";
            Reply::html(page("Teapot", &format!("{style}{}{BUTTON}", prices[number - 1])))
        }
    });
    let project = Project::with_urls(&shop.products(prices.len()));
    project.run(BROWSE).exits(3);
    let expected = [&["39.99"; 7][..], &["39"; 8], &["null"; 4]].concat();
    assert_eq!(cells(&project.rows(), &["price"]), expected);
}

#[test]
fn a_page_that_leads_elsewhere_or_to_a_login_is_not_a_success() {
    let login = "<form><input name=email><input type=password><button>Sign in</button></form>";
    let shop = Server::start(move |request| match request.number() {
        1 => Reply::redirect("/"),
        2 => Reply::redirect("/p/9"),
        3 => Reply::html(page("Moved", "<script>location.replace('/p/9')</script>")),
        4 => Reply::html(
            scripted_page(9, BUTTON) + "<script>history.replaceState(0, '', '/p/9')</script>",
        ),
        5 => Reply::html(page("Sign in to continue", login)),
        6 => Reply::redirect("/account/login"),
        _ if request.path.starts_with("/account") => {
            Reply::html(page("Sign in to continue", login))
        }
        _ => scripted(9),
    });
    let project = Project::with_urls(&shop.products(6));
    project.run(BROWSE).exits(3);
    let rows = project.rows();
    assert_eq!(cells(&rows, &["status", "price"]), ["NEEDS_HUMAN null"; 6]);
    assert!(rows[..4].iter().all(|row| text(&row["detail"]).contains("another page")), "{rows:#?}");
    assert_eq!(outcomes(&rows)[..4], ["handed_over"; 4]);
    assert_eq!(outcomes(&rows)[4..], ["blocked"; 2]);
}

#[test]
fn a_price_is_picked_and_a_redirect_is_taught_as_without_a_browser() {
    let shop = Server::start(|request| match request.number() {
        3 => Reply::redirect("/p/9"),
        9 => scripted(9),
        number => {
            let amounts = format!("<p><span>€4{number}.00</span> <i>€3{number}.00</i></p>{BUTTON}");
            Reply::html(page(&format!("Teapot {number}"), &amounts))
        }
    });
    let urls = shop.products(3);
    let project = Project::with_urls(&urls);
    project.run(BROWSE).exits(3);
    project.run(&format!("review accept {} --pick 2 --teach", urls[0])).exits(0);
    project.run(&format!("review accept {} --teach", urls[2])).exits(0);
    let expected = ["31.00 true", "32.00 true", "19.50 true"];
    assert_eq!(cells(&project.rows(), &["price", "add_to_cart_enabled"]), expected);
    project.run(BROWSE).exits(0);
    assert_eq!(cells(&project.rows(), &["price", "add_to_cart_enabled"]), expected);
}

#[test]
fn a_shop_may_take_its_scripts_from_another_host_and_hide_an_old_price_with_them() {
    let assets = Server::start(|request| match request.path.as_str() {
        "/shop.css" => {
            Reply::of("text/css", ".a { text-decoration: line-through } .b { display: none }")
        }
        _ => Reply::of(
            "text/javascript",
            "document.querySelector('.c').textContent = '\\u20ac42.00'",
        ),
    });
    let body = format!(
        "<link rel=stylesheet href={}>
        <p class=a>€60.00</p><p class=b>€5.00</p><p class=c></p>{BUTTON}<script src={}></script>",
        assets.url("/shop.css"),
        assets.url("/shop.js")
    );
    let shop = Server::start(move |_| Reply::html(page("Teapot", &body)));
    let project = Project::with_urls(&shop.products(1));
    project.run(BROWSE).exits(0);
    assert_eq!(column(&project.rows(), "price"), ["42.00"]);
}

#[test]
fn auto_opens_a_browser_only_where_a_fetch_proved_nothing_and_at_no_cost() {
    let shop = Server::start(|request| match request.number() {
        1 => product(1),
        2 => scripted(2),
        _ => Reply::status(404),
    });
    let project = Project::with_urls(&shop.products(3));
    project.run("run prices --input urls.csv --delay 0s --var browser=auto").exits(3);
    assert_eq!(cells(&project.rows(), &["price", "attempts"]), ["11.50 1", "12.50 1", "null 1"]);
    assert_eq!(["/p/1", "/p/2", "/p/3"].map(|path| shop.count(path)), [1, 2, 1]);
    assert_eq!(rates(&project.report()), [2, 2, 0, 1]);
}

#[test]
fn a_missing_browser_stops_only_a_run_that_may_need_one_and_before_any_item() {
    let shop = Server::start(|request| product(request.number()));
    let project = Project::with_urls(&shop.products(1)).env("COUNTERFOIL_CHROMIUM", "absent");
    for command in [BROWSE, "run prices --input urls.csv --var browser=auto", "demo --browser"] {
        project
            .run(command)
            .exits(2)
            .logs("apt-get install chromium-headless-shell chromium-driver");
    }
    assert_eq!((shop.connections(), project.json("runs").to_string()), (0, "[]".to_owned()));
    project.run("run prices --input urls.csv").exits(0);
}

#[test]
fn a_browser_that_will_not_start_is_held_against_no_item() {
    let shop = Server::start(|request| scripted(request.number()));
    let project = Project::with_urls(&shop.products(2)).env("COUNTERFOIL_CHROMIUM", "/bin/false");
    project.run(BROWSE).exits(1).logs("counterfoil resume");
    assert_eq!(outcomes(&project.rows()), ["PENDING"; 2]);
}

#[test]
fn a_remote_browser_is_refused_for_what_it_cannot_enforce() {
    let (shop, driver) = (Server::start(|_| scripted(1)), Server::start(|_| Reply::status(500)));
    let project = Project::with_urls(&shop.products(1));
    let refused = project.run(&format!("{BROWSE} --webdriver {}", driver.url("/"))).exits(2);
    refused.logs("domains").logs("--allow-unenforced");
    assert_eq!([shop.connections(), driver.connections()], [0, 0]);
}

#[test]
fn the_demo_runs_in_a_browser_too() {
    let project = Project::new();
    project.run("demo --browser").exits(0).prints("and 0 times after it");
    assert_eq!(project.report()["task"], "prices-browser");
    assert_eq!(project.report()["items"]["verified"], 22);
}
