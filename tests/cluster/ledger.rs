//! The ledger outlives every workflow, and takes over those of the released version.

use serde_json::{Value, json};

use super::servers::{Temporal, worker};
use super::writes::SEND_ONCE;
use crate::support::service::Service;
use crate::support::{outcomes, text, wait_until};

fn open_workflows(temporal: &Temporal) -> Vec<String> {
    let listed = temporal.json("workflow list");
    let open = listed.as_array().into_iter().flatten().filter(|it| it["closeTime"].is_null());
    open.map(|it| text(&it["execution"]["workflowId"])).collect()
}

#[test]
fn finished_writes_leave_no_workflow_open_and_are_known_when_every_workflow_is_gone() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let [first, second] = [(); 2].map(|()| temporal.adopt(service.project(SEND_ONCE).items(3)));
    let _worker = worker(&first, "");
    first.run("run task.toml --temporal").exits(0);
    temporal.ended("counterfoil.shard");
    let open = open_workflows(&temporal);
    assert!(open.len() == 1 && open[0].starts_with("counterfoil-task/"), "{open:?}");

    for listed in temporal.json("workflow list").as_array().unwrap() {
        let id = text(&listed["execution"]["workflowId"]);
        temporal.operate(&format!("workflow delete -w {id}"));
        let describe = format!("workflow describe -w {id}");
        wait_until("it is deleted", || temporal.json(&describe).is_null());
    }
    second.run("run task.toml --temporal").exits(0);
    assert_eq!(second.report()["reused_writes"][0]["count"], 3);
    assert_eq!(service.writes().len(), 3);

    let apart = temporal.adopt(service.project(SEND_ONCE)).env("TEMPORAL_NAMESPACE", "other");
    let _worker = worker(&apart, "");
    apart.run("run task.toml --temporal").exits(0);
    assert_eq!(service.writes().len(), 4, "another namespace has its own ledger");
}

/// A ledger workflow's state as the released version has it, after this many writes.
fn released_state(writes: usize) -> Value {
    let done = (0..writes).map(|night| {
        let hash = blake3::hash(&night.to_le_bytes()).to_string();
        let run = format!("night-{night}");
        json!({ "run": run, "content": hash, "basis": hash, "success": true, "evidence": [] })
    });
    let entry = json!({ "version": writes * 2, "open": null, "done": Vec::from_iter(done) });
    json!({ "entry": entry, "holder": null, "witness": null, "tokens": [] })
}

#[test]
fn the_released_versions_ledger_workflows_move_to_the_bucket_and_close() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let project = temporal.adopt(service.project(SEND_ONCE).items(3));
    let _worker = worker(&project, "");
    project.write("state.json", released_state(1000).to_string());
    for (item, order) in [(1, None), (2, Some("cancel")), (3, Some("terminate")), (4, None)] {
        let hash = blake3::hash(format!("task\0send\0{item}").as_bytes()).to_string();
        let id = format!("-w counterfoil-ledger/task/send/{hash:.32}");
        temporal.operate(&format!(
            "workflow start {id} --type counterfoil.ledger -t counterfoil-ledger --input-file {}",
            project.path("state.json").display()
        ));
        temporal.operate(&format!("workflow query {id} --type folio"));
        order.inspect(|order| temporal.operate(&format!("workflow {order} {id}")));
    }
    wait_until("all are listed", || temporal.listed("counterfoil.ledger").len() == 4);
    project.run("run task.toml --temporal").exits(3);
    assert_eq!(outcomes(&project.rows()), ["conflict"; 3]);
    assert_eq!(temporal.ended("counterfoil.ledger").len(), 4);

    let records = walkdir::WalkDir::new(temporal.evidence().join("ledger")).into_iter().flatten();
    let records = records.filter(|it| it.file_type().is_file());
    let sizes: Vec<_> = records.map(|it| it.metadata().unwrap().len()).collect();
    assert!(sizes.len() == 4 && sizes.iter().all(|size| *size < 1000), "{sizes:?}");
    let project = project.items(5);
    project.run("run task.toml --temporal").exits(3);
    assert!(text(&project.rows()[3]["detail"]).contains("night-999"));
    assert_eq!(service.records.applied(), [5]);
}
