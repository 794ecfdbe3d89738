//! What people have taught a task: about a shop's pages, or about one item.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::domains::HostPattern;
use crate::engine::{CauseId, EvidenceRef, Facts, LessonId, Waiver};
use crate::product;
use crate::task::CheckId;
use crate::time::Timestamp;

/// One lesson, and where it came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    pub id: LessonId,
    pub task: String,
    /// A shop's host, or an item's key.
    pub subject: String,
    pub content: Content,
    pub by: String,
    pub at: Timestamp,
    /// The item that it was taught on.
    pub taught_on: String,
    /// The results that it read and that were found wrong. It applies only while there are none.
    pub found_wrong: Vec<WrongResult>,
    /// The evidence that it was taught on.
    pub evidence: Vec<EvidenceRef>,
}

/// What a lesson says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Content {
    Shop(product::Lesson),
    /// A check or a rule is wrong about the item, while what it is `about` has this value.
    Item {
        check: CheckId,
        about: Facts,
    },
}

/// An item of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WrongResult {
    pub run_id: String,
    pub key: String,
}

impl Lesson {
    /// The same for the same lesson in any store.
    pub fn id_of(task: &str, subject: &str, content: &Content) -> LessonId {
        LessonId(CauseId::of(&(task, subject, content)))
    }

    pub fn is_suspended(&self) -> bool {
        !self.found_wrong.is_empty()
    }

    pub fn describe(&self) -> String {
        match &self.content {
            Content::Shop(lesson) => lesson.describe(),
            Content::Item { check, about } => {
                let values: Vec<&str> = about.values().map(String::as_str).collect();
                format!("{} is no fault while it is about {}", check.name(), values.join(" and "))
            }
        }
    }
}

/// The name under which a page's shop has its lessons.
pub fn shop_of(url: &Url) -> Option<String> {
    HostPattern::of(url).map(|host| host.to_string())
}

/// Those of the lessons that apply to a shop's pages.
pub fn for_shop<'l>(all: &'l [Lesson], shop: &str) -> Vec<(&'l Lesson, product::Lesson)> {
    let own = all.iter().filter(|lesson| lesson.subject == shop && !lesson.is_suspended());
    let own = own.filter_map(|lesson| match &lesson.content {
        Content::Shop(content) => Some((lesson, content.clone())),
        Content::Item { .. } => None,
    });
    own.collect()
}

/// Those of the lessons that apply to an item's checks.
pub fn waivers(all: &[Lesson], key: &str) -> Vec<Waiver> {
    let own = all.iter().filter(|lesson| lesson.subject == key && !lesson.is_suspended());
    let own = own.filter_map(|lesson| match lesson.content.clone() {
        Content::Item { check, about } => {
            Some(Waiver { check, facts: about, lesson: Some(lesson.id) })
        }
        Content::Shop(_) => None,
    });
    own.collect()
}
