//! A parent, a wait, a model, `--from` and `[[finally]]` give the same on a cluster as here.

use serde_json::json;

use super::servers::{Temporal, worker};
use crate::support::{Project, Reply, Server, comparable};

const PARENT: &str = r#"
    goal = "Give the rows."
    inputs.items = [{ ids = [1, 2] }, { ids = [3] }]
    constraints = {}
    escalation = {}
    done_when = { output.ids = "item.ids", checks.some = "size(item.ids) > 0" }"#;
const TASK: &str = r#"
    inputs = { task = "parent.toml", rows = "output.ids", key = "id" }
    models.m = { api = "openai", name = "small", url = "{{ vars.api }}" }
    escalation.attempts = 1
    done_when.output.n = "answer.json.n"
    [[stage]]
    name = "submit"
    effect = "once"
    http = { url = "{{ vars.api }}/submit/{{ item.id }}", body = "" }
    [[stage]]
    name = "job"
    http.url = "{{ vars.api }}/jobs/{{ item.id }}"
    until = "job.json.done"
    every = "1100ms"
    [[stage]]
    name = "answer"
    llm = { model = "m", prompt = "{{ job.json.n }}" }
    checks.agrees = "answer.json.n == job.json.n && job.json.n < 3"
    [[finally]]
    name = "load"
    effect = "idempotent"
    http = { url = "{{ vars.api }}/total", json.total = "{{ sum(items.map(it, it.n)) }}" }"#;

fn service() -> Server {
    Server::start(|request| match request.path.as_str() {
        "/v1/chat/completions" => {
            let content = format!(
                r#"{{"n": {}}}"#,
                request.json()["messages"][0]["content"].as_str().unwrap()
            );
            Reply::json(
                json!({ "choices": [{ "message": { "content": content }, "finish_reason": "stop" }] }),
            )
        }
        _ => Reply::json(json!({ "done": request.nth > 1, "n": request.number() })),
    })
}

fn two_runs(project: &Project, server: &Server, flags: &str) -> Vec<serde_json::Value> {
    project.run(&format!("run task.toml -r one {flags}")).exits(3).prints("Finally: waiting");
    project.edit("task.toml", "n < 3", "n < 4");
    project.run(&format!("run task.toml -r two --from one {flags}")).exits(0);
    project.run("fsck").exits(0);
    assert_eq!(server.requests_under("/submit").len(), 3);
    assert_eq!(
        server.requests_under("/total").iter().map(|it| it.json()).collect::<Vec<_>>(),
        [json!({ "total": 6 })]
    );
    comparable(project.rows())
}

#[test]
fn a_mended_pipeline_gives_the_same_export_as_on_one_machine() {
    let (temporal, here, there) = (Temporal::start(), service(), service());
    let project = |server| Project::calling(server, TASK).file("parent.toml", PARENT);
    let remote = temporal.adopt(project(&there));
    // A run whose starter died while its parent was on the cluster is still a run on the cluster.
    let mut starter = remote.spawn("run task.toml -r one --temporal");
    starter.wait_for_log("waiting for a worker");
    starter.kill();
    let _worker = worker(&remote, "");
    remote.run("resume -r one").exits(3);
    assert_eq!(two_runs(&remote, &there, "--temporal"), two_runs(&project(&here), &here, ""));
}
