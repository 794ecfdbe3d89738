//! What operators do to a run's workflows: reset, terminate, delete and stop them.

use super::servers::{Temporal, worker};
use super::writes::SEND_ONCE;
use crate::support::service::{REPRICE, Service};
use crate::support::{Gate, Reply, cells, outcomes, wait_until};

/// The first write of the second record takes effect, and its reply waits at the gate.
fn slow_to_answer() -> (Service, Gate) {
    let (gate, held) = Gate::pair();
    let service = Service::on_write(move |request, records| {
        let reply = records.answer(request);
        if (request.number(), request.nth) == (2, 1) {
            held.wait();
        }
        reply
    });
    (service, gate)
}

/// `REPRICE`, and then a read that waits at the gate.
fn held_after_writing() -> (Service, Gate, String) {
    let (gate, held) = Gate::pair();
    let service = Service::start(move |request, records| match request.path.as_str() {
        "/later" => {
            held.wait();
            Reply::text("")
        }
        _ => records.answer(request),
    });
    let later = "[[stage]]\nname = 'later'\nhttp.url = '{{ vars.api }}/later'";
    (service, gate, format!("{REPRICE}{later}"))
}

#[test]
fn a_shard_that_is_reset_repeats_no_write_and_its_starter_finishes_the_run() {
    let temporal = Temporal::start();
    let idle = temporal.adopt(Service::sound().project(SEND_ONCE));
    let _worker = worker(&idle, "");
    for point in ["FirstWorkflowTask", "LastWorkflowTask"] {
        let (service, _gate) = slow_to_answer();
        let task = format!("name = '{}'{SEND_ONCE}", point.to_lowercase());
        let project = temporal.adopt(service.project(&task).items(3));
        let mut run = project.spawn(&format!("run task.toml --temporal --per-host 1 -r {point}"));
        run.wait_until("the second write arrives", || service.writes().len() == 2);
        let shard = temporal.shard_of(point);
        temporal.operate(&format!("workflow reset -w {shard} --type {point} --reason test"));
        run.wait().exits(3).logs("was reset");
        assert_eq!(outcomes(&project.rows()), ["VERIFIED", "effect_unknown", "VERIFIED"]);
        assert_eq!(service.records.applied(), [1, 2, 3]);
        project.run("fsck").exits(0);
    }
}

#[test]
fn a_write_whose_result_a_shard_never_published_keeps_its_before_and_is_undone() {
    let temporal = Temporal::start();
    let idle = temporal.adopt(Service::sound().project(SEND_ONCE));
    let _worker = worker(&idle, "");
    for (id, order) in [("a", "terminate"), ("b", "reset --type FirstWorkflowTask")] {
        let (service, gate, task) = held_after_writing();
        let project = temporal.adopt(service.project(&format!("name = '{id}'{task}")));
        let run = project.spawn(&format!("run task.toml --temporal -r {id}"));
        service.server.wait_for("/later");
        temporal.operate(&format!("workflow {order} -w {} --reason test", temporal.shard_of(id)));
        gate.open();
        if order == "terminate" {
            run.wait().exits(4).prints("ended from outside");
        } else {
            run.wait().exits(0);
            assert_eq!(cells(&project.rows(), &["was", "price", "written"]), ["10 20 true"]);
        }
        project.run("undo").exits(0).prints("undid 1 write");
        assert_eq!((service.prices(1), service.writes().len()), (vec!["10".into()], 2));
        project.run("fsck").exits(0);
    }
}

#[test]
fn stop_goes_to_the_runs_own_namespace_and_never_takes_not_found_for_stopped() {
    let (temporal, (service, _gate)) = (Temporal::start(), slow_to_answer());
    let project = temporal.adopt(service.project(SEND_ONCE).items(5));
    let project = project.env("TEMPORAL_NAMESPACE", "other");
    let _worker = worker(&project, "");
    let mut run = project.spawn("run task.toml --temporal --per-host 1");
    run.wait_until("the second write arrives", || service.writes().len() == 2);
    run.kill();
    let project = project.env("TEMPORAL_NAMESPACE", "default");
    project.run("resume --temporal").exits(2).logs("is in the namespace other");
    // From a copy, so that this store has still not collected the results.
    project.run("backup copy").exits(0);
    project.run("stop --now --store copy").exits(0).prints("Stopped the run");
    let shards = temporal.json("workflow list -n other");
    let mut shards = shards.as_array().unwrap().iter();
    let shard = shards.find(|it| it["type"]["name"] == "counterfoil.shard").unwrap();
    let shard = format!("-n other -w {}", shard["execution"]["workflowId"].as_str().unwrap());
    let described = temporal.json(&format!("workflow describe {shard}"));
    assert_eq!(described["workflowExecutionInfo"]["status"], "WORKFLOW_EXECUTION_STATUS_COMPLETED");
    assert_eq!(service.writes().len(), 2);

    temporal.operate(&format!("workflow delete {shard}"));
    wait_until("it is deleted", || temporal.json(&format!("workflow describe {shard}")).is_null());
    project.run("stop --now").exits(2).logs("is not known to have stopped");
    project.run("resume").exits(3);
    assert_eq!(outcomes(&project.rows())[1], "effect_unknown");
    assert_eq!(service.writes().len(), 5);
}

#[test]
fn stop_reaches_the_part_of_a_run_that_is_on_the_cluster() {
    let (temporal, (service, _gate, _)) = (Temporal::start(), held_after_writing());
    let finally = "[[finally]]\nname = 'later'\nhttp.url = '{{ vars.api }}/later'\n\
        checks.ok = 'later.status == 200'";
    let project = temporal.adopt(service.project(&format!("{SEND_ONCE}{finally}")));
    let _worker = worker(&project, "");
    let mut run = project.spawn("run task.toml --temporal -r one");
    run.wait_until("the last part begins", || service.server.count("/later") == 1);
    project.run("stop --now -r one").exits(0);
    run.wait().exits(4);
}

#[test]
fn no_write_begins_after_a_stop_and_one_in_flight_can_still_be_undone() {
    let (temporal, (service, gate)) = (Temporal::start(), slow_to_answer());
    let task = format!("constraints.concurrency = 1\n{REPRICE}");
    let project = temporal.adopt(service.project(&task).items(8));
    let worker = worker(&project, "");
    let mut run = project.spawn("run task.toml --temporal --per-host 8");
    run.wait_until("the held write arrives", || service.records.applied().contains(&2));
    project.run("stop --now").exits(0);
    let sent = service.writes().len();
    run.wait().exits(4);
    gate.open();
    worker.signal("TERM");
    worker.wait();
    assert_eq!(service.writes().len(), sent);

    project.run("undo").exits(3).prints("`undo` again");
    let _worker = super::servers::worker(&project, "");
    project.run("resume");
    project.run("undo").exits(0);
    assert_eq!(service.prices(8), ["10"; 8]);
}
