//! `hook install`, and the hooks that it writes, run as Claude Code and git would run them.

use serde_json::{Value, json};

use super::completion::SMOKE;
use super::repository::{SETTINGS, edited, state, test};
use crate::support::{Ended, Project};

const CLAUDE: &str = ".claude/settings.json";
const SKILL: &str = ".claude/skills/verify/SKILL.md";

fn settings(project: &Project) -> Value {
    serde_json::from_str(&project.read(CLAUDE)).unwrap()
}

fn fire(project: &Project, hook: &Value, event: &Value) -> Ended {
    project.write("build/event.json", event.to_string());
    project.shell(&format!("exec < build/event.json; {}", hook["command"].as_str().unwrap()))
}

#[test]
fn installing_keeps_what_is_there_and_can_be_repeated() {
    let theirs = json!({
        "permissions": { "allow": ["Bash(ls:*)"] },
        "hooks": { "PreToolUse": [{ "matcher": "Bash", "hooks": [{ "type": "command", "command": "lint" }] }] },
    });
    let project = edited()
        .file(CLAUDE, format!("\u{feff}{theirs:#}").replace('\n', "\r\n"))
        .file(".mcp.json", r#"{"mcpServers": {"other": {"command": "other"}}}"#)
        .file("my smoke.toml", SMOKE);
    project.run_args(&["hook", "install", "--task", "my smoke.toml", "--mcp"]).exits(0);
    let merged = settings(&project);
    assert_eq!(merged["permissions"], theirs["permissions"]);
    assert_eq!(merged["hooks"]["PreToolUse"][0], theirs["hooks"]["PreToolUse"][0]);
    let servers: Value = serde_json::from_str(&project.read(".mcp.json")).unwrap();
    assert_eq!(servers["mcpServers"]["other"]["command"], "other");
    assert_eq!(servers["mcpServers"]["counterfoil"]["args"], json!(["mcp"]));
    assert!(project.read(SKILL).contains("counterfoil run 'my smoke.toml' --var site=production"));
    assert!(project.read(SETTINGS).starts_with("task = \"my smoke.toml\"\n"));
    assert!(!project.run("hook install --mcp").exits(0).stdout.contains("Wrote"));

    let (before, stop) =
        (&merged["hooks"]["PreToolUse"][1]["hooks"][0], &merged["hooks"]["Stop"][0]["hooks"][0]);
    let bash = |command| json!({ "tool_name": "Bash", "tool_input": { "command": command } });
    fire(&project, before, &bash("ls")).exits(0);
    fire(&project, before, &bash("git push")).exits(2).logs("must pass the gate");
    let done = json!({ "last_assistant_message": "Done." });
    fire(&project, stop, &done).exits(2).logs("--var site=production");
    project.write("build/production", "up");
    project.run_args(&["run", "my smoke.toml", "--var", "site=production"]).exits(0);
    fire(&project, stop, &done).exits(0);

    let uninstalled = json!({ "command": format!("/gone{}", before["command"].as_str().unwrap()) });
    fire(&project, &uninstalled, &bash("git push")).exits(2);

    project.write("other.toml", SMOKE);
    project.run("hook install --task other.toml").exits(0);
    assert_eq!(project.read(SETTINGS).matches(".toml").count(), 1);
    let stops = &settings(&project)["hooks"]["Stop"];
    assert_eq!(stops.as_array().unwrap().len(), 1);
    fire(&project, &stops[0]["hooks"][0], &done).exits(2).logs("counterfoil run other.toml");
}

#[test]
fn what_cannot_be_merged_stops_the_whole_installation() {
    let project = edited();
    for text in ["{ // a comment\n}", "[]", r#"{"hooks": {"Stop": {}}}"#] {
        project.write(CLAUDE, text);
        project.run("hook install").exits(2).logs("nothing was changed");
        assert_eq!(project.read(CLAUDE), text);
    }
    let project = project.file(CLAUDE, "").file(".git/hooks/pre-push", "#!/usr/bin/env python3\n");
    project.run("hook install --git").exits(2).logs("is not a shell script").logs("hook pre-push");
    assert!(!project.has(SKILL) && !project.has(".git/hooks/pre-commit"));

    project.write(SKILL, "Our own way.");
    project.run("hook install").exits(0).prints("the project's own");
    assert_eq!(project.read(SKILL), "Our own way.");
}

#[test]
fn gits_hooks_hold_commits_and_pushes_and_the_old_hook_still_runs() {
    let project = edited().file(".git/hooks/pre-push", "#!/bin/sh\ncat > build/pushed\nexit 0\n");
    project.shell("chmod +x .git/hooks/pre-push && git init -q --bare build/remote").exits(0);
    project.run("hook install --git").exits(0);
    assert!(!project.run("hook install --git").exits(0).stdout.contains("Wrote"));
    project.shell("git commit -qam Mend").exits(1).logs(".verify.json");

    test(&project);
    state(&project, json!({}));
    project.shell("git add -A && git commit -qm Mend").exits(0).logs("The gate passes");
    project.shell("echo '# more' >>greet.sh && git commit -qnam More").exits(0);
    project.shell("git push -q build/remote main").exits(1).logs("before the last edit");
    test(&project);
    project.shell("git push -q build/remote main").exits(0);
    assert!(project.read("build/pushed").starts_with("refs/heads/main"));
}
