//! Inputs from another task.

use crate::support::{Project, cells, column, outcomes};

const PARENT: &str = r#"
    goal = "List each page's numbers."
    vars.suffix = "json"
    inputs = { key = "page", items = [{ page = "a" }, { page = "b" }] }
    constraints = {}
    escalation.attempts = 1
    done_when.output.numbers = "page.json"
    [[stage]]
    name = "page"
    effect = "read"
    command.run = ["sh", "-c", 'echo $0 >> log; cat $0', "{{ item.page }}.{{ vars.suffix }}"]
    checks.is_a_list = "size(page.json) >= 0""#;
const CHILD: &str = r#"
    vars.suffix = "json"
    inputs = { task = "pages.toml", rows = "output.numbers" }
    done_when.output.n = "item.n"
    done_when.checks.positive = "item.n > 0"
    [[finally]]
    name = "load"
    effect = "idempotent"
    command.run = ["sh", "-c", "echo $0 >> loaded", "{{ sum(items.map(it, it.n)) }}"]"#;

fn project() -> Project {
    Project::completing(CHILD).file("pages.toml", PARENT).file("b.json", "[3]")
}

#[test]
fn the_same_total_keeps_its_key_in_every_run_that_goes_on() {
    for is_retried_first in [true, false] {
        let project = project();
        project.edit(
            "task.toml",
            "echo $0 >> loaded",
            "echo $COUNTERFOIL_IDEMPOTENCY_KEY >> loaded",
        );
        project.run("run task.toml -r one").exits(3);
        project.write("a.json", "[1, 2]");
        project.run(if is_retried_first { "retry" } else { "run task.toml --from one" }).exits(0);
        project.run("run task.toml --from one").exits(0);
        let keys = project.read("loaded");
        assert!(
            matches!(Vec::from_iter(keys.lines())[..], [first, second] if first == second),
            "{keys}"
        );
    }
}

#[test]
fn a_failing_page_holds_the_total_back_and_its_rows_join_after_a_retry() {
    let project = project();
    project.run("run task.toml -r one").exits(3).prints("review list -r one.inputs");
    assert_eq!(column(&project.rows(), "key"), ["b#1"]);
    assert!(!project.has("loaded"));
    project.write("a.json", "[1, 2]");
    project.run("retry").exits(0);
    assert_eq!(cells(&project.rows(), &["key", "n"]), ["b#1 3", "a#1 1", "a#2 2"]);
    assert_eq!(project.read("loaded"), "6\n");
    assert_eq!(project.read("log").lines().count(), 3);
    project.run("fsck").exits(0);
}

#[test]
fn rows_of_a_page_that_was_rejected_since_are_never_part_of_a_total() {
    let project = project().file("a.json", "[1, 2]");
    project.run("run task.toml -r one").exits(0);
    project.run("review reject a -r one.inputs").exits(0);
    assert_eq!(project.report()["finally"]["state"], "stale");
    project
        .run("resume")
        .exits(3)
        .prints("no longer gives the rows of 2 items, such as \"a#1\", \"a#2\"");
    assert_eq!(project.read("loaded"), "6\n");
    project.run("run task.toml --from one").exits(3).prints("Left out as rejected: 1 item");
    assert_eq!(project.read("loaded"), "6\n3\n");
}

const PAYING: &str = r#"
    inputs = { task = "middle.toml", rows = "output.n", key = "n" }
    done_when.output.n = "item.n"
    done_when.checks.positive = "item.n > 0"
    [[stage]]
    name = "pay"
    effect = "once"
    command.run = ["sh", "-c", "echo $0 >> paid", "{{ item.n }}"]
    [[stage]]
    name = "paid"
    effect = "read"
    command.run = ["cat", "paid"]
    checks.is_there = "paid.stdout.contains(string(item.n))""#;

/// Three tasks, each taking its rows from the one before.
fn three_levels() -> Project {
    let project = project().file("a.json", "[1]");
    let middle = project.read("task.toml");
    let (middle, _) = middle.split_once("[[finally]]").unwrap();
    let paying = Project::completing(PAYING).read("task.toml");
    project.file("middle.toml", middle).file("task.toml", paying)
}

#[test]
fn a_correction_stops_a_write_two_levels_down() {
    let project = three_levels();
    project.run("run task.toml -r one --limit 1").exits(4);
    project.run("review correct b --set numbers=[4] -r one.inputs.inputs").exits(0);
    project.run("resume -r one").exits(3);
    assert_eq!(project.read("paid"), "1\n");
    project.run("run task.toml --from one").exits(0);
    assert_eq!(project.read("paid"), "1\n4\n");
}

#[test]
fn a_result_is_withdrawn_with_its_row_and_can_be_retried_when_that_returns() {
    let project = three_levels();
    project.run("run task.toml -r one").exits(0);
    project.run("review reject b -r one.inputs.inputs").exits(0).logs("have lost their rows");
    for run in ["one", "one.inputs"] {
        assert_eq!(cells(&project.rows_of(run), &["reason", "n"]), ["null 1", "constraint null"]);
    }
    project.run("retry -r one").exits(3);
    assert_eq!(column(&project.rows_of("one"), "status"), ["VERIFIED", "NEEDS_HUMAN"]);
    project.run("review take-back b -r one.inputs.inputs").exits(0);
    project.run("retry -r one").exits(0);
    assert_eq!(project.read("paid").lines().count(), 2);
    project.run("fsck").exits(0);
}

#[test]
fn a_decision_during_the_run_stops_the_writes_that_have_not_begun() {
    let project = three_levels().file("hold", "");
    project.edit(
        "task.toml",
        "echo $0 >> paid",
        "echo $0 >> paid; while [ -e hold ]; do sleep 0.05; done",
    );
    project.edit("task.toml", "constraints = {}", "constraints.concurrency = 1");
    project.append(
        "task.toml",
        r#"
        [[stage]]
        name = "ship"
        effect = "once"
        command.run = ["sh", "-c", "echo $0 >> shipped", "{{ item.n }}"]
        [[stage]]
        name = "shipped"
        effect = "read"
        command.run = ["test", "-s", "shipped"]"#,
    );
    project.write("a.json", "[1, 2]");
    let mut run = project.spawn("run task.toml -r one");
    run.wait_until("the first write is in flight", || project.has("paid"));
    project.run("review reject a -r one.inputs.inputs").exits(0);
    project.shell("rm hold").exits(0);
    run.wait();
    assert_eq!([project.read("paid"), project.read("shipped")], ["1\n3\n", "3\n"]);
    assert_eq!(outcomes(&project.rows_of("one")), ["constraint", "constraint", "VERIFIED"]);
    project.run("fsck").exits(0);
}

#[test]
fn an_item_that_was_accepted_with_its_write_in_doubt_loses_its_result_too() {
    let project = three_levels();
    project.edit("task.toml", "echo $0 >> paid", "exit 124");
    project.run("run task.toml -r one").exits(3);
    project.run("review accept 3 -r one").exits(0);
    project.run("review reject b -r one.inputs.inputs").exits(0);
    assert_eq!(outcomes(&project.rows_of("one")), ["effect_unknown", "constraint"]);
    project.run("fsck").exits(0);
}

#[test]
fn nothing_gives_an_outdated_item_a_result() {
    let project = project().file("a.json", "[1, 2, 0]");
    project.run("run task.toml -r one").exits(3);
    project.run("review correct a#1 --set n=5 -r one").exits(0);
    project.run("review reject a#2 -r one").exits(0);
    project.run("review reject a -r one.inputs").exits(0);
    project.edit("task.toml", "item.n > 0", "item.n >= 0");
    for command in [
        "review take-back a#2",
        "review accept a#3",
        "review accept --all",
        "recheck --task task.toml",
        "retry",
    ] {
        project.run(&format!("{command} -r one"));
        let expected = ["constraint", "REJECTED", "constraint", "VERIFIED"];
        assert_eq!(outcomes(&project.rows_of("one")), expected, "{command}");
    }
    project.run("fsck").exits(0);
}

#[test]
fn an_outdated_item_that_was_rejected_is_worked_when_a_later_run_has_its_row() {
    let project = project().file("a.json", "[1]");
    project.run("run task.toml -r one").exits(0);
    project.run("review reject a --this-run -r one.inputs").exits(0);
    assert_eq!(cells(&project.rows_of("one.finally"), &["status"]), ["NEEDS_HUMAN"]);
    project.run("review reject a#1 -r one").exits(0);
    project.run("run task.toml -r two").exits(0);
    assert_eq!(project.read("loaded"), "4\n4\n");
}

#[test]
fn a_row_that_cannot_be_used_keeps_no_other_result_in_place() {
    let project = project().file("a.json", "[1]");
    project.run("run task.toml -r one").exits(0);
    project.run("review correct a --set numbers=[null] -r one.inputs").exits(0);
    assert_eq!(outcomes(&project.rows_of("one")), ["constraint", "VERIFIED"]);
    project.run("review reject b -r one.inputs").exits(0);
    assert_eq!(outcomes(&project.rows_of("one")), ["constraint"; 2]);
}

#[test]
fn an_edit_to_the_parent_is_an_edit_and_from_goes_on_through_both() {
    let project = project().file("a.json", "listing...\n[1]").file("b.json", "{oops");
    project.run("run task.toml -r one").exits(3);
    project.edit("pages.toml", "cat $0", "sed s/{oops/[5]/ $0");
    project.run("run task.toml -r one").exits(2).logs("in pages.toml: ").logs("--from one");
    project.run("run task.toml --from one -r two").exits(0);
    assert_eq!(cells(&project.rows(), &["n", "carried_from"]), ["1 one", "5 null"]);
    assert_eq!((project.read("loaded"), project.read("log").lines().count()), ("6\n".into(), 3));
}

#[test]
fn a_given_variable_reaches_the_parent_and_no_rows_at_all_is_refused() {
    let project = project().file("a.txt", "[]").file("b.txt", "[]");
    project.run("run task.toml --var suffix=txt").exits(2).logs("gave no rows");
    assert!(!project.has("loaded"));
}

#[test]
fn mistakes_are_found_before_anything_runs() {
    for (file, from, to, message) in [
        ("task.toml", "output.numbers", "output.number", "no output of pages.toml"),
        ("task.toml", "pages.toml", "task.toml", "in a circle"),
        ("task.toml", "pages.toml", "lost.toml", "no task file lost.toml"),
        ("pages.toml", "size(page.json)", "size(pgae.json)", "pages.toml:"),
    ] {
        let project = project();
        project.edit(file, from, to);
        project.run("run task.toml").exits(2).logs(message);
        assert!(!project.has("log"));
    }
}

#[test]
fn a_parent_is_rechecked_by_itself_and_keeps_the_variables_that_it_got_there() {
    let project = project().file("a.json", "[1, 2]");
    project.edit("pages.toml", "vars.suffix", "vars.least = '0'\nvars.suffix");
    project.edit("pages.toml", ">= 0", ">= int(vars.least)");
    project.run("run task.toml -r one").exits(0);
    project.edit("pages.toml", ">= int", "> int");
    project
        .run("recheck --task task.toml")
        .exits(2)
        .logs("pages.toml was edited")
        .logs("one.inputs");
    project.run("recheck -r one.inputs --task pages.toml --var least=1 --reason stricter");
    assert_eq!(column(&project.rows_of("one.inputs"), "status"), ["VERIFIED", "NEEDS_HUMAN"]);
    project.run("recheck --task task.toml").prints("No result differs");
    for flags in ["--from one -r two", "--from two"] {
        project.run(&format!("run task.toml {flags}")).exits(3);
        assert_eq!(column(&project.rows(), "n"), ["1", "2"]);
    }
}
