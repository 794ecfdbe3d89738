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
    add_session_cookies(session, result);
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
        Value::Text(text) if credentials::is_distinct_credential(name, text) => {
            session.secrets.add_temporary(name, text.trim());
        }
        _ => {}
    }
}

/// A reply may repeat, under any name, the ID that a login sets as a cookie. A cookie of another
/// name may be no secret, such as an account's number, unless the login's reply has it too.
fn add_session_cookies(session: &ItemSession, result: &Value) {
    let reply = result.get("json").filter(|json| **json != Value::Null).or(result.get("text"));
    let reply = reply.map(Value::to_string).unwrap_or_default();
    for cookie in session.cookies.iter_any().filter(|it| it.http_only() == Some(true)) {
        let value = percent_decode_str(cookie.value_trimmed()).decode_utf8_lossy();
        // A signature or a server's name may follow the ID, and Express puts `s:` before it.
        let id =
            value.strip_prefix("s:").unwrap_or(&value).split(['.', ':']).next().unwrap_or_default();
        let name = cookie.name().to_ascii_lowercase();
        let is_session =
            ["sess", "token"].iter().any(|word| name.contains(word)) || name.ends_with("sid");
        let secrets = [(&*value, is_session || reply.contains(&*value)), (id, reply.contains(id))];
        for (secret, _) in secrets.into_iter().filter(|(_, is_secret)| *is_secret) {
            if credentials::is_distinct_credential("cookie", secret) && !value.contains('@') {
                session.secrets.add_temporary(&format!("cookie {}", cookie.name()), secret);
            }
        }
    }
}
