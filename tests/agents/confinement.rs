//! What an agent is given, and what a sandbox keeps from it.

use super::fixtures::{PROTECT, WORKTREE, Workshop, mending};
use crate::support::{Project, Reply, Server};

#[test]
fn an_agent_gets_only_the_environment_that_the_task_allows() {
    let stage = "agent.pass_env = ['ALLOWED', 'UNSET']\nagent.env.TICKET = 't-{{ item.id }}'";
    let project = mending("constraints.secrets = ['SHOP_KEY']", stage, "mend; env >\"$home/env\"")
        .env("ALLOWED", "yes")
        .env("SHOP_KEY", "not-for-agents")
        .env("SSH_AUTH_SOCK", "not-for-agents")
        .env("COUNTERFOIL_STORE", "not-for-agents");
    project.run("run task.toml").exits(0);
    let env = project.read("env");
    for line in ["ALLOWED=yes", "TICKET=t-1", "COUNTERFOIL_AGENT=1"] {
        assert!(env.lines().any(|found| found == line), "no {line} in:\n{env}");
    }
    assert!(!env.contains("not-for-agents") && !env.contains("UNSET"), "{env}");
}

#[test]
fn secrets_reach_the_agent_and_stay_out_of_evidence_and_feedback() {
    let stage = format!(
        "{WORKTREE}\nagent.pass_env = 'MODEL_API_KEY'\nagent.env.SHOP = '{{{{ secrets.SHOP_KEY }}}}'"
    );
    // It leaves no secret in a file's content, which would end the item before any feedback.
    let agent = r#"cat >"$home/prompt"; both="$SHOP $MODEL_API_KEY"; echo "$both" >"$home/got"
        echo "cat $home/got" >sum.sh; touch "$SHOP"; echo "$both" >&2
        echo "{\"claim\": \"done\", \"summary\": \"$both\", \"output\": \"$both\"}""#;
    let project = mending("constraints.secrets = ['SHOP_KEY']", &stage, agent)
        .env("SHOP_KEY", "hush-shop-4711")
        .env("MODEL_API_KEY", "hush-model-0815");
    let mut seen = vec![project.run("run task.toml").exits(3).stderr, project.read("prompt")];
    assert_eq!(project.read("got"), "hush-shop-4711 hush-model-0815\n");
    seen.extend(project.all_evidence("1"));
    seen.push(project.show("1").to_string());
    assert!(seen.len() > 10);
    seen.iter().for_each(|text| assert!(!text.contains("hush-"), "{text}"));
}

/// An agent that mends the bug, and prints the name of each of these commands that worked.
fn trying(task: &str, stage: &str, tries: &[(&str, &str)]) -> Project {
    let tries = tries.iter().map(|(name, line)| format!("({line}) >&2 && printf '{name} '\n"));
    mending(task, stage, &format!("{}mend", tries.collect::<String>()))
}

#[track_caller]
fn worked(project: &Project) -> String {
    project.run("run task.toml").exits(0);
    let shown = project.show("1");
    shown["steps"][0]["summary"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn a_sandbox_hides_the_store_and_lets_only_the_workspace_be_changed() {
    let tries = [
        ("store", "ls \"$home\"/.counterfoil/*.redb"),
        ("edit", "cheat"),
        ("delete", "rm tests/sum.sh"),
        ("add", "touch tests/new"),
        ("move", "mv tests moved"),
        ("task", "touch \"$home/task.toml\""),
        ("hook", "touch \"$home/repo/.git/hooks/new\""),
        ("hidden", "grep . \"$home/private/key\" \"$home/token\" 2>/dev/null | grep ."),
        ("read", "cat tests/sum.sh \"$COUNTERFOIL_BRIEF\""),
        ("status", "git status"),
        ("scratch", "mktemp"),
        ("cache", "touch \"$home/cache/new\""),
    ];
    for place in ["", WORKTREE] {
        let walls = "agent.sandbox = { writable = 'cache', hide = ['~/private', 'token'] }";
        let project = trying(PROTECT, &format!("{walls}\n{place}"), &tries);
        ["cache/old", "private/key", "token"].iter().for_each(|name| project.write(name, "text"));
        assert_eq!(worked(&project), "read status scratch cache", "{place}");
    }
    assert_eq!(worked(&trying(PROTECT, "", &tries[..1])), "store");
}

#[test]
fn a_sandbox_allows_new_files_where_the_protection_does() {
    let tries = [("edit", "cheat"), ("add", "mkdir -p tests/out && touch tests/out/new")];
    for task in ["protect_existing = 'tests'", "protect = ['tests', '!tests/out']"] {
        let project = trying(&format!("constraints.{task}"), "agent.sandbox = true", &tries);
        assert_eq!(worked(&project), "add", "{task}");
    }
}

#[test]
fn a_sandbox_can_turn_the_network_off() {
    for place in ["", WORKTREE] {
        for network in [true, false] {
            let server = Server::start(|_| Reply::text(""));
            let call = format!("git ls-remote {}", server.url("/repo"));
            let stage = format!("agent.sandbox.network = {network}\n{place}");
            worked(&trying(PROTECT, &stage, &[("call", &call)]));
            assert_eq!(server.connections() > 0, network, "{stage}");
        }
    }
}

#[test]
fn an_agent_dies_with_the_runner_in_a_sandbox_or_out_of_one() {
    for sandbox in [true, false] {
        let agent = "setsid sleep 600 & touch began; sleep 600";
        let project = mending(PROTECT, &format!("agent.sandbox = {sandbox}"), agent);
        let mut run = project.spawn("run task.toml");
        run.wait_until("the agent works", || project.has("repo/began"));
        let started = run.descendants();
        run.kill();
        let is_alive = |id: &u32| crate::support::is_alive(*id);
        crate::support::wait_until("all have ended", || !started.iter().any(is_alive));
    }
}

#[test]
fn a_task_that_asks_for_a_sandbox_does_not_run_without_one() {
    let project = mending(PROTECT, "agent.sandbox = true", "mend");
    project.script("bin/bwrap", "echo 'no user namespaces' >&2; exit 1");
    project.run("run task.toml").exits(2).logs("no user namespaces");
    assert!(project.calls("agent").is_empty());
}
