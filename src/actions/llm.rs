//! The `llm` action: a prompt goes to a model, and its answer comes back as a claim.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::{ActionContext, ActionOutcome, find_text};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason, Usage};
use crate::expr::{EvalError, Scope};
use crate::llm::{CallError, LlmClient, Message, Part, Prompt, schema, without_fence};
use crate::task::LlmSpec;
use crate::value::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(300);

/// The texts that a model is sent.
#[derive(Serialize)]
pub struct LlmRequest {
    model: String,
    system: String,
    prompt: String,
}

impl LlmRequest {
    pub fn fill(spec: &LlmSpec, scope: &Scope) -> Result<Self, EvalError> {
        let system = spec.system.as_ref().map(|system| system.text(scope)).transpose()?;
        let prompt = spec.prompt.text(scope)?;
        if prompt.trim().is_empty() {
            return Err(EvalError("The prompt is empty".to_owned()));
        }
        Ok(Self { model: spec.model.name.clone(), system: system.unwrap_or_default(), prompt })
    }

    /// As it is sent and saved.
    pub fn redacted(self, context: &ActionContext) -> Self {
        let (system, prompt) =
            (context.redact_text(&self.system), context.redact_text(&self.prompt));
        Self { system, prompt, ..self }
    }

    pub fn evidence(&self) -> Blob {
        Blob::json(EvidenceKind::Prompt, self)
    }

    /// An error is one that ends the whole run.
    pub async fn perform(
        self,
        spec: &LlmSpec,
        context: &ActionContext<'_>,
    ) -> Result<(ActionOutcome, Usage), CallError> {
        let env = context.env;
        let client = LlmClient {
            client: env.network.clients.reading().map_err(CallError::Account)?,
            model: &spec.model,
            timeout: context.stage.timeout.unwrap_or(TIMEOUT),
            escalation: &env.task.escalation,
            stop: &env.halt_signal.stop,
        };
        let schema = spec.schema.as_ref().map(|schema| schema::for_service(&schema.json));
        let messages = &[Message::User(vec![Part::Text(self.prompt.clone())])];
        let prompt =
            Prompt { system: &self.system, messages, tools: Vec::new(), schema: schema.as_ref() };
        let mut blobs = vec![self.evidence()];
        let failed = |kind, detail| Some(Fault::new(kind, "model call", detail));
        let for_good = FaultKind::Permanent(Reason::Unclear);
        let (fault, usage) = match client.call(&prompt).await {
            Ok((reply, usage)) => {
                blobs.push(context.redact_blob(Blob::new(EvidenceKind::Output, reply.text)));
                let flaw =
                    reply.stop.flaw().map(|flaw| format!("The model gave no answer: {flaw}"));
                (flaw.and_then(|flaw| failed(for_good, flaw)), usage)
            }
            Err(CallError::Rejected(why)) => (failed(for_good, why), Usage::default()),
            Err(CallError::Unavailable(why)) => {
                (failed(FaultKind::ActionError, why), Usage::default())
            }
            Err(error) => return Err(error),
        };
        let claim = fault.is_none().then_some(true);
        let fault = fault.map(|fault| context.redact_fault(fault));
        Ok((ActionOutcome { claim, blobs, fault, ..ActionOutcome::default() }, usage))
    }
}

impl fmt::Display for LlmRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ask the model {}: {:?}", self.model, self.prompt)
    }
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    let text = find_text(blobs, EvidenceKind::Output)?;
    Some(Value::map([("text", text.as_ref().into()), ("json", json::read(without_fence(&text)))]))
}
