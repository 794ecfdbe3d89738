//! One store, used by several processes, and refused when it cannot be trusted.

use std::fs;

use crate::support::{Gate, Project, Reply, Server, cells, column, findings, outcomes, text};

const FETCH: &str = r#"
    vars.shelf = "p"
    constraints.concurrency = 1
    constraints.timeout = "5m"
    done_when.output.text = "page.text"

    [[stage]]
    name = "page"
    http.url = "{{ vars.api }}/{{ vars.shelf }}/{{ item.id }}"
    checks.ok = "page.status == 200"
"#;

/// Answers with the path, and about item 2 only when the gate is open.
fn echo() -> (Server, Gate) {
    let (gate, held) = Gate::pair();
    let api = Server::start(move |request| {
        if request.number() == 2 {
            held.wait();
        }
        Reply::text(&request.path)
    });
    (api, gate)
}

#[test]
fn another_process_can_read_a_run_while_it_goes_on() {
    let (api, gate) = echo();
    let project = Project::calling(&api, FETCH).items(3);
    let mut run = project.spawn("run task.toml");
    run.wait_for_log("[1/3] VERIFIED");

    assert_eq!(project.report()["state"], "running");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "PENDING", "PENDING"]);
    assert_eq!(findings(&project.show("1")), ["ok pass assertion"]);
    assert_eq!(project.evidence("1", "response"), b"/p/1");
    gate.open();
    run.wait().exits(0);
    assert_eq!(project.report()["state"], "finished");
}

#[test]
fn readers_of_a_busy_run_see_its_results_only_grow() {
    let api = Server::start(|request| Reply::text(&request.path));
    let project = Project::calling(&api, FETCH).items(300);
    let mut run = project.spawn("run task.toml --concurrency 8");
    api.wait_for("/p/1");
    let mut before = 0;
    while before < 300 {
        let (has_ended, rows) = (run.has_ended(), project.rows());
        let verified: Vec<_> = rows.iter().filter(|row| row["status"] == "VERIFIED").collect();
        assert!(verified.iter().all(|row| row["text"] == format!("/p/{}", text(&row["key"]))));
        assert!(verified.len() >= before && rows.len() == 300);
        before = verified.len();
        assert!(before == 300 || !has_ended);
    }
    run.wait().exits(0);
}

#[test]
fn a_second_runner_on_the_same_run_is_refused() {
    let (api, gate) = echo();
    let project = Project::calling(&api, FETCH).items(3);
    let run = project.spawn("run task.toml --run-id night");
    api.wait_for("/p/2");
    for command in ["run task.toml --run-id night", "resume", "retry"] {
        project.run(command).exits(2).logs("night is already running");
    }
    gate.open();
    run.wait().exits(0);
    assert_eq!(api.requests_under("/p/").len(), 3);
}

#[test]
fn runs_can_share_a_store_and_one_outlives_the_killing_of_another() {
    let (api, gate) = echo();
    let project = Project::calling(&api, FETCH).items(30);
    let [east, west, north] = ["east", "west", "north"]
        .map(|name| project.spawn(&format!("run task.toml --run-id {name} --var shelf={name}")));
    ["/east/2", "/west/2", "/north/2"].iter().for_each(|path| api.wait_for(path));
    north.kill();
    gate.open();
    project.run("resume --run-id north").exits(0);
    east.wait().exits(0);
    west.wait().exits(0);
    for name in ["east", "west", "north"] {
        let expected: Vec<_> = (1..=30).map(|id| format!("/{name}/{id}")).collect();
        assert_eq!(column(&project.rows_of(name), "text"), expected);
    }
}

#[test]
fn a_store_of_a_newer_format_is_refused_and_left_untouched() {
    let project = Project::calling(&echo().0, FETCH).file(".counterfoil/format", "999\n");
    for command in ["run task.toml", "resume", "report", "export", "runs"] {
        project.run(command).exits(2).logs("format 999").logs("upgrade counterfoil");
    }
    assert_eq!(fs::read_dir(project.path(".counterfoil")).unwrap().count(), 1);
}

fn alter_the_evidence(project: &Project, from: &[u8], to: &[u8]) {
    let pack = fs::read_dir(project.path(".counterfoil/evidence")).unwrap().next();
    let pack = pack.unwrap().unwrap().path();
    let mut bytes = fs::read(&pack).unwrap();
    // Text this short is stored as it is.
    let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
    bytes[at..at + to.len()].copy_from_slice(to);
    fs::write(pack, bytes).unwrap();
}

#[test]
fn altered_evidence_is_not_shown() {
    let api = Server::start(|_| Reply::text("costs 12"));
    let project = Project::calling(&api, FETCH);
    project.run("run task.toml").exits(0);
    let hash = blake3::hash(b"costs 12").to_hex();
    project.run(&format!("evidence {hash}")).exits(0).prints("costs 12");

    alter_the_evidence(&project, b"costs 12", b"costs 99");
    let refused = project.run(&format!("evidence {hash}")).exits(1).logs("missing or altered");
    assert_eq!(refused.stdout, "");
}

#[test]
fn a_resume_verifies_nothing_on_altered_evidence() {
    let never = Gate::default();
    let api = Server::start(move |request| {
        if request.path == "/more" && request.nth == 1 {
            never.wait();
        }
        Reply::text(if request.path == "/more" { "more" } else { "costs 12" })
    });
    let more = "[[stage]]\nname = 'more'\nhttp.url = '{{ vars.api }}/more'";
    let project = Project::calling(&api, &format!("{FETCH}{more}"));
    let run = project.spawn("run task.toml");
    api.wait_for("/more");
    run.kill();

    alter_the_evidence(&project, b"costs 12", b"costs 99");
    project.run("resume").exits(1).logs("missing or altered");
    assert_eq!(cells(&project.rows(), &["status", "text"]), ["PENDING null"]);
}

#[test]
fn a_journal_that_is_not_one_is_an_error_and_is_left_untouched() {
    let (api, _gate) = echo();
    let project = Project::calling(&api, FETCH);
    project.run("run task.toml").exits(0);
    let junk = "junk".repeat(5000);
    project.write(".counterfoil/journal.redb", &junk);
    for command in ["report", "resume", "run task.toml"] {
        project.run(command).exits(1).logs("error: the store");
    }
    assert_eq!(project.read(".counterfoil/journal.redb"), junk);
}

#[test]
fn the_store_is_named_by_a_flag_or_the_environment() {
    let (api, _gate) = echo();
    let project = Project::calling(&api, FETCH).env("COUNTERFOIL_STORE", "kept/here");
    project.run("run task.toml --run-id one").exits(0);
    project.run("run task.toml --run-id two --store there").exits(0).prints("--store there");
    assert_eq!(project.json("report --store kept/here")["run_id"], "one");
    assert_eq!(project.json("report --store there")["run_id"], "two");
    assert!(!project.has(".counterfoil"));
}

#[test]
fn cookies_and_credentials_are_not_kept_as_evidence() {
    let api = Server::start(|_| Reply::text("fine").header("set-cookie", "session=hunter2"));
    let project = Project::calling(
        &api,
        r#"
        [[stage]]
        name = "send"
        effect = "once"
        http = { url = "{{ vars.api }}/send", body = "hello", headers.Authorization = "hunter2" }

        [[stage]]
        name = "page"
        http.url = "{{ vars.api }}/page"
        checks.ok = "page.status == 200"
        "#,
    );
    project.run("run task.toml").exits(0);
    assert_eq!(api.requests_under("/send")[0].header("authorization"), "hunter2");
    assert_eq!(api.requests_under("/page")[0].header("cookie"), "session=hunter2");
    for (kind, header) in [("request", "authorization"), ("exchange", "set-cookie")] {
        let kept = String::from_utf8(project.evidence("1", kind)).unwrap();
        assert!(kept.contains(header) && !kept.contains("hunter2"), "{kept}");
    }
}

#[test]
fn a_reader_that_is_stuck_holds_up_no_run_and_may_lose_its_pipe() {
    let task = format!(
        "done_when = {{ checks.named = \"item.id != ''\", output.pad = \"'{}'\" }}",
        "x".repeat(1000)
    );
    let project = Project::completing(&task).items(200);
    project.run("run task.toml --run-id first").exits(0);
    let script =
        r#"{ "$0" export; echo $? > code; } | { head -c 1; "$0" run task.toml --limit 5; }"#;
    project.shell(script).exits(4).prints("5 of 200 verified");
    assert_eq!(project.read("code"), "0\n");
}

#[test]
fn any_reader_can_be_the_first_after_a_crash() {
    for command in ["export", "report", "runs", "show 1", "history 1"] {
        let (api, _gate) = echo();
        let project = Project::calling(&api, FETCH).items(2);
        let mut run = project.spawn("run task.toml");
        run.wait_for_log("[1/2] VERIFIED");
        run.kill();
        let answer = project.run(command).exits(0).stdout;
        assert!(answer.to_uppercase().contains("VERIFIED"), "{command}: {answer}");
    }
}
