//! What a task can do: its stages that act, and the tools that it grants.

use std::fmt;

use crate::expr::StageId;
use crate::task::{ActionSpec, Autonomy, Effect, Stage, Task};

/// A stage, agent or tool through which a task acts on external systems.
#[derive(Clone, Debug)]
pub struct Capability {
    pub name: String,
    pub kind: CapabilityKind,
    /// For a tool, the stage of its agent.
    pub stage: StageId,
    /// A model's loop does not write; its tools do.
    pub writes: bool,
    /// Whether it executes with nobody's approval.
    pub alone: bool,
    /// Whether the task's variables rule its stage out.
    pub skipped: bool,
    pub(super) access: AccessKind,
}

/// Whether a capability is a stage, an agent or a tool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CapabilityKind {
    Stage,
    Agent,
    Tool,
}

/// How an action reaches external systems, which decides what can restrict it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AccessKind {
    Request,
    Page,
    /// A model, with tools that are all requests and pages.
    NetworkAgent,
    Command,
    /// An agent that is a program, or can run one.
    CommandAgent,
}

impl AccessKind {
    /// Whether it runs a program, whose connections the runner does not see.
    pub(super) fn runs_a_program(self) -> bool {
        matches!(self, Self::Command | Self::CommandAgent)
    }

    fn of(stage: &Stage) -> Self {
        let is_program = |it: &_| {
            matches!(it, ActionSpec::Command(_) | ActionSpec::Custom(_) | ActionSpec::Tests(_))
        };
        let runs_a_program = stage.agent_program().is_some() || stage.actions().any(is_program);
        match (&stage.action, runs_a_program) {
            (ActionSpec::Agent(_), true) => Self::CommandAgent,
            (ActionSpec::Agent(_), false) => Self::NetworkAgent,
            (_, true) => Self::Command,
            (ActionSpec::Browser(_), false) => Self::Page,
            (_, false) => Self::Request,
        }
    }
}

impl Capability {
    pub fn all(task: &Task) -> Vec<Self> {
        let (scope, mut found) = (task.scope(), Vec::<Self>::new());
        let stages = task.stages.iter().enumerate();
        let acts = |it: &Stage| it.effect.is_some() && it.judge().is_none() && it.llm().is_none();
        for (id, stage) in stages.filter(|(_, it)| acts(it)) {
            let capability = |name: &str, kind, acting: &Stage| Self {
                name: name.to_owned(),
                kind,
                stage: id,
                writes: acting.effect.is_some_and(Effect::writes) && acting.model().is_none(),
                alone: acting.autonomy == Autonomy::Execute,
                skipped: stage.is_ruled_out(&scope),
                access: AccessKind::of(acting),
            };
            let kind = stage.agent().map_or(CapabilityKind::Stage, |_| CapabilityKind::Agent);
            found.push(capability(&stage.name, kind, stage));
            for tool in stage.tools() {
                let granted = capability(&tool.grant, CapabilityKind::Tool, tool.stage());
                match found.iter_mut().find(|it| it.kind == granted.kind && it.name == tool.grant) {
                    Some(_) if granted.skipped => {}
                    Some(earlier) => *earlier = granted,
                    None => found.push(granted),
                }
            }
        }
        found
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            CapabilityKind::Stage if self.writes => "write",
            CapabilityKind::Stage => "stage",
            CapabilityKind::Agent => "agent",
            CapabilityKind::Tool => "tool",
        };
        write!(f, "the {kind} {}", self.name)
    }
}
