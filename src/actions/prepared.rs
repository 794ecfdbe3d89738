//! An action with its templates filled, whatever its kind.
//!
//! It is prepared, admitted and performed in separate steps, so that a write's intent can be
//! committed between the last wait and the first byte sent.
//!
//! Templates are filled twice: with the secrets for sending, and with their placeholders for all
//! that is stored or shown. Here no placeholder is turned back, so no cell can ask for a secret.

use futures_util::future::BoxFuture;
use serde_json::Value as Json;

use super::agent::Assignment;
use super::browser::{self, BrowserRequest};
use super::command::CommandRequest;
use super::http::{self, HttpRequest};
use super::redact::NOT_STORED;
use super::request::with_values;
use super::{
    ActionContext, ActionEnv, ActionOutcome, ItemSession, LlmRequest, TestsRequest, custom,
    result_secrets,
};
use crate::credentials::holds_placeholder;
use crate::engine::{Blob, EvidenceKind, Fault, SessionPart};
use crate::expr::{EvalError, Scope};
use crate::hash::Hash;
use crate::net::AdmitError;
use crate::secrets::Secrets;
use crate::task::{ActionSpec, BrowserSpec, CustomSpec, HttpSpec, Stage};
use crate::value::{Value, json};

/// A stage's request, ready to be shown, admitted and sent.
pub struct Prepared<'a> {
    shown: Request<'a>,
    /// The same with secrets in it, if there are any.
    real: Option<Request<'a>>,
    admission: Option<Admission>,
}

/// Each kind serialises as it is stored and displays as it is shown, both without the values of
/// fields that hold credentials.
enum Request<'a> {
    Http(&'a HttpSpec, HttpRequest),
    Browser(&'a BrowserSpec, BrowserRequest),
    Command(CommandRequest),
    Custom(&'a CustomSpec, Value),
    /// It has an approval and an intent like any other write, but the executor runs the agent.
    Agent(Assignment),
    /// Only to be shown. The executor makes the call, within the budget.
    Llm(LlmRequest),
    /// Only to be shown. The executor runs them, in the agent's worktree.
    Tests(TestsRequest),
}

/// What a request waited for, and holds until it is sent.
enum Admission {
    Http(Box<http::Admission>),
    Browser(Option<browser::PageAdmission>),
    Immediate,
}

impl<'a> Request<'a> {
    fn fill(stage: &'a Stage, scope: &Scope) -> Result<Self, EvalError> {
        Ok(match &stage.action {
            ActionSpec::Http(spec) => Self::Http(spec, HttpRequest::fill(spec, scope)?),
            ActionSpec::Browser(spec) => Self::Browser(spec, BrowserRequest::fill(spec, scope)?),
            ActionSpec::Command(spec) => Self::Command(CommandRequest::fill(spec, scope)?),
            ActionSpec::Custom(spec) => Self::Custom(spec, spec.with.fill(scope)?),
            ActionSpec::Agent(spec) => Self::Agent(Assignment::fill(spec, scope)?),
            ActionSpec::Llm(spec) => Self::Llm(LlmRequest::fill(spec, scope)?),
            ActionSpec::Tests(spec) => Self::Tests(TestsRequest::fill(spec, scope)?),
            ActionSpec::Judge(spec) => return Err(EvalError(format!("It asks {}", spec.verifier))),
            ActionSpec::Set(_) | ActionSpec::Extract { .. } => {
                return Err(EvalError("This stage only computes".to_owned()));
            }
        })
    }

    /// All that is sent, with the values of credentials.
    fn whole(&self) -> Json {
        match self {
            Self::Http(_, request) => with_values(request, "headers", &request.headers),
            Self::Browser(_, request) => request.whole(),
            Self::Command(request) => with_values(request, "env", &request.env),
            Self::Custom(_, with) => serde_json::to_value(with).unwrap_or_default(),
            Self::Agent(assignment) => with_values(assignment, "env", &assignment.env),
            Self::Llm(request) => serde_json::to_value(request).unwrap_or_default(),
            Self::Tests(request) => serde_json::to_value(request).unwrap_or_default(),
        }
    }

    /// Boxed, because admitting a request may need a login, which is a request too.
    fn admit<'b>(
        &'b self,
        context: &'b mut ActionContext<'_>,
    ) -> BoxFuture<'b, Result<Admission, AdmitError>> {
        Box::pin(async move {
            Ok(match self {
                Self::Http(spec, request) => {
                    Admission::Http(Box::new(http::admit(spec, request, context).await?))
                }
                Self::Browser(spec, request) => {
                    Admission::Browser(browser::admit(spec, request, context).await?)
                }
                Self::Command(_)
                | Self::Custom(..)
                | Self::Agent(_)
                | Self::Llm(_)
                | Self::Tests(_) => Admission::Immediate,
            })
        })
    }
}

impl<'a> Prepared<'a> {
    /// Only to be shown: it has no secrets in it.
    pub fn preview(stage: &'a Stage, scope: &Scope) -> Result<Self, Fault> {
        Self::fill(stage, scope, None)
    }

    pub fn new(
        stage: &'a Stage,
        scope: &Scope,
        env: &ActionEnv,
        session: &ItemSession,
    ) -> Result<Self, Fault> {
        let prepared = match session.reveal(scope, env) {
            Some(real) => Self::fill(stage, scope, Some(&Scope { is_sent: true, ..real }))?,
            None => Self::fill(stage, &Scope { is_sent: true, ..scope.clone() }, None)?,
        };
        // What was read is saved without its secrets, and must not be sent on in that form.
        if holds_placeholder(&prepared.outgoing().whole().to_string()) {
            let cause = "The request would send a placeholder in place of a secret that was read and not kept";
            return Err(cannot_fill(EvalError(cause.to_owned())));
        }
        Ok(prepared)
    }

    fn fill(stage: &'a Stage, shown: &Scope, real: Option<&Scope>) -> Result<Self, Fault> {
        let shown = Request::fill(stage, shown).map_err(cannot_fill)?;
        // The real error could quote a part of the secret.
        let Ok(real) = real.map(|scope| Request::fill(stage, scope)).transpose() else {
            let cause = "A secret does not fit where the request uses it, or was taken out of a value that it needs";
            return Err(cannot_fill(EvalError(cause.to_owned())));
        };
        Ok(Self { shown, real, admission: None })
    }

    /// What would really be sent.
    fn outgoing(&self) -> &Request<'a> {
        self.real.as_ref().unwrap_or(&self.shown)
    }

    /// The request as a write's evidence, before it is redacted.
    pub fn evidence(&self) -> Blob {
        match &self.shown {
            Request::Http(_, request) => Blob::json(EvidenceKind::Request, request),
            Request::Browser(_, request) => Blob::json(EvidenceKind::Request, &request.lines()),
            Request::Command(request) => Blob::json(EvidenceKind::Request, request),
            Request::Custom(_, with) => Blob::json(EvidenceKind::Request, with),
            Request::Agent(assignment) => Blob::json(EvidenceKind::Request, assignment),
            Request::Llm(request) => Blob::json(EvidenceKind::Request, request),
            Request::Tests(request) => Blob::json(EvidenceKind::Request, request),
        }
    }

    /// The whole request in words, before it is redacted.
    pub fn describe(&self) -> String {
        match &self.shown {
            Request::Http(_, request) => request.to_string(),
            Request::Browser(_, request) => request.lines().join(", "),
            Request::Command(request) => request.to_string(),
            Request::Custom(_, with) => with.to_string(),
            Request::Agent(assignment) => assignment.to_string(),
            Request::Llm(request) => request.to_string(),
            Request::Tests(request) => request.to_string(),
        }
    }

    /// The hash of all that would be sent. It is keyed, so that no secret can be guessed from it.
    pub fn identity(&self, key: &Hash) -> Hash {
        self.hash_without(key, &Secrets::default())
    }

    /// As [`Self::identity`], without the tokens that the item's stages have read.
    pub fn identity_for_approval(&self, key: &Hash, session: &ItemSession) -> Hash {
        self.hash_without(key, &session.tokens)
    }

    fn hash_without(&self, key: &Hash, left_out: &Secrets) -> Hash {
        let whole = self.outgoing().whole().to_string();
        Hash(blake3::keyed_hash(&key.0, &left_out.redact_known(whole.as_bytes().into())).into())
    }

    /// Whether some of what would be sent is missing from its evidence.
    pub fn hides_values(&self) -> bool {
        String::from_utf8_lossy(&self.evidence().bytes).contains(NOT_STORED)
            || self.real.as_ref().is_some_and(|real| real.whole() != self.shown.whole())
    }

    /// The same for all requests of which a service would carry out only the first.
    pub fn condition(&self) -> Option<Hash> {
        let Request::Http(_, request) = &self.shown else { return None };
        request.precondition().map(|condition| Hash::of(condition.as_bytes()))
    }

    /// Waits until the request may be made. Nothing is changed yet.
    pub async fn admit(&mut self, context: &mut ActionContext<'_>) -> Result<(), AdmitError> {
        match self.outgoing().admit(context).await {
            Ok(admission) => self.admission = Some(admission),
            Err(AdmitError::Fault(fault, host_failure)) => {
                return Err(AdmitError::Fault(context.redact_fault(fault), host_failure));
            }
            Err(other) => return Err(other),
        }
        Ok(())
    }

    fn send<'b>(&'b mut self, context: &'b mut ActionContext<'_>) -> BoxFuture<'b, ActionOutcome> {
        match (self.admission.take(), self.outgoing()) {
            (Some(Admission::Http(admission)), Request::Http(spec, _)) => {
                Box::pin(http::perform(*admission, spec.is_fetch(), context))
            }
            (Some(Admission::Browser(admission)), Request::Browser(_, request)) => {
                Box::pin(browser::perform(request, admission, context))
            }
            (Some(_), Request::Command(request)) => Box::pin(request.perform(context)),
            (Some(_), Request::Custom(spec, with)) => {
                Box::pin(custom::perform(spec, with, context))
            }
            _ => Box::pin(async {
                cannot_fill(EvalError("The request was not admitted".to_owned())).into()
            }),
        }
    }

    /// Sends the request that was admitted, and takes the secrets out of what comes back.
    pub async fn perform(mut self, context: &mut ActionContext<'_>) -> ActionOutcome {
        let mut outcome = self.send(context).await;
        if outcome.fault.is_none() {
            outcome.fault = json_too_deep(&outcome.blobs, context);
        }
        if context.is_login {
            return outcome;
        }
        let stage = context.stage;
        if !stage.secret.is_empty()
            && let Some(id) = context.id
            && let Some(whole) = super::result(stage, &outcome.blobs)
        {
            result_secrets::learn(context.session, stage, &whole);
            context.session.private.insert(id, whole);
            outcome.session = Some(SessionPart::Secrets);
        }
        outcome.blobs = outcome.blobs.into_iter().map(|blob| context.redact_blob(blob)).collect();
        outcome.fault = outcome.fault.map(|fault| context.redact_fault(fault));
        outcome
    }
}

/// Names the limit, where the result would only have a null `json`.
fn json_too_deep(blobs: &[Blob], context: &ActionContext) -> Option<Fault> {
    let is_custom = matches!(context.stage.action, ActionSpec::Custom(_));
    // A write's outcome is known whatever its reply holds.
    if is_custom || context.stage.writes() || !context.is_read("json") {
        return None;
    }
    let bodies = [EvidenceKind::Response, EvidenceKind::Output];
    let body = blobs.iter().find(|blob| bodies.contains(&blob.piece.kind))?;
    json::too_deep(&body.bytes).map(Fault::from)
}

fn cannot_fill(cause: EvalError) -> Fault {
    Fault::unclear("cannot fill in the request", cause)
}
