//! A model's opinion of whether the intent is what was asked.

use serde_json::json;

use super::journal::GateJournal;
use crate::credentials::Mask;
use crate::engine::{Reason, Status};
use crate::error::Error;
use crate::task::Task;
use crate::value::Value;

const TASK: &str = r#"
name = "intent"
goal = "Compare a restated intent with the request that it came from."
vars = { request = "", intent = "" }
inputs = { key = "id", items = [{ id = "intent" }] }
constraints.timeout = "40s"
escalation.attempts = 1

[[stage]]
name = "opinion"
judge.model = "judge"
judge.question = "Does the intent restate what the request asks for, with nothing that matters added, dropped or changed?"
judge.show = { request = "vars.request", intent = "vars.intent" }

[done_when]
rung = "model"

[models.judge]
"#;

/// A note that the judge agrees, or else the problem. A judge that gives no answer does not agree.
pub async fn compare(
    journal: &GateJournal,
    model: &Value,
    request: &str,
    intent: &str,
) -> Result<Result<String, String>, Error> {
    let keys = ["api", "name", "url", "key_env"].into_iter();
    // A string in JSON is one in TOML too.
    let lines = keys.filter_map(|key| Some(format!("{key} = {}\n", json!(model.get(key)?))));
    let [request, intent] = [request, intent].map(|text| Mask::new().apply(text.as_bytes()));
    let text = format!("{TASK}{}", lines.collect::<String>());
    let task = Task::parse(&text, &[("request", &request), ("intent", &intent)])?;
    let (run, result) = journal.finish(journal.runner(), task).await?;
    let detail = result.detail.unwrap_or_default();
    Ok(match (result.status, result.reason) {
        (Status::Verified, _) => {
            Ok(format!("The judge, a model, finds that the intent matches it ({run})."))
        }
        (_, Some(Reason::AttemptsExhausted)) => Err(format!(
            "The judge finds that the intent is not what was asked ({run}). {detail} \
             Read the request again, and make the work and the intent match it."
        )),
        _ => Err(format!(
            "The judge gave no clear answer ({run}). {detail} Try again, or tell the user."
        )),
    })
}
