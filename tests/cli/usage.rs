//! The smaller commands, and mistakes on the command line.

use serde_json::json;

use crate::support::{Project, Reply, Server, cells, column, page, product_page, rates};

#[test]
fn the_demo_crashes_resumes_and_gives_every_rate_something_to_say() {
    let project = Project::new();
    let demo = project.run("demo").exits(0);
    demo.prints("kill -9").prints("and 0 times after it").prints("undercut").prints("-22.2%");
    assert!(project.json("alerts").as_array().unwrap().len() >= 2);
    let [first_pass, verified, false_success, escalation] = rates(&project.report());
    assert_eq!((verified, escalation), (22, 2));
    assert!(first_pass < verified && false_success > 0);
}

#[test]
fn init_writes_a_valid_task_and_overwrites_nothing() {
    let project = Project::new();
    for name in ["prices", "prices-browser", "match-cheapest"] {
        project.run(&format!("init {name}")).exits(0);
        project.run(&format!("check {name}.toml")).exits(0).prints("is valid");
    }
    project.write("prices.toml", "mine");
    project.run("init prices").exits(2).logs("prices.toml");
    assert_eq!(project.read("prices.toml"), "mine");
    project.run("init prizes").exits(2).logs("prices");
}

#[test]
fn check_reads_the_inputs_and_names_a_missing_column() {
    let project = Project::completing("done_when.checks.named = \"item.name != ''\"");
    project.run("check task.toml").exits(2).logs("no column \"name\"");
    project.write("items.csv", "id,name\n1,Ada\n2,Bo\n");
    project.run("check task.toml").exits(0).prints("items  2");
    assert!(!project.has(".counterfoil"));
}

#[test]
fn extract_says_what_the_reader_makes_of_a_saved_page() {
    let project = Project::new()
        .file("good.html", product_page(7, "17.50"))
        .file("gone.html", page("Page not found", "<p>Sorry, this page does not exist.</p>"));
    let read = |file| {
        project.run(&format!("extract {file} --url https://shop.example/p/7")).exits(0).json()
    };
    assert_eq!(
        cells(
            &["good.html", "gone.html"].map(read),
            &["status", "reason", "price", "currency", "availability"]
        ),
        ["VERIFIED null 17.50 EUR InStock", "NEEDS_HUMAN gone null null null"]
    );
}

fn after_one_failed_attempt() -> Project {
    let api = Server::start(|request| {
        Reply::text(if request.nth == 1 { "soon\x1b[2J" } else { "ready" })
    });
    let project = Project::calling(
        &api,
        r#"
        [[stage]]
        name = "page"
        http.url = "{{ vars.api }}/state"
        checks.ready = { test = "page.text == 'ready'", say = "it says {{ page.text }}" }
        "#,
    );
    project.run("run task.toml --run-id monday").exits(0);
    project
}

#[test]
fn show_keeps_claims_evidence_and_findings_apart_for_each_attempt() {
    let project = after_one_failed_attempt();
    let shown = project.show("1");
    let steps = shown["steps"].as_array().unwrap();
    assert_eq!(
        cells(steps, &["id", "stage", "attempt", "claimed"]),
        ["monday/1/1 page 1 true", "monday/1/2 page 2 true"]
    );
    assert_eq!(
        steps[0]["findings"],
        json!([{ "check": "ready", "result": "fail", "rung": "assertion" }])
    );
    assert_eq!(column(steps[1]["evidence"].as_array().unwrap(), "kind"), ["exchange", "response"]);

    let text =
        project.run("show 1").exits(0).prints("ready: FAIL (assertion)").prints("it says soon");
    assert!(!text.stdout.contains('\x1b'), "a reply can steer the terminal");
}

#[test]
fn evidence_is_found_by_the_start_of_its_hash() {
    let (project, hash) = (after_one_failed_attempt(), blake3::hash(b"ready").to_hex());
    assert_eq!(project.run(&format!("evidence {}", &hash[..12])).exits(0).stdout, "ready");
    project.run(&format!("evidence {hash} --output saved")).exits(0);
    assert_eq!(project.read("saved"), "ready");
    project.run("evidence 000000000000").exits(2).logs("no evidence");
    project.run("evidence é").exits(2).logs("not a hash");
}

#[test]
fn runs_lists_every_run_and_the_latest_is_the_default() {
    let project = Project::completing("done_when.checks.odd = 'int(item.id) % 2 == 1'").items(2);
    assert_eq!(project.json("runs"), json!([]));
    project.run("run task.toml --run-id zeta").exits(3);
    project.run("run task.toml --run-id alpha --limit 1").exits(4);
    let runs = project.json("runs");
    let runs = cells(runs.as_array().unwrap(), &["run_id", "state"]);
    assert_eq!(runs, ["zeta finished", "alpha interrupted"]);
    assert_eq!(project.report()["run_id"], "alpha");
    project.run("report -r zeta").exits(0).prints("1 of 2 verified, 1 for a person");
    project.run("resume -r zeta").exits(3);
}

#[test]
fn results_go_to_standard_output_and_progress_to_standard_error() {
    let project = Project::completing("done_when.checks.named = \"item.id != ''\"");
    let run = project.run("run task.toml --format json").exits(0).logs("[1/1] VERIFIED 1");
    assert_eq!(run.json(), project.report());
    assert_eq!(project.run("run task.toml --quiet").exits(0).stderr, "");
}

#[test]
fn a_mistake_on_the_command_line_exits_2_and_says_what_to_do() {
    let project = Project::completing("done_when.checks.named = \"item.id != ''\"");
    project.write("empty.csv", "url\n");
    project.run("report").exits(2).logs("there is no store");
    project.run("run task.toml --run-id monday").exits(0);
    for (line, hint) in [
        ("run pricse", "prices"),
        ("run prices", "--input FILE"),
        ("run prices --input absent.csv", "absent.csv"),
        ("run prices --input empty.csv", "empty.csv"),
        ("run prices --input items.csv", "url"),
        ("run prices --var max_chang=2", "max_change"),
        ("run prices --var browser=always", "auto"),
        ("run task.toml --concurrency 0", "--concurrency"),
        ("run task.toml --delay soon", "--delay"),
        ("run task.toml --run-id ../up", "--run-id"),
        ("run task.toml --webhook ftp://127.0.0.1/", "http"),
        ("resume --run-id mondy", "monday"),
        ("retry --reason tired", "attempts_exhausted"),
        ("show 2", "its first key is \"1\""),
        ("export --format pdf", "xlsx"),
    ] {
        assert_eq!(project.run(line).exits(2).logs(hint).stdout, "", "{line}");
    }
    assert_eq!(project.json("runs").as_array().unwrap().len(), 1);
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        Project::new()
            .run(&format!("completions {shell}"))
            .exits(0)
            .prints("resume")
            .prints("per-host");
    }
}

#[test]
fn doctor_says_what_is_installed_and_how_to_get_the_rest() {
    Project::new().run("doctor").exits(0).prints("Every kind of stage can run");
    let bare = Project::new().env("COUNTERFOIL_CHROMIUM", "absent");
    bare.run("doctor").exits(0).prints("missing").prints("apt-get install chromium");
}
