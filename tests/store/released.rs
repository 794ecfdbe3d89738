//! Stores that releases wrote, one for each format. Beside each is what its release answered.

use std::io::Cursor;
use std::time::Instant;

use serde_json::Value;

use super::{JOURNAL, alter_journal};
use crate::support::{Project, column, outcomes, wait_until};

const FORMAT_1: &[u8] = include_bytes!("../stores/format-1.zip");
const FORMAT_2: &[u8] = include_bytes!("../stores/format-2.zip");

fn unpack(store: &[u8]) -> Project {
    let project = Project::new();
    zip::ZipArchive::new(Cursor::new(store)).unwrap().extract(project.path("")).unwrap();
    project
}

/// JSON may gain fields.
fn includes(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(name, then)| now.get(name).is_some_and(|now| includes(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| includes(now, then))
        }
        _ => now == then,
    }
}

#[track_caller]
fn assert_same_answers(project: &Project) {
    let answers: Vec<(String, Value)> =
        serde_json::from_str(&project.read("answers.json")).unwrap();
    assert!(answers.len() >= 5);
    for (line, then) in answers {
        let now = project.json(&line);
        assert!(includes(&now, &then), "{line} gave {now:#}, and once {then:#}");
    }
}

#[test]
fn a_store_of_each_format_gives_the_answers_that_it_gave_and_remembers_its_writes() {
    for project in [FORMAT_1, FORMAT_2].map(unpack) {
        assert_same_answers(&project);
        assert_resumes(project);
    }
}

fn assert_resumes(project: Project) {
    let sent = project.path("sent");
    let project = project.env("SENT", sent.to_str().unwrap());
    project.run("resume --run-id two-of-three").exits(0);
    assert_eq!(project.read("sent"), "3\n");
    project.run("run letters.toml").exits(0);
    assert_eq!(project.read("sent"), "3\n");
    project.run("fsck").exits(0);
}

/// Finished `once` writes, a resent write, an open intent, an approval and an unfinished run.
fn with_writes() -> Project {
    let project = unpack(include_bytes!("../stores/format-1-writes.zip"));
    let work = project.path("work");
    project.env("WORK", work.to_str().unwrap()).env("WELCOME_KEY", "welcome-key-0001")
}

#[test]
fn a_once_write_of_format_1_counts_and_does_not_stand_for_another_password() {
    let project = with_writes();
    project.run("fsck").exits(0);
    project.run("run welcome.toml --input users.csv").exits(0).prints("by the run welcomed");
    project.edit("users.csv", "second", "changed");
    project.run("run welcome.toml --input users.csv").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "conflict"]);
    assert_eq!(project.read("work/welcomed"), "1\n2\n");
    assert_eq!(project.read(".counterfoil/format"), "2\n");
    project.run("fsck").exits(0);
}

#[test]
fn an_upgrade_that_is_killed_at_any_moment_loses_nothing() {
    let runs = ["welcomed", "credits", "tiers", "drafted"];
    let undisturbed = with_writes();
    let started = Instant::now();
    undisturbed.run("runs").exits(0);
    let (whole, exports) = (started.elapsed(), runs.map(|run| undisturbed.rows_of(run)));
    let mut cut_short = 0;
    wait_until("five upgrades are cut short", || {
        let project = with_writes();
        for _ in 0..4 {
            let upgrade = project.spawn("runs");
            std::thread::sleep(whole.mul_f64(fastrand::f64()));
            drop(upgrade);
            let files = project.entries(".counterfoil");
            cut_short +=
                usize::from(files.iter().any(|it| it.to_string_lossy().contains(".tmp-journal")));
        }
        assert_eq!(runs.map(|run| project.rows_of(run)), exports);
        assert_unfinished_runs_go_on(&project);
        cut_short >= 5
    });
}

#[test]
fn damage_in_a_store_of_format_1_is_not_given_a_checksum() {
    let project = unpack(FORMAT_1);
    alter_journal(&project, "10.37", |text| text[0] = b'9');
    for command in ["export -r tuesday", "resume -r two-of-three", "fsck --repair"] {
        project.run(command).exits(1).logs("cannot be upgraded");
    }
    assert_eq!(project.read(".counterfoil/format"), "1\n");
}

#[test]
fn a_store_that_the_older_program_has_open_is_read_and_not_upgraded() {
    let project = unpack(FORMAT_1);
    let mut builder = redb::Builder::new();
    builder.set_concurrency_mode(redb::ConcurrencyMode::MultiWriter);
    let older = builder.open(project.path(JOURNAL)).unwrap();
    project.run("export -r tuesday").exits(0).prints("10.37");
    project.run("run letters.toml").exits(2).logs("another process has the store");
    assert_eq!(project.read(".counterfoil/format"), "1\n");
    drop(older);
    assert_resumes(project);
}

fn assert_unfinished_runs_go_on(project: &Project) {
    project.run("resume --run-id credits").exits(3);
    assert_eq!(outcomes(&project.rows_of("credits")), ["VERIFIED", "effect_unknown"]);
    project.run("resume --run-id tiers").exits(3);
    assert_eq!(outcomes(&project.rows_of("tiers")), ["VERIFIED", "unproven"]);
    project.run("resume --run-id drafted").exits(0);
    assert_eq!(project.read("work/posted"), "notice\n");
    project.run("fsck").exits(0);
}

#[test]
fn memory_is_filled_from_the_runs_of_format_1() {
    let project = unpack(FORMAT_1);
    let urls = column(&project.rows_of("tuesday"), "key");
    let task = r#"
        name = "prices"
        goal = "Give each item's last price."
        inputs = { file = "urls.csv", key = "url" }
        constraints = {}
        escalation = {}
        done_when.output.price = "last.price"
        [[stage]]
        name = "last"
        set.price = "previous == null ? 'none' : string(previous.price)"
        checks.known = "last.price != ''"
    "#;
    let project = project.urls(&urls).file("task.toml", task);
    project.run("run task.toml").exits(0);
    assert_eq!(column(&project.rows(), "price"), ["10.37", "10.74", "none", "none"]);
    project.run("fsck").exits(0);
}

#[test]
fn a_result_that_format_1_found_wrong_and_rejected_is_not_verified_again() {
    // The first was found wrong and rejected, the second only rejected, and the third left alone.
    let project = unpack(include_bytes!("../stores/format-1-rejected.zip"));
    project.run("run totals.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["found_wrong", "found_wrong", "VERIFIED"]);
    project.run("fsck").exits(0);
}

#[test]
fn a_store_of_format_1_that_cannot_be_written_to_is_still_read() {
    let project = unpack(FORMAT_1);
    for (command, text) in [("report", "tuesday"), ("export", "10.37"), ("review list", "gone/2")] {
        let script =
            format!(r#"(trap '' XFSZ; ulimit -f 0; "$0" {command} -r tuesday 2>&1) | cat"#);
        project.shell(&script).prints(text);
    }
    assert_eq!(project.read(".counterfoil/format"), "1\n");
}
