//! Several people, and a runner, on one run at once.

use super::fixtures::{costs, list, send_as_draft, sent, statuses};
use crate::support::{Gate, Project, Server, outcomes};

#[test]
fn a_stale_decision_is_refused_and_told_who_decided_what() {
    let project = costs(2, 0);
    let seq = &list(&project, "review list")[0]["seq"];
    project.run(&format!("review accept 1 --seq {seq} --by ada --why fine")).exits(0);
    let stale = project.run(&format!("review reject 1 --same-cause --seq {seq} --by bob"));
    stale.exits(2).logs("has changed since you saw it: ada accepted it (fine)");
    assert_eq!(statuses(&project), ["ACCEPTED", "NEEDS_HUMAN"]);
    project
        .run("review reject 1 --by bob")
        .exits(0)
        .logs("replaces an earlier decision: ACCEPTED, by ada");
}

#[test]
fn of_people_who_decide_at_once_exactly_one_succeeds() {
    let project = costs(1, 0);
    let seq = &list(&project, "review list")[0]["seq"];
    let people =
        (1..=6).map(|n| project.spawn(&format!("review accept 1 --seq {seq} --set count=1{n}")));
    let codes: Vec<_> = people.collect::<Vec<_>>().into_iter().map(|it| it.wait().code).collect();
    assert_eq!(codes.iter().filter(|code| **code == Some(2)).count(), 5, "{codes:?}");
    let winner = codes.iter().position(|code| *code == Some(0)).unwrap() + 1;
    assert_eq!(project.rows()[0]["count"], 10 + winner);
    project.run("fsck").exits(0);
}

/// Each item is read, and then waits for approval. The `nth` read of item `held` waits for the gate.
fn drafts(held: usize, nth: usize) -> (Server, Project, Gate) {
    let (gate, inside) = Gate::pair();
    let server = Server::start(move |request| {
        if request.path == format!("/first/{held}") && request.nth == nth {
            inside.wait();
        }
        sent()
    });
    let first =
        "[[stage]]\nname = 'first'\nhttp.url = '{{ vars.api }}/first/{{ item.id }}'\n[[stage]]";
    let task = send_as_draft().replacen("[[stage]]", first, 1);
    let project = Project::calling(&server, &task).items(2);
    (server, project, gate)
}

#[test]
fn a_live_run_makes_the_write_that_was_approved_meanwhile() {
    let (server, project, gate) = drafts(2, 1);
    let mut run = project.spawn("run task.toml");
    run.wait_for_log("(approval) 1");
    project.run("review approve 1").exits(0);
    gate.open();
    run.wait().exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "approval"]);
    assert_eq!([server.count("/send/1"), server.count("/send/2")], [1, 0]);
}

#[test]
fn an_approval_that_is_taken_back_under_a_runner_stops_that_write_alone() {
    let (server, project, gate) = drafts(1, 2);
    project.run("run task.toml").exits(3);
    project.run("review approve 1 2").exits(0);
    let mut run = project.spawn("resume --concurrency 1");
    run.wait_until("it reads again", || server.count("/first/1") == 2);
    project.run("review take-back 1").exits(0);
    gate.open();
    run.wait().exits(3);
    assert_eq!(outcomes(&project.rows()), ["approval", "VERIFIED"]);
    assert_eq!([server.count("/send/1"), server.count("/send/2")], [0, 1]);
    project.run("fsck").exits(0);
}
