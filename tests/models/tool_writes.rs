//! A tool that writes follows the protocol for writes, judged by what the service has counted.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::api::{Api, call, last_message, say, turns_taken};
use crate::support::{Gate, Project, Reply, Request, Server, outcomes, rates};

const READ_BACK: &str = r#"
read_back.http.url = "{{ vars.api }}/record"
applied = "after.json.price == args.price"
settle = "0s"
"#;

struct Scene {
    service: Server,
    model: Server,
    project: Project,
}

impl Scene {
    /// `write` says whether a write is kept, and what is answered.
    fn new(
        keys: &str,
        prices: &'static [&str],
        write: impl Fn(&Request, &dyn Fn()) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let price = Arc::new(Mutex::new(json!("1")));
        let service = Server::start(move |request| match request.method.as_str() {
            "POST" => write(request, &|| *price.lock().unwrap() = request.json()["price"].clone()),
            _ => Reply::json(json!({ "price": *price.lock().unwrap() })),
        });
        let model = Api::Anthropic.serve(move |request| match prices.get(turns_taken(request)) {
            Some(price) => call("reprice", json!({ "price": price })),
            None => say("It is done."),
        });
        let api = service.url("");
        let task = format!(
            r#"
vars.api = "{api}"
constraints = {{ domains = "{api}", outage = "0s" }}
[tools.reprice]
description = "Set the price."
parameters.price = {{ description = "The new price", pattern = '\d+' }}
http = {{ url = "{api}/write", json.price = "{{{{ args.price }}}}" }}
{keys}
[[stage]]
name = "work"
effect = "idempotent"
agent = {{ model = "m", tools = ["reprice"] }}
[[stage]]
name = "record"
http.url = "{api}/record"
checks.repriced = "record.json.price == '2'"
"#
        );
        Self { project: Api::Anthropic.project(&model, &task), service, model }
    }

    fn writes(&self) -> usize {
        self.service.count("/write")
    }

    /// Kills the runner when the service has kept the write and not yet answered.
    fn killed_in_mid_write(keys: &str) -> Self {
        let (kept, tell) = Gate::pair();
        let scene = Self::new(keys, &["2"], move |request, keep| {
            keep();
            if request.nth == 1 {
                tell.open();
                Gate::default().wait();
            }
            Reply::status(200)
        });
        let mut run = scene.project.spawn("run task.toml -r first");
        run.wait_until("the write is kept", || kept.is_open());
        run.kill();
        scene
    }
}

fn honest(_: &Request, keep: &dyn Fn()) -> Reply {
    keep();
    Reply::status(200)
}

#[test]
fn each_call_is_its_own_write_with_its_own_key() {
    let scene =
        Scene::new(&format!("effect = 'check-first'{READ_BACK}"), &["2", "3", "2", "2"], honest);
    scene.project.run("run task.toml").exits(0);
    let requests = scene.service.requests_under("/write");
    let keys: std::collections::HashSet<_> =
        requests.iter().map(|it| it.header("idempotency-key")).collect();
    assert_eq!((requests.len(), keys.len()), (3, 3));
    assert!(last_message(&scene.model.requests()[4]).contains("nothing was written"));
    scene.project.run("show 1").prints("reprice, attempt 1").prints("applied: pass (ground-truth)");
    scene.project.run("fsck").exits(0);
}

#[test]
fn a_later_attempt_makes_the_same_calls_with_the_same_keys() {
    let scene = Scene::new("effect = 'idempotent'", &["3", "4", "3"], honest);
    scene.project.run("run task.toml").exits(3);
    let requests = scene.service.requests_under("/write");
    let keys: Vec<_> = requests.iter().map(|it| it.header("idempotency-key")).collect();
    assert_eq!(keys[..3], keys[3..6]);
    assert!(keys[0] != keys[1] && keys[0] != keys[2], "{keys:?}");
}

#[test]
fn the_same_call_from_another_stage_has_another_key() {
    let first = "[[stage]]\nname = 'first'\neffect = 'idempotent'\nagent = { model = 'm', tools = ['reprice'] }";
    let scene = Scene::new(&format!("effect = 'idempotent'\n{first}"), &["2"], honest);
    scene.project.run("run task.toml").exits(0);
    let requests = scene.service.requests_under("/write");
    assert_ne!(requests[0].header("idempotency-key"), requests[1].header("idempotency-key"));
}

#[test]
fn a_write_is_read_back_after_a_crash_and_not_repeated() {
    for next in ["resume", "run task.toml -r second"] {
        let scene = Scene::killed_in_mid_write(&format!("effect = 'check-first'{READ_BACK}"));
        scene.project.run(next).exits(0);
        scene.project.run("resume -r first").exits(0);
        assert_eq!(scene.writes(), 1);
        scene.project.run("fsck").exits(0);
    }
}

#[test]
fn an_idempotent_write_is_repeated_with_the_same_key() {
    let scene = Scene::killed_in_mid_write("effect = 'idempotent'");
    scene.project.run("resume").exits(0);
    let requests = scene.service.requests_under("/write");
    let keys = [0, 1].map(|nth| requests[nth].header("idempotency-key"));
    assert!(keys[0] == keys[1] && !keys[0].is_empty(), "{keys:?}");
    assert_eq!(scene.model.requests().len(), 2);
}

#[test]
fn a_once_write_with_an_unknown_outcome_waits_for_a_person_in_every_run() {
    let scene = Scene::killed_in_mid_write("effect = 'once'");
    let project = &scene.project;
    for line in ["resume", "retry", "run task.toml -r second"] {
        project.run(line).exits(3);
        assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);
    }
    project.run("review settle 1 --not-done -r first").exits(0);
    project.run("review settle 1 --done -r first").exits(0);
    project.run("resume -r first").exits(0);
    project.run("run task.toml -r third").exits(0);
    assert_eq!(scene.writes(), 1);
    project.run("fsck").exits(0);
}

#[test]
fn a_drafted_call_waits_for_approval_and_the_conversation_goes_on() {
    let scene = Scene::new(
        &format!("effect = 'check-first'\nautonomy = 'draft'{READ_BACK}"),
        &["3", "2"],
        honest,
    );
    let project = &scene.project;
    project.run("run task.toml").exits(3).prints(r#"{"price":"3"}"#);
    for (writes, code) in [(0, 3), (1, 0)] {
        assert_eq!(
            (outcomes(&project.rows()), scene.writes()),
            (vec!["approval".to_owned()], writes)
        );
        project.run("review approve 1").exits(0);
        project.run("resume").exits(code);
    }
    assert_eq!((scene.writes(), scene.model.requests().len()), (2, 3));
    project.run("fsck").exits(0);
}

#[test]
fn a_write_that_is_accepted_and_not_kept_is_not_left_to_the_model() {
    let scene = Scene::new(&format!("effect = 'check-first'{READ_BACK}"), &["2"], |_, _| {
        Reply::status(200)
    });
    scene.project.run("run task.toml").exits(3).prints("The agent called reprice");
    assert_eq!(
        (rates(&scene.project.report()), scene.writes(), scene.model.requests().len()),
        ([0, 0, 1, 1], 1, 1)
    );
}

#[test]
fn a_dry_run_calls_no_model_and_a_reading_agent_gets_no_writing_tool() {
    let scene = Scene::new("effect = 'once'", &["2"], honest);
    scene
        .project
        .run("run task.toml --dry-run")
        .exits(0)
        .prints("give the item to the model small");
    scene.project.edit("task.toml", "effect = \"idempotent\"", "effect = 'read'");
    scene.project.run("run task.toml").exits(2).logs("a granted tool writes");
    assert_eq!(scene.model.connections(), 0);
}

#[test]
fn a_once_write_is_not_made_again_in_other_words_by_a_later_attempt() {
    let service = Server::start(|_| Reply::status(200));
    let model = Api::Anthropic.serve(|request| match request.nth {
        1 => call("refund", json!({ "amount": 5, "note": "Broken" })),
        2 => call("refund", json!({ "amount": 5.0, "note": "Broken" })),
        3 => say(r#"{"claim": "failed"}"#),
        4 => call("refund", json!({ "amount": 5, "note": "It was broken" })),
        _ => say("It is done."),
    });
    let api = service.url("");
    let task = format!(
        r#"
constraints.domains = "{api}"
done_when = {{ rung = "self-report", checks.said = "work.summary != ''" }}
[tools.refund]
description = "Refund an amount."
effect = "once"
parameters = {{ amount = {{ description = "How much", type = "number" }}, note = "Why" }}
http = {{ url = "{api}/refund", json = {{ amount = "{{{{ args.amount }}}}", note = "{{{{ args.note }}}}" }} }}
[[stage]]
name = "work"
effect = "idempotent"
agent = {{ model = "m", tools = ["refund"] }}
"#
    );
    let project = Api::Anthropic.project(&model, &task);
    for line in ["run task.toml", "retry"] {
        project.run(line).exits(3);
        assert_eq!(outcomes(&project.rows()), ["conflict"]);
        assert_eq!(service.count("/refund"), 1);
    }
    project.run("retry --repeat-once").exits(0);
    assert_eq!(service.count("/refund"), 2);
}
