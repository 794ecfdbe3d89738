//! A host's limits hold across all workers together, and each worker adds its own room.

use std::time::Duration;

use super::reads::FETCH;
use super::servers::{Temporal, worker};
use crate::support::{Gate, Project, Reply, Server, wait_until};

#[test]
fn per_host_holds_across_workers() {
    let server = Server::start(|_| {
        std::thread::sleep(Duration::from_millis(400));
        Reply::text("here")
    });
    let temporal = Temporal::start();
    let project = temporal.adopt(Project::calling(&server, FETCH).items(30));
    let _workers = [(); 3].map(|()| worker(&project, ""));
    project.run("run task.toml --temporal --per-host 3 --concurrency 16").exits(0);
    assert!((2..=3).contains(&server.most_in_flight()), "{}", server.most_in_flight());
}

#[test]
fn a_delay_holds_across_workers() {
    let (temporal, server) = (Temporal::start(), Server::start(|_| Reply::text("here")));
    let project = temporal.adopt(Project::calling(&server, FETCH).items(12));
    let _workers = [(); 3].map(|()| worker(&project, ""));
    project.run("run task.toml --temporal --per-host 4 --delay 1s").exits(0);
    // One request may arrive late, so the whole is judged and not each gap.
    let requests = server.requests_under("/p/");
    assert!(requests[11].at - requests[0].at >= Duration::from_secs(10));
}

#[test]
fn three_workers_have_three_times_as_many_requests_in_flight() {
    let (gate, held) = Gate::pair();
    let server = Server::start(move |request| {
        if request.number() > 1 {
            held.wait();
        }
        Reply::text("here")
    });
    let temporal = Temporal::start();
    let project = temporal.adopt(Project::calling(&server, FETCH).items(40));
    let mut workers = vec![worker(&project, "--concurrency 4")];
    let run = project.spawn("run task.toml --temporal --per-host 100");
    wait_until("one worker is full", || server.most_in_flight() >= 4);
    workers.extend([(); 2].map(|()| worker(&project, "--concurrency 4")));
    wait_until("three workers are full", || server.most_in_flight() >= 12);
    gate.open();
    run.wait().exits(0);
    assert_eq!(server.most_in_flight(), 12);
}
