//! Browser stages in a task file: their steps, and the constraints on them.

use serde_json::{Value, json};

use crate::support::{ClosedPort, Gate, Project, Reply, Server, cells, column, outcomes, page};

const FORM: &str = r#"
    <label>Engraving <input id=words></label>
    <label>Size <select id=size><option>Small<option>Large</select></label>
    <button onclick="said.textContent = `${words.value} on ${size.value} at ${innerWidth}`">Preview</button>
    <button onclick="fetch('/cart')" id=buy>Add to cart</button>
    <p id=said></p>
    <script>onkeydown = (event) => event.key == "Escape" && said.classList.add("done")</script>
"#;

const JOIN: &str = r##"
    constraints.timeout = "2m"

    [[stage]]
    name = "join"
    effect = "once"
    browser = { open = "{{ vars.api }}/form", steps = [{ click = "button" }, { wait = "#done" }] }

    [[stage]]
    name = "members"
    http.url = "{{ vars.api }}/members"
    checks.listed = "members.status == 200"
"##;

fn form() -> Reply {
    Reply::html(page("Teapot", FORM))
}

#[test]
fn a_later_stage_goes_on_in_the_page_and_a_resume_replays_the_reads_that_made_it() {
    let (gate, held) = Gate::pair();
    let shop = Server::start(move |request| {
        if request.path == "/aside" {
            held.wait();
        }
        form()
    });
    let project = Project::calling(
        &shop,
        r##"
        constraints.timeout = "2m"
        inputs.items = [{ words = "O'Neil \"</script>" }]
        done_when.output = { said = "found.said", buttons = "preview.nodes.map(node, node.name)" }

        [[stage]]
        name = "form"
        browser.open = "{{ vars.api }}/form"
        browser.viewport = { width = 640, height = 480 }
        browser.steps = [
          { fill = { role = "textbox", name = "Engraving" }, value = "{{ item.words }}" },
          { select = "#size", value = "Large" },
        ]

        [[stage]]
        name = "aside"
        http.url = "{{ vars.api }}/aside"

        [[stage]]
        name = "preview"
        browser.find.role = "button"
        browser.steps = [
          { click = { role = "button", name = "Preview" } },
          { press = "Escape" },
          { scroll = "bottom" },
          { wait = "#said.done" },
        ]
        checks.shown = "preview.text.contains(item.words)"

        [[stage]]
        name = "found"
        extract = { from = "preview", fields.said = "#said" }
        "##,
    );
    let mut run = project.spawn("run task.toml");
    run.wait_until("the page is left waiting", || shop.count("/aside") == 1);
    run.kill();
    gate.open();

    project.run("resume").exits(0);
    let rows = project.rows();
    assert_eq!(cells(&rows, &["said", "attempts"]), ["O'Neil \"</script> on Large at 640 1"]);
    assert_eq!(rows[0]["buttons"], json!(["Preview", "Add to cart"]));
    assert_eq!(shop.count("/form"), 2);
}

#[test]
fn a_forbidden_element_is_not_clicked_even_by_another_name_in_an_optional_stage() {
    let shop = Server::start(|_| form());
    let project = Project::calling(
        &shop,
        r##"
        constraints.timeout = "2m"
        constraints.forbid = ["Add to cart"]
        done_when.checks.named = "item.id != ''"

        [[stage]]
        name = "page"
        optional = true
        browser = { open = "{{ vars.api }}/form", steps = [{ click = "#buy" }] }
        "##,
    );
    project.run("run task.toml").exits(3).prints("`#buy` is forbidden");
    assert_eq!(cells(&project.rows(), &["reason", "attempts"]), ["constraint 1"]);
    assert_eq!(shop.count("/cart"), 0);
}

const ESCAPE: &str = r#"
    <img src="/redirect"><iframe src="OUTSIDE/frame"></iframe><link rel=prefetch href="OUTSIDE/ahead">
    <iframe name=aside></iframe><form method=post action=/form target=aside></form>
    <script>
      const socket = (base) => new Promise((end) => (new WebSocket(base.replace("http", "ws")).onclose = end));
      const code = `fetch("OUTSIDE/worker").finally(() => postMessage(0))`;
      const worker = new Worker(URL.createObjectURL(new Blob([code])));
      open("OUTSIDE/pop-up");
      document.forms[0].submit();
      navigator.sendBeacon("OUTSIDE/beacon", "x");
      navigator.sendBeacon("/beacon", "x");
      Promise.allSettled([
        new Promise((end) => (worker.onmessage = end)),
        socket("OUTSIDE/socket"),
        socket(`${location.origin}/socket`),
        fetch("/write", { method: "DELETE" }),
        fetch("/graphql", { method: "POST" }),
      ]).then(() => document.body.insertAdjacentHTML("beforeend", "<p id=done>Done</p>"));
    </script>
"#;

const VISIT: &str = r##"
    constraints.timeout = "2m"

    [[stage]]
    name = "page"
    browser = { open = "{{ vars.api }}/p/{{ item.id }}", steps = [{ wait = "#done" }] }
    checks.ok = "page.status == 200"
"##;

#[test]
fn a_page_reaches_nothing_outside_and_writes_nothing_and_its_tries_are_journalled() {
    let outside = Server::start(|_| Reply::html("<p id=done>Outside"));
    let away = outside.url("");
    let shop = Server::start(move |request| match request.path.as_str() {
        "/p/1" => Reply::html(page("Teapot", &ESCAPE.replace("OUTSIDE", &away))),
        "/p/2" | "/redirect" => Reply::redirect(&away),
        _ => Reply::status(204),
    });
    let project =
        Project::calling(&shop, &format!("constraints.read_posts = '/graphql'{VISIT}")).items(2);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "constraint"]);

    assert_eq!(outside.connections(), 0);
    let requests = shop.requests().into_iter();
    let writes = requests.filter(|sent| sent.method != "GET" || !sent.header("upgrade").is_empty());
    assert_eq!(writes.map(|write| write.path).collect::<Vec<_>>(), ["/graphql"]);
    let blocked: Vec<Value> = serde_json::from_slice(&project.evidence("1", "blocked")).unwrap();
    let blocked = column(&blocked, "url");
    for url in [outside.url("/frame"), outside.url("/beacon"), shop.url("/write")] {
        assert!(blocked.contains(&url), "{url} is not in {blocked:#?}");
    }
}

#[test]
fn an_asset_host_is_never_navigated_to() {
    let assets = Server::start(|_| Reply::html("<p id=done>Assets"));
    let away = assets.url("/p/1");
    let shop = Server::start(move |_| Reply::redirect(&away));
    let project =
        Project::calling(&shop, &format!("constraints.assets = '{}'{VISIT}", assets.host()));
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["constraint"]);
    assert_eq!(assets.requests().len(), 0);
}

#[test]
fn a_browser_goes_through_the_proxy_in_the_task() {
    let (proxy, shop) = (Server::start(|_| Reply::html("<p id=done>Done")), ClosedPort::reserve());
    let (api, through) = (shop.url(""), proxy.url(""));
    let place = format!(
        "vars.api = '{api}'\nconstraints.domains = '{api}'\nconstraints.proxy = '{through}'"
    );
    Project::completing(&format!("{place}{VISIT}")).run("run task.toml").exits(0);
    assert_eq!(proxy.count(&shop.url("/p/1")), 1);
}

#[test]
fn a_form_is_sent_by_a_stage_that_writes_and_only_once() {
    let shop = Server::start(|request| match request.path.as_str() {
        "/form" => {
            Reply::html(page("Join", "<form method=post action=/join><button>Join</button></form>"))
        }
        _ => Reply::html(page("Welcome", "<p id=done>Done</p>")),
    });
    let project = Project::calling(&shop, JOIN);
    project.run("run task.toml").exits(0);
    project.run("run task.toml").exits(0);
    assert_eq!(shop.count("/join"), 1);
}

#[test]
fn a_form_whose_connection_is_lost_is_not_sent_again_by_the_browser() {
    let shop = Server::start(|request| {
        let body = "<form method=post action=/join><button>Join</button></form><p id=done>Done";
        match request.path.as_str() {
            "/join" if request.nth == 1 => Reply::dropped(),
            _ if request.header("connection") == "close" => Reply::html(page("Join", body)),
            _ => Reply::html(page("Join", body)).kept_alive(),
        }
    });
    let project = Project::calling(&shop, JOIN);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);
    assert_eq!(shop.count("/join"), 1);
}

#[test]
fn a_driver_whose_port_was_taken_is_started_again() {
    let shop = Server::start(|_| Reply::html("<p id=done>Done"));
    let script = "#!/bin/sh\nmkdir \"$0.tried\" && exit 1\nexec chromedriver \"$@\"\n";
    let project = Project::calling(&shop, VISIT).items(1).file("script", script);
    project.shell("install script driver").exits(0);
    let driver = project.path("driver");
    let project = project.env("COUNTERFOIL_CHROMEDRIVER", driver.to_str().unwrap());
    project.run("run task.toml").exits(0);
    assert!(project.has("driver.tried"));
}

#[test]
fn a_browser_obeys_robots_txt_and_says_who_it_is() {
    let shop = Server::with_own_robots(|request| match request.path.as_str() {
        "/robots.txt" => Reply::text("User-agent: *\nDisallow: /p/2"),
        _ => Reply::html("<p id=done>Done"),
    });
    let project = Project::calling(&shop, VISIT).items(2);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "blocked"]);
    assert_eq!(shop.count("/p/2"), 0);
    assert!(shop.requests_under("/p/1")[0].header("user-agent").contains("counterfoil/"));
}

#[test]
fn an_outage_costs_a_page_no_attempt() {
    let (gate, mended) = Gate::pair();
    let shop = Server::start(move |_| match mended.is_open() {
        true => Reply::html("<p id=done>Done"),
        false => Reply::dropped(),
    });
    let project = Project::calling(&shop, VISIT).items(2);
    let mut run = project.spawn("run task.toml");
    run.wait_for_log("is not answering");
    gate.open();
    run.wait().exits(0);
    assert_eq!(column(&project.rows(), "attempts"), ["1"; 2]);
}
