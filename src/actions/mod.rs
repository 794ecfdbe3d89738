//! What stages do. Those that reach outside go through [`Prepared`]; the rest only compute.

pub mod agent;
mod browser;
mod command;
mod context;
mod custom;
mod extract;
mod files;
mod http;
pub mod judge;
mod llm;
mod login;
mod panic;
mod preflight;
mod prepared;
mod product;
pub mod read;
mod redact;
mod request;
mod request_hash;
mod result_secrets;
mod subprocess;
mod suite;

use std::borrow::Cow;
use std::sync::Arc;

pub use self::browser::{Browsers, unenforced};
pub use self::command::CommandRequest;
pub use self::context::{ActionContext, ActionEnv, HaltSignal, ItemSession};
pub use self::custom::{Action, ActionFuture, Call};
pub use self::extract::{extract, is_quick, over_limit};
pub use self::files::MadeFile;
pub use self::llm::LlmRequest;
pub use self::login::Logins;
pub use self::panic::reader_crashed;
pub use self::preflight::{ensure_usable, learn_credentials};
pub use self::prepared::Prepared;
pub use self::product::{NO_SINGLE_PRICE, ProductPage, is_garbled, product_fault, shop_of};
pub use self::request_hash::request_hash;
pub use self::subprocess::ProcessOutput;
pub use self::suite::{TestCommand, TestsReport, TestsRequest};
use crate::engine::{Blob, EvidenceKind, Fault, LessonId, SessionPart};
use crate::expr::{EvalError, Expr, Scope, StageSet, is_redacted, known_pieces};
use crate::net::HostFailure;
use crate::task::{ActionSpec, Stage};
use crate::value::{Value, json};

/// The outcome of an action: its evidence, and its fault if it failed.
#[derive(Debug, Default)]
pub struct ActionOutcome {
    /// Whether the action itself reported success.
    pub claim: Option<bool>,
    pub blobs: Vec<Blob>,
    pub fault: Option<Fault>,
    pub host_failure: Option<HostFailure>,
    pub session: Option<SessionPart>,
    /// For a stage that computes: its result, and the stages that it read.
    pub values: Option<(Value, StageSet)>,
    /// The lessons that those values rest on.
    pub lessons: Vec<LessonId>,
}

impl From<Fault> for ActionOutcome {
    fn from(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }
}

pub fn set(values: &[(String, Expr)], scope: &Scope) -> ActionOutcome {
    let mut sources = StageSet::new();
    let mut fields = Vec::with_capacity(values.len());
    for (name, expr) in values {
        match expr.compute(scope, &mut sources) {
            Ok(value) => fields.push((name.as_str(), value)),
            Err(cause) => {
                let cause = EvalError(format!("Cannot work out {name}: {cause}"));
                return Fault::unclear(name, cause).into();
            }
        }
    }
    ActionOutcome { values: Some((Value::map(fields), sources)), ..ActionOutcome::default() }
}

/// A stage's result as expressions see it. It is read from the evidence alone, whether that
/// was gathered just now or before a crash.
pub fn result(stage: &Stage, blobs: &[Blob]) -> Option<Value> {
    if stage.repeat.is_none() {
        return result_of(&stage.action, blobs);
    }
    let replies = blobs.chunk_by(|_, next| next.piece.kind != EvidenceKind::Exchange);
    let results = replies.map(|blobs| result_of(&stage.action, blobs)).collect::<Option<_>>()?;
    Some(Value::map([("results", Value::List(results))]))
}

/// As [`result`], for the expressions of the stage's own task alone. A recheck has others.
pub fn result_for_own_task(stage: &Stage, blobs: &[Blob]) -> Option<Value> {
    match (&stage.action, &stage.repeat) {
        (ActionSpec::Http(_), None) if !stage.needs_json => http::result_without_json(blobs),
        _ => result(stage, blobs),
    }
}

/// The result of one request or command.
pub fn result_of(action: &ActionSpec, blobs: &[Blob]) -> Option<Value> {
    match action {
        ActionSpec::Http(_) => http::result(blobs).map(mark_broken_json),
        ActionSpec::Command(_) => command::result(blobs).map(mark_broken_json),
        ActionSpec::Browser(_) => browser::result(blobs),
        ActionSpec::Custom(_) => custom::result(blobs),
        ActionSpec::Agent(_) => agent::result(blobs),
        ActionSpec::Judge(_) => judge::result(blobs),
        ActionSpec::Llm(_) => llm::result(blobs),
        ActionSpec::Tests(_) => suite::result(blobs),
        ActionSpec::Set(_) | ActionSpec::Extract { .. } => None,
    }
}

/// A secret that is taken out of a number leaves text that is no longer JSON. The result's `json`
/// is then that text and not null, so that what is made from it is unclear.
fn mark_broken_json(mut result: Value) -> Value {
    if let Value::Map(fields) = &mut result
        && fields.get("json") == Some(&Value::Null)
        && let Some(Value::Text(text)) = fields.get("text").or(fields.get("stdout")).cloned()
        && is_redacted(&text)
        && matches!(
            json::read_output(&known_pieces(&text).join("1")),
            Value::Map(_) | Value::List(_)
        )
    {
        Arc::make_mut(fields).insert("json".into(), Value::Text(text));
    }
    result
}

/// The address that a stage's result came from.
fn url_of(result: &Value) -> Option<url::Url> {
    result.get("url")?.as_str()?.parse().ok()
}

fn find(blobs: &[Blob], kind: EvidenceKind) -> Option<&Blob> {
    blobs.iter().find(|blob| blob.piece.kind == kind)
}

fn find_text(blobs: &[Blob], kind: EvidenceKind) -> Option<Cow<'_, str>> {
    find(blobs, kind).map(|blob| String::from_utf8_lossy(&blob.bytes))
}
