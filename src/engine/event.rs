//! The journal's records. Claims, evidence, findings and decisions are kept apart.

use serde::{Deserialize, Serialize};

use super::{Escalation, Fault, Finding, Hash, Held, Piece};
use crate::expr::{StageId, StageSet};
use crate::time::Timestamp;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    pub by: Actor,
    pub event: Event,
}

/// Who or what made a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    /// The server or program that did the work.
    Work,
    /// The task's checks.
    Checks,
    Runner,
    Person(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The work's own word on how it went.
    Claim {
        stage: StageId,
        success: bool,
    },
    /// What a stage gathered. Unless a fault came just before, this completes its action.
    Evidence(Gathered),
    /// The item's last verified output in an earlier run.
    Previous(Option<Held>),
    /// A stage could not give a result.
    Fault {
        stage: StageId,
        fault: Fault,
    },
    /// The checks and rules after a stage, or the rules on the inputs.
    Findings {
        stage: Option<StageId>,
        findings: Vec<Finding>,
        faults: Vec<Fault>,
    },
    /// The output, and the checks of `done_when`.
    Concluded {
        output: Option<Held>,
        findings: Vec<Finding>,
        faults: Vec<Fault>,
    },
    Decision(Decision),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gathered {
    pub stage: StageId,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pieces: Vec<Piece>,
    /// The result of a stage that computes. Other results are read from the pieces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Held>,
    /// The stages that those values were computed from.
    #[serde(skip_serializing_if = "StageSet::is_empty")]
    pub sources: StageSet,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionPart>,
}

/// What a stage left in the item's session, which is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionPart {
    Cookies,
    Page,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Enter {
        stage: StageId,
        optional: bool,
    },
    Skip {
        stage: StageId,
    },
    /// About to write. This is durable before the write begins.
    Intend(Intent),
    /// An earlier run made this very write, so its evidence stands in.
    AlreadyDone {
        stage: StageId,
        run: String,
    },
    /// An optional stage failed, and the next one goes on without it.
    FallBack {
        stage: StageId,
    },
    /// The fault was the host's outage or rate limit, and costs no attempt.
    Excuse,
    Retry {
        from: StageId,
        at: Timestamp,
        wait_ms: u64,
    },
    SessionLost,
    /// Read again from here, to rebuild the session.
    Rewind {
        to: StageId,
    },
    /// This read was made again for its session alone.
    Replayed {
        stage: StageId,
    },
    /// The item runs with no other, to find what crashes the runner.
    StartAlone,
    Verify,
    Escalate(Escalation),
    Reopen,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub stage: StageId,
    /// The idempotency key, which has no attempt number in it.
    pub key: String,
    pub request: Piece,
}

impl Intent {
    pub fn content(&self) -> Hash {
        self.request.hash
    }
}

impl Event {
    /// Who makes such a record, unless a person does.
    pub fn usual_actor(&self) -> Actor {
        match self {
            Self::Claim { .. } => Actor::Work,
            Self::Findings { .. } | Self::Concluded { .. } => Actor::Checks,
            _ => Actor::Runner,
        }
    }
}

impl From<Decision> for Event {
    fn from(decision: Decision) -> Self {
        Self::Decision(decision)
    }
}
