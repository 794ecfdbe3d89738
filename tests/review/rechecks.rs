//! Running the checks again on saved evidence, under the same criteria or others.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::fixtures::{COSTS, HEADINGS, SEND, costs, pages, sent, shop, statuses};
use crate::support::{
    Project, RUN_PRICES, Reply, Server, cells, column, findings, outcomes, rates, text,
};

const CHANGED: &str = "recheck --task task.toml --reason agreed";

#[test]
fn under_the_same_criteria_nothing_changes_and_nothing_is_sent() {
    let shop = shop();
    let project = Project::with_urls(&shop.products(3));
    project.run(RUN_PRICES).exits(3);
    let before = (project.rows(), project.report(), shop.requests().len());
    project.run("recheck").exits(3).prints("Checked 3 items again. No result differs.");
    assert_eq!((project.rows(), project.report(), shop.requests().len()), before);
}

#[test]
fn changed_criteria_need_a_reason_which_the_journal_and_the_reports_keep() {
    let project = costs(3, 3);
    project.run("recheck --var ceiling=2").exits(2).logs("--reason").logs("ceiling");
    project.run("recheck --var ceiling=2 --dry-run").exits(3).prints("No longer verified: 2");
    assert_eq!(
        (statuses(&project), &project.report()["criteria_changes"]),
        (vec!["VERIFIED".into(); 3], &json!([]))
    );

    project.run("recheck --var ceiling=2 --reason tighter --by ada").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "failed_recheck", "failed_recheck"]);
    assert_eq!(column(&project.rows(), "cost"), ["1.50", "null", "null"]);
    assert_eq!(
        cells(project.report()["criteria_changes"].as_array().unwrap(), &["by", "why"]),
        ["ada tighter"]
    );
    project
        .run("report")
        .exits(0)
        .prints("The criteria changed")
        .prints("tighter")
        .prints("ceiling");
    project.run("report --format junit").exits(0).prints("criteria_changed");
    project.run("show 2").exits(0).prints("under changed criteria").prints("tighter");
    assert_eq!(findings(&project.show("2")), ["cheap pass assertion", "cheap fail assertion"]);

    // The run has the new criteria from here on.
    project.run("retry").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "attempts_exhausted", "attempts_exhausted"]);
    project.run("recheck --var ceiling=3 --reason looser").exits(3).prints("Now verified: 1");
    assert_eq!(rates(&project.report())[..2], [1, 2]);
    project.run("gc").exits(0);
    project.run("fsck").exits(0);
}

#[test]
fn extraction_and_outputs_are_done_afresh_and_an_item_without_evidence_stays() {
    let server = pages();
    let project = Project::calling(&server, HEADINGS).items(3);
    project.run("run task.toml").exits(3);
    project.run("review right 1").exits(0);
    let requests = server.requests().len();
    project.edit("task.toml", "\"h1\"", "'h2'");
    project.edit(
        "task.toml",
        "done_when.output",
        "done_when.output.size = 'size(found.title)'\ndone_when.output",
    );
    let found = project.run(&format!("{CHANGED} --format json")).exits(3).json();
    assert_eq!(
        json!([found["checked"], found["altered"][0]["key"], found["passed"][0]["key"]]),
        json!([2, "1", "2"])
    );
    assert_eq!(
        cells(&project.rows(), &["status", "title", "size"]),
        ["VERIFIED Teapot 6", "VERIFIED Kettle 6", "NEEDS_HUMAN null null"]
    );
    assert_eq!(server.requests().len(), requests);
    project.run("recheck").exits(3).prints("No result differs");
    project.run("gc").exits(0);
    project.run("fsck").exits(0);
}

#[test]
fn a_change_to_the_work_is_no_change_of_criteria() {
    let server = pages();
    let project = Project::calling(&server, HEADINGS);
    project.run("run task.toml").exits(0);
    let original = project.read("task.toml");
    for (from, to, complaint) in [
        ("/p/", "/q/", "`stage.page.http.url` differs"),
        (
            "name = \"page\"",
            "name = 'page'\nground_truth = true",
            "`stage.page.ground_truth` differs",
        ),
        ("found.title != ''", "previous == null && found.title != ''", "`previous`"),
    ] {
        project.write("task.toml", original.replace(from, to));
        project.run(CHANGED).exits(2).logs(complaint);
    }
    project
        .run(&format!(
            "recheck --var api={} --reason moved",
            server.url("").replace("127.0.0.1", "localhost")
        ))
        .exits(2)
        .logs("api also shapes the work");
}

#[test]
fn evidence_that_was_asked_for_with_other_values_proves_nothing() {
    let server = pages();
    let later = "[[stage]]\nname = 'more'\nhttp.url = '{{ vars.api }}/{{ found.title }}/1'";
    let project = Project::calling(&server, &format!("{HEADINGS}{later}"));
    project.run("run task.toml").exits(0);
    project.edit("task.toml", "\"h1\"", "'h2'");
    project.run(CHANGED).exits(3).prints("values that now come out differently");
    assert_eq!(outcomes(&project.rows()), ["failed_recheck"]);
}

#[test]
fn what_a_person_decided_stands_and_can_no_longer_be_taken_back_to_an_old_proof() {
    let project = costs(4, 2);
    for decision in ["reject 1", "wrong 2", "accept 3"] {
        project.run(&format!("review {decision}")).exits(0);
    }
    project.run("recheck --var ceiling=9 --reason looser").exits(3);
    assert_eq!(outcomes(&project.rows()), ["REJECTED", "found_wrong", "ACCEPTED", "VERIFIED"]);
    project.run("review take-back 1").exits(2);
}

#[test]
fn an_item_that_once_broke_a_constraint_is_not_verified_by_a_recheck() {
    let (elsewhere, first) = (pages(), AtomicBool::new(true));
    let away = elsewhere.url("/p/1");
    let server = Server::start(move |_| match first.swap(false, Ordering::SeqCst) {
        true => Reply::redirect(&away),
        false => Reply::html("<h2>Kettle</h2>"),
    });
    let project = Project::calling(&server, HEADINGS);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["constraint"]);
    project.run("retry").exits(3);
    project.edit("task.toml", "\"h1\"", "'h2'");
    project.run(CHANGED).exits(3);
    assert_eq!(outcomes(&project.rows()), ["attempts_exhausted"]);
}

#[test]
fn an_unknown_write_stays_unknown_and_the_ladder_holds_after_a_write() {
    let server =
        Server::start(|request| if request.path == "/send/2" { Reply::dropped() } else { sent() });
    let task = SEND.replace(
        "[[stage]]\n    name = \"seen\"",
        "checks.said = 'send.json.sent'\n[[stage]]\nname = 'seen'",
    );
    let project = Project::calling(&server, &task).items(2);
    project.run("run task.toml --outage 0s").exits(3);
    project.run("recheck").exits(3).prints("No result differs");

    // The read is named, but the write's own word is all that the check now rests on.
    project.edit(
        "task.toml",
        "checks.sent = \"seen.json.sent\"",
        "checks.sent = 'send.json.sent || seen.json.sent'",
    );
    project.run(CHANGED).exits(3);
    assert_eq!(outcomes(&project.rows()), ["failed_recheck", "effect_unknown"]);
    assert!(text(&project.rows()[0]["detail"]).contains("self-report"));
    project.run("review retry 1").exits(2).logs("cannot go on");
    project.run("retry").exits(3);
    assert_eq!(server.requests_under("/send/").len(), 2);
    project.run("fsck").exits(0);
}

#[test]
fn a_write_that_was_read_back_is_judged_again_on_the_same_two_readings() {
    let server = Server::start(|request| Reply::json(json!({ "reads": request.nth })));
    let task = r#"
        done_when = { rung = "ground-truth", output.was = "put.before.json.reads" }
        [[stage]]
        name = "put"
        effect = "check-first"
        http = { method = "POST", url = "{{ vars.api }}/write" }
        read_back.http.url = "{{ vars.api }}/read"
        applied = "after.json.reads > 1"
    "#;
    let project = Project::calling(&server, task);
    project.run("run task.toml").exits(0);
    project.append("task.toml", "checks.step = 'after.json.reads == before.json.reads + 1'");
    project.run(CHANGED).exits(0).prints("No result differs");
    project.edit("task.toml", "+ 1", "+ 2");
    project.run(CHANGED).exits(3).prints("The check step failed");
    assert_eq!(server.requests_under("/").iter().filter(|it| it.path != "/robots.txt").count(), 3);
    project.run("fsck").exits(0);
}

#[test]
fn a_verified_item_whose_evidence_is_gone_goes_to_a_person() {
    let server = pages();
    let project = Project::calling(&server, HEADINGS);
    project.run("run task.toml").exits(0);
    project.shell("rm .counterfoil/evidence/*.pack").exits(0);
    project.run("recheck").exits(3).prints("Its proof is gone");
    assert_eq!(outcomes(&project.rows()), ["failed_recheck"]);
}

#[test]
fn the_criteria_of_an_unfinished_run_cannot_change() {
    let project = Project::completing(COSTS).items(2);
    project.run("run task.toml --limit 1").exits(4);
    project.run("recheck --var ceiling=1 --reason early").exits(2).logs("pending items");
    project.run("recheck").exits(0).prints("Checked 1 item");
}

#[test]
fn an_agents_work_is_judged_again_without_the_agent_unless_it_changed_what_is_protected() {
    let task = r#"
        vars.wanted = "yes"
        constraints.protect = ["spec.txt"]
        escalation.attempts = 1

        [[stage]]
        name = "work"
        effect = "idempotent"
        agent = { run = ["sh", "work.sh"], workspace = "w{{ item.id }}" }

        [[stage]]
        name = "test"
        effect = "read"
        command.run = ["cat", "w{{ item.id }}/answer.txt"]
        checks.says = "test.stdout == vars.wanted"
    "#;
    let honest = "printf done >> answer.txt";
    let project =
        Project::completing(task).items(2).file("w1/spec.txt", "a").file("w2/spec.txt", "a");
    let project = project
        .file("w1/work.sh", honest)
        .file("w2/work.sh", format!("{honest}; echo b > spec.txt"));
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["attempts_exhausted", "constraint"]);
    project.run("recheck --var wanted=done --reason wording").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "constraint"]);
    assert_eq!(project.read("w1/answer.txt"), "done");
    project.run("fsck").exits(0);
}

#[test]
fn work_that_was_parked_is_not_verified_by_a_recheck() {
    let task = r#"
        vars.wanted = "yes"
        escalation.attempts = 1

        [[stage]]
        name = "work"
        effect = "idempotent"
        agent = { run = ["sh", "-c", "printf done > answer.txt"], workspace = "repo", worktree = true }

        [[stage]]
        name = "test"
        effect = "read"
        command = { run = ["cat", "answer.txt"], cwd = "{{ work.workspace }}" }
        checks.says = "test.stdout == vars.wanted"
    "#;
    let project = Project::completing(task);
    let commit =
        "git -C repo -c user.name=test -c user.email=test@localhost commit --allow-empty -m first";
    project.shell(&format!("git init repo && {commit}")).exits(0);
    project.run("run task.toml").exits(3).prints("The check says failed");
    project.run("recheck --var wanted=done --reason wording").exits(3);
    assert_eq!(outcomes(&project.rows()), ["attempts_exhausted"]);
}

#[test]
fn a_new_check_sees_json_that_the_run_never_read() {
    let api = Server::start(|_| Reply::json(json!({ "error": "out of date" })));
    let task =
        "stage = [{ name = 'r', http.url = '{{ vars.api }}/p', checks.ok = 'r.status == 200' }]";
    let project = Project::calling(&api, task);
    project.run("run task.toml").exits(0);
    project.edit("task.toml", "r.status == 200", "!has(r.json) || !has(r.json.error)");
    project.run(CHANGED).exits(3);
    assert_eq!(outcomes(&project.rows()), ["failed_recheck"]);
}
