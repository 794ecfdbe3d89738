//! One `[[stage]]`: an action, when it runs, what a repeat would do, and its checks.

mod parse;

use std::sync::Arc;
use std::time::Duration;

use super::repeat::Repeat;
use super::{
    ActionSpec, AgentProgram, AgentSpec, Autonomy, Check, Driver, Effect, JudgeSpec, LlmSpec,
    ModelSpec, Poll, ReadBackSpec, TestsSpec, Tool, Verifier,
};
use crate::expr::{Expr, FieldPath, Reads, Scope, StageSet, Template};

/// One step of a task, with the rules for running and checking it.
#[derive(Debug)]
pub struct Stage {
    pub name: String,
    pub action: ActionSpec,
    /// `None` for a stage that only computes.
    pub effect: Option<Effect>,
    pub autonomy: Autonomy,
    /// What a person is told of a draft, before its request.
    pub say: Option<Template>,
    /// A `once` write is made once for each value of this.
    pub once_per: Option<Expr>,
    pub read_back: Option<Box<ReadBackSpec>>,
    pub repeat: Option<Repeat>,
    pub poll: Option<Poll>,
    pub when: Option<Expr>,
    pub optional: Option<Expr>,
    pub timeout: Option<Duration>,
    pub expect: Vec<i32>,
    pub ground_truth: bool,
    /// For a read-back, the age past which a cache's copy of the record proves nothing.
    pub max_age: Option<Duration>,
    /// The fields of its result that are never stored.
    pub secret: Vec<FieldPath>,
    /// Those of `secret` that an approval does not cover.
    pub token: Vec<FieldPath>,
    pub checks: Vec<Check>,
    /// False for a request whose `json` nothing in the task reads, so that it need not be parsed.
    pub needs_json: bool,
}

impl Stage {
    /// An agent counts whatever its `effect`: nothing seen before it says what it left behind.
    pub fn writes(&self) -> bool {
        self.effect.is_some_and(Effect::writes) || self.agent().is_some()
    }

    /// Its own `timeout`, or else the task's.
    pub fn timeout_in(&self, task: &super::Task) -> Duration {
        self.timeout.unwrap_or(task.constraints.timeout)
    }

    pub fn agent(&self) -> Option<&AgentSpec> {
        if let ActionSpec::Agent(agent) = &self.action { Some(agent) } else { None }
    }

    /// The tools that its agent is granted.
    pub fn tools(&self) -> &[Arc<Tool>] {
        self.agent().map_or(&[], AgentSpec::tools)
    }

    /// Its agent, if that is a program.
    pub fn agent_program(&self) -> Option<&AgentProgram> {
        if let Driver::Program(program) = &self.agent()?.driver { Some(program) } else { None }
    }

    pub fn judge(&self) -> Option<&JudgeSpec> {
        if let ActionSpec::Judge(judge) = &self.action { Some(judge) } else { None }
    }

    pub fn llm(&self) -> Option<&LlmSpec> {
        if let ActionSpec::Llm(llm) = &self.action { Some(llm) } else { None }
    }

    pub fn tests(&self) -> Option<&TestsSpec> {
        if let ActionSpec::Tests(tests) = &self.action { Some(tests) } else { None }
    }

    /// The files that its command makes.
    pub fn makes(&self) -> &[Template] {
        if let ActionSpec::Command(command) = &self.action { &command.makes } else { &[] }
    }

    /// Whether an item may go back and do it again when it has finished. A write that was read
    /// back would lose its `before`, and with that its undo.
    pub fn is_repeatable(&self) -> bool {
        matches!(self.effect, None | Some(Effect::Read | Effect::Idempotent))
            && self.read_back.is_none()
            && self.agent().is_none()
    }

    /// The model that the runner itself calls for it.
    pub fn model(&self) -> Option<&Arc<ModelSpec>> {
        match (self.agent().map(|it| &it.driver), self.judge().map(|it| &it.verifier)) {
            (Some(Driver::Model { model, .. }), _) => Some(model),
            (_, Some(Verifier::Model(model))) => Some(model),
            _ => self.llm().map(|llm| &llm.model),
        }
    }

    /// Its action, and those of its read-back, its undo and its tools.
    pub fn actions(&self) -> impl Iterator<Item = &ActionSpec> {
        let others = self.read_back.iter().flat_map(|it| it.undo.iter().chain([&it.read]));
        let tools = self.tools().iter().map(|tool| tool.stage());
        let tools = tools.flat_map(|tool| tool.read_back.iter().map(|it| &it.read).chain([tool]));
        [self].into_iter().chain(others).chain(tools).map(|stage| &stage.action)
    }

    /// Whether its `when` is false already, with only part of the scope known.
    pub fn is_ruled_out(&self, scope: &Scope) -> bool {
        self.when.as_ref().is_some_and(|when| when.test(scope, &mut StageSet::new()) == Ok(false))
    }

    /// Whether, after a write, its exit code counts as a check.
    pub fn exit_is_a_check(&self) -> bool {
        matches!(self.action, ActionSpec::Command(_)) && self.effect == Some(Effect::Read)
    }

    pub(super) fn add_reads(&self, reads: &mut Reads) {
        reads.add(&self.action.reads());
        let repeat = self.repeat.as_ref().map(Repeat::expr);
        let exprs = self.when.iter().chain(&self.optional).chain(&self.once_per).chain(repeat);
        let exprs = exprs.chain(self.poll.as_ref().map(|poll| &poll.until));
        exprs.for_each(|expr| reads.add(expr.reads()));
        self.checks.iter().for_each(|check| check.add_reads(reads));
        self.say.iter().for_each(|say| reads.add(say.reads()));
        if let Some(read_back) = &self.read_back {
            read_back.add_reads(reads);
        }
    }
}
