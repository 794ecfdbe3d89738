//! What a task can do to the world: its stages that act, and the tools that it grants.

use std::fmt;

use crate::expr::StageId;
use crate::task::{ActionSpec, Autonomy, Effect, Stage, Task};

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
    pub(super) reach: AccessKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CapabilityKind {
    Stage,
    Agent,
    Tool,
}

/// How an action gets at the world, which decides what can hold it back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AccessKind {
    Request,
    Page,
    /// A model, with tools that are all requests and pages.
    GuardedAgent,
    Command,
    FreeAgent,
}

impl AccessKind {
    /// Whether it runs a program, whose connections the runner does not see.
    pub(super) fn is_free(self) -> bool {
        matches!(self, Self::Command | Self::FreeAgent)
    }

    fn of(stage: &Stage) -> Self {
        let runs_a_program = stage.agent_program().is_some()
            || stage
                .actions()
                .any(|it| matches!(it, ActionSpec::Command(_) | ActionSpec::Custom(_)));
        match (&stage.action, runs_a_program) {
            (ActionSpec::Agent(_), true) => Self::FreeAgent,
            (ActionSpec::Agent(_), false) => Self::GuardedAgent,
            (_, true) => Self::Command,
            (ActionSpec::Browser(_), false) => Self::Page,
            (_, false) => Self::Request,
        }
    }
}

impl Capability {
    pub fn all(task: &Task) -> Vec<Self> {
        let (scope, mut powers) = (task.scope(), Vec::<Self>::new());
        let stages = task.stages.iter().enumerate();
        for (id, stage) in stages.filter(|(_, it)| it.effect.is_some() && it.judge().is_none()) {
            let power = |name: &str, kind, acting: &Stage| Self {
                name: name.to_owned(),
                kind,
                stage: id,
                writes: acting.effect.is_some_and(Effect::writes) && acting.model().is_none(),
                alone: acting.autonomy == Autonomy::Execute,
                skipped: stage.is_ruled_out(&scope),
                reach: AccessKind::of(acting),
            };
            let Some(agent) = stage.agent() else {
                powers.push(power(&stage.name, CapabilityKind::Stage, stage));
                continue;
            };
            powers.push(power(&stage.name, CapabilityKind::Agent, stage));
            for tool in agent.tools() {
                let is_it =
                    |it: &&mut Self| it.kind == CapabilityKind::Tool && it.name == tool.grant;
                let granted = power(&tool.grant, CapabilityKind::Tool, tool.stage());
                match powers.iter_mut().find(is_it) {
                    Some(_) if granted.skipped => {}
                    Some(earlier) => *earlier = granted,
                    None => powers.push(granted),
                }
            }
        }
        powers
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
