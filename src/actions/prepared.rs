//! An action with its templates filled, whatever its kind.
//!
//! Templates are filled twice: with the secrets for sending, and with their placeholders for all
//! that is stored or shown. Here no placeholder is turned back, so no cell can ask for a secret.

use std::pin::Pin;

use serde_json::Value as Json;

use super::redact::NOT_STORED;
use super::request::FilledRequest;
use super::{ActionContext, ActionEnv, ActionOutcome, ItemSession, Perform};
use crate::credentials::holds_placeholder;
use crate::engine::{Blob, EvidenceKind, Fault, SessionPart};
use crate::expr::{EvalError, Scope};
use crate::hash::Hash;
use crate::net::AdmitError;
use crate::task::{ActionSpec, Stage};
use crate::value::Value;

type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub struct Prepared<'a>(Box<dyn Filled + 'a>);

trait Filled: Send + Sync {
    fn evidence(&self) -> Blob;
    fn describe(&self) -> String;
    fn precondition(&self) -> Option<String>;
    fn has_secrets(&self) -> bool;
    /// What would really be sent.
    fn outgoing(&self) -> Json;
    fn admit<'a>(
        &'a mut self,
        context: &'a mut ActionContext<'_>,
    ) -> Boxed<'a, Result<(), AdmitError>>;
    fn perform<'a>(&'a mut self, context: &'a mut ActionContext<'_>) -> Boxed<'a, ActionOutcome>;
}

struct Requests<'a, A: Perform> {
    action: &'a A,
    shown: A::Request,
    /// The same with secrets in it, if there are any.
    real: Option<A::Request>,
    admission: Option<A::Admission>,
}

impl<A: Perform> Filled for Requests<'_, A> {
    fn evidence(&self) -> Blob {
        Blob::json(EvidenceKind::Request, &self.shown)
    }

    fn describe(&self) -> String {
        self.shown.to_string()
    }

    fn precondition(&self) -> Option<String> {
        self.shown.precondition()
    }

    fn has_secrets(&self) -> bool {
        self.real.as_ref().is_some_and(|real| real.whole() != self.shown.whole())
    }

    fn outgoing(&self) -> Json {
        self.real.as_ref().unwrap_or(&self.shown).whole()
    }

    fn admit<'a>(
        &'a mut self,
        context: &'a mut ActionContext<'_>,
    ) -> Boxed<'a, Result<(), AdmitError>> {
        Box::pin(async {
            self.admission =
                Some(self.action.admit(self.real.as_ref().unwrap_or(&self.shown), context).await?);
            Ok(())
        })
    }

    fn perform<'a>(&'a mut self, context: &'a mut ActionContext<'_>) -> Boxed<'a, ActionOutcome> {
        Box::pin(async {
            match self.admission.take() {
                Some(admission) => {
                    self.action
                        .perform(self.real.as_ref().unwrap_or(&self.shown), admission, context)
                        .await
                }
                None => {
                    cannot_fill(EvalError("The request was not cleared to leave".to_owned())).into()
                }
            }
        })
    }
}

impl<'a> Prepared<'a> {
    /// Only to be shown: it has no secrets in it.
    pub fn preview(stage: &'a Stage, scope: &Scope) -> Result<Self, Fault> {
        Self::fill(stage, scope, None).map_err(cannot_fill)
    }

    pub fn new(
        stage: &'a Stage,
        scope: &Scope,
        env: &ActionEnv,
        session: &ItemSession,
    ) -> Result<Self, Fault> {
        let prepared = match session.reveal(scope, env) {
            Some(real) => Self::fill(stage, scope, Some(&Scope { is_sent: true, ..real })),
            None => Self::fill(stage, &Scope { is_sent: true, ..scope.clone() }, None),
        };
        let prepared = prepared.map_err(cannot_fill)?;
        // What was read is saved without its secrets, and must not be sent on in that form.
        if holds_placeholder(&prepared.0.outgoing().to_string()) {
            let cause = "The request would send a placeholder in place of a secret that was read and not kept";
            return Err(cannot_fill(EvalError(cause.to_owned())));
        }
        Ok(prepared)
    }

    fn fill(stage: &'a Stage, shown: &Scope, real: Option<&Scope>) -> Result<Self, EvalError> {
        fn both<'a, A: Perform>(
            action: &'a A,
            shown: &Scope,
            real: Option<&Scope>,
        ) -> Result<Prepared<'a>, EvalError> {
            let shown = action.prepare(shown)?;
            // Its own words could quote a part of the secret.
            let unfit = |_| {
                EvalError("A secret does not fit where the request uses it, or was taken out of a value that it needs".to_owned())
            };
            let real = real.map(|scope| action.prepare(scope)).transpose().map_err(unfit)?;
            Ok(Prepared(Box::new(Requests { action, shown, real, admission: None })))
        }
        match &stage.action {
            ActionSpec::Http(http) => both(&**http, shown, real),
            ActionSpec::Command(command) => both(&**command, shown, real),
            ActionSpec::Browser(browser) => both(&**browser, shown, real),
            ActionSpec::Custom(custom) => both(custom, shown, real),
            ActionSpec::Agent(agent) => both(&**agent, shown, real),
            ActionSpec::Judge(judge) => Err(EvalError(format!("It asks {}", judge.verifier))),
            ActionSpec::Set(_) | ActionSpec::Extract { .. } => {
                Err(EvalError("This stage only computes".to_owned()))
            }
        }
    }

    /// The request as a write's evidence, before it is redacted.
    pub fn evidence(&self) -> Blob {
        self.0.evidence()
    }

    /// The whole request in words, before it is redacted.
    pub fn describe(&self) -> String {
        self.0.describe()
    }

    /// The hash of all that would be sent. It is keyed, so that no secret can be guessed from it.
    pub fn identity(&self, key: &Hash) -> Hash {
        Hash(blake3::keyed_hash(&key.0, self.0.outgoing().to_string().as_bytes()).into())
    }

    /// Whether some of what would be sent is missing from its evidence.
    pub fn hides_values(&self) -> bool {
        let evidence = self.evidence();
        let stored = String::from_utf8_lossy(&evidence.bytes);
        stored.contains(NOT_STORED) || self.0.has_secrets()
    }

    /// The same for all requests of which a service would carry out only the first.
    pub fn condition(&self) -> Option<Hash> {
        self.0.precondition().map(|condition| Hash::of(condition.as_bytes()))
    }

    /// Waits until the request may be made. Nothing is changed yet.
    pub async fn admit(&mut self, context: &mut ActionContext<'_>) -> Result<(), AdmitError> {
        self.0.admit(context).await.map_err(|error| match error {
            AdmitError::Fault(fault, host_failure) => {
                AdmitError::Fault(context.redact_fault(fault), host_failure)
            }
            other => other,
        })
    }

    pub async fn perform(mut self, context: &mut ActionContext<'_>) -> ActionOutcome {
        let mut outcome = self.0.perform(context).await;
        if outcome.fault.is_none() {
            outcome.fault = json_too_deep(&outcome.blobs, context);
        }
        if context.is_login {
            return outcome;
        }
        let (stage, whole) = (context.stage, || super::result(context.stage, &outcome.blobs));
        if let Some((id, whole)) =
            context.id.filter(|_| !stage.secret.is_empty()).and_then(|id| Some((id, whole()?)))
        {
            for path in &stage.secret {
                path.find(&whole).into_iter().for_each(|secret| {
                    learn(context.session, &format!("{}.{path}", stage.name), secret)
                });
            }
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
    let body = blobs
        .iter()
        .find(|blob| matches!(blob.piece.kind, EvidenceKind::Response | EvidenceKind::Output))?;
    super::json::too_deep(&body.bytes)
}

fn learn(session: &ItemSession, name: &str, secret: &Value) {
    match secret {
        Value::List(values) => values.iter().for_each(|value| learn(session, name, value)),
        Value::Map(fields) => fields.values().for_each(|value| learn(session, name, value)),
        Value::Null | Value::Bool(_) => {}
        _ => session.secrets.add_temporary(name, secret.to_string().trim()),
    }
}

fn cannot_fill(cause: EvalError) -> Fault {
    Fault::unclear("cannot fill in the request", cause)
}
