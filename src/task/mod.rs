//! From a task file to a [`Task`] in which every name, expression and limit has been checked.

mod access;
mod action;
mod agent;
mod agent_rules;
mod alert;
pub mod assurance;
mod browser;
mod budget;
mod catalogue;
mod check;
mod constraints;
mod declarations;
mod definition;
mod edits;
mod effect;
mod extract;
mod finally;
mod inputs;
mod judge;
mod llm;
mod load;
mod model;
mod poll;
mod protect;
mod repeat;
mod rung;
mod schema;
mod session;
pub mod source;
mod stage;
mod suite;
pub mod toml_tree;
mod tool;
mod vars;
mod write;

use std::sync::Arc;
use std::time::Duration;

use url::Url;

pub(crate) use self::access::HostAccess;
pub use self::action::{ActionSpec, Body, CommandSpec, CustomSpec, HttpSpec};
pub use self::agent::{AgentProgram, AgentSpec, Driver, Preset, Sandbox, Worktree};
pub use self::agent_rules::unpriced;
pub use self::alert::{AlertRule, Alerts, WEBHOOK_VARIABLE, WebhookFormat};
pub use self::browser::{BrowserSpec, ElementSpec, ScreenshotTarget, StepSpec};
pub use self::budget::{Budget, Limits};
pub use self::catalogue::{CatalogueSpec, ColumnRole};
pub use self::check::{Check, CheckId};
pub use self::constraints::{Constraints, MAX_CONCURRENCY, SecretSpec};
pub use self::definition::Definition;
pub use self::edits::mentions_var;
pub use self::effect::{Autonomy, Effect};
pub use self::extract::{ExtractReader, FieldSpec, Locator, Pick};
pub use self::finally::{FINALLY, Unfinished};
pub use self::inputs::InputSpec;
pub use self::judge::{Ask, JudgeSpec, Verifier};
pub use self::llm::LlmSpec;
pub use self::model::{Api, ModelSpec};
pub use self::poll::Poll;
pub use self::protect::{Globs, Protection};
pub use self::repeat::{Listing, RepeatBy};
pub use self::rung::{Ladder, Rung};
pub use self::schema::Schema;
pub use self::session::SessionSpec;
pub use self::stage::Stage;
pub use self::suite::TestsSpec;
pub use self::toml_tree::{parse_duration, parse_share};
pub use self::tool::Tool;
pub use self::vars::parse_item;
pub use self::write::ReadBackSpec;
use crate::credentials::placeholder;
use crate::expr::{ContextVar, Expr, Reads, Scope, StageId, StageSet};
use crate::value::Value;

/// The columns that every export begins with, which an output therefore cannot be called.
pub const STATUS_COLUMNS: [&str; 5] = ["key", "status", "reason", "detail", "attempts"];
/// The columns that an export may end with. An output of the same name takes the place of one.
pub const PROVENANCE_COLUMNS: [&str; 4] =
    ["observed_at", "decided_by", "decided_in", "carried_from"];

/// A validated task, ready to run.
#[derive(Debug)]
pub struct Task {
    pub(crate) definition: Definition,
    pub(crate) name: String,
    pub(crate) goal: String,
    pub(crate) vars: Value,
    pub(crate) inputs: InputSpec,
    pub(crate) catalogue: Option<CatalogueSpec>,
    pub(crate) alerts: Alerts,
    pub(crate) constraints: Constraints,
    pub(crate) stages: Vec<Stage>,
    pub(crate) done_when: DoneWhen,
    pub(crate) escalation: EscalationSpec,
    pub(crate) finally: Option<Box<Task>>,
    pub(crate) sessions: Vec<SessionSpec>,
    pub(crate) on_end: OnEnd,
    pub(crate) assurance: assurance::Assurance,
    /// All that any of its expressions reads.
    pub(crate) reads: Reads,
}

/// `[done_when]`: an item's output, and what must hold for it to be verified.
#[derive(Debug)]
pub struct DoneWhen {
    pub output: Vec<(String, Expr)>,
    pub schema: Option<Schema>,
    pub checks: Vec<Check>,
    pub rung: Rung,
    /// The share of verified items that a person should look at, from 0 to 1.
    pub spot_check: Option<f64>,
    /// For a `[[finally]]` that has no check of the rung: it is accepted when nothing fails.
    pub accepts_unproven: bool,
}

/// `[escalation]`: when to retry an item, hand it over, or stop the run.
#[derive(Debug)]
pub struct EscalationSpec {
    pub attempts: u32,
    pub backoff: Duration,
    pub when: Vec<Check>,
    /// How many failed writes stop the run.
    pub stop_after: Option<u32>,
    /// How many items must write and be verified, one at a time, before the rest begin.
    pub canary: u32,
}

impl EscalationSpec {
    /// The backoff before a retry. It doubles for each of the earlier `failures`, and `jitter`,
    /// from 0 to 1, adds up to half.
    pub fn wait(&self, failures: u32, jitter: f64) -> Duration {
        const MAX_BACKOFF: Duration = Duration::from_secs(600);
        let doubled = self.backoff.saturating_mul(1 << failures.min(20));
        doubled.min(MAX_BACKOFF.max(self.backoff)).mul_f64(1.0 + jitter.clamp(0.0, 1.0) / 2.0)
    }
}

/// `[on_end]`: whom to notify when a run ends.
#[derive(Clone, Debug, Default)]
pub struct OnEnd {
    pub run: Option<Vec<String>>,
    pub webhook: Option<Url>,
}

impl Task {
    /// The name that its runs are filed under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the task is for, in its author's words.
    pub fn goal(&self) -> &str {
        &self.goal
    }

    pub(crate) fn reads_products(&self) -> bool {
        let mut actions = self.stages.iter().map(|stage| &stage.action);
        actions.any(|it| matches!(it, ActionSpec::Extract { reader: ExtractReader::Product, .. }))
    }

    pub(crate) fn writes(&self) -> bool {
        self.stages.iter().any(Stage::writes)
    }

    /// Whether a command names the files that it makes.
    pub(crate) fn makes_files(&self) -> bool {
        self.stages.iter().any(|stage| !stage.makes().is_empty())
    }

    /// Those of its stages and its agents' tools that write.
    pub(crate) fn writing_stages(&self) -> impl Iterator<Item = &Stage> {
        let tools = self.stages.iter().flat_map(Stage::tools);
        let stages = self.stages.iter().chain(tools.map(|tool| tool.stage()));
        stages.filter(|stage| stage.effect.is_some_and(Effect::writes))
    }

    /// These stages, with all whose results they read, directly or through others.
    pub(crate) fn stages_behind(&self, stages: impl IntoIterator<Item = StageId>) -> StageSet {
        let mut reads = Reads::default();
        reads.stages.extend(stages);
        for (id, stage) in self.stages.iter().enumerate().rev() {
            if reads.stages.contains(&id) {
                stage.add_reads(&mut reads);
            }
        }
        reads.stages
    }

    /// What every expression can read. Secrets are there only as their placeholders.
    pub(crate) fn scope(&self) -> Scope {
        let names = self.constraints.secrets.iter().map(|secret| secret.name.as_str());
        let secrets = names.map(|name| (name, placeholder(name).into()));
        let mut scope = Scope { vars: self.vars.clone(), ..Scope::default() };
        scope.specials.insert(ContextVar::Secrets, Value::map(secrets));
        scope.specials.insert(ContextVar::BrowserHosts, self.constraints.browser_hosts.clone());
        scope
    }

    /// Whether it has a browser stage that its variables do not rule out.
    pub(crate) fn may_browse(&self) -> bool {
        let (scope, logins) = (self.scope(), self.sessions.iter().map(|session| &session.login));
        let stages = self.stages.iter().filter(|stage| !stage.is_ruled_out(&scope)).chain(logins);
        stages.flat_map(Stage::actions).any(|action| matches!(action, ActionSpec::Browser(_)))
    }

    /// One of the tools that a stage's agent is granted.
    pub(crate) fn tool(&self, stage: usize, name: &str) -> Option<&Arc<Tool>> {
        self.stages.get(stage)?.tools().iter().find(|tool| tool.name == name)
    }

    /// The models that its agents and judges call, unless its variables rule them out.
    pub(crate) fn models(&self) -> impl Iterator<Item = &Arc<ModelSpec>> {
        let scope = self.scope();
        self.stages.iter().filter(move |stage| !stage.is_ruled_out(&scope)).filter_map(Stage::model)
    }
}
