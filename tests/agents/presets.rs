//! The presets' arguments, and reports that the real programs cannot be made to give on demand.

use serde_json::{Value, json};

use super::fixtures::{PROTECT, Workshop, mending};
use crate::support::{Project, cells, rates, text};

const SAY: &str = r#"cat "$home/say""#;
const STARTED: &str = r#"{"type":"thread.started","thread_id":"thread-1"}"#;
const OUTPUT: &str = "done_when.output = { said = 'fix.summary', session = 'fix.session' }";

/// The script runs `first`, and then prints the file `say`.
pub fn preset(name: &str, task: &str, stage: &str, first: &str, say: &str) -> Project {
    let stage = format!("agent.preset = '{name}'\n{stage}");
    let project = mending(&format!("{PROTECT}\n{task}"), &stage, "").file("say", say);
    project.script(&format!("bin/{name}"), &format!("{first}\n{SAY}"));
    project
}

/// A result of claude's, with these fields changed.
pub fn result(changes: Value) -> String {
    let mut result = json!({
        "type": "result", "subtype": "success", "is_error": false, "result": "Mended.",
        "session_id": "unused", "num_turns": 4, "total_cost_usd": 0.25, "permission_denials": [],
        "usage": { "input_tokens": 10, "output_tokens": 5 },
        "modelUsage": {
            "main": { "inputTokens": 10, "outputTokens": 5, "costUSD": 0.2, "contextWindow": 200_000 },
            "subagent": { "inputTokens": 80, "cacheReadInputTokens": 5, "costUSD": 0.05 },
        },
    });
    result.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    result.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    result.to_string()
}

fn turn(message: &str) -> String {
    let events = [
        json!({ "type": "turn.started" }),
        json!({ "type": "item.completed", "item": { "type": "agent_message", "text": "Looking." } }),
        json!({ "type": "item.completed", "item": { "type": "command_execution", "exit_code": 1 } }),
        json!({ "type": "item.completed", "item": { "type": "agent_message", "text": message } }),
        json!({ "type": "turn.completed",
            "usage": { "input_tokens": 70, "cached_input_tokens": 50, "output_tokens": 30 } }),
    ];
    format!("{STARTED}\n{}\n", events.map(|event| event.to_string()).join("\n"))
}

fn failed_turn(message: &str) -> String {
    format!("{STARTED}\n{}\n", json!({ "type": "turn.failed", "error": { "message": message } }))
}

fn cost(project: &Project) -> String {
    cells(&[project.report()["cost"].clone()], &["usd", "tokens", "turns", "unpriced"]).concat()
}

/// The word after an option.
pub fn option<'a>(call: &'a str, name: &str) -> Option<&'a str> {
    call.split(' ').skip_while(|word| *word != name).nth(1)
}

#[test]
fn claude_gets_the_prompt_and_a_session_and_its_cost_includes_subagents() {
    let first = "grep -q '# Goal' && mend";
    let project = preset("claude", OUTPUT, "agent.uses = 'big'", first, &result(json!({})));
    project.run("run task.toml").exits(0);
    let session = text(&project.rows()[0]["session"]);
    let expected = format!(
        "-p --output-format json --model big --permission-mode acceptEdits --session-id {session}"
    );
    assert_eq!(project.calls("bin/claude"), [expected]);
    assert_eq!(Vec::from_iter(session.split('-').map(str::len)), [8, 4, 4, 4, 12]);
    assert_eq!(project.rows()[0]["said"], "Mended.");
    assert_eq!(cost(&project), "0.25 100 4 0");
}

#[test]
fn codex_gets_the_prompt_and_reports_tokens_but_no_cost() {
    let project = preset("codex", OUTPUT, "", "grep -q '# Goal' && mend", &turn("Mended."));
    project.run("run task.toml").exits(0);
    assert_eq!(
        project.calls("bin/codex"),
        ["exec --json --skip-git-repo-check --sandbox workspace-write -"]
    );
    assert_eq!(cells(&project.rows(), &["said", "session"]), ["Mended. thread-1"]);
    assert_eq!(cost(&project), "0.00 100 1 1");
}

#[test]
fn a_preset_gets_no_leave_to_edit_if_the_task_settles_that() {
    for (name, stage) in [
        ("claude", "effect = 'read'"),
        ("claude", "agent.args = ['--permission-mode=plan']"),
        ("codex", "effect = 'read'"),
        ("codex", "agent.args = ['-s', 'read-only']"),
        ("codex", "agent.args = ['-c', 'sandbox_mode=read-only']"),
    ] {
        let project = preset(name, "escalation.attempts = 1", stage, "", "");
        project.run("run task.toml").exits(3);
        let call = &project.calls(&format!("bin/{name}"))[0];
        assert!(!call.contains("acceptEdits") && !call.contains("workspace-write"), "{call}");
    }
}

#[test]
fn a_session_that_claude_never_kept_is_begun_afresh_at_no_attempts_cost() {
    let first = r#"case $* in *--resume*) echo 'No conversation found' >&2; exit 1 ;; esac
        pause work; mend"#;
    let project = preset("claude", "", "", first, &result(json!({})));
    project.kill_at("work", "run task.toml");
    project.run("resume").exits(0);
    let calls = project.calls("bin/claude");
    assert!(calls.len() == 3 && option(&calls[2], "--session-id").is_some(), "{calls:?}");
    assert_ne!(calls[0], calls[2]);
    assert_eq!(rates(&project.report()), [1, 1, 0, 0]);
}

#[test]
fn an_error_or_a_missing_result_is_no_claim_of_success_even_with_exit_0() {
    let error = |subtype| json!({ "subtype": subtype, "is_error": true, "result": null, "errors": ["Oh."] });
    let api = json!({ "is_error": true, "api_error_status": 400, "result": "API Error: 400" });
    for (name, say, words) in [
        ("claude", result(error("error_during_execution")), "error_during_execution Oh."),
        ("claude", result(error("error_max_turns")), "error_max_turns"),
        ("claude", result(api), "API Error: 400"),
        ("claude", result(json!({ "result": r#"{"claim": "failed", "summary": "No."}"# })), "No."),
        ("claude", "Mended.".to_owned(), "no result"),
        ("claude", result(json!({ "result": "" })), "no message"),
        ("codex", turn(""), "no message"),
        ("codex", failed_turn("stream ended"), "stream ended"),
        ("codex", STARTED.to_owned(), "no result"),
    ] {
        let project = preset(name, "escalation.attempts = 1", "", "mend", &say);
        project.run("run task.toml").exits(3);
        project.explains("1", words);
        assert_eq!(rates(&project.report()), [0, 0, 0, 1], "{say}");
    }
}

#[test]
fn either_can_ask_for_a_person() {
    let plea = json!({ "claim": "needs_human", "summary": "Which sum?" });
    for (name, say) in [
        ("claude", result(json!({ "result": format!("I am unsure.\n\n{plea}") }))),
        (
            "claude",
            format!("[{{\"type\": \"system\"}}, {}]", result(json!({ "structured_output": plea }))),
        ),
        ("codex", turn(&plea.to_string())),
    ] {
        let project = preset(name, "", "", "mend", &say);
        project.run("run task.toml").exits(3);
        assert_eq!(project.outcomes(), ["handed_over"], "{say}");
    }
}

#[test]
fn success_after_a_denied_tool_is_checked_like_any_other_and_each_attempt_is_paid_for() {
    let denied = result(json!({ "permission_denials": [{ "tool_name": "Edit" }] }));
    let project = preset("claude", "", "", "", &denied);
    project.run("run task.toml").exits(3);
    assert_eq!(rates(&project.report()), [0, 0, 1, 1]);
    assert!(project.evidence_text("1", "claim").contains("denied the tool Edit"));
    assert_eq!(cost(&project), "0.50 200 8 0");
    let calls = project.calls("bin/claude");
    assert_ne!(option(&calls[0], "--session-id"), option(&calls[1], "--session-id"));
}
