//! Monitors, and who is told of their alerts.

use serde_json::Value;

use crate::support::{Project, Reply, Server, cells};

/// An item is verified if its `n` is positive, and goes to a person if not.
fn counting(rest: &str) -> Project {
    Project::completing(&format!(
        "done_when = {{ output.n = 'int(item.n)', checks.positive = 'int(item.n) > 0' }}\n{rest}"
    ))
}

fn give(project: &Project, numbers: &[i32]) {
    let rows = numbers.iter().enumerate().map(|(id, n)| format!("{id},{n}\n"));
    project.write("items.csv", format!("id,n\n{}", rows.collect::<String>()));
}

/// Runs on these numbers, and gives each monitor's alert and detail.
fn run(project: &Project, numbers: &[i32]) -> Vec<String> {
    give(project, numbers);
    let report = project.run("run task.toml --format json").json();
    assert_eq!(report["monitors"], project.report()["monitors"]);
    readings(&report)
}

fn readings(report: &Value) -> Vec<String> {
    cells(report["monitors"].as_array().unwrap(), &["alert", "detail"])
}

#[test]
fn a_rate_is_held_to_a_fixed_bound() {
    let project = counting("[monitors.good]\nrate = 'verified'\nat_least = '75%'\nleast_items = 2");
    assert_eq!(run(&project, &[1, 1, 1, 0]), ["false 75% (3 of 4), as expected"]);
    assert_eq!(run(&project, &[0]), ["false 0% (0 of 1), too few items to judge"]);
    assert_eq!(run(&project, &[1, 0]), ["true 50% (1 of 2), below 75%, the least allowed"]);
    project.run("report").exits(0).prints("ALERT good: 50%");
}

#[test]
fn a_count_is_held_to_the_range_of_earlier_runs() {
    let project = counting("[monitors.big]\ncount = 'output.n > 5'\nearlier = 2\nmargin = 1");
    let waiting = "too few earlier runs to compare with";
    assert_eq!(run(&project, &[9, 9, 9, 9, 9, 9]), [format!("false 6 of 6, {waiting}")]);
    assert_eq!(run(&project, &[9, 9, 1, 0]), [format!("false 2 of 4, {waiting}")]);
    assert_eq!(run(&project, &[9, 9, 9]), ["false 3 of 3, as expected"]);
    // Neither another task's run nor an unfinished one is compared with.
    project.write("other.toml", project.read("task.toml"));
    give(&project, &[9; 8]);
    project.run("run other.toml").exits(0);
    project.run("run task.toml --limit 7").exits(4);
    let above = "true 5 of 5, above 4, the most in the last 2 runs, with the margin";
    assert_eq!(run(&project, &[9; 5]), [above]);
    // A run that raised an alert does not widen the range.
    assert_eq!(run(&project, &[9; 5]), [above]);
    let below = "true 0 of 1, below 1, the least in the last 2 runs, with the margin";
    assert_eq!(run(&project, &[1]), [below]);
}

#[test]
fn a_monitor_can_look_to_one_side() {
    let project = counting("[monitors.up]\nrate = 'escalation'\nearlier = 1\nonly = 'above'");
    run(&project, &[1, 0]);
    assert_eq!(run(&project, &[1, 1]), ["false 0% (0 of 2), as expected"]);
    assert_eq!(run(&project, &[1, 0]), ["true 50% (1 of 2), above 0%, the most in the last run"]);
}

#[test]
fn a_count_with_no_answer_is_not_taken_for_zero() {
    let project = counting(
        "monitors.typed = { count = \"output.n == '1'\", at_most = 0 }\n\
         monitors.failed = { count = \"result.reason == 'attempts_exhausted'\", at_most = '50%' }",
    );
    let unclear = "true 0 of 3, with no answer for 2, perhaps above 0, the most allowed";
    assert_eq!(run(&project, &[1, 1, 0]), [unclear, "false 33.3% (1 of 3), as expected"]);
}

#[test]
fn a_count_is_taken_when_the_runner_lets_go_and_not_by_each_report() {
    let project =
        counting("monitors.done = { count = \"result.status == 'VERIFIED'\", at_least = 3 }");
    give(&project, &[1, 1, 1]);
    project.run("run task.toml --limit 2").exits(4);
    assert_eq!(readings(&project.report()), ["false 2 of 2, so far"]);
    project.run("resume").exits(0);
    project.run("review reject 0 --by tester --why wrong").exits(0);
    assert_eq!(readings(&project.report()), ["false 3 of 3, as expected"]);
}

#[test]
fn an_alert_reaches_the_command_and_the_webhook() {
    let server = Server::start(|_| Reply::text("ok"));
    let project = counting(&format!(
        r#"
        monitors.handed = {{ rate = "escalation", at_most = "25%" }}
        on_end.when = "alert"
        on_end.webhook = "{}"
        on_end.run = ["sh", "-c", 'printf %s "$COUNTERFOIL_ALERTS" > told']"#,
        server.url("/hook")
    ));
    run(&project, &[1, 1]);
    assert!(!project.has("told") && server.count("/hook") == 0);
    run(&project, &[1, 0]);
    let alert = "ALERT handed: 50% (1 of 2), above 25%, the most allowed";
    assert_eq!(project.read("told"), alert);
    let posted = server.requests_under("/hook")[0].json();
    assert!(posted["text"].as_str().unwrap().ends_with(alert), "{posted}");
    assert_eq!(cells(posted["monitors"].as_array().unwrap(), &["value", "high"]), ["0.5 0.25"]);
}

#[test]
fn a_run_that_stops_early_is_told_of_even_with_no_alert() {
    let project = counting(
        "monitors.handed = { rate = 'escalation', at_most = '25%' }\n\
         on_end = { when = 'alert', run = ['touch', 'told'] }",
    );
    give(&project, &[1, 1]);
    project.run("run task.toml --limit 1").exits(4);
    assert!(project.has("told"));
}
