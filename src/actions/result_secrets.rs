//! The secrets in the result of a stage that has `secret` or `token`.

use percent_encoding::percent_decode_str;

use super::ItemSession;
use crate::credentials;
use crate::expr::FieldPath;
use crate::secrets::Secrets;
use crate::task::Stage;
use crate::value::Value;

/// Makes the session redact them from now on.
pub fn learn(session: &ItemSession, stage: &Stage, result: &Value) {
    for path in &stage.secret {
        if let Some(secret) = broken_json_with(path, result).or(path.find(result)) {
            let name = format!("{}.{path}", stage.name);
            add_secret(&session.secrets, &name, secret);
            if stage.token.contains(path) {
                add_secret(&session.tokens, &name, secret);
            }
        }
    }
    add_credentials(
        session,
        &format!("{}.json", stage.name),
        result.get("json").unwrap_or(&Value::Null),
    );
}

/// The whole text, if the field is in JSON that cannot be parsed, as when it is cut short.
fn broken_json_with<'v>(path: &FieldPath, result: &'v Value) -> Option<&'v Value> {
    let text = result.get("text").or(result.get("stdout"))?;
    let is_broken = path.starts_with("json") && result.get("json") == Some(&Value::Null);
    let mut lines = text.as_str()?.lines().map(str::trim_start);
    let is_page = text.as_str()?.trim_start().starts_with('<');
    (is_broken && !is_page && lines.any(|line| line.starts_with(['{', '[']))).then_some(text)
}

fn add_secret(secrets: &Secrets, name: &str, secret: &Value) {
    match secret {
        Value::List(values) => values.iter().for_each(|value| add_secret(secrets, name, value)),
        Value::Map(fields) => fields.values().for_each(|value| add_secret(secrets, name, value)),
        Value::Null | Value::Bool(_) => {}
        _ => secrets.add_temporary(name, secret.to_string().trim()),
    }
}

/// A reply with one secret often has others, such as a token to renew it with.
fn add_credentials(session: &ItemSession, name: &str, json: &Value) {
    match json {
        Value::List(values) => {
            values.iter().for_each(|value| add_credentials(session, name, value))
        }
        Value::Map(fields) => {
            for (field, value) in fields.iter() {
                add_credentials(session, &format!("{name}.{field}"), value);
            }
        }
        Value::Text(text)
            if credentials::is_distinct_credential(name, text) || is_session_id(session, text) =>
        {
            session.secrets.add_temporary(name, text.trim());
        }
        _ => {}
    }
}

/// A login's reply may repeat, under any name, the ID that it sets as a cookie. The cookie may
/// have it quoted, encoded or signed.
fn is_session_id(session: &ItemSession, text: &str) -> bool {
    let mut cookies = session.cookies.iter_any().filter(|it| it.http_only() == Some(true));
    credentials::is_distinct_credential("cookie", text)
        && !text.contains('@')
        && cookies.any(|it| percent_decode_str(it.value()).decode_utf8_lossy().contains(text))
}
