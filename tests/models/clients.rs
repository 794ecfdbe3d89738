//! The documented errors, limits and stop reasons of both APIs.

use serde_json::json;

use super::api::{Api, BOTH, KEY, Turn, answer, error};
use crate::support::{Project, Reply, Request, Server, column, outcomes};

pub const JUDGED: &str = r#"
done_when.rung = "model"
[[stage]]
name = "review"
judge = { model = "m", question = "Is the letter polite?", show.letter = "'Dear Sir, thank you.'" }
"#;

fn judged(
    api: Api,
    script: impl Fn(&Request) -> Turn + Send + Sync + 'static,
) -> (Server, Project) {
    let model = api.serve(script);
    let project = api.project(&model, JUDGED);
    (model, project)
}

#[test]
fn passing_errors_are_tried_again_and_only_the_answer_is_paid_for() {
    for api in BOTH {
        let (model, project) = judged(api, |request| match request.nth {
            1 => Turn::Raw(
                error(429, json!({ "type": "rate_limit_error" })).header("retry-after", "1"),
            ),
            2 => Turn::Raw(error(529, json!({ "type": "overloaded_error" }))),
            3 => Turn::Raw(Reply::dropped()),
            4 => Turn::Raw(Reply::html("<h1>A proxy's page</h1>")),
            _ => answer("yes", "thank you"),
        });
        project
            .run("run task.toml")
            .exits(0)
            .prints("$0.0045 and 1100 tokens for each verified item");
        let requests = model.requests();
        assert_eq!(requests.len(), 5);
        assert!(
            (requests[1].at - requests[0].at).as_millis() >= 1000,
            "Retry-After was not heeded"
        );
        assert_eq!(project.report()["cost"]["usd_per_verified"], "0.0045");
        assert_eq!(project.report()["rates"]["first_pass"]["count"], 1);
    }
}

#[test]
fn an_error_that_outlasts_its_retries_is_unclear() {
    for api in BOTH {
        let (model, project) =
            judged(api, |_| Turn::Raw(error(500, json!({ "message": "It broke." }))));
        project.run("run task.toml").exits(3).prints("It broke.");
        assert_eq!(
            (outcomes(&project.rows()), model.requests().len()),
            (vec!["unclear".to_owned()], 5)
        );
    }
}

#[test]
fn a_rejected_request_is_not_repeated() {
    for (api, status) in [(Api::Anthropic, 413), (Api::OpenAi, 400)] {
        let (model, project) =
            judged(api, move |_| Turn::Raw(error(status, json!({ "message": "Too long." }))));
        project.run("run task.toml").exits(3);
        assert_eq!(
            (outcomes(&project.rows()), model.requests().len()),
            (vec!["unclear".to_owned()], 1)
        );
    }
}

#[test]
fn an_exhausted_account_or_a_bad_key_stops_the_run_and_is_never_retried() {
    let cases = [
        (
            Api::Anthropic,
            429,
            json!({ "type": "rate_limit_error", "details": { "error_code": "enforced_spend_limit_reached" } }),
        ),
        (
            Api::Anthropic,
            400,
            json!({ "message": "You have reached your specified API usage limits." }),
        ),
        (
            Api::OpenAi,
            429,
            json!({ "type": "insufficient_quota", "code": "credit_balance_exhausted" }),
        ),
        (Api::OpenAi, 401, json!({ "message": format!("Incorrect API key: {KEY}") })),
    ];
    for (api, status, body) in cases {
        let (model, project) = judged(api, move |request| match request.nth {
            1 => Turn::Raw(error(status, body.clone())),
            _ => answer("yes", "thank you"),
        });
        let stopped = project.run("run task.toml").exits(4).prints("Stopped, because");
        assert!(!stopped.stdout.contains(KEY));
        assert_eq!(
            (outcomes(&project.rows()), model.requests().len()),
            (vec!["PENDING".to_owned()], 1)
        );
        project.run("resume").exits(0);
        assert_eq!(column(&project.rows(), "attempts"), ["1"]);
    }
}

#[test]
fn a_sound_answer_counts_for_nothing_after_a_bad_stop_reason() {
    let stops = [
        ("max_tokens", "length"),
        ("refusal", "content_filter"),
        ("model_context_window_exceeded", "length"),
        ("pause_turn", "something_new"),
    ];
    for api in BOTH {
        let (_model, project) = judged(api, move |request| {
            let (anthropic, openai) = stops[request.nth - 1];
            Turn::Stop(
                json!({ "answer": "yes", "quote": "thank you" }).to_string(),
                anthropic,
                openai,
            )
        });
        let project = project.items(stops.len());
        project.run("run task.toml").exits(3);
        assert_eq!(outcomes(&project.rows()), ["unclear"; 4]);
    }
}

#[test]
fn a_missing_key_stops_the_run_at_its_start() {
    let (model, project) = judged(Api::Anthropic, |_| answer("yes", "thank you"));
    project.env("MODEL_KEY", "").run("run task.toml").exits(2).logs("MODEL_KEY");
    assert_eq!(model.connections(), 0);
}

#[test]
fn the_makers_key_goes_to_no_other_address_unasked() {
    let model = Server::start(|_| error(401, json!({ "message": "No key." })));
    let task = format!(
        "models.m = {{ api = 'openai', name = 'x', url = '{}' }}\n{JUDGED}",
        model.url("/v1")
    );
    Project::completing(&task).env("OPENAI_API_KEY", KEY).run("run task.toml").exits(4);
    let request = &model.requests()[0];
    assert_eq!(
        (request.path.as_str(), request.header("authorization")),
        ("/v1/chat/completions", "")
    );
}

#[test]
fn a_redirect_is_not_followed_with_the_key() {
    let elsewhere = Server::start(|_| Reply::status(200));
    let target = elsewhere.url("/v1/messages");
    let (_model, project) =
        judged(Api::Anthropic, move |_| Turn::Raw(Reply::redirect(&target).with_status(307)));
    project.run("run task.toml").exits(4);
    assert_eq!(elsewhere.connections(), 0);
}
