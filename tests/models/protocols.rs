//! What today's servers want of a conversation, and what a model is told of its item.

use serde_json::{Value, json};

use super::api::{Api, BOTH, Turn, say};
use crate::support::{Project, Reply, Server};

const TASK: &str = r#"
    done_when.rung = "self-report"
    tools.look = { description = "Look.", effect = "read", command.run = ["echo", "seen"] }
    [[stage]]
    name = "work"
    effect = "read"
    agent = { model = "m", tools = ["look"] }
    checks.answered = "work.summary == 'Done.'""#;

fn openai(server: &Server, path: &str) -> Project {
    let price = "{ input = 2, output = 10, cache_read = 0.5 }";
    let model =
        format!("api = 'openai', name = 'm', url = '{}', price = {price}", server.url(path));
    Project::completing(&format!("models.m = {{ {model} }}\n{TASK}"))
}

#[test]
fn the_responses_api_gets_its_reasoning_back_and_cached_input_has_its_own_price() {
    let reasoning =
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed" });
    let call =
        json!({ "type": "function_call", "call_id": "c1", "name": "look", "arguments": "{}" });
    let first = json!([reasoning, call]);
    let server = Server::start(move |request| {
        let done =
            json!([{ "type": "message", "content": [{ "type": "output_text", "text": "Done." }] }]);
        let usage = json!({ "input_tokens": 1000, "input_tokens_details": { "cached_tokens": 800 }, "output_tokens": 100 });
        Reply::json(
            json!({ "status": "completed", "output": if request.nth == 1 { &first } else { &done }, "usage": usage }),
        )
    });
    let project = openai(&server, "/v1/responses");
    project.run("run task.toml").exits(0);
    let sent = server.requests()[1].json();
    let result = json!({ "type": "function_call_output", "call_id": "c1", "output": sent["input"][3]["output"] });
    assert_eq!(sent["input"].as_array().unwrap()[1..], [reasoning, call, result]);
    assert_eq!(
        [&sent["tools"][0]["name"], &sent["max_output_tokens"]],
        [&json!("look"), &json!(16_000)]
    );
    assert_eq!(project.report()["cost"]["usd"], "0.0036");
}

#[test]
fn a_response_that_was_cut_off_is_no_answer() {
    let server = Server::start(|_| {
        let output =
            json!([{ "type": "message", "content": [{ "type": "output_text", "text": "Done." }] }]);
        Reply::json(
            json!({ "status": "incomplete", "incomplete_details": { "reason": "max_output_tokens" }, "output": output }),
        )
    });
    openai(&server, "/v1/responses").run("run task.toml").exits(3).prints("cut off");
}

#[test]
fn chat_completions_get_their_own_fields_back_at_an_address_with_a_query() {
    let server = Server::start(|request| {
        let call = json!({ "id": "c1", "function": { "name": "look", "arguments": "{}" }, "extra_content": { "signature": "s" } });
        let message = match request.nth {
            1 => json!({ "tool_calls": [call], "reasoning_content": "Hm." }),
            _ => json!({ "content": "Done." }),
        };
        Reply::json(json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }))
    });
    openai(&server, "/deployments/m?api-version=1").run("run task.toml").exits(0);
    let request = &server.requests()[1];
    assert_eq!(request.path, "/deployments/m/chat/completions?api-version=1");
    let reply = &request.json()["messages"][2];
    assert_eq!(
        [&reply["reasoning_content"], &reply["tool_calls"][0]["extra_content"]["signature"]],
        ["Hm.", "s"]
    );
}

#[test]
fn an_anthropic_conversation_is_cached_at_the_caches_prices() {
    let server = Api::Anthropic.serve(|_| {
        let usage = json!({ "input_tokens": 0, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 1000, "output_tokens": 0 });
        let content = json!([{ "type": "text", "text": "Done." }]);
        Turn::Raw(Reply::json(json!({ "content": content, "stop_reason": "end_turn", "usage": usage })))
    });
    let project = Api::Anthropic.project(&server, TASK);
    project.run("run task.toml").exits(0);
    assert_eq!(project.report()["cost"]["usd"], "0.00405");
    project.edit("task.toml", "name = 'small'", "name = 'small', cache = false");
    project.run("run task.toml").exits(0);
    let asked =
        server.requests().into_iter().map(|request| request.json()["cache_control"].clone());
    assert_eq!(Vec::from_iter(asked), [json!({ "type": "ephemeral" }), Value::Null]);
}

#[test]
fn a_model_learns_only_the_columns_that_it_is_meant_to_even_from_a_failed_check() {
    let task = r#"
        [[stage]]
        name = "wanted"
        set.label = "item.gold"
        [[stage]]
        name = "work"
        effect = "read"
        agent = { model = "m", instructions = "Label {{ item.text }}", columns = ["language"] }
        checks = { direct = "work.summary == item.gold", indirect = "work.summary == wanted.label" }
        [[stage]]
        name = "graded"
        effect = "read"
        command.run = ["test", "{{ item.gold }}"]"#;
    for api in BOTH {
        let server = api.serve(|request| say(format!("guess {}", request.nth)));
        let rows = "id,text,language,gold,ssn\n1,a prize,Welsh,GOLD-LABEL,000-00-4242\n";
        let project = api.project(&server, task).file("items.csv", rows);
        project.run("run task.toml").exits(3);
        let sent: String = server.requests().into_iter().map(|request| request.body).collect();
        assert!(
            sent.contains("a prize") && sent.contains("Welsh") && sent.contains("Attempt 1 failed")
        );
        assert!(!sent.contains("GOLD-LABEL") && !sent.contains("4242"), "{sent}");
        project.edit("task.toml", "\"language\"", "\"*\"");
        project.run("run task.toml").exits(3);
        assert!(server.requests().last().unwrap().body.contains("4242"));
    }
}
