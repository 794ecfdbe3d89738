//! A page from a public address leads nowhere private, though another row names the host.

use crate::support::{Gate, Project, Reply, Server, outcomes, text};

/// An address for documentation. Only the test's own proxy answers for it.
const SHOP: &str = "http://203.0.113.5";

const FETCH: &str = r#"
    [[stage]]
    name = "page"
    http.url = "{{ item.url }}"
    checks.ok = "page.status == 200"
"#;

const FOLLOW: &str = r#"
    [[stage]]
    name = "next"
    http.url = "{{ page.text }}"
    checks.ok = "next.status == 200"
"#;

const BROWSE: &str = r##"
    [[stage]]
    name = "page"
    browser = { open = "{{ item.url }}", steps = [{ wait = "#done" }] }
    checks.ok = "page.status == 200"
"##;

fn done() -> Reply {
    Reply::html("<p id=done>Done")
}

/// A task over these rows, which reaches public addresses through `proxy`.
fn listing(proxy: &Server, urls: &[String], stages: &str) -> Project {
    let head = r#"
        inputs = { file = "urls.csv", key = "url" }
        vars.more = ""
        constraints.domains = ["from-inputs", "{{ vars.more }}"]
        constraints.timeout = "2m"
    "#;
    Project::completing(&format!("{head}{stages}"))
        .urls(urls)
        .env("HTTP_PROXY", &proxy.url(""))
        .env("NO_PROXY", "127.0.0.1,localhost")
}

#[test]
fn a_redirect_reaches_another_rows_private_host_only_if_the_task_names_it() {
    let inner = Server::start(|_| done());
    let by_name = inner.url("").replace("127.0.0.1", "localhost");
    let targets = [inner.url("/admin"), format!("{by_name}/admin")];
    let proxy = Server::start(move |request| Reply::redirect(&targets[request.number()]));
    let urls = [format!("{SHOP}/0"), format!("{SHOP}/1"), inner.url("/p"), format!("{by_name}/p")];
    let project = listing(&proxy, &urls, FETCH);
    project.run("run task.toml").exits(3);
    let rows = project.rows();
    assert_eq!(outcomes(&rows), ["constraint", "constraint", "VERIFIED", "VERIFIED"]);
    assert!(text(&rows[0]["detail"]).contains(&inner.url("/admin")));
    assert_eq!(inner.count("/admin"), 0);

    project.run("run task.toml --var more=127.0.0.1,localhost").exits(0);
    assert_eq!(inner.count("/admin"), 2);
}

#[test]
fn a_redirect_between_two_public_rows_or_two_private_ones_is_followed() {
    let inner = Server::start(|_| done());
    let target = inner.url("/landed");
    let neighbour = Server::start(move |_| Reply::redirect(&target));
    let proxy = Server::start(|request| match request.path.starts_with(SHOP) {
        true => Reply::redirect("http://203.0.113.6/landed"),
        false => done(),
    });
    let urls =
        [format!("{SHOP}/p"), "http://203.0.113.6/p".into(), neighbour.url("/p"), inner.url("/p")];
    for stages in [FETCH, BROWSE] {
        listing(&proxy, &urls, stages).run("run task.toml").exits(0);
    }
    assert_eq!([inner.count("/landed"), proxy.count("http://203.0.113.6/landed")], [2, 2]);
}

#[test]
fn a_private_row_that_has_passed_through_a_public_page_is_not_led_back_in() {
    let inner = Server::start(|_| done());
    let admin = inner.url("/admin");
    let proxy = Server::start(move |_| Reply::redirect(&admin));
    let start = Server::start(|_| Reply::redirect(&format!("{SHOP}/hop")));
    for stages in [FETCH, BROWSE] {
        let project = listing(&proxy, &[start.url("/p"), inner.url("/p")], stages);
        project.run(&format!("run task.toml --var more={SHOP}")).exits(3);
        assert_eq!(outcomes(&project.rows()), ["constraint", "VERIFIED"]);
    }
    assert_eq!(inner.count("/admin"), 0);
}

#[test]
fn a_public_robots_txt_does_not_redirect_to_a_private_host() {
    let inner = Server::start(|_| done());
    let admin = inner.url("/admin");
    let proxy =
        Server::with_own_robots(move |request| match request.path.ends_with("robots.txt") {
            true => Reply::redirect(&admin),
            false => done(),
        });
    listing(&proxy, &[format!("{SHOP}/p"), inner.url("/p")], FETCH).run("run task.toml").exits(0);
    assert_eq!([proxy.count(&format!("{SHOP}/robots.txt")), inner.count("/admin")], [1, 0]);
}

#[test]
fn a_later_stage_takes_a_private_address_from_a_private_page_only() {
    let inner =
        Server::start(|request| Reply::text(&format!("http://{}/", request.header("host"))));
    let (admin, linked) = (inner.url("/admin"), inner.url("/linked"));
    let proxy = Server::start(move |_| Reply::text(&admin));
    let neighbour = Server::start(move |_| Reply::text(&linked));
    let urls = [format!("{SHOP}/p"), neighbour.url("/p"), inner.url("/p")];
    let project = listing(&proxy, &urls, &format!("{FETCH}{FOLLOW}"));
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["constraint", "VERIFIED", "VERIFIED"]);
    assert_eq!([inner.count("/admin"), inner.count("/linked")], [0, 1]);
}

#[test]
fn a_public_page_that_was_read_before_a_kill_still_counts() {
    let inner =
        Server::start(|request| Reply::text(&format!("http://{}/", request.header("host"))));
    let admin = inner.url("/admin");
    let proxy = Server::start(move |_| Reply::text(&admin));
    let (gate, held) = Gate::pair();
    let start = Server::start(move |request| {
        if request.path == "/p" {
            return Reply::redirect(&format!("{SHOP}/hop"));
        }
        held.wait();
        done()
    });
    let pause = "[[stage]]\nname = 'pause'\nhttp.url = '{{ item.url }}/pause'\n";
    let urls = [start.url("/p"), inner.url("/p")];
    let project = listing(&proxy, &urls, &format!("{FETCH}{pause}{FOLLOW}"));
    let run = project.spawn(&format!("run task.toml --var more={SHOP}"));
    start.wait_for("/p/pause");
    run.kill();
    gate.open();
    project.run("resume").exits(3);
    assert_eq!(outcomes(&project.rows()), ["constraint", "VERIFIED"]);
    assert_eq!([start.count("/p"), inner.count("/admin")], [1, 0]);
}

#[test]
fn a_public_page_in_the_browser_reaches_no_private_host_by_redirect_or_by_script() {
    let inner = Server::start(|_| done());
    let admin = inner.url("/admin");
    let proxy = Server::start(move |request| match request.number() {
        1 => Reply::redirect(&admin),
        2 => Reply::html(format!("<script>location = '{admin}'</script>")),
        _ => Reply::html(format!(
            "<img src={admin}/image><iframe src={admin}/frame></iframe><script>
             fetch('{admin}/fetch', {{ mode: 'no-cors' }}).catch(() => {{}})
               .then(() => document.body.insertAdjacentHTML('beforeend', '<p id=done>Done'))
             </script>"
        )),
    });
    let urls = [format!("{SHOP}/1"), format!("{SHOP}/2"), format!("{SHOP}/3"), inner.url("/p")];
    let project = listing(&proxy, &urls, BROWSE);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["constraint", "constraint", "VERIFIED", "VERIFIED"]);
    assert_eq!(inner.requests_under("/admin").len(), 0);
    let blocked = String::from_utf8(project.evidence(&urls[2], "blocked")).unwrap();
    assert!(blocked.contains("its address is private"), "{blocked}");

    project.run("run task.toml --var more=127.0.0.1").exits(0);
    assert_eq!([inner.count("/admin"), inner.count("/admin/fetch")], [2, 1]);
}
