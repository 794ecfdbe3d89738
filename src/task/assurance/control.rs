//! The controls in a task, which the rows of its verification table refer to.

use std::fmt;

use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use super::capability::AccessKind;
use super::{Capability, Monitor, checks, enforcement};
use crate::expr::StageId;
use crate::task::{Autonomy, Stage, Task};

/// The share of verified items that a person looks at, where the task does not say.
pub(super) const DEFAULT_SPOT_CHECK: f64 = 0.1;

/// How a control prevents or detects a failure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum ControlType {
    Enforcement,
    Check,
    Outcome,
    Judge,
    Approval,
    Monitor,
}

/// Something that prevents or detects a failure: a constraint, check, judge, approval or monitor.
#[derive(Clone, Debug, Serialize)]
pub struct Control {
    #[serde(rename = "type")]
    pub kind: ControlType,
    pub name: String,
    /// Its expression, or what it does.
    pub what: String,
    pub runs: String,
    pub evidence: String,
    /// Why it cannot be relied on.
    pub flaw: Option<String>,
    /// Whether an item that it stops goes to a person.
    #[serde(skip)]
    pub hands_over: bool,
    /// The stage or tool that it belongs to, or the latest write before the evidence that it reads.
    #[serde(skip)]
    pub owner: Option<String>,
    /// The last stage whose evidence it reads, unless that is a read-back.
    #[serde(skip)]
    pub sees: Option<StageId>,
    /// The kinds of action that it restricts, if not all.
    #[serde(skip)]
    pub(super) binds: Option<&'static [AccessKind]>,
}

impl ControlType {
    /// Its key in a `[[behaviour]]`.
    pub(super) fn key(self) -> &'static str {
        self.into()
    }

    /// What in a task gives a control of this type, for messages.
    pub(super) fn origin(self) -> &'static str {
        match self {
            Self::Enforcement => "that is a constraint which the runner holds to",
            Self::Check => "that is a check or a rule which rests on no judge",
            Self::Outcome => "that reads the result after a write, or a stage with `ground_truth`",
            Self::Judge => "that is a `judge` stage, or a check of its answer",
            Self::Approval => "that is a stage with autonomy = \"draft\"",
            Self::Monitor => "that is one of [monitors], or a spot-check",
        }
    }
}

impl fmt::Display for ControlType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Check => "deterministic check",
            Self::Outcome => "outcome check",
            Self::Approval => "human approval",
            other => other.key(),
        })
    }
}

impl Control {
    pub fn all(task: &Task, monitors: &[Monitor]) -> Vec<Self> {
        let mut controls = enforcement::of_constraints(task);
        controls.extend(enforcement::of_escalation(task));
        controls.extend(task.stages.iter().flat_map(|stage| Self::before(&stage.name, stage)));
        controls.extend(checks::all(task));
        for tool in task.stages.iter().flat_map(Stage::tools) {
            let own =
                Self::before(&tool.grant, tool.stage()).into_iter().chain(checks::all(&tool.task));
            for control in own.chain(enforcement::of_parameters(&tool.grant, &tool.restricted)) {
                if controls.iter().all(|known| known.name != control.name) {
                    controls.push(control);
                }
            }
        }
        controls.extend(monitors.iter().map(|monitor| {
            Self::new(ControlType::Monitor, &monitor.name, monitor.to_string())
                .at("when a run ends", "the report")
        }));
        let share = task.done_when.spot_check.unwrap_or(DEFAULT_SPOT_CHECK);
        let what = format!("a person looks at {} of the verified items", percent(share));
        if share > 0.0 {
            let spot_check = Self::new(ControlType::Monitor, "done_when.spot_check", what);
            controls.push(spot_check.at("in `review sample`", "the report's escaped rate"));
        }
        controls
    }

    /// The controls that apply before a stage's action, or a tool's.
    fn before(name: &str, stage: &Stage) -> Vec<Self> {
        let mut controls = enforcement::of_stage(name, stage);
        if stage.autonomy == Autonomy::Draft {
            let approval =
                Self::new(ControlType::Approval, name, "a person approves the exact change")
                    .at(format!("before {name} writes"), "the draft, and who approved it");
            controls.push(Self { owner: Some(name.to_owned()), ..approval });
        }
        controls
    }

    pub(super) fn new(kind: ControlType, name: impl Into<String>, what: impl Into<String>) -> Self {
        Self {
            kind,
            name: name.into(),
            what: what.into(),
            runs: String::new(),
            evidence: String::new(),
            flaw: None,
            hands_over: kind != ControlType::Monitor,
            owner: None,
            sees: None,
            binds: None,
        }
    }

    pub(super) fn at(self, runs: impl Into<String>, evidence: impl Into<String>) -> Self {
        Self { runs: runs.into(), evidence: evidence.into(), ..self }
    }

    /// An outcome check is deterministic too.
    pub(super) fn serves_as(&self, kind: ControlType) -> bool {
        self.kind == kind || (self.kind, kind) == (ControlType::Outcome, ControlType::Check)
    }

    /// A constraint is only advice to an action that can bypass it.
    pub(super) fn against(self, covered: &[Capability]) -> Self {
        let Some(binds) = self.binds else { return self };
        let is_bound = |it: &Capability| binds.contains(&it.access);
        let binds_programs = binds.iter().any(|access| access.runs_a_program());
        let bypasses = |it: &&Capability| it.access.runs_a_program() && !binds_programs;
        let flaw = match covered.iter().find(bypasses) {
            Some(it) => Some(format!("it does not bind {}, and is only advice there", it.name)),
            None if covered.iter().any(is_bound) => None,
            None => Some("it binds nothing that this behaviour covers".to_owned()),
        };
        Self { flaw: self.flaw.or(flaw), ..self }
    }
}

/// Such as `12.5%`.
pub(super) fn percent(share: f64) -> String {
    format!("{}%", (share * 1000.0).round() / 10.0)
}
