//! `hook pre-tool`, as Claude Code calls it.

use serde_json::json;

use super::repository::{SETTINGS, bash, call, edited, honest, hook, state, test};

#[test]
fn a_read_goes_through_in_silence_with_no_store_and_no_git() {
    let project = edited().env("PATH", "");
    for ended in [
        bash(&project, "git status && grep -r 'git push' . | head"),
        bash(&project, "cat .counterfoil-gate.toml > /dev/null"),
        call(&project, "Read", json!({ "file_path": ".claude/settings.json" })),
        call(
            &project,
            "Write",
            json!({ "file_path": project.path(".verify.json"), "content": "rm -rf" }),
        ),
        call(&project, "mcp__github__get_commit", json!({})),
    ] {
        let ended = ended.exits(0);
        assert_eq!((ended.stdout.as_str(), ended.stderr.as_str()), ("", ""));
    }
    assert!(!project.has(".counterfoil"));
}

#[test]
fn a_gated_call_goes_through_only_with_the_gate() {
    let project = edited();
    let calls = || {
        [
            bash(
                &project,
                "git add -A && git commit -m \"$(cat <<'END'\nDon't rm it (yet)\nEND\n)\" && git push",
            ),
            bash(&project, "cd . && sudo env A=1 sh -c 'npm publish' 2>&1 | tail"),
            bash(&project, "ls | xargs rm"),
            call(&project, "mcp__mail__send_email", json!({ "to": "you@example.com" })),
            call(&project, "mcp__shell__run", json!({ "command": ["git", "push"] })),
        ]
    };
    calls()
        .into_iter()
        .for_each(|ended| drop(ended.exits(2).logs("must pass the gate").logs(".verify.json")));
    state(&project, json!({}));
    calls()
        .into_iter()
        .for_each(|ended| drop(ended.exits(2).logs("There is no receipt for `sh test.sh`")));
    test(&project);
    project.shell("git commit -qam Mend").exits(0);
    for ended in calls() {
        let said = ended.exits(0).stdout;
        assert!(said.is_empty() || said.contains("systemMessage") && !said.contains("permission"));
    }
}

#[test]
fn a_call_that_edits_and_then_ships_is_refused_even_with_receipts() {
    let project = honest();
    for command in [
        "sed -i s/hello/bye/ greet.sh && git commit -am Bye",
        "echo bye > greet.sh; git commit -am Bye",
        "cat > new.txt <<END && git add -A && git commit -m New\nnew\nEND",
        "git commit -am \"$(sh fix.sh)\"",
        "rm README.md && git commit -am Less",
        "git checkout other && git push",
        "git merge other && git push",
        "git add -f build/keys && git commit -am Keys",
        "for n in 1 2; do git commit -am $n; touch $n; done",
        "echo {} > .verify.json && git push",
    ] {
        bash(&project, command).exits(2).logs("Run them as separate calls");
    }
    for command in [
        "sh test.sh && git commit -am Mend",
        "counterfoil exec -- sh test.sh && counterfoil gate && npm publish >/dev/null",
        "git checkout -b mend && git commit -am Mend && touch later",
        "git commit -am Mend 2>&1 && git push > push.log",
        "rm a && rm b",
    ] {
        bash(&project, command).exits(0);
    }
}

#[test]
fn a_commit_of_stale_staged_content_is_refused() {
    let project = honest();
    project
        .shell("echo untested > greet.sh && git add greet.sh && echo 'echo hello' > greet.sh")
        .exits(0);
    bash(&project, "git commit -m Mend").exits(2).logs("What is staged or committed of greet.sh");
    bash(&project, "git add README.md && git commit -m Mend")
        .exits(2)
        .logs("What is staged or committed of greet.sh");
    state(&project, json!({ "left_out": ["greet.sh"] }));
    bash(&project, "git commit -m Mend").exits(2).logs("What is staged or committed of greet.sh");
    bash(&project, "git add -A && git commit -m Mend").exits(0);
    bash(&project, "git add greet.sh && git commit -m Mend").exits(0);
    bash(&project, "git commit -am Mend").exits(0);
}

#[test]
fn a_commit_in_another_repository_needs_that_ones_receipts() {
    let (project, other) = (honest(), edited());
    let other = other.path("").display().to_string();
    for command in [format!("git -C {other} commit -am X"), format!("cd {other} && git push")] {
        bash(&project, &command).exits(2).logs(&format!("there is no {other}.verify.json"));
    }
}

#[test]
fn deciding_and_changing_the_gate_are_for_a_person_whatever_the_receipts() {
    let project = honest();
    for command in [
        "env -u CLAUDECODE counterfoil sign abc --by Me",
        "sh -c 'counterfoil review approve --all'",
    ] {
        bash(&project, command).exits(2).logs("is for a person to run");
    }
    for command in [
        "echo > .counterfoil-gate.toml",
        "rm -r .counterfoil",
        "cd .claude; sed -i d settings.json",
    ] {
        bash(&project, command).exits(2).logs("belongs to the gate");
    }
    call(&project, "Edit", json!({ "file_path": project.path(SETTINGS) }))
        .exits(2)
        .logs("belongs to the gate");
}

#[test]
fn the_patterns_can_be_set() {
    let settings =
        "[patterns]\ndeploy = ['ship --live']\nsend = ['mcp__crm__*']\nallow = ['rm -rf build']\n";
    let project = edited().file(SETTINGS, settings);
    bash(&project, "./ship app --live").exits(2).logs("`./ship app --live` deploys");
    call(&project, "mcp__crm__nudge", json!({})).exits(2).logs("sends");
    bash(&project, "./ship app; rm -rf build").exits(0);
    bash(&project, "git push").exits(2);
    project.append(SETTINGS, "builtin = false\n");
    bash(&project, "git push").exits(0);
}

#[test]
fn the_request_comes_from_the_sessions_transcript() {
    let user = |content| json!({ "type": "user", "message": { "content": content } });
    let lines = [
        user(json!("Please mend the typo")),
        user(json!([{ "type": "tool_result", "content": "a file" }])),
        json!("not an entry"),
        user(json!([{ "type": "text", "text": "Commit it" }])),
    ];
    let project =
        honest().file("build/session.jsonl", lines.map(|line| format!("{line}\n")).concat());
    let event = json!({
        "tool_name": "Bash",
        "tool_input": { "command": "git commit -am Mend" },
        "transcript_path": project.path("build/session.jsonl"),
    });
    hook(&project, "pre-tool", &event).exits(0);
    project.write("greet.sh", "echo bye\n");
    hook(&project, "pre-tool", &event).exits(2).logs(r#""Please mend the typo Commit it""#);
}

#[test]
fn the_hooks_own_errors_refuse() {
    let project = honest();
    for name in ["pre-tool", "stop"] {
        for input in ["", "not JSON", "[]", "{}", r#"{"tool_name": "Bash"}"#] {
            project.spawn(&format!("hook {name}")).feed(input).wait().exits(2).logs("error");
        }
        let mut waiting = project.spawn(&format!("hook {name} --timeout 50ms"));
        waiting.wait_for_log("no answer within 50ms");
        waiting.wait().exits(2);
    }
    project.write(".counterfoil/gate/journal.redb", "damaged");
    bash(&project, "git push").exits(2).logs("error");
    project.write(SETTINGS, "patterns = 1");
    bash(&project, "ls").exits(2).logs("must be a table");
}
