//! A table that points at nothing is refused when the task is loaded.

use super::table::{MILD, WRITER, behaviour};
use crate::support::Project;

#[track_caller]
fn refused(ending: &str, messages: &[&str]) {
    let ended = Project::completing(&format!("{WRITER}{ending}")).run("check task.toml").exits(2);
    messages.iter().chain(&[" ^", "task.toml:"]).fold(ended, |ended, message| ended.logs(message));
}

#[test]
fn a_row_must_point_at_a_real_thing_of_its_type() {
    for (row, messages) in [
        (
            "check = 'record.fuond'",
            ["no deterministic check `record.fuond`", "mean `record.found`?"],
        ),
        (
            "outcome = ['close.aplied']",
            ["no outcome check `close.aplied`", "mean `close.applied`?"],
        ),
        (
            "outcome = 'record.found'",
            ["`record.found` is no outcome check", "list it under `check`"],
        ),
        ("enforcement = 'constraints.forbid'", ["no enforcement", "`constraints.domains`"]),
        ("approval = 'close'", ["no human approval `close`", "autonomy = \"draft\""]),
        ("judge = 'record'", ["no judge `record`", "it has none"]),
        ("monitor = 'handd'", ["no monitor `handd`", "mean `handed`?"]),
        ("covers = 'clos'", ["`clos` is neither", "mean `close`?"]),
        ("must_never = 'Both.'", ["cannot go with", "`should`"]),
        ("chek = 'record.found'", ["unknown key `chek`", "mean `check`?"]),
    ] {
        refused(&behaviour(&format!("should = 'Work.'\n{row}"), MILD), &messages);
    }
}

#[test]
fn a_behaviour_must_be_whole() {
    refused(&behaviour("check = 'record.found'", MILD), &["needs one of `should`"]);
    refused(&behaviour("should = ' '", MILD), &["`should` is empty"]);
    refused(&behaviour("should = 'Work.'", "severity = 'low'"), &["needs `reversibility`"]);
    refused(&behaviour("should = 'Work.'", &MILD.replace("low", "hihg")), &["mean `high`?"]);
    refused("[behaviour]\nshould = 'Work.'", &["in double brackets"]);
    refused("[assurance]\nreviewed = { by = 'Me', stamp = 'ok' }", &["not a stamp"]);
}

#[test]
fn live_names_only_the_tasks_variables() {
    refused("[live]\nvars.apii = 'https://example.com'", &["no variable `apii`", "mean `api`?"]);
    refused("[live]\nvars = {}", &["a local run would pass for a live one"]);
}

#[test]
fn a_monitor_must_be_able_to_fire() {
    for (keys, message) in [
        ("rate = 'verified'", "nothing to compare with"),
        ("at_most = 3", "needs `rate` or `count`"),
        ("rate = 'verifed'\nearlier = 3", "mean `verified`?"),
        ("rate = 'verified'\nat_least = 90", "not a share"),
        ("rate = 'verified'\nat_least = '90%'\nat_most = '10%'", "is more than `at_most`"),
        ("rate = 'verified'\nat_least = '90%'\nmargin = '1%'", "goes with `earlier`"),
        ("count = 'output.price > 1'\nat_most = 1", "price"),
        ("count = 'previous == null'\nat_most = 1", "can read only"),
        ("count = \"item.id == '1'\"\nat_least = 1\nat_most = '5%'", "all shares, or all whole"),
    ] {
        refused(&format!("[monitors.watch]\n{keys}"), &[message]);
    }
}
