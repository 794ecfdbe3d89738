//! The facts that an answer was about, and whether they still hold.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::engine::Verdict;
use crate::expr::{Scope, StageSet};
use crate::hash::Hash;
use crate::html;
use crate::task::{Check, CheckId, Task};
use crate::text::{one_line, shorten};
use crate::value::Value;

/// A longer value is kept as its beginning and a hash.
const MAX_FACT_CHARS: usize = 200;

/// The name of the fact that says what stopped an item.
pub const PROBLEM: &str = "the problem";

/// Values as text, by a name that a person can read.
pub type Facts = BTreeMap<String, String>;

/// How an item stood at the end of an attempt, without what differs from one fetch to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Situation {
    /// The cells of its row that the task reads.
    pub row: Facts,
    /// What stopped it, where it was redirected, its candidates and its outputs.
    pub seen: Facts,
    pub failed: BTreeMap<CheckId, FailedCheck>,
}

/// What a check that failed, or a rule that was true, had read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedCheck {
    pub read: Facts,
    /// The value of its `about`, with the cells that it read.
    pub about: Option<Facts>,
}

impl FailedCheck {
    pub fn of(task: &Task, check: &Check, scope: &Scope) -> Self {
        let missing = || "missing".to_owned();
        let values = check.test.values_read(scope).into_iter();
        let values =
            values.map(|(path, it)| (path.to_owned(), it.as_ref().map_or_else(missing, fact)));
        let mut read: Facts = values.collect();
        read.insert("its test".to_owned(), fact(&check.test.source().into()));
        // The result of a request has its date in it, so only a computed one counts as a whole.
        for &id in &check.test.reads().whole_stages {
            if let (Some(stage), Some(result)) = (task.stages.get(id), scope.stages.get(id))
                && stage.effect.is_none()
            {
                read.insert(stage.name.clone(), fact(result));
            }
        }
        let about = check.about.as_ref().and_then(|about| {
            let value = fact(&about.compute(scope, &mut StageSet::new()).ok()?);
            let cells = read.clone().into_iter().filter(|(path, _)| path.starts_with("item."));
            Some(cells.chain([(one_line(about.source()), value)]).collect())
        });
        Self { read, about }
    }
}

impl Situation {
    /// Whether an answer that was given in this situation holds `now`. A check that has come to pass
    /// is no change. A rejection holds while what one of its checks is `about` is the same.
    pub fn holds(&self, now: &Self, verdict: &Verdict) -> bool {
        let then = |id| self.failed.get(id);
        let is_about_the_same = now.failed.iter().any(|(id, check)| {
            check.about.is_some() && then(id).is_some_and(|then| then.about == check.about)
        });
        let is_the_same = self.seen == now.seen
            && now.failed.iter().all(|(id, check)| then(id) == Some(check))
            && now.failed.is_empty() == self.failed.is_empty();
        self.row == now.row && (is_the_same || (*verdict == Verdict::Rejected && is_about_the_same))
    }

    /// Whether nothing held the item back.
    pub fn had_passed(&self) -> bool {
        self.failed.is_empty() && !self.seen.contains_key(PROBLEM)
    }

    /// What is different `now`, in words.
    pub fn differences(&self, now: &Self) -> Vec<String> {
        let mut changes = compare(&self.row, &now.row);
        changes.extend(compare(&self.seen, &now.seen));
        for (id, check) in &now.failed {
            match self.failed.get(id) {
                None => changes.push(format!("{} now holds it back", id.name())),
                Some(then) => changes.extend(compare(&then.read, &check.read)),
            }
        }
        let passed = self.failed.keys().filter(|id| !now.failed.contains_key(id));
        changes.extend(passed.map(|id| format!("{} no longer holds it back", id.name())));
        // The item's detail says it too, and the other changes are its cause.
        if changes.len() > 1 {
            changes.retain(|line| !line.starts_with(PROBLEM));
        }
        let mut said = BTreeSet::new();
        // A check often reads the value that is also an output.
        changes.retain(|line| {
            said.insert(line.split_once(" was ").map_or(&**line, |it| it.1).to_owned())
        });
        changes
    }
}

fn compare(then: &Facts, now: &Facts) -> Vec<String> {
    let names: BTreeSet<&String> = then.keys().chain(now.keys()).collect();
    let changes = names.into_iter().filter(|name| then.get(*name) != now.get(*name)).map(|name| {
        let [was, is] = [then, now].map(|facts| facts.get(name).map_or("none", String::as_str));
        format!("{name} was {was}, and is now {is}")
    });
    changes.collect()
}

/// A value as a fact. Of a page, only the words count, since its markup has tokens in it.
pub fn fact(value: &Value) -> String {
    let text = match value {
        Value::Null => return "none".to_owned(),
        Value::Text(text) if text.trim_start().starts_with('<') => match html::parse(text) {
            Ok(page) => {
                page.select("script, style, template").remove();
                one_line(&page.text())
            }
            Err(_) => text.to_string(),
        },
        other => other.to_string(),
    };
    match shorten(&text, MAX_FACT_CHARS) {
        short if short == text => text,
        short => format!("{short} ({:.12})", Hash::of(text.as_bytes())),
    }
}
