//! What stages do. Those that reach outside implement [`Perform`]; the rest only compute.

mod browser;
mod command;
mod custom;
mod extract;
mod http;
mod json_body;
mod redact;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

pub use self::browser::{Browsers, refuse_unusable, unenforced};
pub use self::custom::{Action, ActionFuture, Call};
pub use self::extract::{extract, product_fault};
use crate::engine::{Blob, EvidenceKind, Fault, SessionPart};
use crate::expr::{Expr, Scope, StageId, StageSet, Unclear};
use crate::net::{Network, Setback, Trouble};
use crate::pace::Slot;
use crate::process::Watchdog;
use crate::spec::{ActionSpec, Stage, Task};
use crate::value::Value;

/// An action that reaches outside, in the steps that let the runner put an intent between
/// the last wait and the first byte sent.
pub trait Perform: Sync {
    /// Serialised, this is a write's evidence, and what tells one write's content from another's.
    type Request: Serialize + Send + Sync;
    type Clearance: Send;

    fn prepare(&self, scope: &Scope) -> Result<Self::Request, Unclear>;

    /// Waits until the request may be made. Nothing is changed yet.
    fn clear(
        &self,
        request: &Self::Request,
        context: &mut Context,
    ) -> impl Future<Output = Result<Self::Clearance, Setback>> + Send;

    fn perform(
        &self,
        request: &Self::Request,
        clearance: Self::Clearance,
        context: &mut Context,
    ) -> impl Future<Output = Observed> + Send;
}

/// What all of a sitting's actions share.
pub struct World {
    pub task: Arc<Task>,
    pub network: Network,
    pub watchdog: Arc<Watchdog>,
    pub browsers: Browsers,
    pub custom: HashMap<String, Arc<dyn Action>>,
}

/// What one item's stages share, and which is never stored.
#[derive(Default)]
pub struct Session {
    cookies: cookie_store::CookieStore,
    page: Option<browser::OpenPage>,
}

impl Session {
    pub fn close_page(&mut self) {
        self.page = None;
    }
}

pub struct Context<'a> {
    pub world: &'a World,
    pub id: StageId,
    pub stage: &'a Stage,
    pub scope: &'a Scope,
    pub session: &'a mut Session,
    pub slot: &'a mut Slot,
    pub idempotency_key: Option<String>,
    /// Whether the task takes this stage's exit code as a check.
    pub exit_counts: bool,
}

impl Context<'_> {
    fn timeout(&self) -> Duration {
        self.stage.timeout.unwrap_or(self.world.task.constraints.timeout)
    }

    /// Whether anything reads this field of the stage's result.
    fn is_read(&self, field: &str) -> bool {
        self.world.task.reads.stage_fields.contains(&(self.id, field.to_owned()))
    }

    /// The address at which the last browser stage left the page.
    fn page_before(&self) -> Option<&str> {
        let results = self.world.task.stages.iter().zip(&self.scope.stages).take(self.id);
        let pages = results.filter(|(stage, _)| matches!(stage.action, ActionSpec::Browser(_)));
        pages.filter_map(|(_, result)| result.get("url")?.as_str()).last()
    }
}

/// What came of an action.
#[derive(Debug, Default)]
pub struct Observed {
    pub claim: Option<bool>,
    pub blobs: Vec<Blob>,
    pub fault: Option<Fault>,
    pub trouble: Option<Trouble>,
    pub session: Option<SessionPart>,
    /// For a stage that computes: its result, and the stages that it read.
    pub values: Option<(Value, StageSet)>,
}

impl From<Fault> for Observed {
    fn from(fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }
}

pub fn set(values: &[(String, Expr)], scope: &Scope) -> Observed {
    let mut sources = StageSet::new();
    let fields = values.iter().map(|(name, expr)| match expr.eval(scope, &mut sources) {
        Ok(value) => Ok((name.as_str(), value)),
        Err(cause) => {
            Err(Fault::unclear(name, Unclear(format!("Cannot work out {name}: {cause}"))))
        }
    });
    match fields.collect::<Result<Vec<_>, _>>() {
        Ok(fields) => {
            Observed { values: Some((Value::map(fields), sources)), ..Observed::default() }
        }
        Err(fault) => fault.into(),
    }
}

/// An action's result as expressions see it. It is read from the evidence alone, whether that
/// was gathered just now or before a crash.
pub fn result(action: &ActionSpec, blobs: &[Blob]) -> Option<Value> {
    match action {
        ActionSpec::Http(_) => http::result(blobs),
        ActionSpec::Command(_) => command::result(blobs),
        ActionSpec::Browser(_) => browser::result(blobs),
        ActionSpec::Custom(_) => custom::result(blobs),
        ActionSpec::Set(_) | ActionSpec::Extract { .. } => None,
    }
}

/// What an action would do first for an item, in a line.
pub fn preview(action: &ActionSpec, scope: &Scope) -> Option<Result<String, Unclear>> {
    match action {
        ActionSpec::Http(http) => Some(http.prepare(scope).map(|request| request.to_string())),
        ActionSpec::Command(command) => {
            Some(command.prepare(scope).map(|request| request.to_string()))
        }
        ActionSpec::Browser(browser) => {
            Some(browser.prepare(scope).map(|request| request.to_string()))
        }
        ActionSpec::Custom(custom) => {
            Some(custom.prepare(scope).map(|with| format!("{} {with}", custom.name)))
        }
        ActionSpec::Set(_) | ActionSpec::Extract { .. } => None,
    }
}

fn find(blobs: &[Blob], kind: EvidenceKind) -> Option<&Blob> {
    blobs.iter().find(|blob| blob.piece.kind == kind)
}

/// The text as JSON, or null if it is not JSON.
fn as_json(text: &str) -> Value {
    serde_json::from_str::<serde_json::Value>(text).map_or(Value::Null, |json| (&json).into())
}
