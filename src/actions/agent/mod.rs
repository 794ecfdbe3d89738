//! The parts of the `agent` action. It commits steps of its own, so the executor drives it.

mod brief;
mod claim;
mod confinement;
mod disclosure;
mod preset;
mod program;
mod sandbox;
mod tool;

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::brief::{Brief, Feedback};
pub use self::claim::{Claim, ClaimKind};
pub use self::confinement::Confinement;
pub use self::disclosure::Disclosure;
pub use self::preset::{Interruption, SessionReport};
pub use self::program::{AgentSession, BRIEF_VARIABLE, Launch};
pub use self::sandbox::{SandboxConfig, try_sandbox};
pub use self::tool::{arguments, describe_result, excerpt};
use super::{find, find_text, json, redact, request};
use crate::engine::{Blob, EvidenceKind, Usage};
use crate::expr::{EvalError, Scope, Template};
use crate::task::{AgentSpec, Driver};
use crate::value::Value;
use crate::workspace::is_cut_off;

/// An agent stage with its templates filled.
#[derive(Serialize)]
pub struct Assignment {
    pub agent: String,
    item: Option<Value>,
    pub instructions: Option<String>,
    pub workspace: Option<String>,
    run: Vec<String>,
    args: Vec<String>,
    #[serde(serialize_with = "redact::credentials")]
    pub(super) env: Vec<(String, String)>,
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
        let fill = |template: &Template| template.text(scope);
        let all =
            |templates: &[Template]| templates.iter().map(fill).collect::<Result<Vec<_>, _>>();
        let (agent, run, args, env) = match &spec.driver {
            Driver::Model { model, .. } => (model.to_string(), Vec::new(), Vec::new(), Vec::new()),
            Driver::Program(program) => {
                let mut run = all(&program.run)?;
                // An empty variable leaves the program to the preset.
                if run.first().is_none_or(String::is_empty) {
                    run = program.preset.iter().map(ToString::to_string).collect();
                }
                let empty = || EvalError("The agent's program is empty".to_owned());
                let name = run.first().ok_or_else(empty)?;
                let model = program.uses.as_ref().map(|model| format!(" with {model}"));
                let agent = format!("the program {name}{}", model.unwrap_or_default());
                let env = program.env.iter().map(|(name, value)| Ok((name.clone(), fill(value)?)));
                (agent, run, all(&program.args)?, env.collect::<Result<_, _>>()?)
            }
        };
        let instructions = spec.instructions.as_ref().map(fill).transpose()?;
        let workspace = spec.workspace.as_ref().map(fill).transpose()?;
        Ok(Self { agent, item: scope.item.clone(), instructions, workspace, run, args, env })
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "give the item to {}", self.agent)?;
        if let Some(folder) = &self.workspace {
            write!(f, " in {folder}")?;
        }
        let arguments: Vec<&String> = self.run.iter().skip(1).chain(&self.args).collect();
        if !arguments.is_empty() {
            write!(f, ", with the arguments {arguments:?}")?;
        }
        request::show_pairs(f, "variables", &self.env)?;
        self.instructions.as_ref().map_or(Ok(()), |text| write!(f, ": {}", text.trim()))
    }
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    let exchange: AgentExchange = find(blobs, EvidenceKind::Exchange)?.read_json()?;
    let claim: Claim = find(blobs, EvidenceKind::Claim)?.read_json()?;
    let text = |kind| find_text(blobs, kind).map(|text| Value::from(&*text));
    let is_partial = find(blobs, EvidenceKind::Diff).is_some_and(|diff| is_cut_off(&diff.bytes));
    let output = claim.output.map(|output| json::read(output.get()));
    Some(Value::map([
        ("claim", claim.claim.to_string().into()),
        ("output", output.or_else(|| text(EvidenceKind::Output)).into()),
        ("summary", claim.summary.into()),
        ("cost", exchange.spend.dollars().into()),
        ("session", exchange.session.into()),
        ("workspace", exchange.workspace.map(|folder| folder.display().to_string()).into()),
        ("diff", if is_partial { Value::Null } else { text(EvidenceKind::Diff).into() }),
        ("changed", exchange.changed.into()),
    ]))
}
