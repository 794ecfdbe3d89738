//! An action with its templates filled, whatever its kind.
//!
//! Templates are filled twice: with the secrets for sending, and with their placeholders for all
//! that is stored or shown. Here no placeholder is turned back, so no cell can ask for a secret.

use std::pin::Pin;

use serde_json::Value as Json;

use super::redact::NOT_STORED;
use super::{Context, Observed, Perform, Request, Session, World};
use crate::engine::{Blob, EvidenceKind, Fault, Hash, SessionPart};
use crate::expr::{Scope, Unclear};
use crate::net::Setback;
use crate::secrets::holds_placeholder;
use crate::spec::{ActionSpec, Stage};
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
    fn clear<'a>(&'a mut self, context: &'a mut Context<'_>) -> Boxed<'a, Result<(), Setback>>;
    fn perform<'a>(&'a mut self, context: &'a mut Context<'_>) -> Boxed<'a, Observed>;
}

struct Requests<'a, A: Perform> {
    action: &'a A,
    shown: A::Request,
    /// The same with secrets in it, if there are any.
    real: Option<A::Request>,
    clearance: Option<A::Clearance>,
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

    fn clear<'a>(&'a mut self, context: &'a mut Context<'_>) -> Boxed<'a, Result<(), Setback>> {
        Box::pin(async {
            self.clearance =
                Some(self.action.clear(self.real.as_ref().unwrap_or(&self.shown), context).await?);
            Ok(())
        })
    }

    fn perform<'a>(&'a mut self, context: &'a mut Context<'_>) -> Boxed<'a, Observed> {
        Box::pin(async {
            match self.clearance.take() {
                Some(clearance) => {
                    self.action
                        .perform(self.real.as_ref().unwrap_or(&self.shown), clearance, context)
                        .await
                }
                None => {
                    cannot_fill(Unclear("The request was not cleared to leave".to_owned())).into()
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
        world: &World,
        session: &Session,
    ) -> Result<Self, Fault> {
        let prepared = match session.reveal(scope, world) {
            Some(real) => Self::fill(stage, scope, Some(&Scope { is_sent: true, ..real })),
            None => Self::fill(stage, &Scope { is_sent: true, ..scope.clone() }, None),
        };
        let prepared = prepared.map_err(cannot_fill)?;
        // What was read is saved without its secrets, and must not be sent on in that form.
        if holds_placeholder(&prepared.0.outgoing().to_string()) {
            let cause = "The request would send a placeholder in place of a secret that was read and not kept";
            return Err(cannot_fill(Unclear(cause.to_owned())));
        }
        Ok(prepared)
    }

    fn fill(stage: &'a Stage, shown: &Scope, real: Option<&Scope>) -> Result<Self, Unclear> {
        fn both<'a, A: Perform>(
            action: &'a A,
            shown: &Scope,
            real: Option<&Scope>,
        ) -> Result<Prepared<'a>, Unclear> {
            let shown = action.prepare(shown)?;
            // Its own words could quote a part of the secret.
            let unfit = |_| {
                Unclear("A secret does not fit where the request uses it, or was taken out of a value that it needs".to_owned())
            };
            let real = real.map(|scope| action.prepare(scope)).transpose().map_err(unfit)?;
            Ok(Prepared(Box::new(Requests { action, shown, real, clearance: None })))
        }
        match &stage.action {
            ActionSpec::Http(http) => both(&**http, shown, real),
            ActionSpec::Command(command) => both(&**command, shown, real),
            ActionSpec::Browser(browser) => both(&**browser, shown, real),
            ActionSpec::Custom(custom) => both(custom, shown, real),
            ActionSpec::Agent(agent) => both(&**agent, shown, real),
            ActionSpec::Judge(judge) => Err(Unclear(format!("It asks {}", judge.verifier))),
            ActionSpec::Set(_) | ActionSpec::Extract { .. } => {
                Err(Unclear("This stage only computes".to_owned()))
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
    pub async fn clear(&mut self, context: &mut Context<'_>) -> Result<(), Setback> {
        self.0.clear(context).await.map_err(|setback| match setback {
            Setback::Fault(fault, trouble) => Setback::Fault(context.redact_fault(fault), trouble),
            other => other,
        })
    }

    pub async fn perform(mut self, context: &mut Context<'_>) -> Observed {
        let mut observed = self.0.perform(context).await;
        if observed.fault.is_none() {
            observed.fault = json_too_deep(&observed.blobs, context);
        }
        if context.is_login {
            return observed;
        }
        let (stage, whole) = (context.stage, || super::result(context.stage, &observed.blobs));
        if let Some((id, whole)) =
            context.id.filter(|_| !stage.secret.is_empty()).and_then(|id| Some((id, whole()?)))
        {
            for path in &stage.secret {
                path.find(&whole).into_iter().for_each(|secret| {
                    learn(context.session, &format!("{}.{path}", stage.name), secret)
                });
            }
            context.session.private.insert(id, whole);
            observed.session = Some(SessionPart::Secrets);
        }
        observed.blobs = observed.blobs.into_iter().map(|blob| context.redact_blob(blob)).collect();
        observed.fault = observed.fault.map(|fault| context.redact_fault(fault));
        observed
    }
}

/// Names the limit, where the result would only have a null `json`.
fn json_too_deep(blobs: &[Blob], context: &Context) -> Option<Fault> {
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

fn learn(session: &Session, name: &str, secret: &Value) {
    match secret {
        Value::List(values) => values.iter().for_each(|value| learn(session, name, value)),
        Value::Map(fields) => fields.values().for_each(|value| learn(session, name, value)),
        Value::Null | Value::Bool(_) => {}
        _ => session.secrets.learn(name, secret.to_string().trim()),
    }
}

fn cannot_fill(cause: Unclear) -> Fault {
    Fault::unclear("cannot fill in the request", cause)
}
