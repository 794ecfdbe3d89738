//! A shop's own cookies, headers, browser setting and `must_show`.

use crate::support::{Project, Reply, Request, Server, cells, outcomes, product, product_page};

fn regional(request: &Request) -> Reply {
    let is_irish = request.header("cookie").contains("region=IE")
        && request.header("accept-language") == "en-IE";
    match (request.path.as_str(), is_irish) {
        ("/robots.txt", _) => Reply::text("User-agent: *\nDisallow: /p/2"),
        (_, true) => Reply::html(
            product_page(1, "20.00")
                .replace("<main>", "<header>Delivering to Ireland</header><main>"),
        ),
        _ => Reply::html(product_page(1, "30.00")),
    }
}

fn with_settings(shop: &Server, other: &Server, settings: &str) -> Project {
    let project = Project::with_urls(&[shop.products(2), other.products(1)].concat());
    project.run("init prices").exits(0);
    project.append("prices.toml", &format!("\n[constraints.hosts.'{}']\n{settings}", shop.host()));
    project
}

#[test]
fn cookies_and_headers_go_to_their_host_alone_in_a_fetch_and_in_the_browser() {
    for browser in ["never", "always"] {
        let (shop, other) = (Server::with_own_robots(regional), Server::start(|_| product(1)));
        let settings = format!(
            "cookies.region = 'IE'\nheaders.accept-language = 'en-IE'\nmust_show = 'Delivering to Ireland'\nbrowser = '{browser}'"
        );
        let project = with_settings(&shop, &other, &settings);
        project.run("run prices.toml --input urls.csv --delay 0s").exits(3);
        assert_eq!(
            cells(&project.rows(), &["reason", "price"]),
            ["null 20.00", "blocked null", "null 11.50"]
        );
        let is_browser = |server: &Server| {
            let requests = server.requests_under("/p/1");
            assert_eq!(requests.len(), 1);
            requests[0].header("user-agent").contains("Chrome")
        };
        assert_eq!([is_browser(&shop), is_browser(&other)], [browser == "always", false]);
        assert!(other.requests().iter().all(|it| it.header("cookie").is_empty() && it.header("accept-language") != "en-IE"));
    }
}

#[test]
fn a_page_that_does_not_show_the_words_goes_to_a_person_and_teaches_nothing() {
    let (shop, other) = (Server::with_own_robots(regional), Server::start(|_| product(1)));
    let project = with_settings(&shop, &other, "must_show = 'Delivering to Ireland'");
    project.run("run prices.toml --input urls.csv --delay 0s").exits(3).prints("does not show");
    assert_eq!(outcomes(&project.rows()), ["unclear", "blocked", "VERIFIED"]);
    project.run(&format!("review accept {} --teach", shop.url("/p/1"))).exits(2);
}

#[test]
fn a_setting_that_nothing_would_act_on_is_refused() {
    for (setting, complaint) in
        [("must_show = 'x'", "product reader"), ("browser = 'always'", "browser_hosts")]
    {
        let task = format!(
            "constraints.hosts.'shop.example'.{setting}\ndone_when.checks.any = \"item.id != ''\""
        );
        Project::completing(&task).run("check task.toml").exits(2).logs(complaint);
    }
}

#[test]
fn only_the_chosen_option_of_a_list_counts_as_shown() {
    let shop = Server::start(|request| {
        let chosen = if request.path == "/p/2" { " selected" } else { "" };
        let list = format!("<select><option>To France<option{chosen}>To Ireland</select><main>");
        Reply::html(product_page(1, "20.00").replace("<main>", &list))
    });
    let other = Server::start(|_| product(1));
    let settings = "must_show = 'To Ireland'\n[constraints.hosts.'shop.example']\nmust_show = 'x'";
    let project = with_settings(&shop, &other, settings);
    let run = project.run("run prices.toml --input urls.csv --delay 0s").exits(3);
    assert_eq!(run.logs("is set for shop.example").stderr.matches("is set for").count(), 1);
    assert_eq!(outcomes(&project.rows()), ["unclear", "VERIFIED", "VERIFIED"]);
}
