//! Tasks with agents that are refused before anything runs.

use super::fixtures::{TESTS, Workshop, mending};
use crate::support::Project;

#[test]
fn a_mistake_is_named_with_its_place() {
    for (task, stage, words) in [
        ("", "effect = 'check-first'", "check-first"),
        ("", "agent.preset = 'gemini'", "the presets are claude and codex"),
        ("", "agent.preset = ''", "needs `run`, `preset` or `model`"),
        ("", "agent.preset = ''\nagent.run = 'sh agent'", "list"),
        ("", "agent.tools = ['http']", "a program brings its own"),
        ("", "agent.worktre = true", "worktree"),
        ("", "agent.sandbox.net = false", "network"),
        ("", "expect = [1]", "is not for an agent"),
        ("constraints.secrets = ['KEY']", "agent.instructions = '{{ secrets.KEY }}'", "secrets"),
        ("constraints.protect = '../tests'", "", "relative to the workspace"),
        ("constraints.protect = '/tests'", "", "relative to the workspace"),
        ("constraints.protect_existing = 'tests/['", "", "unclosed"),
        ("constraints.budget.item.usd = -1", "", "amount of dollars"),
        ("constraints.budget.run.usd = 5", "agent.preset = 'codex'", "codex reports no cost"),
    ] {
        mending(task, stage, "mend").run("run task.toml").exits(2).logs(words).logs("task.toml");
    }
}

#[test]
fn an_agent_needs_an_effect_and_more_proof_than_its_own_word() {
    let project = mending("", "checks.says_so = \"fix.claim == 'done'\"", "mend");
    project.edit("task.toml", TESTS, "");
    project.run("run task.toml").exits(2).logs("no check can reach the rung");
    project.edit("task.toml", "effect = 'idempotent'", "");
    project.run("run task.toml").exits(2).logs("effect");
    assert!(project.calls("agent").is_empty());
}

#[test]
fn protection_without_an_agent_is_refused() {
    let task = "constraints.protect = 'tests'\n[[stage]]\nname = 'look'\neffect = 'read'
        command.run = ['true']\nchecks.ok = 'look.exit == 0'";
    Project::completing(task).run("run task.toml").exits(2).logs("for a task with an agent");
}

#[test]
fn a_preset_that_is_not_installed_stops_the_run_before_any_item() {
    let project = mending("", "agent.preset = 'claude'", "");
    let nowhere = project.path("nowhere").display().to_string();
    project.env("PATH", &nowhere).run("run task.toml").exits(2).logs("needs claude");
}
