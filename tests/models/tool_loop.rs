//! A model that works with the tools that it is granted, and no others.

use serde_json::json;

use super::api::{Api, BOTH, KEY, Turn, call, error, last_message, say, turns_taken};
use crate::support::{Gate, Reply, Server, column, outcomes, page, rates};

fn research(site: &Server, head: &str, tools: &str) -> String {
    format!(
        r#"
constraints.domains = "{}"
done_when = {{ output.answer = "ask.output", checks.right = "ask.output == source.text" }}
{head}
[tools.count]
description = "Count the lines that match."
parameters.word = "What to look for"
effect = "read"
command.run = ["grep", "-c", "{{{{ args.word }}}}", "items.csv"]
[[stage]]
name = "ask"
effect = "read"
agent = {{ model = "m", tools = {tools}, instructions = "Find the answer." }}
[[stage]]
name = "source"
http.url = "{}"
"#,
        site.host(),
        site.url("/source")
    )
}

fn site() -> Server {
    Server::start(|request| match request.path.as_str() {
        "/home" => Reply::html(page("Home", "<a href='/deep'>Details</a> <button>Buy</button>")),
        "/deep" => Reply::html(page("Deep", "<p>It is 42.</p>")),
        _ => Reply::text("42"),
    })
}

fn done(output: &str) -> Turn {
    say(format!("Here it is.\n{}", json!({ "claim": "done", "output": output })))
}

#[test]
fn a_model_uses_its_tools_and_the_runner_checks_its_answer() {
    for api in BOTH {
        let site = site();
        let url = site.url("/fact");
        let model = api.serve(move |request| match turns_taken(request) {
            0 => Turn::Call(vec![
                ("http_get", json!({ "url": url })),
                ("count", json!({ "word": "id" })),
            ]),
            _ => done("42"),
        });
        let project = api.project(&model, &research(&site, "", "['http', 'count']"));
        project.run("run task.toml").exits(0);
        let requests = model.requests();
        assert_eq!(requests[0].json()["tools"].as_array().unwrap().len(), 2);
        assert!(requests[1].body.contains("text: 42") && requests[1].body.contains("stdout: 1"));
        assert_eq!(requests[1].body.contains("\"signature\""), api == Api::Anthropic);
        assert_eq!(
            (column(&project.rows(), "answer"), &project.report()["cost"]["usd"]),
            (vec!["42".to_owned()], &json!("0.009"))
        );
        project.run("show 1").prints("count {\"word\":\"id\"}").prints("by the model small");
        project.run("fsck").exits(0);
    }
}

#[test]
fn a_wrong_answer_is_a_false_success_and_is_repaired_from_the_feedback() {
    let site = site();
    let model = Api::OpenAi.serve(|request| {
        done(if request.body.contains("The check right failed") { "42" } else { "41" })
    });
    let project = Api::OpenAi.project(&model, &research(&site, "", "[]"));
    project.run("run task.toml").exits(0);
    assert_eq!(rates(&project.report()), [0, 1, 1, 0]);
}

#[test]
fn a_call_that_is_not_allowed_is_answered_and_not_made() {
    let site = site();
    let url = site.url("/fact");
    let model = Api::OpenAi.serve(move |request| match turns_taken(request) {
        0 => call("http_get", json!({ "url": url })),
        1 => call("count", json!("{not json")),
        2 => call("count", json!({ "word": "id", "file": "/etc/passwd" })),
        3 => call("count", json!({ "word": "--version" })),
        _ => done("42"),
    });
    Api::OpenAi.project(&model, &research(&site, "", "['count']")).run("run task.toml").exits(0);
    let told: Vec<String> = model.requests()[1..].iter().map(last_message).collect();
    for (told, words) in
        told.iter().zip(["no tool", "not JSON", "do not fit", "may not begin with a dash"])
    {
        assert!(told.contains(words), "{told}");
    }
    assert_eq!((told.len(), site.count("/fact")), (4, 0));
}

#[test]
fn a_request_outside_the_domains_goes_to_a_person() {
    let (site, outside) = (site(), site());
    let url = outside.url("/fact");
    let model = Api::Anthropic.serve(move |request| {
        if turns_taken(request) == 0 { call("http_get", json!({ "url": url })) } else { done("42") }
    });
    let project = Api::Anthropic.project(&model, &research(&site, "", "['http']"));
    project.run("run task.toml").exits(3);
    assert_eq!(
        (outcomes(&project.rows()), outside.connections()),
        (vec!["constraint".to_owned()], 0)
    );
}

#[test]
fn the_browser_keeps_its_page_between_turns_and_its_guards() {
    let site = site();
    let url = site.url("/home");
    let model = Api::Anthropic.serve(move |request| {
        match (turns_taken(request), request.body.contains("\\\"id\\\": \\\"2")) {
            (0, _) => call("browser_open", json!({ "url": url })),
            (1, true) => call("browser_click", json!({ "name": "Buy" })),
            (1, _) => call("browser_links", json!({})),
            (2, _) if last_message(request).contains("Details") => {
                call("browser_click", json!({ "name": "Details" }))
            }
            _ => done(if last_message(request).contains("It is 42.") { "42" } else { "lost" }),
        }
    });
    let project = Api::Anthropic
        .project(
            &model,
            &research(&site, "constraints.forbid = 'Buy'", "['browser'], columns = 'id'"),
        )
        .items(2);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "constraint"]);
}

#[test]
fn a_crash_does_not_pay_twice_for_a_finished_call() {
    for api in BOTH {
        let (site, never) = (site(), Gate::default());
        let url = site.url("/fact");
        let model = api.serve(move |request| match (turns_taken(request), request.nth) {
            (0 | 1, _) => call("http_get", json!({ "url": url })),
            (_, 3) => {
                never.wait();
                done("never")
            }
            _ => done("42"),
        });
        let project = api.project(
            &model,
            &research(&site, "", "['http']")
                .replace("effect = \"read\"\nagent", "effect = 'once'\nagent"),
        );
        let mut run = project.spawn("run task.toml");
        run.wait_until("the third call", || model.requests().len() == 3);
        run.kill();
        project.run("resume").exits(0);
        let requests = model.requests();
        assert_eq!((requests.len(), site.count("/fact")), (4, 2));
        assert_eq!(requests[2].body, requests[3].body);
        assert_eq!(
            (rates(&project.report()), &project.report()["cost"]["turns"]),
            ([1, 1, 0, 0], &json!(3))
        );
    }
}

fn three_turns(site: &Server) -> Server {
    let url = site.url("/fact");
    Api::OpenAi.serve(move |request| {
        if turns_taken(request) < 2 { call("http_get", json!({ "url": url })) } else { done("42") }
    })
}

#[test]
fn a_runs_budget_stops_it_until_that_is_raised() {
    for (limit, raised) in
        [("turns = 4", "turns=6"), ("tokens = 4400", "tokens="), ("usd = 0.018", "usd=1")]
    {
        let site = site();
        let model = three_turns(&site);
        let head = format!("constraints.budget.run.{limit}\nconstraints.concurrency = 1");
        let project = Api::OpenAi.project(&model, &research(&site, &head, "['http']")).items(2);
        project.run("run task.toml").exits(4).prints("the run's budget");
        project.run("resume").exits(4);
        assert_eq!(
            (outcomes(&project.rows()).join(" "), model.requests().len()),
            ("VERIFIED PENDING".to_owned(), 4)
        );
        project.run(&format!("resume --budget {raised}")).exits(0);
        assert_eq!(model.requests().len(), 6);
    }
}

#[test]
fn an_items_budget_hands_it_over_and_a_retry_goes_on_from_there() {
    let site = site();
    let model = three_turns(&site);
    let project = Api::OpenAi
        .project(&model, &research(&site, "constraints.budget.item.turns = 2", "['http']"));
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["budget"]);
    project.run("retry").exits(0);
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_model_that_never_ends_is_stopped_with_no_budget_set() {
    let site = site();
    let model = Api::Anthropic.serve(|_| Turn::Stop("Thinking.".to_owned(), "pause_turn", ""));
    let project = Api::Anthropic.project(&model, &research(&site, "", "[]"));
    project.run("run task.toml").exits(3);
    assert_eq!(
        (outcomes(&project.rows()), model.requests().len()),
        (vec!["budget".to_owned()], 50)
    );
}

#[test]
fn a_reply_that_was_cut_off_or_refused_is_no_claim_of_success() {
    let claim = json!({ "claim": "done", "output": "42" }).to_string();
    for (anthropic, openai, outcome) in
        [("max_tokens", "length", "no_progress"), ("refusal", "content_filter", "handed_over")]
    {
        for api in BOTH {
            let (site, claim) = (site(), claim.clone());
            let model = api.serve(move |_| Turn::Stop(claim.clone(), anthropic, openai));
            let project = api.project(&model, &research(&site, "", "[]"));
            project.run("run task.toml").exits(3);
            assert_eq!(
                (outcomes(&project.rows()), rates(&project.report())),
                (vec![outcome.to_owned()], [0, 0, 0, 1])
            );
        }
    }
}

#[test]
fn an_outage_costs_an_attempt_and_keeps_the_conversation() {
    let site = site();
    let url = site.url("/fact");
    let model = Api::OpenAi.serve(move |request| match request.nth {
        1 => call("http_get", json!({ "url": url })),
        2..=6 => Turn::Raw(error(503, json!({ "message": "Busy." }))),
        _ => done("42"),
    });
    let project = Api::OpenAi.project(&model, &research(&site, "", "['http']"));
    project.run("run task.toml").exits(0);
    assert_eq!((turns_taken(&model.requests()[6]), site.count("/fact")), (1, 1));
}

#[test]
fn no_secret_that_a_tool_sees_reaches_the_model() {
    let (site, tool) = (
        site(),
        "[tools.env]\ndescription = 'Look.'\neffect = 'read'\ncommand.run = ['printenv', 'MODEL_KEY', 'TOKEN']",
    );
    let model = Api::OpenAi.serve(|request| {
        if turns_taken(request) == 0 { call("env", json!({})) } else { done("42") }
    });
    let task = research(&site, &format!("constraints.secrets = ['TOKEN']\n{tool}"), "['env']");
    Api::OpenAi.project(&model, &task).env("TOKEN", "hunter2hunter2").run("run task.toml").exits(0);
    let told = last_message(&model.requests()[1]);
    assert!(
        told.contains("[secret TOKEN]") && !told.contains("hunter2") && !told.contains(KEY),
        "{told}"
    );
}
