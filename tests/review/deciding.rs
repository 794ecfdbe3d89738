//! Decisions on one item or on a whole cause, and taking them back.

use super::fixtures::{SEND, costs, send_as_draft, sent, statuses};
use crate::support::{Project, Reply, Server, cells, outcomes, product};

const FETCH: &str = r#"
    escalation.attempts = 1
    stage = [{ name = "page", http.url = "{{ vars.api }}/p/{{ item.id }}", checks.ok = "page.status == 200" }]
"#;

#[test]
fn a_decision_spreads_to_the_same_reason_stage_and_label_and_no_further() {
    let server = Server::start(|request| Reply::status([404, 410, 404, 200][request.number() - 1]));
    let project = Project::calling(&server, FETCH).items(4);
    project.run("run task.toml").exits(3);
    project.run("review reject 4 --same-cause").exits(2).logs("no cause to share");
    project.run("review reject 3 --same-cause").exits(0).prints("2 items");
    assert_eq!(outcomes(&project.rows()), ["REJECTED", "gone", "REJECTED", "VERIFIED"]);
}

#[test]
fn one_item_is_tried_again_alone() {
    let server =
        Server::start(|request| product(1).with_status(if request.nth == 1 { 404 } else { 200 }));
    let project = Project::calling(&server, FETCH).items(2);
    project.run("run task.toml").exits(3);
    project.run("review retry 2").exits(0).prints("resume");
    project.run("resume").exits(3);
    assert_eq!(cells(&project.rows(), &["status", "attempts"]), ["NEEDS_HUMAN 1", "VERIFIED 2"]);
    project.run("review take-back 2").exits(2).logs("no decision to take back");
}

#[test]
fn decisions_are_taken_back_one_at_a_time_to_what_the_runner_left() {
    let project = costs(2, 1);
    let (rows, report) = (project.rows(), project.report());
    project.run("review take-back 2").exits(2);
    for decision in ["accept 2 --set cost=1.9", "reject 2", "reject 1"] {
        project.run(&format!("review {decision}")).exits(0);
    }
    project.run("review take-back 1 2").exits(0);
    assert_eq!(cells(&project.rows(), &["status", "cost"]), ["VERIFIED 1.50", "ACCEPTED 1.9"]);
    for decision in ["take-back 2", "retry 2", "take-back 2"] {
        project.run(&format!("review {decision}")).exits(0);
    }
    project.run("review take-back 2").exits(2);
    assert_eq!((project.rows(), project.report()), (rows, report));
    project.run("fsck").exits(0);
}

#[test]
fn a_verified_item_that_is_rejected_and_then_accepted_has_its_values_but_not_its_proof() {
    let project = costs(1, 1);
    project.run("review reject 1").exits(0);
    project.run("review retry 1").exits(2);
    project.run("review accept 1").exits(0);
    assert_eq!(cells(&project.rows(), &["status", "cost"]), ["ACCEPTED 1.50"]);
}

#[test]
fn an_approval_can_be_taken_back_until_its_write_is_made() {
    let server = Server::start(|_| sent());
    let project = Project::calling(&server, &send_as_draft()).items(2);
    project.run("run task.toml").exits(3);
    project.run("review approve 1 2").exits(0);
    project.run("review take-back 1").exits(0);
    project.run("resume").exits(3);
    project.run("review take-back 2").exits(2);
    assert_eq!(outcomes(&project.rows()), ["approval", "VERIFIED"]);
    assert_eq!([server.count("/send/1"), server.count("/send/2")], [0, 1]);
}

#[test]
fn a_decision_that_settled_a_write_stands() {
    let server = Server::start(|_| Reply::dropped());
    let project = Project::calling(&server, SEND).items(3);
    project.run("run task.toml --outage 0s").exits(3);
    assert_eq!(outcomes(&project.rows()), ["effect_unknown"; 3]);
    project.run("review retry 1").exits(2).logs("could double its write");
    for (key, decision) in [(1, "accept"), (2, "reject"), (3, "settle --done")] {
        project.run(&format!("review {decision} {key}")).exits(0);
        project.run(&format!("review take-back {key}")).exits(2).logs("settled a write");
    }
    assert_eq!(statuses(&project), ["ACCEPTED", "REJECTED", "PENDING"]);
}
