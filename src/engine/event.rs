//! The journal's records. Claims, evidence, findings and decisions are kept apart.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use super::agent::AgentEvent;
use super::{
    Answer, Deferral, Escalation, EvidenceRef, Fault, Finding, Inheritance, LessonId,
    ReadBackEvent, Reuse, ReviewDecision, StoredValue, Usage, Waiver,
};
use crate::expr::{StageId, StageSet};
use crate::hash::Hash;
use crate::time::Timestamp;

/// One entry of an item's journal: an event, with when and by whom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    pub by: Actor,
    pub event: Event,
    /// A person's reason.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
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

/// Something that happened to an item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// Whether the server or program that did the work reported success.
    Claim {
        stage: StageId,
        success: bool,
    },
    /// What a stage gathered. Unless a fault came just before, this completes its action.
    Evidence(StageEvidence),
    /// A reading that does not meet the stage's `until` yet.
    Waiting {
        stage: StageId,
        pieces: Vec<EvidenceRef>,
        at: Timestamp,
    },
    /// What the item may take from the run that this one goes on from. It is the first record.
    Inherited(Box<Inheritance>),
    /// A stage takes its result from there.
    Reused(Box<Reuse>),
    /// A reading of the record that a stage writes to.
    #[serde(rename = "looked")]
    ReadBack(ReadBackEvent),
    /// The item's last verified output in an earlier run.
    Previous(Option<StoredValue>),
    /// The lessons about the item's own checks, as they now are.
    Lessons(Vec<Waiver>),
    /// When the oldest evidence behind its outputs was gathered.
    Observed(Timestamp),
    /// The decision just before, as later runs are to know it.
    Answered(Box<Answer>),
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
        output: Option<StoredValue>,
        findings: Vec<Finding>,
        faults: Vec<Fault>,
    },
    Agent {
        stage: StageId,
        event: AgentEvent,
    },
    /// What a call to a model, or an agent's session, used up.
    Spent {
        stage: StageId,
        spend: Usage,
    },
    /// A review package is put to a person, or their findings come back.
    #[serde(rename = "referred")]
    ReviewRequested(ReviewRequest),
    Decision(Decision),
    #[serde(rename = "ruling")]
    Review(ReviewDecision),
}

/// The evidence that a stage's action gathered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StageEvidence {
    pub stage: StageId,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pieces: Vec<EvidenceRef>,
    /// The result of a stage that computes. Other results are read from the pieces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<StoredValue>,
    /// The stages that those values were computed from.
    #[serde(skip_serializing_if = "StageSet::is_empty")]
    pub sources: StageSet,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionPart>,
    /// The lessons that those values rest on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lessons: Vec<LessonId>,
}

/// A review package for a person, with their verdict once they have given it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewRequest {
    pub stage: StageId,
    pub package: EvidenceRef,
    pub verdict: Option<EvidenceRef>,
}

/// What a stage left in the item's session, which is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionPart {
    Cookies,
    Page,
    /// Fields of its result, and any cookies with them.
    Secrets,
}

/// What the runner decided to do next.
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
    /// A write is shown for approval. The fingerprint covers it and the record as it was read.
    Draft {
        stage: StageId,
        request: EvidenceRef,
        fingerprint: Hash,
    },
    /// Another run's open intent is to be settled before this run writes.
    TakeOver(Box<Intent>),
    /// Another run has settled the intent that this one left open.
    SettledElsewhere {
        made: bool,
    },
    /// The last reading of the record is too old to write on.
    #[serde(rename = "look_again")]
    ReadAgain,
    /// About to write. This is durable before the write begins.
    Intend(Box<Intent>),
    /// An earlier run made this very write, so its evidence stands in.
    AlreadyDone {
        stage: StageId,
        run: String,
        vouched: bool,
        /// False where a model calls a tool again within one run.
        #[serde(default)]
        by_earlier_run: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        made_at: Option<Timestamp>,
    },
    /// An optional stage failed, and the next one goes on without it.
    FallBack {
        stage: StageId,
    },
    /// The fault was the host's outage or rate limit, and costs no attempt.
    #[serde(rename = "excuse")]
    FreeRetry,
    Retry {
        from: StageId,
        at: Timestamp,
        wait_ms: u64,
    },
    SessionLost,
    /// The worker that was sending the open write went silent. It may only be stalled.
    WorkerLost,
    /// Read again from here, to rebuild the session.
    Rewind {
        to: StageId,
    },
    /// A file that this stage made has changed, so the stage is done again.
    Rebuild {
        stage: StageId,
        file: String,
    },
    /// The earlier run's result is not for this request, so the stage is done afresh.
    Discard {
        stage: StageId,
    },
    /// The earlier run's results do not verify the item under this task, so it is worked.
    Rework {
        why: String,
    },
    /// This read was made again for its session alone.
    Replayed {
        stage: StageId,
    },
    /// The item runs with no other, to find what crashes the runner.
    StartAlone,
    /// An earlier acceptance covers the fault, so the later stages are run.
    Defer(Box<Deferral>),
    Verify,
    /// All that is unproved is a write that a person said was made.
    AcceptVouched,
    /// Nothing failed in a `[[finally]]` that has no check of the required rung.
    AcceptUnproven,
    Escalate(Escalation),
}

/// The durable record that a write is about to be sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub stage: StageId,
    /// The idempotency key, which has no attempt number in it.
    pub key: String,
    /// How often the write's request had changed, which the key was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<NonZeroU64>,
    pub request: EvidenceRef,
    /// The hash of the row, the variables and the task that the request was made from.
    pub basis: Hash,
    /// The keyed hash of all that is sent, secrets included. Store format 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Hash>,
    /// The value of the stage's `once_per`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period: Option<Period>,
    /// The hash of the request's address and precondition. Of the requests that share one, a
    /// service lets only the first take effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Hash>,
    /// The record as it was. Reading it afresh would hide what the write did.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<EvidenceRef>,
    /// The fingerprint that was approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Hash>,
    /// The run that made it, if another has taken it over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
}

/// One value of a stage's `once_per`. The ledger keeps hashes, as it does of all else.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Period {
    pub(super) expression: Hash,
    value: Hash,
}

impl Period {
    /// White space in the expression makes no difference.
    pub fn new(expression: &str, value: &str) -> Self {
        let expression: String = expression.split_whitespace().collect();
        Self { expression: Hash::of(expression.as_bytes()), value: Hash::of(value.as_bytes()) }
    }
}

impl Intent {
    pub fn content(&self) -> Hash {
        self.request.hash
    }

    /// Whether it is for the request that has this content or this identity.
    pub fn is_request(&self, content: Hash, identity: Hash) -> bool {
        self.content() == content || self.identity == Some(identity)
    }

    pub fn pieces(&self) -> impl Iterator<Item = &EvidenceRef> {
        self.before.iter().chain([&self.request])
    }
}

impl Event {
    /// All the evidence that it names.
    pub fn pieces(&self) -> Vec<&EvidenceRef> {
        match self {
            Self::Evidence(StageEvidence { pieces, values, .. }) => {
                pieces.iter().chain(values.iter().filter_map(StoredValue::piece)).collect()
            }
            Self::ReadBack(ReadBackEvent { pieces, .. }) | Self::Waiting { pieces, .. } => {
                pieces.iter().collect()
            }
            Self::Inherited(it) => it.stages.iter().flat_map(|kept| kept.pieces()).collect(),
            Self::Reused(reuse) => reuse.kept.pieces(),
            Self::Previous(value) | Self::Concluded { output: value, .. } => {
                value.iter().filter_map(StoredValue::piece).collect()
            }
            Self::Decision(Decision::Intend(intent) | Decision::TakeOver(intent)) => {
                intent.pieces().collect()
            }
            Self::Decision(Decision::Draft { request, .. }) => vec![request],
            Self::Review(decision) => decision.pieces(),
            Self::Agent { event, .. } => event.pieces(),
            Self::ReviewRequested(it) => it.verdict.iter().chain([&it.package]).collect(),
            Self::Claim { .. }
            | Self::Lessons(_)
            | Self::Observed(_)
            | Self::Answered(_)
            | Self::Spent { .. }
            | Self::Fault { .. }
            | Self::Findings { .. }
            | Self::Decision(_) => Vec::new(),
        }
    }

    /// Who makes such a record, unless a person does.
    pub fn usual_actor(&self) -> Actor {
        match self {
            Self::Claim { .. } | Self::Agent { event: AgentEvent::Ended(_), .. } => Actor::Work,
            Self::Agent { event: AgentEvent::InCall(event), .. } => event.usual_actor(),
            Self::Findings { .. } | Self::Concluded { .. } | Self::ReadBack(_) => Actor::Checks,
            _ => Actor::Runner,
        }
    }
}

impl From<ReviewDecision> for Event {
    fn from(decision: ReviewDecision) -> Self {
        Self::Review(decision)
    }
}

impl From<Decision> for Event {
    fn from(decision: Decision) -> Self {
        Self::Decision(decision)
    }
}
