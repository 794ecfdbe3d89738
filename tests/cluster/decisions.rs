//! Decisions about one write in doubt, from two stores.

use super::servers::{Temporal, worker};
use super::writes::SEND_ONCE;
use crate::support::service::Service;
use crate::support::{Project, Running, outcomes};

/// Two stores whose runs both wait for a person, about a write that was made and got no answer.
fn in_doubt() -> (Temporal, Running, Service, [Project; 2]) {
    let service = Service::on_write(|request, records| records.answer_unheard(request));
    let temporal = Temporal::start();
    let stores = [(); 2].map(|()| temporal.adopt(service.project(SEND_ONCE)));
    let worker = worker(&stores[0], "");
    for store in &stores {
        store.run("run task.toml --temporal").exits(3);
        assert_eq!(outcomes(&store.rows()), ["effect_unknown"]);
    }
    (temporal, worker, service, stores)
}

#[test]
fn a_later_done_stands_against_an_earlier_not_done() {
    let (_temporal, _worker, service, [one, other]) = in_doubt();
    one.run("review settle 1 --not-done").exits(0);
    other.run("review settle 1 --done").exits(0);
    one.run("resume").exits(0);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_run_with_a_write_in_doubt_outlasts_gc_and_can_correct_its_own_not_done() {
    let (_temporal, _worker, service, [one, other]) = in_doubt();
    one.run("gc --keep 0").exits(0).prints("open intent");
    one.run("review settle 1 --not-done").exits(0);
    one.run("review settle 1 --done").exits(0);
    one.run("resume").exits(0);
    other.run("run task.toml --temporal").exits(0);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_decision_that_cannot_be_delivered_says_so_and_overwrites_no_later_one() {
    let (_temporal, _worker, service, [one, other]) = in_doubt();
    let cut_off = one.env("TEMPORAL_TLS", "true");
    cut_off.run("review settle 1 --not-done").exits(0).prints("has not reached");
    other.run("review settle 1 --done").exits(0);
    let one = cut_off.env("TEMPORAL_TLS", "false");
    one.run("resume").exits(0).logs("has since settled the write as done");
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_decision_about_one_send_does_not_settle_the_next() {
    let (_temporal, _worker, service, [one, other]) = in_doubt();
    one.run("review settle 1 --not-done").exits(0);
    one.run("resume").exits(3);
    assert_eq!(service.writes().len(), 2);
    other.run("review settle 1 --not-done").exits(3).prints("is about version 2");
    other.run("resume").exits(3);
    assert_eq!(outcomes(&other.rows()), ["effect_unknown"]);
    assert_eq!(service.writes().len(), 2);
}

#[test]
fn resume_delivers_a_decision_that_left_nothing_to_do() {
    let (_temporal, _worker, service, [one, other]) = in_doubt();
    let cut_off = one.env("TEMPORAL_TLS", "true");
    cut_off.run("review accept 1").exits(0).prints("has not reached");
    cut_off.env("TEMPORAL_TLS", "false").run("resume").exits(0);
    other.run("run task.toml --temporal").exits(0);
    assert_eq!(service.writes().len(), 1);
}
