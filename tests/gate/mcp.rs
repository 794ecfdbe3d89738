//! `mcp`, driven by the official Python client.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::completion::SMOKE;
use super::repository::{edited, state};
use crate::support::Project;

/// Makes the calls in one session, and gives the list of tools and then each call's result.
fn session(project: &Project, mode: &str, calls: &Value) -> Vec<Value> {
    let (root, client) =
        (Path::new(env!("CARGO_MANIFEST_DIR")), Path::new(env!("CARGO_TARGET_TMPDIR")).join("mcp"));
    let mut install = Command::new(root.join("scripts/install"));
    install.arg("python").arg(&client).arg(root.join("tests/gate/requirements.txt"));
    assert!(install.status().unwrap().success(), "cannot install the MCP client");
    project.write("build/calls.json", calls.to_string());
    let (python, script) = (client.join("venv/bin/python"), root.join("tests/gate/client.py"));
    let line =
        format!("'{}' '{}' {mode} \"$0\" < build/calls.json", python.display(), script.display());
    serde_json::from_value(project.shell(&line).exits(0).json()).unwrap()
}

#[track_caller]
fn answer(result: &Value) -> &Value {
    assert_eq!(result["isError"], false, "{result:#}");
    &result["structuredContent"]
}

#[track_caller]
fn refused(result: &Value, saying: &str) {
    assert_eq!(result["isError"], true, "{result:#}");
    assert!(result["content"].to_string().contains(saying), "no {saying:?} in {result:#}");
}

#[test]
fn the_official_client_checks_runs_reads_and_asks_the_gate_and_cannot_decide() {
    let own = env!("CARGO_BIN_EXE_counterfoil");
    let project = edited()
        .file("smoke.toml", SMOKE)
        .file("build/local", "down")
        .file("build/production", "up");
    project.write(
        "build/sign.sh",
        format!("env -i '{own}' sign $('{own}' sign | tail -n 1 | cut -d' ' -f7) --by Me"),
    );
    state(&project, json!({}));
    let calls = json!([
        ["check_task", { "task": "smoke.toml" }],
        ["check_task", { "task": "--help" }],
        ["run_task", { "task": "smoke.toml", "run_id": "bad" }],
        ["run_task", { "task": "smoke.toml", "vars": { "site": "production" } }],
        ["results", { "limit": 1 }],
        ["results", { "run_id": "bad", "status": "NEEDS_HUMAN", "offset": 1 }],
        ["show_item", { "key": "1" }],
        ["gate", {}],
        ["exec", { "command": ["git", "commit", "-am", "Unproved"] }],
        ["exec", { "command": ["sh", "-c", "cat; echo noise; exit 3"] }],
        ["exec", { "command": ["sh", "test.sh"] }],
        ["gate", {}],
        ["status", {}],
        ["exec", { "command": [own, "review", "accept", "--all", "-r", "bad"] }],
        ["exec", { "command": ["sh", "build/sign.sh"] }],
        ["exec", { "command": ["git", "commit", "-am", "Proved"] }],
    ]);
    project.shell("git add smoke.toml").exits(0);
    let results = session(&project, "auto", &calls);
    let tools =
        ["check_task", "evidence", "exec", "gate", "results", "run_task", "show_item", "status"];
    assert_eq!(results[0], json!(tools));
    answer(&results[1]);
    refused(&results[2], "there is no task file --help");
    refused(&results[3], "needs_human");
    assert_eq!(answer(&results[4])["items"]["verified"], 2);
    assert_eq!(answer(&results[5])["items"][0]["output"]["said"], "up");
    assert_eq!(answer(&results[5])["next_offset"], 1);
    assert_eq!(answer(&results[6])["items"][0]["key"], "2");
    refused(&results[8], "There is no receipt");
    refused(&results[9], "must pass the gate");
    assert_eq!(results[10]["structuredContent"]["exit"], 3);
    refused(&results[10], "noise");
    assert_eq!(answer(&results[11])["tree"], answer(&results[12])["tree"]);
    assert_eq!(answer(&results[13])["state"], "verified_live");
    refused(&results[14], "is for a person to run");
    refused(&results[15], "an agent cannot sign");
    answer(&results[16]);
    assert_eq!(project.shell("git log --format=%s").stdout, "Proved\nBegin\n");
    assert_eq!(project.json("report -r bad")["items"]["needs_human"], 2);

    let pieces = answer(&results[7])["steps"][0]["evidence"].as_array().unwrap();
    let hash = &pieces.iter().find(|piece| piece["kind"] == "output").unwrap()["hash"];
    let calls = json!([["evidence", { "hash": hash }], ["evidence", { "hash": "00000000" }]]);
    let results = session(&project, "legacy", &calls);
    assert_eq!(answer(&results[1]), &json!({ "text": "up", "next_offset": null }));
    refused(&results[2], "has no evidence");
    crate::support::wait_until("the server has left nothing running", || {
        project.processes().is_empty()
    });
}
