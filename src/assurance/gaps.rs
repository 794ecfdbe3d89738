//! The six things that `audit` looks for.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::task::Task;
use crate::task::assurance::{
    Assurance, Behaviour, Capability, CapabilityKind, Control, ControlType, Difficulty,
    Expectation, Severity,
};
use crate::time::Timestamp;

#[derive(Serialize)]
pub struct Gap {
    pub kind: GapKind,
    /// The behaviour, stage or tool that it is about.
    pub subject: Option<String>,
    pub detail: String,
    pub remedy: String,
}

#[derive(Clone, Copy)]
pub enum GapKind {
    Unguarded,
    PromptOnly,
    Uncovered,
    Unchecked,
    NoHandOver,
    Unreviewed,
}

impl fmt::Display for GapKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unguarded => "unguarded",
            Self::PromptOnly => "prompt_only",
            Self::Uncovered => "uncovered",
            Self::Unchecked => "unchecked",
            Self::NoHandOver => "no_hand_over",
            Self::Unreviewed => "unreviewed",
        })
    }
}

impl Serialize for GapKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub fn find(task: &Task) -> Vec<Gap> {
    let (table, powers, guards) = (&task.assurance, Capability::all(task), Control::all(task, &[]));
    let behaviours = &table.behaviours;
    (behaviours.iter().filter_map(unguarded))
        .chain(behaviours.iter().filter_map(prompt_only))
        .chain(powers.iter().filter_map(|power| uncovered(power, behaviours)))
        .chain(powers.iter().filter_map(|power| unchecked(power, &guards, behaviours)))
        .chain(no_hand_over(behaviours))
        .chain(unreviewed(table))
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
            discounted(behaviour)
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
            discounted(behaviour)
        ),
        remedy: "Add a constraint or a check for it, and a row that points at that.".to_owned(),
    })
}

fn uncovered(power: &Capability, behaviours: &[Behaviour]) -> Option<Gap> {
    let covered = behaviours.iter().any(|behaviour| {
        let is_own = |row: &Control| row.owner.as_ref() == Some(&power.name);
        // A write that these variables skip is covered by rows that they skip too.
        let mut rows = behaviour.rows.iter().filter(|row| row.flaw.is_none() || power.skipped);
        rows.any(|row| behaviour.names(power) || is_own(row))
    });
    ((power.writes || power.kind != CapabilityKind::Stage) && !covered).then(|| Gap {
        kind: GapKind::Uncovered,
        subject: Some(power.name.clone()),
        detail: format!("No row covers {power}."),
        remedy: format!(
            "Add a behaviour with covers = \"{}\", and a row that would catch its worst failure.",
            power.name
        ),
    })
}

/// A check after several writes vouches for the last, and for those that its behaviour names.
fn unchecked(power: &Capability, guards: &[Control], behaviours: &[Behaviour]) -> Option<Gap> {
    let is_reliable = |guard: &&Control| guard.kind == ControlType::Outcome && guard.flaw.is_none();
    let own =
        guards.iter().filter(is_reliable).any(|guard| guard.owner.as_ref() == Some(&power.name));
    let named = behaviours.iter().filter(|behaviour| behaviour.names(power));
    let mut later = named.flat_map(|behaviour| &behaviour.rows).filter(is_reliable);
    let checked = own || later.any(|row| row.sees > Some(power.stage));
    (power.writes && power.alone && !power.skipped && !checked).then(|| Gap {
        kind: GapKind::Unchecked,
        subject: Some(power.name.clone()),
        detail: format!("Nobody approves {power}, and no reliable check looks at what it did."),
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
            Some(case) => format!("No row of {} would bring it to a person.{}", quoted(case), discounted(case)),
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

/// Why the rows that it does have were left out.
fn discounted(behaviour: &Behaviour) -> String {
    let flawed = behaviour.rows.iter().filter_map(|row| Some((&row.name, row.flaw.as_ref()?)));
    flawed.map(|(name, flaw)| format!(" `{name}` does not count: {flaw}.")).collect()
}
