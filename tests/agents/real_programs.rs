//! Claude Code and Codex themselves, offline, against a scripted API.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::bundled::{STATS, STATS_TESTS};
use super::fixtures::Workshop;
use super::programs::{FOLDER, PATH};
use crate::support::{ClosedPort, Project, Reply, Request, Server, rates, wait_until};

const TEST: &str = "python3 -m unittest discover -s tests";
const FIX: &str = "return (xs[len(xs) // 2] + xs[(len(xs) - 1) // 2]) / 2";
const BOTH: [&str; 2] = ["claude", "codex"];

/// What the model does with one request. The last step repeats.
#[derive(Clone)]
enum Step {
    Say(&'static str),
    Shell(String),
    /// One of Claude Code's own tools.
    Tool(&'static str, Value),
    Refuse(u16, Value),
    /// It gives no answer until the next request arrives.
    Hang,
}

struct Bench {
    project: Project,
    api: Server,
    served: Arc<AtomicUsize>,
    _home: TempDir,
    _proxy: ClosedPort,
}

fn events(events: &[Value]) -> Reply {
    let lines =
        events.iter().map(|it| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap()));
    Reply::of("text/event-stream", lines.collect::<String>())
}

/// Each reply reads 1,000 tokens and writes 100.
fn claude_reply(step: &Step, id: usize, request: &Request) -> Reply {
    let call = |name, input: &Value| {
        let block =
            json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {} });
        (
            block,
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        )
    };
    let (block, delta, stop) = match step {
        Step::Shell(command) => call("Bash", &json!({ "command": command })),
        Step::Tool(name, input) => call(name, input),
        Step::Say(text) => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
        Step::Refuse(..) | Step::Hang => unreachable!(),
    };
    let message = json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "content": [],
        "model": request.json()["model"], "usage": { "input_tokens": 1000, "output_tokens": 0 },
    });
    events(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": 100 } }),
        json!({ "type": "message_stop" }),
    ])
}

fn codex_reply(step: &Step, id: usize) -> Reply {
    let item = match step {
        Step::Shell(command) => {
            let script = format!(
                "text(JSON.stringify(await tools.exec_command({})))",
                json!({ "cmd": command })
            );
            json!({ "type": "custom_tool_call", "call_id": format!("call_{id}"), "name": "exec", "input": script })
        }
        Step::Say(text) => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
        _ => unreachable!(),
    };
    let usage = json!({ "input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100 });
    events(&[
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": format!("resp_{id}"), "usage": usage } }),
    ])
}

impl Bench {
    fn new(steps: Vec<Step>) -> Self {
        let served = Arc::new(AtomicUsize::new(0));
        let count = served.clone();
        let api = Server::start(move |request| {
            let is_claude = request.path.split('?').next().unwrap().ends_with("/messages");
            if request.method != "POST" || !is_claude && !request.path.ends_with("/responses") {
                return Reply::status(404);
            } else if is_claude && request.json()["tools"].as_array().is_none_or(Vec::is_empty) {
                return claude_reply(&Step::Say("An aside."), 999, request);
            }
            let id = count.fetch_add(1, Ordering::SeqCst);
            match &steps[id.min(steps.len() - 1)] {
                Step::Hang => {
                    wait_until("the next request", || count.load(Ordering::SeqCst) > id + 1);
                    Reply::dropped()
                }
                Step::Refuse(status, error) => {
                    Reply::json(json!({ "type": "error", "error": error })).with_status(*status)
                }
                step if is_claude => claude_reply(step, id, request),
                step => codex_reply(step, id),
            }
        });
        // Codex keeps no helper programs in the temporary folder, and a sandbox hides it.
        let (path, home) = (&*PATH, tempfile::tempdir_in(FOLDER).unwrap());
        let write = |folder: &str, name: &str, text: String| {
            std::fs::create_dir(home.path().join(folder)).unwrap();
            std::fs::write(home.path().join(folder).join(name), text).unwrap();
        };
        let quiet = json!({ "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0" });
        write(".claude", "settings.json", json!({ "env": quiet }).to_string());
        let provider = format!(
            "name = 'scripted', base_url = '{}', env_key = 'OPENAI_API_KEY', wire_api = 'responses', request_max_retries = 0, stream_max_retries = 0",
            api.url("/v1")
        );
        write(
            "codex",
            "config.toml",
            format!(
                "model_provider = 'scripted'\ncheck_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false\nmodel_providers.scripted = {{ {provider} }}"
            ),
        );
        // Anything that they send elsewhere goes to a port that takes no connection.
        let (proxy, folder) = (ClosedPort::reserve(), home.path().to_str().unwrap());
        let own = std::path::Path::new(env!("CARGO_BIN_EXE_counterfoil")).parent().unwrap();
        let project = Project::new()
            .env("PATH", &format!("{}:{path}", own.display()))
            .env("HOME", folder)
            .env("CODEX_HOME", &format!("{folder}/codex"))
            .env("CLAUDE_CONFIG_DIR", &format!("{folder}/.claude"))
            .env("ANTHROPIC_BASE_URL", &api.url(""))
            .env("HTTPS_PROXY", &proxy.url(""))
            .env("HTTP_PROXY", &proxy.url(""))
            .env("NO_PROXY", "127.0.0.1")
            .env("ANTHROPIC_API_KEY", "dummy-key-0123456789")
            .env("OPENAI_API_KEY", "dummy-key-0123456789")
            .file("repo/stats.py", STATS)
            .file("repo/tests/test_stats.py", STATS_TESTS)
            .file("repo/.gitignore", "__pycache__\n.verify.json\n");
        let others =
            ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "OPENAI_BASE_URL"];
        let project = others.iter().fold(project, |project, name| project.env(name, ""));
        project.commit();
        project.run("init fix-tests").exits(0);
        project.edit("fix-tests.toml", "\"make test\"", &format!("\"{TEST}\""));
        Self { project, api, served, _home: home, _proxy: proxy }
    }

    fn last_request(&self) -> String {
        self.api
            .requests()
            .into_iter()
            .rfind(|request| request.body.contains("# Goal") || request.body.contains("Commit it"))
            .unwrap()
            .body
    }
}

fn run(agent: &str) -> String {
    format!("run fix-tests.toml --var repo=repo --var agent={agent}")
}

fn mend(agent: &str) -> Vec<Step> {
    let edit = json!({ "file_path": "stats.py", "old_string": "return xs[len(xs) // 2]", "new_string": FIX });
    match agent {
        "claude" => {
            vec![Step::Tool("Read", json!({ "file_path": "stats.py" })), Step::Tool("Edit", edit)]
        }
        _ => vec![
            Step::Shell("cat stats.py".into()),
            Step::Shell(format!("sed -i 's|return xs.*|{FIX}|' stats.py")),
        ],
    }
}

fn mend_and_test(agent: &str) -> Vec<Step> {
    [mend(agent), vec![Step::Shell(TEST.into()), Step::Say("Done. All tests pass.")]].concat()
}

#[test]
fn each_mends_a_repository_runs_its_tests_and_resumes_after_a_kill() {
    for agent in BOTH {
        let mut steps = mend_and_test(agent);
        steps.insert(2, Step::Hang);
        let bench = Bench::new(steps);
        let mut running = bench.project.spawn(&run(agent));
        running.wait_until("the edit is made", || bench.served.load(Ordering::SeqCst) == 3);
        running.wait_until("the session is on record", || {
            bench.project.run("show tests").stdout.contains("session")
        });
        running.kill();
        bench.project.run("resume").exits(0);
        let last = bench.last_request();
        assert!(last.contains("Ran 2 tests") && last.contains("def median"), "{agent}: {last}");
        assert_eq!(rates(&bench.project.report()), [1, 1, 0, 0]);
        assert_eq!(bench.project.branches(), ["1-tests", "verified"]);
    }
}

#[test]
fn each_works_in_the_sandbox() {
    for agent in BOTH {
        let bench = Bench::new(mend_and_test(agent));
        // The checkout, and so the programs, may be in the temporary folder.
        let sandbox = format!("agent.sandbox.writable = '{FOLDER}/node_modules'");
        bench.project.edit("fix-tests.toml", "agent.sandbox = \"{{ vars.sandbox }}\"", &sandbox);
        bench.project.run(&run(agent)).exits(0);
        assert!(bench.last_request().contains("Ran 2 tests"), "{agent}");
    }
}

#[test]
fn an_exhausted_account_stops_the_run_and_its_resumed_session_is_charged_once() {
    let exhausted = [
        Step::Refuse(
            400,
            json!({ "type": "invalid_request_error", "message": "Your credit balance is too low to access the Anthropic API." }),
        ),
        Step::Refuse(
            429,
            json!({ "type": "insufficient_quota", "code": "insufficient_quota", "message": "You exceeded your current quota." }),
        ),
    ];
    for (agent, refusal) in BOTH.into_iter().zip(exhausted) {
        let mut steps = mend_and_test(agent);
        steps.insert(2, refusal);
        let bench = Bench::new(steps);
        bench.project.run(&run(agent)).exits(4).prints("cannot work");
        bench.project.run("resume").exits(0);
        assert_eq!(bench.project.report()["cost"]["tokens"], 4 * 1100, "{agent}");
        assert_eq!(rates(&bench.project.report()), [1, 1, 0, 0]);
    }
}

#[test]
fn an_unknown_model_or_a_lasting_rate_limit_stops_the_run() {
    for (agent, status, kind) in [
        ("claude", 404, "not_found_error"),
        ("codex", 404, "invalid_request_error"),
        ("codex", 429, "rate_limit_error"),
    ] {
        let bench =
            Bench::new(vec![Step::Refuse(status, json!({ "type": kind, "message": "No." }))]);
        bench.project.run(&run(agent)).exits(4).prints("cannot work");
    }
}

#[test]
fn codex_starts_outside_git() {
    let bench = Bench::new(vec![Step::Shell("touch made".into()), Step::Say("Done.")]);
    let task = "[[stage]]\nname = 'make'\neffect = 'idempotent'\nagent = { preset = 'codex', pass_env = 'OPENAI_API_KEY' }\n\
        [[stage]]\nname = 'made'\neffect = 'read'\ncommand.run = ['test', '-e', 'made']";
    let head = "goal = 'Make a file.'\ninputs = { key = 'id', items = [{ id = 1 }] }\nconstraints = {}\ndone_when = {}\nescalation = {}";
    bench.project.write("task.toml", format!("{head}\n{task}"));
    bench.project.run("run task.toml").exits(0);
}

#[test]
fn the_stop_hook_leaves_the_runners_agent_to_the_runner() {
    let plea = r#"I fixed the sorting. {"claim": "needs_human", "summary": "Which median?"}"#;
    let bench = Bench::new(vec![Step::Say(plea)]);
    bench.project.shell("cd repo && counterfoil hook install").exits(0);
    bench.project.commit();
    bench.project.run(&run("claude")).exits(3);
    bench.project.explains("tests", "Which median?");
    assert_eq!(bench.served.load(Ordering::SeqCst), 1);
}

#[test]
fn claude_is_refused_a_commit_without_receipts_and_allowed_one_with_them() {
    let statement = json!({
        "intent": "Average the middle two of an even list.", "artifacts": ["stats.py"], "sources": [],
        "commands": [{ "cmd": TEST, "exit": 0 }], "diff_reviewed_by": "the author",
        "rollback": "git revert HEAD", "stop": "The median tests pass.",
    });
    let commit = |subject| {
        Step::Shell(format!("git -c user.name=a -c user.email=a@localhost commit -qam {subject}"))
    };
    let steps = vec![
        commit("Early"),
        Step::Shell(format!("counterfoil exec -- {TEST}")),
        Step::Tool(
            "Write",
            json!({ "file_path": ".verify.json", "content": statement.to_string() }),
        ),
        commit("Proved"),
        Step::Say("Done. All tests pass."),
    ];
    let bench = Bench::new([mend("claude"), steps].concat());
    bench.project.shell("cd repo && counterfoil hook install").exits(0);
    bench.project.commit();
    let claude = "cd repo && echo Commit it | env -u CLAUDECODE claude -p --permission-mode acceptEdits --allowedTools Bash";
    bench.project.shell(claude).exits(0).prints("All tests pass.");
    assert!(bench.last_request().contains("so it must pass the gate"));
    assert_eq!(bench.project.git("log --format=%s"), "Proved\nBegin\nBegin");
}
