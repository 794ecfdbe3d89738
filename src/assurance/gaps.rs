//! The six things that `audit` looks for.

use serde::Serialize;

use crate::task::Task;
use crate::task::assurance::{
    Assurance, Behaviour, Capability, CapabilityKind, Control, ControlType, Difficulty,
    Expectation, Severity,
};
use crate::time::Timestamp;

/// One fault that `audit` found, and how to fix it.
#[derive(Serialize)]
pub struct Gap {
    pub kind: GapKind,
    /// The behaviour, stage or tool that it is about.
    pub subject: Option<String>,
    pub detail: String,
    pub remedy: String,
}

#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GapKind {
    Unguarded,
    PromptOnly,
    Uncovered,
    Unchecked,
    NoHandOver,
    Unreviewed,
}

pub fn find(task: &Task) -> Vec<Gap> {
    let (capabilities, controls) = (Capability::all(task), Control::all(task, &[]));
    let behaviours = &task.assurance.behaviours;
    (behaviours.iter().filter_map(unguarded))
        .chain(behaviours.iter().filter_map(prompt_only))
        .chain(capabilities.iter().filter_map(|capability| uncovered(capability, behaviours)))
        .chain(capabilities.iter().filter_map(|it| unchecked(it, &controls, behaviours)))
        .chain(no_hand_over(behaviours))
        .chain(unreviewed(&task.assurance))
        .collect()
}

fn unguarded(behaviour: &Behaviour) -> Option<Gap> {
    let why = match (behaviour.risk.severity, behaviour.risk.reversibility) {
        (Severity::High, _) => "is severe",
        (_, Difficulty::Hard) => "is hard to reverse",
        (_, Difficulty::Impossible) => "cannot be reversed",
        (_, Difficulty::Easy) => return None,
    };
    let firm = |row: &Control| !matches!(row.kind, ControlType::Judge | ControlType::Monitor);
    (!behaviour.sound_rows().any(firm)).then(|| Gap {
        kind: GapKind::Unguarded,
        subject: Some(behaviour.text.clone()),
        detail: format!(
            "The worst failure of {} {why}, and nothing firm stands in its way.{}",
            quoted(behaviour),
            excluded_rows(behaviour)
        ),
        remedy: "Add an `enforcement`, `check`, `outcome` or `approval` row. A judge or a monitor is not enough.".to_owned(),
    })
}

fn prompt_only(behaviour: &Behaviour) -> Option<Gap> {
    let bare = behaviour.kind == Expectation::MustNever && behaviour.sound_rows().next().is_none();
    bare.then(|| Gap {
        kind: GapKind::PromptOnly,
        subject: Some(behaviour.text.clone()),
        detail: format!(
            "The \"must never\" {} is only advice: a prompt can say it, but nothing stops or detects it.{}",
            quoted(behaviour),
            excluded_rows(behaviour)
        ),
        remedy: "Add a constraint or a check for it, and a row that points at that.".to_owned(),
    })
}

fn uncovered(capability: &Capability, behaviours: &[Behaviour]) -> Option<Gap> {
    let covered = behaviours.iter().any(|behaviour| {
        let is_own = |row: &Control| row.owner.as_ref() == Some(&capability.name);
        // A write that these variables skip is covered by rows that they skip too.
        let mut rows = behaviour.rows.iter().filter(|row| row.flaw.is_none() || capability.skipped);
        rows.any(|row| behaviour.names(capability) || is_own(row))
    });
    ((capability.writes || capability.kind != CapabilityKind::Stage) && !covered).then(|| Gap {
        kind: GapKind::Uncovered,
        subject: Some(capability.name.clone()),
        detail: format!("No row covers {capability}."),
        remedy: format!(
            "Add a behaviour with covers = \"{}\", and a row that would catch its worst failure.",
            capability.name
        ),
    })
}

/// A check after several writes counts for the last, and for those that its behaviour names.
fn unchecked(capability: &Capability, controls: &[Control], table: &[Behaviour]) -> Option<Gap> {
    let is_reliable = |row: &&Control| row.kind == ControlType::Outcome && row.flaw.is_none();
    let owner = Some(&capability.name);
    let own = controls.iter().filter(is_reliable).any(|row| row.owner.as_ref() == owner);
    let named = table.iter().filter(|behaviour| behaviour.names(capability));
    let mut later = named.flat_map(|behaviour| &behaviour.rows).filter(is_reliable);
    let checked = own || later.any(|row| row.sees > Some(capability.stage));
    (capability.writes && capability.alone && !capability.skipped && !checked).then(|| Gap {
        kind: GapKind::Unchecked,
        subject: Some(capability.name.clone()),
        detail: format!("Nobody approves {capability}, and no reliable check looks at what it did."),
        remedy: "Check its result in a `read_back` or a later stage that reads, or set autonomy = \"draft\".".to_owned(),
    })
}

fn no_hand_over(behaviours: &[Behaviour]) -> Option<Gap> {
    let cases = || behaviours.iter().filter(|behaviour| behaviour.kind == Expectation::HandOver);
    let is_real = cases().flat_map(Behaviour::sound_rows).any(|row| row.hands_over);
    (!is_real).then(|| Gap {
        kind: GapKind::NoHandOver,
        subject: None,
        detail: match cases().next() {
            Some(case) => format!("No row of {} would bring it to a person.{}", quoted(case), excluded_rows(case)),
            None => "The table has no case that is handed to a person.".to_owned(),
        },
        remedy: "Add a behaviour with `hand_over`, and a row for the rule, check or approval that does it.".to_owned(),
    })
}

fn unreviewed(table: &Assurance) -> Option<Gap> {
    let stamped = table.review.as_ref().map(|review| review.stamp.as_ref());
    let detail = match stamped.map(|stamp| stamp.map(|stamp| stamp.changes_in(&table.stamp))) {
        None => "Nobody has reviewed the table.".to_owned(),
        Some(None) => "The review has no stamp, so it may be older than the task.".to_owned(),
        Some(Some(changes)) if changes.is_empty() => return None,
        Some(Some(changes)) => {
            format!("The {} changed after the table was reviewed.", changes.join(" and the "))
        }
    };
    let now = Timestamp::now().to_string();
    Some(Gap {
        kind: GapKind::Unreviewed,
        subject: None,
        detail,
        remedy: format!(
            "Go through it, and then put this in [assurance]: reviewed = {{ by = \"NAME\", on = {}, stamp = \"{}\" }}",
            now.split('T').next().unwrap_or_default(),
            table.stamp
        ),
    })
}

fn quoted(behaviour: &Behaviour) -> String {
    format!("\"{}\"", behaviour.text.trim_end_matches('.'))
}

/// Why some of its rows do not count.
fn excluded_rows(behaviour: &Behaviour) -> String {
    let flawed = behaviour.rows.iter().filter_map(|row| Some((&row.name, row.flaw.as_ref()?)));
    flawed.map(|(name, flaw)| format!(" `{name}` does not count: {flaw}.")).collect()
}
