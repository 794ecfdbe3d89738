//! An agent's progress on an item: its workspace, its conversation and its tool calls.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use super::repair::Failure;
use super::state::is_default;
use super::{Event, Exact, Fault, Hash, ItemState, Piece, Ruling, Spend, Status};
use crate::expr::StageId;
use crate::spec::Task;

/// A step within an agent stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentEvent {
    /// The workspace as it was before any agent touched it. Looking afresh would hide the damage.
    Opened(Workspace),
    /// The ID by which a program's session can be resumed, or `None` if it no longer can.
    Session(Option<String>),
    /// One more message of a model's conversation, with what a tool saw on the way to it.
    Said { message: Piece, seen: Vec<Piece>, note: Option<String> },
    /// A call to a tool that writes begins.
    Call { tool: String, arguments: Exact },
    /// A record of that call, which is an item of the tool's own task.
    InCall(Box<Event>),
    /// The agent has stopped.
    Ended(Position),
    /// The workspace was looked at a last time, and its work put on a branch if it has one.
    Sealed { commit: Option<Commit>, diff: Option<Piece>, fault: Option<Fault> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    pub stage: StageId,
    pub folder: PathBuf,
    /// The hashes of its protected files.
    pub baseline: Option<Piece>,
    pub history: Option<History>,
    /// What it shares with other items, which only one may work on at a time.
    pub lock: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub sealed: bool,
}

/// Where a workspace's changes are measured from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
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
pub struct Position {
    pub by: String,
    pub summary: String,
    /// The hash of what it left: its diff and its output.
    pub work: Hash,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub stage: StageId,
    /// The place in the item's journal at which it began.
    pub seq: u32,
    pub tool: String,
    pub arguments: Exact,
    pub state: ItemState,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agency {
    pub workspaces: Vec<Workspace>,
    pub session: Option<String>,
    pub conversation: Vec<Piece>,
    pub call: Option<ToolCall>,
    pub failures: Vec<Failure>,
    /// How many of those came before a person last reopened the item.
    pub(super) forgiven: usize,
    /// What the item had spent by then.
    pub spent_before: Spend,
    pub(super) position: Option<Position>,
    pub(super) faults: Vec<Fault>,
    /// What the latest action gathered, if it failed.
    pub(super) seen: Vec<Piece>,
}

impl AgentEvent {
    pub(super) fn pieces(&self) -> Vec<&Piece> {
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
    pub fn workspaces(&self) -> &[Workspace] {
        self.agency.as_ref().map_or(&[], |agency| &agency.workspaces)
    }

    pub fn workspace(&self, stage: StageId) -> Option<&Workspace> {
        self.workspaces().iter().find(|workspace| workspace.stage == stage)
    }

    pub fn tool_call(&self) -> Option<&ToolCall> {
        self.agency.as_ref()?.call.as_ref()
    }

    /// Whether a model's conversation is under way. All that it has done is then on record.
    pub fn is_conversing(&self) -> bool {
        self.agency.as_ref().is_some_and(|agency| !agency.conversation.is_empty())
    }

    /// What counts against the item's budget. A person's retry begins it afresh.
    pub fn spent_of_budget(&self) -> Spend {
        self.spend - self.agency.as_ref().map(|agency| agency.spent_before).unwrap_or_default()
    }

    pub(super) fn unsealed(&self) -> Option<StageId> {
        self.workspaces().iter().rfind(|workspace| !workspace.sealed).map(|it| it.stage)
    }

    pub(super) fn unseal(&mut self) {
        let workspaces = self.agency.iter_mut().flat_map(|agency| &mut agency.workspaces);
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
        let agency = self.agency.get_or_insert_default();
        match event {
            AgentEvent::Opened(workspace) => agency.workspaces.push(workspace.clone()),
            AgentEvent::Session(id) => agency.session.clone_from(id),
            AgentEvent::Said { message, .. } => {
                agency.conversation.push(message.clone());
                (agency.call, self.lone_starts) = (None, 0);
            }
            AgentEvent::Call { tool, arguments } => {
                let (tool, arguments, state) = (tool.clone(), arguments.clone(), Self::default());
                agency.call = Some(ToolCall { stage, seq: self.seq, tool, arguments, state });
            }
            AgentEvent::InCall(event) => self.pass_to_call(task, event),
            AgentEvent::Ended(position) => {
                agency.position = Some(position.clone());
                self.end_conversation();
            }
            AgentEvent::Sealed { fault, .. } => {
                agency
                    .workspaces
                    .iter_mut()
                    .filter(|it| it.stage == stage)
                    .for_each(|it| it.sealed = true);
                if let Some(fault) = fault {
                    self.weigh(std::slice::from_ref(fault));
                }
            }
        }
    }

    pub(super) fn end_conversation(&mut self) {
        if let Some(agency) = &mut self.agency {
            (agency.session, agency.conversation, agency.call) = Default::default();
        }
    }

    fn pass_to_call(&mut self, task: &Task, event: &Event) {
        let Some(call) = self.agency.as_mut().and_then(|agency| agency.call.as_mut()) else {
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
    pub fn is_about_call(&self, ruling: &Ruling) -> bool {
        matches!(ruling, Ruling::Approve | Ruling::Settle { .. } | Ruling::Reopen)
            && self.tool_call().is_some_and(|call| call.state.allows(ruling))
    }

    pub(super) fn ruled(&mut self, task: &Task, event: &Event, ruling: &Ruling) {
        if self.is_about_call(ruling) {
            self.pass_to_call(task, event);
            self.fault = None;
            self.set_pending();
            self.note_ruling();
        } else {
            self.rule(task, ruling);
        }
        if self.status == Status::Pending
            && (self.agency.is_some() || self.spend != Spend::default())
        {
            self.unseal();
            let agency = self.agency.get_or_insert_default();
            if *ruling == Ruling::Reopen {
                (agency.forgiven, agency.spent_before) = (agency.failures.len(), self.spend);
            }
        }
    }
}
