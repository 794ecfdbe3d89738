//! An agent's progress on an item: its workspace, its conversation and its tool calls.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::repair::FailedAttempt;
use super::state::is_default;
use super::{Event, EvidenceRef, Fault, ItemState, ReviewDecision, Status, TaggedValue, Usage};
use crate::expr::StageId;
use crate::hash::Hash;
use crate::task::Task;

/// A step within an agent stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentEvent {
    /// The workspace as it was before any agent touched it. Looking afresh would hide the damage.
    Opened(AgentWorkspace),
    /// The ID by which a program's session can be resumed, or `None` if it no longer can.
    Session(Option<String>),
    /// One more message of a model's conversation, with what a tool saw on the way to it.
    Said { message: EvidenceRef, seen: Vec<EvidenceRef>, note: Option<String> },
    /// A call to a tool that writes begins.
    Call { tool: String, arguments: TaggedValue },
    /// A record of that call, which is an item of the tool's own task.
    InCall(Box<Event>),
    /// The agent has stopped.
    Ended(AttemptSummary),
    /// The workspace was looked at a last time, and its work put on a branch if it has one.
    Sealed { commit: Option<Commit>, diff: Option<EvidenceRef>, fault: Option<Fault> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentWorkspace {
    pub stage: StageId,
    pub folder: PathBuf,
    /// The hashes of its protected files.
    pub baseline: Option<EvidenceRef>,
    pub history: Option<GitHistory>,
    /// What it shares with other items, which only one may work on at a time.
    pub lock: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sealed: bool,
}

/// Where a workspace's changes are measured from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GitHistory {
    pub git_dir: PathBuf,
    /// The top of its files, which may be above the workspace.
    pub top: PathBuf,
    /// The commit or tree that it began as.
    pub base: String,
    /// Whether it is a worktree of this item's own.
    pub own: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub branch: String,
    pub id: String,
}

/// What an agent said and did in one attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptSummary {
    pub by: String,
    pub summary: String,
    /// The hash of what it left: its diff and its output.
    pub work: Hash,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenToolCall {
    pub stage: StageId,
    /// The place in the item's journal at which it began.
    pub seq: u32,
    pub tool: String,
    pub arguments: TaggedValue,
    pub state: ItemState,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentState {
    pub workspaces: Vec<AgentWorkspace>,
    pub session: Option<String>,
    pub conversation: Vec<EvidenceRef>,
    pub call: Option<OpenToolCall>,
    pub failures: Vec<FailedAttempt>,
    /// How many of those came before a person last reopened the item.
    pub(super) forgiven: usize,
    /// What the item had spent by then.
    pub spent_before: Usage,
    pub(super) position: Option<AttemptSummary>,
    pub(super) faults: Vec<Fault>,
    /// What the latest action gathered, if it failed.
    pub(super) seen: Vec<EvidenceRef>,
}

impl AgentEvent {
    pub(super) fn pieces(&self) -> Vec<&EvidenceRef> {
        match self {
            Self::Opened(workspace) => workspace.baseline.iter().collect(),
            Self::Said { message, seen, .. } => seen.iter().chain([message]).collect(),
            Self::InCall(event) => event.pieces(),
            Self::Sealed { diff, .. } => diff.iter().collect(),
            Self::Session(_) | Self::Call { .. } | Self::Ended(_) => Vec::new(),
        }
    }
}

impl ItemState {
    pub fn workspaces(&self) -> &[AgentWorkspace] {
        self.agent_state.as_ref().map_or(&[], |agent_state| &agent_state.workspaces)
    }

    pub fn workspace(&self, stage: StageId) -> Option<&AgentWorkspace> {
        self.workspaces().iter().find(|workspace| workspace.stage == stage)
    }

    pub fn tool_call(&self) -> Option<&OpenToolCall> {
        self.agent_state.as_ref()?.call.as_ref()
    }

    /// Whether a model's conversation is under way. All that it has done is then on record.
    pub fn is_conversing(&self) -> bool {
        self.agent_state.as_ref().is_some_and(|agent_state| !agent_state.conversation.is_empty())
    }

    /// What counts against the item's budget. A person's retry begins it afresh.
    pub fn spent_of_budget(&self) -> Usage {
        self.spend
            - self
                .agent_state
                .as_ref()
                .map(|agent_state| agent_state.spent_before)
                .unwrap_or_default()
    }

    pub(super) fn unsealed(&self) -> Option<StageId> {
        self.workspaces().iter().rfind(|workspace| !workspace.sealed).map(|it| it.stage)
    }

    pub(super) fn unseal(&mut self) {
        let workspaces =
            self.agent_state.iter_mut().flat_map(|agent_state| &mut agent_state.workspaces);
        workspaces.for_each(|workspace| workspace.sealed = false);
    }

    pub(super) fn admits_of_agent(
        &self,
        task: &Task,
        stage: StageId,
        event: &AgentEvent,
        acting: bool,
    ) -> bool {
        let working = acting && self.fault.is_none() && task.stages[stage].agent().is_some();
        match event {
            AgentEvent::Sealed { .. } => self.unsealed() == Some(stage),
            AgentEvent::Opened(workspace) => {
                working && workspace.stage == stage && self.workspace(stage).is_none()
            }
            _ if !working || self.intent.is_none() => false,
            AgentEvent::Call { tool, .. } => {
                self.tool_call().is_none() && task.tool(stage, tool).is_some()
            }
            AgentEvent::InCall(event) => self.tool_call().is_some_and(|call| {
                task.tool(stage, &call.tool)
                    .is_some_and(|tool| call.state.admits(&tool.task, event))
            }),
            // A write that is unsettled cannot be talked past.
            AgentEvent::Said { .. } | AgentEvent::Ended(_) => self.tool_call().is_none_or(|call| {
                call.state.status != Status::Pending && call.state.intent.is_none()
            }),
            AgentEvent::Session(_) => true,
        }
    }

    pub(super) fn agent_did(&mut self, task: &Task, stage: StageId, event: &AgentEvent) {
        let agent_state = self.agent_state.get_or_insert_default();
        match event {
            AgentEvent::Opened(workspace) => agent_state.workspaces.push(workspace.clone()),
            AgentEvent::Session(id) => agent_state.session.clone_from(id),
            AgentEvent::Said { message, .. } => {
                agent_state.conversation.push(message.clone());
                (agent_state.call, self.lone_starts) = (None, 0);
            }
            AgentEvent::Call { tool, arguments } => {
                let (tool, arguments, state) = (tool.clone(), arguments.clone(), Self::default());
                agent_state.call =
                    Some(OpenToolCall { stage, seq: self.seq, tool, arguments, state });
            }
            AgentEvent::InCall(event) => self.pass_to_call(task, event),
            AgentEvent::Ended(position) => {
                agent_state.position = Some(position.clone());
                self.end_conversation();
            }
            AgentEvent::Sealed { fault, .. } => {
                agent_state
                    .workspaces
                    .iter_mut()
                    .filter(|it| it.stage == stage)
                    .for_each(|it| it.sealed = true);
                if let Some(fault) = fault {
                    self.record_faults(std::slice::from_ref(fault));
                }
            }
        }
    }

    pub(super) fn end_conversation(&mut self) {
        if let Some(agent_state) = &mut self.agent_state {
            (agent_state.session, agent_state.conversation, agent_state.call) = Default::default();
        }
    }

    fn pass_to_call(&mut self, task: &Task, event: &Event) {
        let Some(call) =
            self.agent_state.as_mut().and_then(|agent_state| agent_state.call.as_mut())
        else {
            return;
        };
        if let Some(tool) = task.tool(call.stage, &call.tool) {
            call.state.take(&tool.task, event);
            self.marks.false_success |= call.state.marks.false_success;
            self.draft = call.state.draft;
            self.reused_from.extend(call.state.reused_from.iter().cloned());
        }
    }

    /// Whether the ruling is about a tool's write, for which the agent stage stands waiting.
    pub fn is_about_call(&self, ruling: &ReviewDecision) -> bool {
        matches!(
            ruling,
            ReviewDecision::Approve | ReviewDecision::Settle { .. } | ReviewDecision::Reopen
        ) && self.tool_call().is_some_and(|call| call.state.allows(ruling))
    }

    pub(super) fn ruled(&mut self, task: &Task, event: &Event, ruling: &ReviewDecision) {
        if self.is_about_call(ruling) {
            self.pass_to_call(task, event);
            self.fault = None;
            self.set_pending();
            self.note_ruling();
        } else {
            self.rule(task, ruling);
        }
        if self.status == Status::Pending
            && (self.agent_state.is_some() || self.spend != Usage::default())
        {
            self.unseal();
            let agent_state = self.agent_state.get_or_insert_default();
            if *ruling == ReviewDecision::Reopen {
                (agent_state.forgiven, agent_state.spent_before) =
                    (agent_state.failures.len(), self.spend);
            }
        }
    }
}
