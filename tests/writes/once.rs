//! A finished `once` write, and what later runs do after an edit.

use serde_json::json;

use super::fixtures::assert_kept_out;
use crate::support::service::{Service, assert_detail, reprice_with};
use crate::support::{Project, outcomes};

const MAIL: &str = r#"
    name = "mail"
    vars = { subject = "Hello", month = "may" }
    inputs = { file = "people.csv", key = "id" }
    constraints.secrets = ["MAIL_KEY"]

    [[stage]]
    name = "send"
    effect = "once"
    command.run = ["sh", "-c", 'echo "$0" >> sent', "{{ item.id }} {{ vars.subject }} {{ item.name }}"]
    command.env = { NEW_PASSWORD = "{{ item.pw }}", SIGN_WITH = "{{ secrets.MAIL_KEY }}" }
    command.stdin = "Dear reader"

    [[stage]]
    name = "seen"
    effect = "read"
    command.run = ["test", "-s", "sent"]
"#;
const PASSWORD: &str = "Zq81kkTw03-first";

fn mail(task: &str) -> Project {
    let people = format!("id,name,pw,unused\n1,Ada,{PASSWORD},x\n");
    Project::completing(task).file("people.csv", people).env("MAIL_KEY", "key-of-may-0001")
}

fn monthly() -> String {
    MAIL.replace("effect = \"once\"", "effect = \"once\"\nonce_per = 'vars.month'")
}

fn sent(project: &Project) -> usize {
    project.read("sent").lines().count()
}

#[track_caller]
fn assert_conflict(project: &Project, command: &str) {
    let before = sent(project);
    project.run(command).exits(3);
    assert_eq!((outcomes(&project.rows()), sent(project)), (vec!["conflict".into()], before));
}

#[test]
fn an_edit_that_leaves_the_request_alone_sends_nothing_and_the_report_says_so() {
    let project = mail(MAIL);
    project.run("run task.toml --run-id monday").exits(0);
    assert_eq!(project.report()["reused_writes"], json!([]));
    project.append("task.toml", "# A comment\n");
    project.edit("people.csv", ",x", ",y");
    project
        .run("run task.toml --var month=june")
        .exits(0)
        .prints("1 item, written by the run monday");
    assert_eq!(project.report()["reused_writes"], json!([{ "count": 1, "run_id": "monday" }]));
    project.run("run task.toml --dry-run").exits(0).prints("the run monday made it");
    assert_eq!(sent(&project), 1);
    project.run("fsck").exits(0);
}

#[test]
fn a_request_that_differs_in_any_way_is_a_conflict() {
    let project = mail(MAIL);
    project.run("run task.toml --run-id monday").exits(0);
    for (file, from, to) in [
        ("task.toml", "\"-c\"", "\"-ec\""),
        ("task.toml", "Dear reader", "Dear friend"),
        ("task.toml", "Hello", "Hullo"),
        ("people.csv", "Ada", "Eve"),
        ("people.csv", PASSWORD, "another-password"),
    ] {
        project.edit(file, from, to);
        project.run("run task.toml --dry-run").exits(0).prints("would go to a person");
        assert_conflict(&project, "run task.toml");
        assert_detail(&project.rows()[0], &["monday", "--repeat-once"]);
        project.edit(file, to, from);
    }
    assert_conflict(&project, "run task.toml --var subject=Goodbye");
    project.run("run task.toml").exits(0);

    let project = project.env("MAIL_KEY", "key-of-june-0002");
    assert_conflict(&project, "run task.toml");
    project.run("retry --repeat-once").exits(0);
    project.run("run task.toml").exits(0);
    assert_eq!(sent(&project), 2);
}

#[test]
fn a_write_that_was_made_before_its_stage_became_once_is_a_conflict() {
    let project = mail(&MAIL.replace("\"once\"", "\"idempotent\""));
    project.run("run task.toml").exits(0);
    project.edit("task.toml", "\"idempotent\"", "\"once\"");
    assert_conflict(&project, "run task.toml");
    project.run("retry --repeat-once").exits(0);
    project.run("run task.toml").exits(0);
    assert_eq!(sent(&project), 2);
}

#[test]
fn an_optional_stage_does_not_excuse_a_conflict() {
    let project = mail(&MAIL.replace("effect = \"once\"", "effect = \"once\"\noptional = true"));
    project.run("run task.toml").exits(0);
    assert_conflict(&project, "run task.toml --var subject=Goodbye");
}

#[test]
fn the_secret_that_is_part_of_a_writes_identity_is_not_stored() {
    let project = mail(MAIL).env("MAIL_KEY", "Xv93mmQp71-signing");
    let ended = project.run("run task.toml").exits(0);
    assert_kept_out(&project, &ended.stderr, "Xv93mmQp71-signing");
}

#[test]
fn once_per_gives_one_write_for_each_value() {
    let project = mail(&monthly());
    for (month, total) in [("may", 1), ("may", 1), ("june", 2), ("may", 2), ("june", 2)] {
        project.run(&format!("run task.toml --var month={month}")).exits(0);
        assert_eq!(sent(&project), total, "{month}");
    }
    assert_conflict(&project, "run task.toml --var month=may --var subject=Again");
    project.run("run task.toml --var month=").exits(3);
    assert_eq!((outcomes(&project.rows()), sent(&project)), (vec!["unclear".into()], 2));
}

#[test]
fn adding_or_changing_once_per_is_a_conflict() {
    let project = mail(MAIL);
    project.run("run task.toml").exits(0);
    project.edit("task.toml", "effect = \"once\"", "effect = \"once\"\nonce_per = 'vars.month'");
    assert_conflict(&project, "run task.toml --var month=june");
    project.run("retry --repeat-once").exits(0);
    project.run("run task.toml --var month=july").exits(0);
    assert_eq!(sent(&project), 3);
    project.edit("task.toml", "'vars.month'", "'vars.month + vars.subject'");
    assert_conflict(&project, "run task.toml --var month=july");
}

#[test]
fn a_new_period_waits_for_an_open_intent() {
    let project = mail(&monthly().replace(">> sent'", ">> sent; exit 1'"));
    for month in ["may", "june"] {
        project.run(&format!("run task.toml --var month={month}")).exits(3);
        assert_eq!((outcomes(&project.rows()), sent(&project)), (vec!["effect_unknown".into()], 1));
    }
}

#[test]
fn once_per_is_only_for_a_once_write() {
    let project = mail(&monthly().replace("\"once\"", "\"idempotent\""));
    project.run("check task.toml").exits(2).logs("`once_per` is for a stage with");
}

#[test]
fn a_request_that_reads_run_is_new_in_each_run_unless_once_per_says_otherwise() {
    for (task, second_exit, total) in [(MAIL.to_owned(), 0, 2), (monthly(), 3, 1)] {
        let project = mail(&task.replace("Dear reader", "{{ run.id }}"));
        project.run("run task.toml --run-id one").exits(0);
        project.run("run task.toml --run-id two").exits(second_exit);
        assert_eq!(sent(&project), total);
    }
}

#[test]
fn a_record_that_looks_right_does_not_stand_for_a_request_that_was_never_sent() {
    let service = Service::sound();
    let task = reprice_with("check-first", "once").replacen(
        "json.price =",
        "headers.if-match = '{{ before.headers.etag }}', json.note = '{{ vars.note }}', json.price =",
        1,
    );
    let project = service.project(&format!("vars.note = 'first'{task}"));
    project.run("run task.toml --run-id monday").exits(0);
    project.run("run task.toml").exits(0).prints("written by the run monday");
    project.run("run task.toml --var note=second").exits(3);
    assert_eq!((outcomes(&project.rows()), service.writes().len()), (vec!["conflict".into()], 1));
}

#[test]
fn a_run_from_another_folder_is_refused_unless_it_names_its_store() {
    let project = mail(MAIL).file("desk/.keep", "").file("cron/.keep", "");
    let from = |folder: &str, flags: &str| {
        project.shell(&format!("cd {folder} && \"$0\" run ../task.toml {flags}"))
    };
    from("desk", "").exits(0);
    for flags in ["", "--dry-run"] {
        from("cron", flags).exits(2).logs("desk/.counterfoil");
    }
    project.run("run task.toml").exits(2).logs("desk/.counterfoil");
    // Another user has none of this one's state.
    std::fs::remove_dir_all(project.path(".state")).unwrap();
    from("cron", "").exits(2).logs("desk/.counterfoil");
    assert!(!project.has("cron/.counterfoil"));

    from("cron", "--store ../desk/.counterfoil").exits(0);
    from("desk", "").exits(0);
    assert_eq!(sent(&project), 1);
    from("cron", "--store .counterfoil").exits(0);
    assert_eq!(sent(&project), 2);
}

#[test]
fn a_store_beside_the_task_counts_though_nothing_notes_it() {
    let project = mail(MAIL).file("cron/.keep", "");
    project.run("run task.toml").exits(0);
    for notes in [".state", ".counterfoil/last-store"] {
        std::fs::remove_dir_all(project.path(notes)).unwrap();
    }
    project.shell("cd cron && \"$0\" run ../task.toml").exits(2).logs("--store");
    assert_eq!(sent(&project), 1);
}

#[test]
fn a_renamed_once_stage_is_refused() {
    let project = mail(MAIL);
    project.run("run task.toml").exits(0);
    project.run("gc --keep 0").exits(0);
    project.edit("task.toml", "name = \"send\"", "name = \"post\"");
    for flags in ["", "--dry-run"] {
        project.run(&format!("run task.toml {flags}")).exits(2).logs("call it send");
    }
    project.run("run task.toml --repeat-once").exits(0);
    project.run("run task.toml").exits(0);
    assert_eq!(sent(&project), 2);
}

#[test]
fn a_once_stage_that_comes_back_under_another_name_is_refused() {
    let project = mail(MAIL);
    project.run("run task.toml").exits(0);
    let text = project.read("task.toml");
    let seen = "[[stage]]\nname = 'seen'\neffect = 'read'\ncommand.run = ['true']\nchecks.ok = 'seen.exit == 0'";
    project.write("task.toml", format!("{}{seen}", text.split("[[stage]]").next().unwrap()));
    project.run("run task.toml").exits(0);
    project.run("gc --keep 0").exits(0);
    project.write("task.toml", text.replace("key = \"id\"", "key = \"name\""));
    project.run("run task.toml").exits(2).logs("keep the key");
    project.write("task.toml", text.replace("\"send\"", "\"post\""));
    project.run("run task.toml").exits(2).logs("call it send");
    for flags in ["--new-writes", "--new-writes", ""] {
        project.run(&format!("run task.toml {flags}")).exits(0);
    }
    assert_eq!(sent(&project), 2);
}

#[test]
fn a_task_that_is_renamed_moved_or_keyed_anew_is_refused() {
    let project = mail(&MAIL.replace("name = \"mail\"", ""));
    project.run("run task.toml").exits(0);
    let text = project.read("task.toml");
    for (edited, remedy) in [
        (format!("name = 'billing'\n{text}"), "name = \"task\""),
        (
            format!("name = 'billing'\n{text}\n[[stage]]\nname = 'n'\nset.n = '1'"),
            "name = \"task\"",
        ),
        (text.replace("key = \"id\"", "key = \"name\""), "keep the key \"id\""),
    ] {
        project.write("task.toml", edited);
        project.run("run task.toml").exits(2).logs(remedy);
    }
    std::fs::remove_file(project.path("task.toml")).unwrap();
    project.write("moved.toml", &text);
    project.run("run moved.toml").exits(2).logs("name = \"task\"");
    project.write("moved.toml", format!("name = 'task'\n{text}"));
    project.run("run moved.toml").exits(0);
    assert_eq!(sent(&project), 1);
}

#[test]
fn the_tasks_own_name_does_not_make_a_request_new_in_each_run() {
    let project = mail(&MAIL.replace("Dear reader", "{{ run.task }}"));
    project.run("run task.toml").exits(0);
    project.run("run task.toml").exits(0);
    assert_eq!(sent(&project), 1);
}

#[test]
fn an_approval_does_not_cover_another_token() {
    let project = mail(&MAIL.replace("effect = \"once\"", "effect = \"once\"\nautonomy = 'draft'"));
    project.run("run task.toml").exits(3);
    project.run("review approve 1").exits(0);
    let project = project.env("MAIL_KEY", "key-of-june-0002");
    project.run("resume").exits(3);
    assert_detail(&project.rows()[0], &["lapsed"]);
    assert!(!project.has("sent"));
    project.run("review approve 1").exits(0);
    project.run("resume").exits(0);
    assert_eq!(sent(&project), 1);
}

#[test]
fn a_write_that_one_run_settles_as_not_done_and_another_as_done_is_not_sent_again() {
    let service = Service::on_write(|request, records| records.answer_unheard(request));
    let task = r#"
        [[stage]]
        name = "send"
        effect = "once"
        http = { method = "POST", url = "{{ vars.api }}/r/{{ item.id }}", json.price = "20" }
        [[stage]]
        name = "got"
        http.url = "{{ vars.api }}/r/{{ item.id }}"
        checks.set = "got.json.price == '20'"
    "#;
    let project = service.project(task);
    for id in ["one", "two"] {
        project.run(&format!("run task.toml -r {id}")).exits(3);
    }
    project.run("review settle 1 --not-done -r one").exits(0);
    project.run("review settle 1 --done -r two").exits(0);
    project.run("resume -r one").exits(0);
    assert_eq!(service.writes().len(), 1);
    project.run("fsck").exits(0);
}

/// The run `monday` has made its write, and has had no answer.
fn in_doubt() -> (Service, Project) {
    let service = Service::on_write(|request, records| records.answer_unheard(request));
    let project = service.project(super::fixtures::SEND_ONCE);
    project.run("run task.toml -r monday").exits(3);
    (service, project)
}

#[test]
fn a_mistaken_not_done_is_corrected_in_the_same_run() {
    let (service, project) = in_doubt();
    for (answer, exit) in [("not-done", 0), ("not-done", 2), ("done", 0), ("not-done", 2)] {
        project.run(&format!("review settle 1 --{answer}")).exits(exit);
    }
    project.run("resume").exits(0);
    project.run("run task.toml").exits(0);
    assert_eq!(service.writes().len(), 1);
    project.run("fsck").exits(0);
}

#[test]
fn an_earlier_runs_write_that_is_settled_as_done_conflicts_with_another_request() {
    let (service, project) = in_doubt();
    project.edit("task.toml", "json.price", "json.cost");
    project.run("run task.toml").exits(3);
    project.run("review settle 1 --done").exits(0);
    project.run("resume").exits(3);
    assert_eq!((outcomes(&project.rows()), service.writes().len()), (vec!["conflict".into()], 1));
}

#[test]
fn a_not_done_cannot_be_corrected_once_another_run_has_sent_the_write() {
    let (_service, project) = in_doubt();
    project.run("review settle 1 --not-done").exits(0);
    project.run("run task.toml -r tuesday").exits(3);
    project.run("review settle 1 --done -r monday").exits(2).logs("another run has begun");
}

#[test]
fn a_night_on_which_a_once_stage_does_not_write_hides_no_new_name_or_key() {
    let project = mail(MAIL);
    project.run("run task.toml").exits(0);
    let text = project.read("task.toml");
    let stages: Vec<&str> = text.split("[[stage]]").collect();
    let stub =
        "name = 'send'\neffect = 'read'\ncommand.run = ['true']\nchecks.ok = 'send.exit == 0'";
    project.write("task.toml", format!("{}[[stage]]\n{stub}", stages[0]));
    project.run("run task.toml").exits(0);
    project.run("gc --keep 1").exits(0);
    for (old, new) in [("key = \"id\"", "key = \"name\""), ("\"mail\"", "\"billing\"")] {
        project.write("task.toml", text.replace(old, new));
        project.run("run task.toml").exits(2).logs("has changed since the run");
    }
    assert_eq!(sent(&project), 1);
}
