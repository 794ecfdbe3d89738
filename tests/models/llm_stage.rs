//! The `llm` stage.

use serde_json::json;

use super::api::{Api, BOTH, Turn, error, last_message, say};
use crate::support::{Reply, cells, column, findings, outcomes, rates};

const TASK: &str = r#"
    escalation.attempts = 1
    done_when.output.total = "fields.json.total"
    [[stage]]
    name = "fields"
    llm = { model = "m", system = "Read the total.", prompt = "{{ item.text }}", schema = "fields.json" }
    checks.is_in_the_text = "item.text.contains(string(fields.json.total))"
"#;
const SCHEMA: &str = r#"{ "type": "object", "required": ["total"], "properties": { "total": { "type": "integer", "minimum": 1 } } }"#;

fn documents(count: usize) -> String {
    let rows =
        (1..=count).map(|id| format!("{id},Total {},hidden-label-{id},{}\n", 100 + id, 100 + id));
    format!("id,text,label,total\n{}", rows.collect::<String>())
}

fn total_asked_for(request: &crate::support::Request) -> usize {
    last_message(request).split("Total ").nth(1).unwrap()[..3].parse().unwrap()
}

#[test]
fn of_fifty_documents_only_the_five_that_failed_are_asked_again_under_a_mended_prompt() {
    for api in BOTH {
        let server = api.serve(|request| {
            let (total, is_mended) = (total_asked_for(request), request.body.contains("exactly"));
            say(json!({ "total": if total % 10 == 0 && !is_mended { 7777 } else { total } }))
        });
        let project =
            api.project(&server, TASK).file("items.csv", documents(50)).file("fields.json", SCHEMA);
        project.run("run task.toml -r one").exits(3).prints("45 of 50 verified");
        assert_eq!(rates(&project.report()), [45, 45, 5, 5]);
        project.edit("task.toml", "the total.", "the total exactly.");
        project.run("run task.toml --from one -r two").exits(0).prints("$0.02");
        assert_eq!(server.requests().len(), 55);
        let rows = project.rows();
        assert_eq!(column(&rows, "total"), column(&rows, "input_total"));
        assert_eq!(
            cells(&rows[8..10], &["status", "carried_from"]),
            ["VERIFIED one", "VERIFIED null"]
        );
        let (diff, score) =
            (project.json("diff one two"), project.json("score --answers items.csv"));
        assert_eq!((&diff["carried"], &diff["totals"]["recovered"]), (&json!(45), &json!(5)));
        assert_eq!((&score["right"], &score["carried"]["right"]), (&json!(5), &json!(45)));
        let sent = &server.requests()[0].body;
        assert!(!sent.contains("hidden-label") && !sent.contains("Serve as a test"), "{sent}");
        assert!(
            sent.contains(r#""additionalProperties":false"#) && !sent.contains(r#""minimum":"#)
        );
        project.run("fsck").exits(0);
    }
}

#[test]
fn an_answer_that_is_malformed_cut_off_or_outside_the_schema_is_never_verified() {
    let server = Api::Anthropic.serve(|request| match total_asked_for(request) {
        101 => say("```json\n{\"total\": 101}\n```"),
        102 => say(json!({ "total": 0 })),
        103 => say("The total is 103."),
        _ => Turn::Stop(r#"{"total": 104}"#.to_owned(), "max_tokens", "length"),
    });
    let project = Api::Anthropic
        .project(&server, TASK)
        .file("items.csv", documents(4))
        .file("fields.json", SCHEMA);
    project.run("run task.toml").exits(3).prints("total does not fit the schema").prints("cut off");
    assert_eq!(
        outcomes(&project.rows()),
        ["VERIFIED", "attempts_exhausted", "attempts_exhausted", "unclear"]
    );
    assert_eq!(
        findings(&project.show("1")),
        ["schema pass self-report", "is_in_the_text pass assertion"]
    );
}

#[test]
fn a_budget_holds_when_replies_are_malformed_or_count_no_tokens() {
    let message = json!({ "content": r#"{"total": 101}"# });
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 1000 });
    for (reply, why, calls) in [
        (json!({ "choices": [{ "message": message }], "usage": usage }), "is spent", 2),
        (
            json!({ "choices": [{ "message": message, "finish_reason": "stop" }] }),
            "does not count",
            1,
        ),
    ] {
        let server = Api::OpenAi.serve(move |_| Turn::Raw(Reply::json(reply.clone())));
        let task = format!("constraints = {{ concurrency = 1, budget.run.usd = 0.01 }}{TASK}");
        let project = Api::OpenAi.project(&server, &task);
        let project = project.file("items.csv", documents(3)).file("fields.json", SCHEMA);
        project.run("run task.toml").exits(4).prints(why);
        assert_eq!(server.requests().len(), calls, "{why}");
    }
}

#[test]
fn only_a_comparison_with_something_else_lifts_an_answer_above_a_self_report() {
    let server = Api::OpenAi.serve(|_| say(json!({ "total": 101 })));
    let read = "[[stage]]\nname = 'ledger'\neffect = 'read'\ncommand.run = ['echo', '101']
        checks.read = 'ledger.exit == 0'\n[[stage]]";
    for (check, exit) in [
        ("fields.json.total == ledger.json", 0),
        ("fields.json.total > 0 && fields.json.total == int(item.total)", 0),
        ("fields.json.total > 0 && ledger.json > 0", 3),
        ("fields.json.total > 0 && item.text != ''", 3),
        ("!(fields.json.total <= 0 || item.text == '')", 3),
        ("[fields.json.total].all(it, it > 0 && ledger.json > 0)", 3),
        ("fields.json.total > 0 ? item.text != '' : false", 3),
        ("!(fields.json.total <= 0 || fields.json.total != ledger.json)", 0),
        ("[fields.json.total].all(it, it > 0 && item.text.contains(string(it)))", 0),
        ("item.text != '' ? fields.json.total == ledger.json : false", 0),
        ("fields.json.total > 0", 2),
        ("ledger.json > 0", 2),
    ] {
        let task = TASK
            .replace("[[stage]]", read)
            .replace("item.text.contains(string(fields.json.total))", check);
        let project = Api::OpenAi
            .project(&server, &task)
            .file("items.csv", documents(1))
            .file("fields.json", SCHEMA);
        assert_eq!(project.run("run task.toml").code, Some(exit), "{check}");
    }
}

#[test]
fn a_spent_budget_and_an_exhausted_account_stop_the_run() {
    let server = Api::OpenAi.serve(|request| match request.nth {
        4 => Turn::Raw(error(429, json!({ "type": "insufficient_quota", "message": "no credit" }))),
        _ => say(json!({ "total": total_asked_for(request) })),
    });
    let project = Api::OpenAi
        .project(&server, TASK)
        .file("items.csv", documents(5))
        .file("fields.json", SCHEMA);
    project
        .run("run task.toml --concurrency 1 --budget turns=2")
        .exits(4)
        .prints("2 turns is spent");
    project.run("resume --concurrency 1 --budget turns=9").exits(4).prints("account is exhausted");
    project.run("resume").exits(0);
    assert_eq!((server.requests().len(), rates(&project.report())), (6, [5, 5, 0, 0]));
}
