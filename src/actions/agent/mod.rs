//! The `agent` action. It commits steps of its own, so the runner leads it; these are its parts.

mod brief;
mod claim;
mod preset;
mod program;
mod sandbox;
mod tool;

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::brief::{Brief, Feedback};
pub use self::claim::{Claim, ClaimKind};
pub use self::preset::{Interruption, SessionReport};
pub use self::program::{AgentSession, Launch};
pub use self::sandbox::{SandboxConfig, try_sandbox};
pub use self::tool::{arguments, describe_result, excerpt};
use super::{ActionContext, ActionOutcome, Perform, find, find_text, json, redact, request};
use crate::engine::{Blob, EvidenceKind, Usage};
use crate::expr::{EvalError, Scope, Template};
use crate::net::AdmitError;
use crate::task::{AgentSpec, Driver};
use crate::value::Value;
use crate::workspace::is_cut_off;

/// The stage with its templates filled.
#[derive(Serialize)]
pub struct Assignment {
    pub agent: String,
    item: Option<Value>,
    pub instructions: Option<String>,
    pub workspace: Option<String>,
    run: Vec<String>,
    args: Vec<String>,
    #[serde(serialize_with = "redact::credentials")]
    env: Vec<(String, String)>,
}

/// What the runner itself saw of an agent's attempt.
#[derive(Default, Serialize, Deserialize)]
pub struct AgentExchange {
    pub agent: String,
    pub exit: Option<i32>,
    pub session: Option<String>,
    pub workspace: Option<PathBuf>,
    /// `None` where there is no diff.
    pub changed: Option<Vec<String>>,
    /// By all of the item's agents and judges so far.
    pub spend: Usage,
}

impl Assignment {
    pub fn fill(spec: &AgentSpec, scope: &Scope) -> Result<Self, EvalError> {
        let one =
            |template: &Option<Template>| template.as_ref().map(|it| it.text(scope)).transpose();
        let all = |templates: &[Template]| {
            templates.iter().map(|it| it.text(scope)).collect::<Result<Vec<_>, _>>()
        };
        let (agent, run, args, env) = match &spec.driver {
            Driver::Model { model, .. } => (model.to_string(), Vec::new(), Vec::new(), Vec::new()),
            Driver::Program(program) => {
                let mut run = all(&program.run)?;
                // An empty variable leaves the program to the preset.
                if run.first().is_none_or(String::is_empty) {
                    run = program.preset.iter().map(ToString::to_string).collect();
                }
                let name = run
                    .first()
                    .ok_or_else(|| EvalError("The agent's program is empty".to_owned()))?;
                let model =
                    program.uses.as_ref().map(|model| format!(" with {model}")).unwrap_or_default();
                let env =
                    program.env.iter().map(|(name, value)| Ok((name.clone(), value.text(scope)?)));
                (
                    format!("the program {name}{model}"),
                    run,
                    all(&program.args)?,
                    env.collect::<Result<_, _>>()?,
                )
            }
        };
        let (instructions, workspace) = (one(&spec.instructions)?, one(&spec.workspace)?);
        Ok(Self { agent, item: scope.item.clone(), instructions, workspace, run, args, env })
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "give the item to {}", self.agent)?;
        self.workspace.iter().try_for_each(|folder| write!(f, " in {folder}"))?;
        let arguments: Vec<&String> = self.run.iter().skip(1).chain(&self.args).collect();
        if !arguments.is_empty() {
            write!(f, ", with the arguments {arguments:?}")?;
        }
        request::show_pairs(f, "variables", &self.env)?;
        self.instructions.iter().try_for_each(|text| write!(f, ": {}", text.trim()))
    }
}

impl request::FilledRequest for Assignment {
    fn whole(&self) -> serde_json::Value {
        request::with_values(self, "env", &self.env)
    }
}

/// An agent's write has its request, approval and intent as any other does. The runner then leads
/// the agent itself, and does not call `perform`.
impl Perform for AgentSpec {
    type Request = Assignment;
    type Admission = ();

    fn prepare(&self, scope: &Scope) -> Result<Assignment, EvalError> {
        Assignment::fill(self, scope)
    }

    async fn admit(&self, _: &Assignment, _: &mut ActionContext<'_>) -> Result<(), AdmitError> {
        Ok(())
    }

    async fn perform(&self, _: &Assignment, (): (), _: &mut ActionContext<'_>) -> ActionOutcome {
        let cause = EvalError("An agent works only as a stage of its own".to_owned());
        crate::engine::Fault::unclear("agent", cause).into()
    }
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    let exchange: AgentExchange = find(blobs, EvidenceKind::Exchange)?.read_json()?;
    let claim: Claim = find(blobs, EvidenceKind::Claim)?.read_json()?;
    let text = |kind| find_text(blobs, kind).map(|text| Value::from(&*text));
    let is_partial = find(blobs, EvidenceKind::Diff).is_some_and(|diff| is_cut_off(&diff.bytes));
    let list = |paths: Vec<String>| Value::List(paths.into_iter().map(Value::from).collect());
    Some(Value::map([
        ("claim", claim.claim.to_string().into()),
        (
            "output",
            claim
                .output
                .map_or_else(|| text(EvidenceKind::Output).into(), |it| json::read(it.get())),
        ),
        ("summary", claim.summary.into()),
        ("cost", exchange.spend.dollars().into()),
        ("session", exchange.session.into()),
        ("workspace", exchange.workspace.map(|folder| folder.display().to_string()).into()),
        ("diff", text(EvidenceKind::Diff).filter(|_| !is_partial).into()),
        ("changed", exchange.changed.map(list).into()),
    ]))
}
