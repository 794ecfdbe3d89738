//! Writes on a cluster, judged by what the service has counted.

use serde_json::json;

use super::servers::{Temporal, worker};
use crate::support::service::{REPRICE, Service, assert_detail, hasty, impatient};
use crate::support::{Gate, Reply, cells, column, outcomes, wait_until};

pub const SEND_ONCE: &str = r#"
    constraints.timeout = "5m"
    [[stage]]
    name = "send"
    effect = "once"
    http = { method = "POST", url = "{{ vars.api }}/r/{{ item.id }}", json.price = "20" }

    [[stage]]
    name = "got"
    http.url = "{{ vars.api }}/r/{{ item.id }}"
    checks.set = "got.json.price == '20'"
"#;

/// The first write of each record waits at the gate, and then takes effect.
fn slow_to_apply() -> (Service, Gate) {
    let (gate, held) = Gate::pair();
    let service = Service::on_write(move |request, records| {
        if request.nth == 1 {
            held.wait();
        }
        records.answer(request)
    });
    (service, gate)
}

#[test]
fn read_act_and_read_back_are_separate_activities_of_one_attempt() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let project = temporal.adopt(service.project(REPRICE));
    let _worker = worker(&project, "");
    project.run("run task.toml --temporal").exits(0);
    assert_eq!(cells(&project.rows(), &["was", "price", "written"]), ["10 20 true"]);

    let history = temporal.history(&temporal.ended("counterfoil.shard")[0]);
    let events = history["events"].as_array().unwrap().iter();
    let mut steps: Vec<_> = events
        .map(|event| &event["activityTaskScheduledEventAttributes"])
        .filter(|it| it["retryPolicy"]["maximumAttempts"] == 1)
        .map(|it| it["activityType"]["name"].as_str().unwrap())
        .collect();
    steps.dedup();
    assert_eq!(steps, ["counterfoil.read", "counterfoil.act", "counterfoil.read_back"]);

    project.run("undo").exits(0);
    assert_eq!(service.prices(1), ["10"]);
    project.run("run task.toml --temporal").exits(0);
    assert_eq!(service.records.applied(), [1, 1, 1]);
    project.run("fsck").exits(0);
}

#[test]
fn an_older_run_waits_for_approval_where_a_newer_one_wrote_or_found_the_record_right() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let project = temporal.adopt(service.project(&format!("{REPRICE}autonomy = 'draft'")).items(2));
    let _worker = worker(&project, "");
    project.run("run task.toml --temporal -r monday").exits(3);
    project.run("review approve --all").exits(0);
    service.records.change(2, json!({ "price": "30" }));
    project.edit("task.toml", "autonomy = 'draft'", "");
    project.run("run task.toml --temporal -r tuesday --var price=30").exits(0);
    project.run("resume -r monday").exits(3);
    project.rows_of("monday").iter().for_each(|row| assert_detail(row, &["The run tuesday"]));
    assert_eq!(service.prices(2), ["30", "30"]);
    project.run("review approve 2 -r monday").exits(0);
    project.run("resume -r monday").exits(3);
    assert_eq!(service.prices(2), ["30", "20"]);
}

#[test]
fn a_lost_reply_is_settled_by_reading_back() {
    let service = Service::on_write(|request, records| match (request.number(), request.nth) {
        (1, _) => records.answer_unheard(request),
        (2, 1) => Reply::dropped(),
        _ => records.answer(request),
    });
    let temporal = Temporal::start();
    let project = temporal.adopt(service.project(&hasty()).items(2));
    let _worker = worker(&project, "");
    project.run("run task.toml --temporal").exits(0);
    assert_eq!(service.records.applied(), [1, 2]);
}

#[test]
fn a_write_with_a_stalled_worker_is_unknown_and_never_sent_again() {
    let (temporal, (service, gate)) = (Temporal::start(), slow_to_apply());
    let project = temporal.adopt(service.project(&hasty()));
    let stalled = worker(&project, "");
    let run = project.spawn("run task.toml --temporal");
    wait_until("the write arrives", || service.writes().len() == 1);
    stalled.signal("STOP");
    let _other = worker(&project, "");
    run.wait().exits(3);
    assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);
    project.run("run task.toml --temporal").exits(3);
    assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);

    gate.open();
    stalled.signal("CONT");
    wait_until("the write lands", || service.prices(1) == ["20"]);
    project.run("run task.toml --temporal").exits(0);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn an_idempotent_write_with_a_lost_worker_is_sent_again_under_its_key() {
    let (temporal, (service, _gate)) = (Temporal::start(), slow_to_apply());
    let task = format!("escalation.attempts = 1{}", SEND_ONCE.replace("once", "idempotent"));
    let project = temporal.adopt(service.project(&task));
    let lost = worker(&project, "");
    let run = project.spawn("run task.toml --temporal");
    wait_until("the write arrives", || service.writes().len() == 1);
    lost.kill();
    let _other = worker(&project, "");
    run.wait().exits(0);
    let keys = service.keys();
    assert!(keys.len() == 2 && keys[0] == keys[1] && !keys[0].is_empty(), "{keys:?}");
}

#[test]
fn a_once_write_with_a_lost_worker_waits_for_a_person() {
    let (temporal, (service, _gate)) = (Temporal::start(), slow_to_apply());
    let project = temporal.adopt(service.project(SEND_ONCE));
    let lost = worker(&project, "");
    let run = project.spawn("run task.toml --temporal");
    wait_until("the write arrives", || service.writes().len() == 1);
    lost.kill();
    let _other = worker(&project, "");
    run.wait().exits(3);
    assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);
    assert_eq!(service.writes().len(), 1);

    project.run("review settle 1 --not-done").exits(0);
    project.run("resume").exits(0);
    assert_eq!(service.records.applied(), [1]);
}

#[test]
fn two_stores_share_the_clusters_ledger() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let projects = [(); 2].map(|()| temporal.adopt(service.project(SEND_ONCE).items(20)));
    let _workers = projects.each_ref().map(|project| worker(project, ""));
    let runs = projects.each_ref().map(|project| project.spawn("run task.toml --temporal"));
    runs.into_iter().for_each(|run| assert!(matches!(run.wait().code, Some(0 | 3))));
    let mut applied = service.records.applied();
    applied.sort_unstable();
    assert_eq!(applied, Vec::from_iter(1..=20));
}

#[test]
fn a_task_that_writes_keeps_to_one_backend() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let [here, away] = [(); 2].map(|()| temporal.adopt(service.project(SEND_ONCE)));
    here.run("run task.toml").exits(0);
    here.run("run task.toml --temporal").exits(2).logs("keeps to one backend");

    let _worker = worker(&away, "");
    away.run("run task.toml --temporal").exits(0);
    away.run("run task.toml").exits(2).logs("keeps to one backend");
    away.run("run task.toml --temporal --namespace other").exits(2).logs("keeps to one backend");
    assert_eq!(service.writes().len(), 2);
}

#[test]
fn a_draft_is_made_when_a_person_approves() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let project = temporal.adopt(service.project(&format!("{REPRICE}autonomy = 'draft'")).items(2));
    let _worker = worker(&project, "");
    project.run("run task.toml --temporal").exits(3);
    assert_eq!(outcomes(&project.rows()), ["approval"; 2]);
    project.run("review approve 2").exits(0);
    project.run("resume").exits(3);
    assert_eq!(column(&project.rows(), "status"), ["NEEDS_HUMAN", "VERIFIED"]);
    assert_eq!(service.records.applied(), [2]);
}

#[test]
fn a_failed_canary_stops_the_rest() {
    let service = Service::on_write(|_, _| Reply::json(json!({ "ok": true })));
    let (temporal, task) = (Temporal::start(), format!("escalation.canary = 2{REPRICE}"));
    let project = temporal.adopt(service.project(&task).items(10));
    let _worker = worker(&project, "");
    project.run("run task.toml --temporal").exits(4).prints("canary");
    let writes = service.writes();
    assert!(!writes.is_empty() && writes.iter().all(|write| write.number() == 1));
}

#[test]
fn a_once_write_is_known_by_its_whole_request_and_its_period_from_any_store_and_worker() {
    let task = SEND_ONCE.replace("effect = \"once\"", "effect = \"once\"\nonce_per = 'vars.month'");
    let task =
        task.replacen("json.price =", "headers.x-token = '{{ vars.word }}', json.price =", 1);
    let task = format!("vars.month = 'may'\nvars.word = 'one'{task}");
    let (temporal, service) = (Temporal::start(), Service::sound());
    for (flags, end, writes, reused) in [
        ("", "VERIFIED", 1, 0),
        ("", "VERIFIED", 1, 1),
        ("--var word=two", "conflict", 1, 0),
        ("--var word=two --var month=june", "VERIFIED", 2, 0),
    ] {
        let project = temporal.adopt(service.project(&task));
        let worker = worker(&project, "");
        project.run(&format!("run task.toml --temporal {flags}"));
        assert_eq!((outcomes(&project.rows()), service.writes().len()), (vec![end.into()], writes));
        assert_eq!(project.report()["reused_writes"].as_array().unwrap().len(), reused);
        worker.signal("TERM");
        worker.wait();
    }
}

#[test]
fn a_write_with_no_answer_is_not_sent_again_without_resend_after() {
    let (temporal, service) = (Temporal::start(), Service::on_write(|_, _| Reply::dropped()));
    let project = temporal.adopt(service.project(&impatient()));
    let _worker = worker(&project, "");
    for _ in 0..2 {
        project.run("run task.toml --temporal").exits(3);
        assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);
    }
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_run_that_was_detached_and_stopped_is_undone_without_its_other_writes() {
    let (temporal, (service, gate)) = (Temporal::start(), slow_to_apply());
    let project = temporal.adopt(service.project(REPRICE).items(50));
    let _worker = worker(&project, "");
    let starter = project.spawn("run task.toml --temporal --concurrency 1 --delay 500ms");
    wait_until("a write arrives", || !service.writes().is_empty());
    starter.kill();
    project.run("undo").exits(2).logs("counterfoil stop");
    gate.open();
    project.run("stop").exits(0);
    let written = service.writes().len();
    project.run("undo").exits(0);
    assert_eq!(service.prices(50), ["10"; 50]);
    assert!(written < 50 && service.writes().len() == 2 * written, "{written}");
}

#[test]
fn a_run_cannot_be_gone_on_from_once_another_store_has_written_its_items() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let [first, second] = [(); 2].map(|()| temporal.adopt(service.project(REPRICE).items(2)));
    let _worker = worker(&first, "");
    first.run("run task.toml --temporal -r one --limit 1").exits(4);
    first.run("run task.toml --temporal --from one -r two --limit 1").exits(4);
    second.run("run task.toml --temporal -r other --var price=30").exits(0);
    first.run("run task.toml --temporal --from two").exits(2).logs("the later run other");
    assert_eq!(service.prices(2), ["30", "30"]);
}

#[test]
fn undo_needs_the_secrets_that_only_the_workers_had() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let task = format!("constraints.secrets = ['PIN']{REPRICE}");
    let project = temporal.adopt(service.project(&task));
    let elsewhere = temporal.adopt(service.project(&task)).env("PIN", "sesame-0451");
    let _worker = worker(&elsewhere, "");
    project.run("run task.toml --temporal").exits(0);
    project.run("undo").exits(2).logs("PIN");
    project.env("PIN", "sesame-0451").run("undo").exits(0);
}

#[test]
fn a_rename_is_refused_after_a_night_without_the_stage_and_while_a_write_is_in_doubt() {
    let service = Service::on_write(|request, records| match request.nth {
        1 => records.answer(request),
        _ => Reply::dropped(),
    });
    let temporal = Temporal::start();
    let project = temporal.adopt(service.project(SEND_ONCE));
    let _worker = worker(&project, "");
    project.run("run task.toml --temporal").exits(0);
    let text = project.read("task.toml");
    let parts: Vec<&str> = text.split("[[stage]]").collect();
    project.write("task.toml", format!("{}[[stage]]{}", parts[0], parts[2]));
    project.run("run task.toml --temporal").exits(0);
    project.run("gc --keep 0").exits(0);
    project.write("task.toml", text.replace("\"send\"", "\"post\""));
    project.run("run task.toml --temporal").exits(2).logs("call it send");

    let project = temporal.adopt(service.project(&impatient()));
    project.run("run task.toml --temporal --var price=30").exits(3);
    project.write("task.toml", project.read("task.toml").replace("\"put", "\"post"));
    project.run("run task.toml --temporal --var price=30").exits(2).logs("call it put");
    assert_eq!(service.writes().len(), 2);
}

#[test]
fn undo_knows_of_a_later_write_whose_run_gc_has_removed() {
    let service = Service::on_write(|request, records| match request.number() {
        1 => records.answer(request),
        _ => Reply::dropped(),
    });
    let temporal = Temporal::start();
    let project = temporal.adopt(service.project(&impatient()).items(2));
    let _worker = worker(&project, "");
    project.run("run task.toml --temporal -r first").exits(3);
    project.run("review reject 2").exits(0);
    let project = project.items(1);
    for price in [30, 20, 20] {
        project.run(&format!("run task.toml --temporal --var price={price}")).exits(0);
    }
    project.run("gc --keep 1").exits(0).prints("Kept first");
    project.run("undo -r first 1").exits(3).prints("a later write has set the same values");
    assert_eq!(service.prices(1), ["20"]);
    project.run("fsck").exits(0);

    service.records.change(2, json!({ "price": "20" }));
    let project = project.items(2);
    project.run("run task.toml --temporal").exits(0);
    project.run("gc --keep 1").exits(0);
    assert_eq!(project.json("runs").as_array().unwrap().len(), 1);
}
