//! What becomes of an `llm` stage's answer when a person decides about its item.

use serde_json::json;

use super::api::{Api, say};
use crate::support::{Project, Server, cells, outcomes};

const ASK: &str = r#"
    escalation.attempts = 1
    done_when = { rung = "self-report", output.reply = "ask.json.reply" }
    [[stage]]
    name = "ask"
    llm = { model = "m", prompt = "Answer ticket {{ item.id }}." }
    checks.has_text = "ask.json.reply != ''"
"#;
const SEND: &str = r#"
    [[stage]]
    name = "send"
    effect = "once"
    autonomy = "draft"
    command.run = ["sh", "-c", 'echo "$0" >> sent', "{{ ask.json.reply }}"]
    [[stage]]
    name = "outbox"
    effect = "read"
    command.run = ["cat", "sent"]
    checks.has_it = "outbox.stdout.contains(ask.json.reply)"
"#;

/// A model that words each answer differently.
fn start(task: &str) -> (Server, Project) {
    let model = Api::OpenAi.serve(|it| say(json!({ "reply": format!("wording {}", it.nth) })));
    let project = Api::OpenAi.project(&model, task);
    (model, project)
}

#[test]
fn the_draft_that_was_approved_is_sent() {
    for (decisions, sent, calls) in [
        (&["review approve 1"][..], "wording 1", 1),
        (&["review approve 1 --set ask.json.reply=mine"], "mine", 1),
        (&["review retry 1", "review approve 1"], "wording 2", 2),
    ] {
        let (model, project) = start(&format!("{ASK}{SEND}"));
        project.run("run task.toml").exits(3);
        for decision in decisions {
            project.run(decision).exits(0);
            project.run("resume");
        }
        assert_eq!(cells(&project.rows(), &["status", "reply"]), [format!("VERIFIED {sent}")]);
        assert_eq!((project.read("sent").trim(), model.requests().len()), (sent, calls));
        project.run("fsck").exits(0);
    }
}

#[test]
fn an_answer_to_another_prompt_is_not_kept() {
    let read =
        "[[stage]]\nname = 'ticket'\neffect = 'read'\ncommand.run = ['cat', 'ticket']\n[[stage]]";
    let ask = ASK.replace("[[stage]]", read).replace("item.id", "ticket.stdout");
    let (model, project) = start(&format!("{ask}{SEND}"));
    project.write("ticket", "Where is my order?");
    project.run("run task.toml").exits(3);
    project.run("review approve 1").exits(0);
    project.write("ticket", "It has come.");
    project.run("resume").exits(3).prints("lapsed");
    assert_eq!((project.has("sent"), model.requests().len()), (false, 2));
}

#[test]
fn an_overruled_rule_reads_the_same_answer() {
    let rule = r#"escalation.when.risky = "ask.json.reply.contains('wording')""#;
    let (model, project) = start(&format!("{rule}{ASK}{}", SEND.replace("draft", "execute")));
    project.run("run task.toml").exits(3);
    project.run("review overrule 1").exits(0);
    project.run("resume").exits(0);
    assert_eq!((project.read("sent").trim(), model.requests().len()), ("wording 1", 1));
}

#[test]
fn a_retry_goes_past_an_answer_that_was_not_the_cause() {
    let second = "[[stage]]\nname = 'again'\nllm = { model = 'm', prompt = '{{ ask.json.reply }}' }
        checks.has_text = 'size(again.text) > 0'";
    let (model, project) = start(&format!("constraints.budget.item.turns = 1{ASK}{second}"));
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["budget"]);
    project.run("retry").exits(0);
    assert_eq!(model.requests().len(), 2);

    let read = "[[stage]]\nname = 'other'\neffect = 'read'\ncommand.run = ['cat', 'other']
        checks.is_up = 'other.exit == 0'";
    let (model, project) = start(&format!("{ASK}{read}"));
    project.run("run task.toml").exits(3);
    project.run("retry").exits(3);
    assert_eq!(model.requests().len(), 1);
    project.write("other", "");
    project.run("retry --from ask").exits(0);
    assert_eq!(cells(&project.rows(), &["reply"]), ["wording 2"]);
}

#[test]
fn a_retry_asks_again_if_an_output_or_a_later_rule_stopped_on_the_answer() {
    let read = "[[stage]]\nname = 'other'\neffect = 'read'\ncommand.run = ['true']";
    let rule = "escalation.when.first = \"other.exit == 0 && ask.json.reply == 'wording 1'\"";
    let output = "\"{'wording 2': 2}[ask.json.reply]\" }";
    for task in [format!("{rule}{ASK}{read}"), ASK.replace("\"ask.json.reply\" }", output)] {
        let (model, project) = start(&task);
        project.run("run task.toml").exits(3);
        project.run("retry").exits(0);
        assert_eq!(model.requests().len(), 2);
    }
}

#[test]
fn a_new_answer_does_not_replace_a_correction() {
    let (_model, project) = start(ASK);
    project.run("run task.toml -r first").exits(0);
    project.run("review accept 1 --set reply=mine").exits(0);
    for again in ["run task.toml --from first", "run task.toml"] {
        project.run(again).exits(3).prints(r#"gave reply "mine""#);
    }
    project.run("review accept 1").exits(0);
    project.run("run task.toml").exits(0);
}

#[test]
fn the_cost_of_a_run_includes_that_of_finally() {
    let finally = "[[finally]]\nname = 'sum'\nllm = { model = 'm', prompt = '{{ items }}' }";
    let (_model, project) = start(&format!("{ASK}{finally}"));
    project.run("run task.toml");
    assert_eq!(project.report()["cost"]["turns"], 2);
}
