//! Read, commit the intent, act, read back: what each outcome of one write leads to.

use std::sync::Mutex;
use std::time::Duration;

use serde_json::json;

use crate::support::service::{REPRICE, Service, assert_detail, hasty, reprice_with};
use crate::support::{Gate, Project, Reply, cells, findings, outcomes, page, rates};

const COLUMNS: [&str; 4] = ["status", "was", "price", "written"];

#[test]
fn a_change_that_is_in_place_already_is_verified_and_not_made() {
    let service = Service::sound();
    service.records.change(1, json!({ "price": "20" }));
    let project = service.project(REPRICE).items(2);
    project.run("run task.toml").exits(0);
    assert_eq!(cells(&project.rows(), &COLUMNS), ["VERIFIED 20 20 false", "VERIFIED 10 20 true"]);
    assert_eq!(service.records.applied(), [2]);
    let found = findings(&project.show("2"));
    assert_eq!(found, ["applied pass ground-truth", "unchanged pass ground-truth"]);
}

#[test]
fn reads_that_lag_are_waited_for_and_the_write_is_not_repeated() {
    let service = Service::start(|request, records| match (request.method.as_str(), request.nth) {
        ("GET", ..=4) => Reply::json(records.get(0)),
        ("POST", _) if request.number() == 2 => records.answer_unheard(request),
        _ => records.answer(request),
    });
    let project = service.project(&reprice_with("200ms", "2m")).items(2);
    project.run("run task.toml").exits(0);
    assert_eq!((service.writes().len(), rates(&project.report())), (2, [2, 2, 0, 0]));
}

#[test]
fn a_lost_write_is_sent_again_with_its_key_only_after_resend_after_and_settle() {
    let service = Service::on_write(|request, records| match request.nth {
        1 => Reply::dropped(),
        2 => Reply::status(500),
        _ => records.answer(request),
    });
    let project = service.project(&hasty());
    project.run("run task.toml").exits(0);
    let (writes, keys) = (service.writes(), service.keys());
    assert!(writes[1].at - writes[0].at >= Duration::from_millis(3200));
    assert!(writes[2].at - writes[1].at >= Duration::from_millis(200));
    assert_eq!(keys, [keys[0].as_str(); 3]);
    assert_eq!((keys[0].len(), service.records.applied()), (38, vec![1]));
}

#[test]
fn a_resume_counts_the_wait_afresh_and_sends_the_same_key() {
    let never = Gate::default();
    let service = Service::on_write(move |request, records| {
        if request.nth == 1 {
            never.wait();
        }
        records.answer(request)
    });
    let project = service.project(&hasty());
    let mut run = project.spawn("run task.toml");
    run.wait_until("the write arrives", || service.writes().len() == 1);
    run.kill();
    let killed = std::time::Instant::now();
    project.run("resume").exits(0);
    assert!(service.writes()[1].at - killed >= Duration::from_millis(3200));
    let keys = service.keys();
    assert!(keys[0] == keys[1] && !keys[0].is_empty(), "{keys:?}");
    assert_eq!(rates(&project.report()), [1, 1, 0, 0]);
}

#[test]
fn a_read_back_that_keeps_failing_is_an_unknown_outcome_and_not_absence() {
    let (mended, seen) = Gate::pair();
    let service = Service::start(move |request, records| match request.method.as_str() {
        "POST" => records.answer_unheard(request),
        _ if request.nth == 1 || seen.is_open() => records.answer(request),
        _ => Reply::status([500, 404, 403][request.number() % 3]),
    });
    let project = service.project(REPRICE).items(3);
    for command in ["run task.toml", "retry"] {
        project.run(command).exits(3);
        assert_eq!(outcomes(&project.rows()), ["effect_unknown"; 3], "{command}");
    }
    mended.open();
    project.run("retry").exits(0);
    assert_eq!(cells(&project.rows(), &COLUMNS), ["VERIFIED 10 20 true"; 3]);
    assert_eq!(service.writes().len(), 3);
}

#[test]
fn a_record_that_cannot_be_read_first_is_not_written() {
    let service = Service::start(|request, _| match request.number() {
        1 => Reply::status(500),
        2 => Reply::status(404),
        _ => Reply::html("<p>Down for maintenance</p>"),
    });
    let project = service.project(REPRICE).items(3);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["attempts_exhausted", "gone", "unclear"]);
    assert_eq!(service.writes().len(), 0);
}

#[test]
fn a_record_that_is_neither_as_before_nor_as_meant_goes_to_a_person() {
    let service = Service::on_write(|_, records| {
        records.apply(1, json!({ "price": "2000" }));
        Reply::status(500)
    });
    let project = service.project(REPRICE);
    for command in ["run task.toml", "retry"] {
        project.run(command).exits(3);
        assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);
        assert_detail(&project.rows()[0], &["neither", "2000"]);
    }
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_record_is_created_once_when_404_means_absent() {
    let service = Service::on_write(|request, records| match (request.number(), request.nth) {
        (2, _) => records.answer_unheard(request),
        (3, 1) => Reply::status(500),
        _ => records.answer(request),
    });
    (1..=3).for_each(|number| service.records.change(number, json!(null)));
    let task = reprice_with("put.before.json.price", "put.before.status");
    let (task, _) = task.split_once("undo.http").unwrap();
    let project = service.project(&format!("{task}read_back.absent = [404]")).items(3);
    project.run("run task.toml").exits(0);
    assert_eq!(cells(&project.rows(), &COLUMNS), ["VERIFIED 404 20 true"; 3]);
    assert_eq!((service.writes().len(), service.records.applied().len()), (4, 3));
}

#[test]
fn if_match_carries_the_tag_that_was_read_and_a_412_goes_to_a_person() {
    let service = Service::on_write(|request, records| {
        if (request.number(), request.nth) == (2, 1) {
            records.change(2, json!({ "price": "15" }));
        }
        records.answer(request)
    });
    let task = reprice_with(
        "json.price =",
        "headers.if-match = '{{ before.headers.etag }}', json.price =",
    );
    let project = service.project(&task).items(2);
    project.run("run task.toml --concurrency 1").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "conflict"]);
    assert_eq!(service.prices(2), ["20", "15"]);

    project.run("retry").exits(0);
    let writes = service.writes();
    let tags: Vec<&str> = writes.iter().map(|write| write.header("if-match")).collect();
    assert_eq!(tags, ["\"1\"", "\"1\"", "\"2\""]);
    assert_eq!(project.rows()[1]["was"], "15");
}

#[test]
fn a_409_is_waited_out_and_a_422_is_not_sent_again() {
    let twin = Mutex::new(None);
    let service = Service::start(move |request, records| {
        match (request.method.as_str(), request.number(), request.nth) {
            ("POST", 1, _) => {
                *twin.lock().unwrap() = Some(request.json());
                return Reply::status(409);
            }
            ("POST", ..) => return Reply::status(422),
            ("GET", 1, 6) => records.apply(1, twin.lock().unwrap().take().unwrap()),
            _ => {}
        }
        records.answer(request)
    });
    let project = service.project(REPRICE).items(2);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "conflict"]);
    assert_eq!(service.writes().len(), 2);
}

#[test]
fn an_idempotent_write_is_repeated_after_a_409_at_no_cost_and_never_after_a_422() {
    let service = Service::on_write(|request, records| match (request.number(), request.nth) {
        (1, 1) => Reply::status(409),
        (1, _) => records.answer(request),
        _ => Reply::status(422),
    });
    let task = r#"
        stage = [
          { name = "put", effect = "idempotent", http = { url = "{{ vars.api }}/r/{{ item.id }}", json.price = "20" } },
          { name = "got", http.url = "{{ vars.api }}/r/{{ item.id }}", checks.set = "got.json.price == '20'" },
        ]"#;
    let project = service.project(task).items(2);
    project.run("run task.toml").exits(3);
    assert_eq!(cells(&project.rows(), &["reason", "attempts"]), ["null 1", "conflict 1"]);
    let mut keys = service.keys();
    keys.sort();
    keys.dedup();
    assert_eq!((service.writes().len(), keys.len()), (3, 2));
}

#[test]
fn a_command_is_read_back_and_keeps_its_key_across_attempts() {
    let project = Project::completing(
        r#"
        [[stage]]
        name = "append"
        effect = "check-first"
        command.run = ["sh", "append.sh", "{{ item.id }}"]
        read_back = { command.run = ["cat", "{{ item.id }}.book"], absent = [1] }
        applied = "after.stdout.contains('entry')"
        settle = "50ms"
        "#,
    );
    let script = r#"
        echo "$COUNTERFOIL_IDEMPOTENCY_KEY" >> "$1.keys"
        case "$1 $(wc -l < "$1.keys")" in
          "2 1") exit 7 ;;
          "3 1") echo entry >> "$1.book"; exit 7 ;;
          "4 "*) ;;
          *) echo entry >> "$1.book" ;;
        esac"#;
    let project = project.file("append.sh", script).items(4);
    project.run("run task.toml").exits(3);
    let ends = ["VERIFIED", "VERIFIED", "VERIFIED", "attempts_exhausted"];
    assert_eq!(outcomes(&project.rows()), ends);
    assert_eq!([1, 2, 3].map(|id| project.read(&format!("{id}.book"))), ["entry\n"; 3]);
    let keys = [1, 2, 3, 4].map(|id| project.read(&format!("{id}.keys")));
    assert_eq!(keys.each_ref().map(String::len), [37, 74, 37, 37]);
    assert_eq!(keys[1][..37], keys[1][37..]);
    assert_ne!(keys[0], keys[2]);
}

#[test]
fn a_browser_form_is_not_submitted_again_after_a_kill() {
    let never = Gate::default();
    let service = Service::start(move |request, records| {
        if request.path.starts_with("/form/") {
            let form = format!(
                "<form method=post action=/r/{}><input name=price><button>Save</button></form>",
                request.number()
            );
            return Reply::html(page("Edit", &form));
        } else if request.method == "GET" {
            return records.answer(request);
        }
        records.apply(request.number(), json!({ "price": request.body.replace("price=", "") }));
        if request.number() == 1 {
            never.wait();
        }
        Reply::html(page("Saved", "<p id=saved>Saved</p>"))
    });
    let project = service.project(
        r##"
        constraints.timeout = "2m"
        [[stage]]
        name = "put"
        effect = "check-first"
        browser.open = "{{ vars.api }}/form/{{ item.id }}"
        browser.steps = [{ fill = "input", value = "20" }, { click = "button" }, { wait = "#saved" }]
        read_back.http.url = "{{ vars.api }}/r/{{ item.id }}"
        applied = "after.json.price == '20'"
        "##,
    );
    let project = project.items(2);
    let mut run = project.spawn("run task.toml --limit 1");
    run.wait_until("the form is submitted", || service.records.applied() == [1]);
    run.kill();
    project.run("resume").exits(0);
    assert_eq!(service.records.applied(), [1, 2]);
    assert_eq!(service.prices(2), ["20", "20"]);
}
