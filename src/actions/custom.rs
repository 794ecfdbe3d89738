//! Actions that a program using the library adds.

use std::pin::Pin;

use super::{ActionContext, ActionOutcome, find};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, TaggedValue};
use crate::task::CustomSpec;
use crate::time::format_duration;
use crate::value::Value;

/// What an [`Action`] returns: its result, or why it failed.
pub type ActionFuture =
    Pin<Box<dyn Future<Output = Result<Value, Box<dyn std::error::Error + Send + Sync>>> + Send>>;

/// Work that a stage can name with `custom = { name = "...", with = { ... } }`.
///
/// The runner saves its result as evidence, and applies the stage's `effect` and `timeout`.
/// It cannot hold it to `domains`. Any async closure from a [`Call`] to a result is an action.
pub trait Action: Send + Sync + 'static {
    /// Does the work once.
    fn call(&self, call: Call) -> ActionFuture;
}

impl<F, R> Action for F
where
    F: Fn(Call) -> R + Send + Sync + 'static,
    R: Future<Output = Result<Value, Box<dyn std::error::Error + Send + Sync>>> + Send + 'static,
{
    fn call(&self, call: Call) -> ActionFuture {
        Box::pin(self(call))
    }
}

/// One use of an [`Action`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The stage's `with`, its templates filled.
    pub with: Value,
    /// For a write, a key that is the same across attempts and resumes.
    pub idempotency_key: Option<String>,
}

pub async fn perform(
    spec: &CustomSpec,
    with: &Value,
    context: &ActionContext<'_>,
) -> ActionOutcome {
    let name = &spec.name;
    let Some(action) = context.env.custom.get(name) else {
        let detail = format!("There is no action {name}.");
        return Fault::new(FaultKind::NotSent, "cannot start", detail).into();
    };
    let call = Call { with: with.clone(), idempotency_key: context.idempotency_key.clone() };
    match tokio::time::timeout(context.timeout(), action.call(call)).await {
        Ok(Ok(value)) => {
            let blobs = vec![Blob::json(EvidenceKind::Output, &TaggedValue(value))];
            ActionOutcome { claim: Some(true), blobs, ..ActionOutcome::default() }
        }
        Ok(Err(cause)) => {
            let detail = format!("{name} failed: {cause}");
            let fault = Fault::new(FaultKind::ActionError, "error", detail);
            ActionOutcome { claim: Some(false), ..fault.into() }
        }
        Err(_) => {
            let limit = format_duration(context.timeout());
            let detail = format!("{name} was stopped at the timeout of {limit}.");
            Fault::new(FaultKind::InDoubt, "timeout", detail).into()
        }
    }
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    find(blobs, EvidenceKind::Output)?.read_json().map(|TaggedValue(value)| value)
}
