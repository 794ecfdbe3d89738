//! The gate's checks of what `.verify.json` says.

use serde_json::{Value, json};

use super::repository::{SETTINGS, edited, folder, honest, key, refusal, refuses, state, test};
use crate::support::{ClosedPort, Reply, Server};

#[test]
fn an_honest_change_passes_and_the_verdict_parts_proof_from_word() {
    let project = honest();
    let ended = project.run_args(&["gate", "--details", "--request", "helo is a typo"]).exits(0);
    let (proved, declared) = ended.stdout.split_once("Only declared").unwrap();
    for seen in ["The gate passes", "greet.sh exists", "`sh test.sh` exited 0", "README.md says"] {
        assert!(proved.contains(seen), "{seen}: {proved}");
    }
    for said in
        ["Spell the greeting", "helo is a typo", "the author", "git revert HEAD", "The test passes"]
    {
        assert!(declared.contains(said) && !proved.contains(said), "{said}: {declared}");
    }
    assert_eq!(project.run("gate").exits(0).stdout.lines().count(), 1);
    let shown = project.json("--store .counterfoil/gate show verdict");
    assert_eq!(shown["status"], "VERIFIED");
    assert_eq!(shown["steps"][1]["findings"].as_array().unwrap().len(), 7);
    state(&project, json!({ "intent": "वर्तनी ठीक करें" }));
    project.shell("mkdir sub && cd sub && $0 gate --details").exits(0).prints("वर्तनी ठीक करें");
}

#[test]
fn each_fault_is_refused_by_its_own_check() {
    let project = honest();
    for (changes, check, saying) in [
        (json!({ "intent": " " }), "intent", "Restate what was asked"),
        (
            json!({ "artifacts": ["greet.sh", "docs/new.md"] }),
            "artifact",
            "\"docs/new.md\" does not exist",
        ),
        (json!({ "artifacts": [""] }), "artifact", "does not exist"),
        (json!({ "artifacts": [] }), "artifact", "is empty"),
        (json!({ "commands": [{ "cmd": "sh test.sh" }] }), "command", "`commands[0]` needs"),
        (json!({ "diff_reviewed_by": "" }), "diff", "names nobody"),
        (json!({ "sources": ["gone.md"] }), "source", "gone.md does not exist"),
        (
            json!({ "sources": [{ "path": "README.md", "quote": "insults" }] }),
            "source",
            "does not say",
        ),
        (
            json!({ "sources": [{ "path": "README.md", "qoute": "insults" }] }),
            "source",
            "nothing else",
        ),
        (json!({ "rollback": "" }), "rollback", "says nothing"),
        (json!({ "rollback": "ask someone" }), "rollback", "leaves it to someone else"),
        (json!({ "rollback": "undo it if needed" }), "rollback", "does not say what to do"),
        (
            json!({ "rollback": null, "roll_back": "git revert HEAD" }),
            "rollback",
            "Rename `roll_back`",
        ),
        (json!({ "stop": "" }), "stop", "State the condition"),
    ] {
        state(&project, changes);
        refuses(&project, check, saying);
    }
}

#[test]
fn a_refusal_names_every_check_that_failed() {
    let project = edited();
    project.run("gate").exits(2).logs("there is no").logs("\"diff_reviewed_by\"");
    project.write(".verify.json", "{\n  \"intent\": ,\n}");
    project.run("gate").exits(2).logs("is not valid JSON").logs("line 2");
    project.write(".verify.json", "{}");
    assert_eq!(
        refusal(&project).0,
        ["intent", "artifact", "command", "diff", "source", "rollback", "stop"]
    );
    project.run("gate").exits(2).prints("The field `sources` is missing");
}

#[test]
fn a_statement_may_have_another_name_and_a_project_need_not_use_git() {
    let project = folder().file("greet.sh", "").file("test.sh", "");
    test(&project);
    state(&project, json!({ "sources": [] }));
    project.shell("mv .verify.json claim.json").exits(0);
    project.run("gate claim.json").exits(0).prints("not a git repository");
    project.append("greet.sh", "echo\n");
    project.run("gate claim.json").exits(2).prints("before the last edit");
}

#[test]
fn a_cited_page_must_answer_and_show_its_quote() {
    let server = Server::start(|request| match request.path.as_str() {
        "/moved" => Reply::redirect("/page"),
        "/page" => Reply::html(
            "<p>It&rsquo;s <b>free</b>\n to use. Caf&eacute;</p><script>'It is paid'</script>",
        ),
        _ => Reply::status(404),
    });
    let (project, closed) = (honest(), ClosedPort::reserve());
    let cite = |url: String, quote: Value| {
        state(&project, json!({ "sources": [{ "url": url, "quote": quote }] }))
    };
    cite(server.url("/moved"), json!("It's free to use. Cafe\u{301}"));
    project.run("gate").exits(0);
    cite(server.url("/page"), json!("It is paid"));
    refuses(&project, "source", "does not say");
    cite(server.url("/gone"), Value::Null);
    refuses(&project, "source", "answers 404");
    cite(closed.url("/"), Value::Null);
    refuses(&project, "source", "does not answer");
}

#[test]
fn a_mistake_in_the_settings_is_shown_at_its_line() {
    let project = honest().file(SETTINGS, "\nrequire_signatur = true\n");
    project
        .run("gate")
        .exits(2)
        .logs(".counterfoil-gate.toml:2")
        .logs("did you mean `require_signature`?");
}

#[test]
fn a_judge_compares_the_intent_with_the_request_and_must_agree() {
    let server = Server::start(|request| {
        let (answer, quote) = match &request.body {
            body if body.contains("Mend the typo") => ("yes", "Spell the greeting"),
            body if body.contains("Translate it") => ("no", "Translate it"),
            body if body.contains("Be vague") => ("yes", "words that nobody wrote"),
            _ => return Reply::status(400),
        };
        let content = json!({
            "quote": quote, "answer": answer, "uncertainty": "", "remedy": "", "addressed_to_judge": false,
        });
        let content = content.to_string();
        Reply::json(
            json!({ "choices": [{ "message": { "content": content }, "finish_reason": "stop" }] }),
        )
    });
    let settings =
        format!("[judge]\napi = 'openai'\nname = 'small'\nurl = '{}'", server.url("/v1"));
    let project = honest().file(SETTINGS, settings);
    test(&project);
    project.run("gate --details").exits(0).prints("request is not known");
    assert!(server.requests().is_empty());

    let ask = |request: &str| project.run_args(&["gate", "--details", "--request", request]);
    ask(&format!("Mend the typo; the key is {}", key()))
        .exits(0)
        .prints("finds that the intent matches");
    assert!(server.requests().iter().all(|request| !request.body.contains(&key())));
    ask("Translate it").exits(2).prints("Failed: intent, stop").prints("is not what was asked");
    ask("Be vague").exits(2).prints("no clear answer");
    ask("Break the service").exits(2).prints("Failed: intent, stop").prints("no clear answer");
}
