//! A repository with one honest change in it, and the ways in which an agent meets the gate.

use serde_json::{Value, json};

use crate::support::{Ended, Project};

pub const SETTINGS: &str = ".counterfoil-gate.toml";

/// A folder that knows nothing of the user's git settings, nor of an agent that runs these tests.
pub fn folder() -> Project {
    let marks = "CLAUDECODE CLAUDE_CODE_ENTRYPOINT CODEX_SANDBOX CODEX_THREAD_ID CURSOR_AGENT GEMINI_CLI AI_AGENT";
    let project = marks.split(' ').fold(Project::new(), |project, name| project.env(name, ""));
    let identity = ["AUTHOR", "COMMITTER"].iter().fold(project, |project, role| {
        project
            .env(&format!("GIT_{role}_NAME"), "Test")
            .env(&format!("GIT_{role}_EMAIL"), "test@example.com")
    });
    identity.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
}

/// `greet.sh` has been edited since the first commit, and `test.sh` passes.
pub fn edited() -> Project {
    let project = folder()
        .file("greet.sh", "echo helo\n")
        .file("test.sh", "[ \"$(sh greet.sh)\" = hello ]\n")
        .file("README.md", "It greets\nthe whole world.\n")
        .file(".gitignore", "/build\n");
    project.shell("git init -q -b main && git add -A && git commit -qm Begin").exits(0);
    project.file("greet.sh", "echo hello\n")
}

/// As [`edited`], with a receipt and a true `.verify.json`.
pub fn honest() -> Project {
    let project = edited();
    test(&project);
    state(&project, json!({}));
    project
}

pub fn test(project: &Project) {
    project.run("exec -- sh test.sh").exits(0);
}

/// Writes a true `.verify.json`, but for these fields.
pub fn state(project: &Project, changes: Value) {
    let mut statement = json!({
        "intent": "Spell the greeting correctly.",
        "artifacts": ["greet.sh"],
        "commands": [{ "cmd": "sh test.sh", "exit": 0 }],
        "diff_reviewed_by": "the author",
        "sources": [{ "path": "README.md", "quote": "greets the whole world" }],
        "rollback": "git revert HEAD",
        "stop": "The test passes.",
    });
    statement.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    project.write(".verify.json", statement.to_string());
}

/// The checks that fail, and all that is said of how to mend them.
#[track_caller]
pub fn refusal(project: &Project) -> (Vec<String>, String) {
    let verdict = project.run("gate --format json").exits(2).json();
    assert_eq!(verdict["passed"], false);
    let failed: Vec<_> =
        verdict["checks"].as_array().unwrap().iter().filter(|one| one["passed"] == false).collect();
    let problems = failed.iter().flat_map(|one| one["problems"].as_array().unwrap());
    let problems: Vec<&str> = problems.map(|problem| problem.as_str().unwrap()).collect();
    (
        failed.iter().map(|one| one["check"].as_str().unwrap().to_owned()).collect(),
        problems.join("\n"),
    )
}

/// Asserts that this check alone fails, with `stop`, which needs all the rest.
#[track_caller]
pub fn refuses(project: &Project, check: &str, saying: &str) {
    let (failed, problems) = refusal(project);
    assert_eq!(
        failed,
        if check == "stop" { vec![check] } else { vec![check, "stop"] },
        "{problems}"
    );
    assert!(problems.contains(saying), "no {saying:?} in:\n{problems}");
}

pub fn hook(project: &Project, line: &str, event: &Value) -> Ended {
    project.spawn(&format!("hook {line} --timeout 10m")).feed(&event.to_string()).wait()
}

pub fn call(project: &Project, tool: &str, input: Value) -> Ended {
    let event = json!({ "hook_event_name": "PreToolUse", "cwd": project.path(""), "tool_name": tool, "tool_input": input });
    hook(project, "pre-tool", &event)
}

pub fn bash(project: &Project, command: &str) -> Ended {
    call(project, "Bash", json!({ "command": command }))
}

/// Made as the test runs, so that this file holds nothing that looks like a key.
pub fn key() -> String {
    format!("AKIA{}", "Q7RZ2MKV9XWB4HNC")
}
