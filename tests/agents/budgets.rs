//! Budgets for an item and for a run, and what reports say of cost.

use serde_json::json;

use super::fixtures::{WORKTREE, Workshop, mending};
use super::presets::{option, preset, result};
use crate::support::{cells, rates};

const BILL: &str = r#"echo '{"claim": "done", "cost_usd": 0.1, "tokens": 100, "turns": 2}'"#;

#[test]
fn a_runs_budget_of_any_kind_stops_it_until_it_is_raised() {
    for (kind, amount, more) in [("usd", "0.2", "1"), ("tokens", "200", "999"), ("turns", "4", "")]
    {
        let task = format!("constraints.budget.run.{kind} = {amount}");
        let project = mending(&task, "", &format!("mend; {BILL}")).items(3);
        for line in ["run task.toml", "resume"] {
            project.run(line).exits(4).prints("is spent; raise it with --budget");
            assert_eq!(project.outcomes(), ["VERIFIED", "VERIFIED", "PENDING"], "{kind}");
        }
        project.run(&format!("resume --budget {kind}={more}")).exits(0);
        assert_eq!(project.calls("agent"), ["1", "2", "3"]);
        assert_eq!(rates(&project.report()), [3, 3, 0, 0]);
    }
}

#[test]
fn a_budget_can_be_given_on_the_command_line_alone() {
    let project = mending("", "", &format!("mend; {BILL}")).items(2);
    project.run("run task.toml --budget dollars=1").exits(2).logs("no budget of `dollars`");
    project.run("run task.toml --budget usd=lots").exits(2).logs("`lots`");
    project.run("runs").prints("no runs yet");
    project.run("run task.toml --budget usd=0.05").exits(4);
    assert_eq!(project.calls("agent"), ["1"]);
}

#[test]
fn a_budget_from_the_command_line_stays_with_the_run_until_it_is_changed() {
    let project = mending("", "", &format!("mend; {BILL}")).items(4);
    for (line, calls) in [
        ("run task.toml --run-id night --budget usd=0.1", 1),
        ("resume", 1),
        ("run task.toml --run-id night --budget turns=99", 1),
        ("resume --budget usd=0.2", 2),
        ("retry", 2),
    ] {
        project.run(line).exits(4);
        assert_eq!(project.calls("agent").len(), calls, "{line}");
    }
    project.run("resume --budget usd=").exits(0);
}

#[test]
fn an_items_budget_hands_over_that_item_and_a_retry_has_as_much_again() {
    let agent = format!("echo \"# $$\" >>sum.sh; [ $item = 1 ] || mend; {BILL}");
    let task = "constraints.budget.item.usd = 0.2\nescalation.attempts = 9";
    let project = mending(task, WORKTREE, &agent).items(2);
    let starts = || project.calls("agent").iter().filter(|item| *item == "1").count();
    project.run("run task.toml").exits(3);
    assert_eq!((project.outcomes(), starts()), (vec!["budget".into(), "VERIFIED".into()], 2));
    project.run("retry").exits(3);
    assert_eq!(starts(), 4);
}

#[test]
fn a_budget_of_time_cuts_an_agent_off() {
    let project = mending("constraints.budget.item.time = '300ms'", "", "mend; sleep 600");
    project.run("run task.toml").exits(3);
    assert_eq!(project.outcomes(), ["budget"]);
    project.edit("task.toml", "budget.item", "budget.run");
    project.run("run task.toml").exits(4);
    project.script("agent", "mend");
    project.run("resume --budget time=1h").exits(0);
    assert_eq!(rates(&project.report()), [1, 1, 0, 0]);
}

#[test]
fn claude_is_told_what_is_left_and_its_session_goes_on_when_there_is_more() {
    let spent = json!({ "subtype": "error_max_budget_usd", "is_error": true, "result": null });
    let task = "constraints.budget = { run.usd = 0.25, item.turns = 10 }";
    let project = preset("claude", task, "", "mend", &result(spent));
    project.run("run task.toml").exits(4);
    project.write("say", result(json!({})));
    project.run("resume --budget usd=1").exits(0);
    let calls = project.calls("bin/claude");
    let left = |call| ["--max-budget-usd", "--max-turns"].map(|it| option(call, it).unwrap());
    assert_eq!([left(&calls[0]), left(&calls[1])], [["0.25", "10"], ["0.75", "6"]]);
    assert_eq!(option(&calls[1], "--resume"), option(&calls[0], "--session-id"));
}

#[test]
fn what_was_spent_before_a_kill_still_counts() {
    let agent = format!("[ $item != 2 ] || pause work; mend; {BILL}");
    let project = mending("constraints.budget.run.usd = 0.2", "", &agent).items(3);
    project.kill_at("work", "run task.toml");
    project.run("resume").exits(4);
    assert_eq!(project.outcomes(), ["VERIFIED", "VERIFIED", "PENDING"]);
}

#[test]
fn the_cost_of_each_verified_item_includes_what_the_failures_cost() {
    let agent = format!("[ $item = 1 ] || mend; {BILL}");
    let project = mending("done_when.output.cost = 'fix.cost'", WORKTREE, &agent).items(3);
    project.run("run task.toml").exits(3);
    let cost = [project.report()["cost"].clone()];
    let names = ["usd", "tokens", "turns", "usd_per_verified", "tokens_per_verified"];
    assert_eq!(cells(&cost, &names), ["0.40 400 8 0.20 200"]);
    assert_eq!(cells(&project.rows(), &["cost"]), ["null", "0.1", "0.1"]);
    project.run("report").exits(0).prints("$0.20 and 200 tokens for each verified item");
}
