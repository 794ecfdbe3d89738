//! The sandbox's listings and requests. They are loose JSON, since any field can be updated.

use std::collections::BTreeMap;

use axum::http::{StatusCode, Uri};
use serde_json::{Value as Json, json};

use super::{Reply, error};
use crate::demo::catalogue;

const PAGE_SIZE: usize = 25;

/// One collection of the practice API, by ID.
pub struct Records(BTreeMap<String, Json>);

impl Records {
    pub fn listings() -> Self {
        Self::numbered("sku", "SKU", 500, |number| {
            let price = catalogue::our_price(number as u32).to_string();
            json!({ "title": format!("Item {number}"), "price": price, "currency": "EUR", "stock": number % 9 })
        })
    }

    pub fn requests() -> Self {
        const KINDS: [(&str, &str); 6] = [
            ("billing", "The invoice shows the wrong address"),
            ("delivery", "The parcel has not arrived"),
            ("technical", "The export stops halfway"),
            ("billing", "I was charged twice"),
            ("technical", "I cannot reset my password"),
            ("regulatory", "Erase my personal data under the GDPR"),
        ];
        Self::numbered("id", "REQ", 60, |number| {
            let (category, subject) = KINDS[number % KINDS.len()];
            let priority = ["low", "normal", "high", "normal", "urgent"][number % 5];
            json!({ "category": category, "subject": subject, "queue": "inbox", "priority": priority, "deadline": format!("2030-03-{:02}", 1 + number % 28) })
        })
    }

    fn numbered(key: &str, prefix: &str, count: usize, make: impl Fn(usize) -> Json) -> Self {
        let records = (1..=count).map(|number| {
            let (id, mut record) = (format!("{prefix}-{number:03}"), make(number));
            record[key] = id.as_str().into();
            record["version"] = 1.into();
            record["writes"] = 0.into();
            (id, record)
        });
        Self(records.collect())
    }

    pub fn page(&self, uri: &Uri) -> Reply {
        let mut query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let page = query.find(|(name, _)| name == "page");
        let page: usize = page.and_then(|(_, page)| page.parse().ok()).unwrap_or(1);
        let start = page.saturating_sub(1).saturating_mul(PAGE_SIZE);
        let items: Vec<&Json> = self.0.values().skip(start).take(PAGE_SIZE).collect();
        let next = (page.saturating_mul(PAGE_SIZE) < self.0.len())
            .then(|| format!("{}?page={}", uri.path(), page + 1));
        (StatusCode::OK, json!({ "items": items, "next": next }))
    }

    pub fn get(&self, id: &str) -> Reply {
        self.0.get(id).map_or_else(
            || error(StatusCode::NOT_FOUND, "no such record"),
            |record| (StatusCode::OK, record.clone()),
        )
    }

    pub fn update(&mut self, id: &str, if_match: Option<&str>, changes: &Json) -> Reply {
        let (Some(record), Some(changes)) = (self.0.get_mut(id), changes.as_object()) else {
            return error(
                StatusCode::NOT_FOUND,
                "no such record, or the body is not a JSON object",
            );
        };
        let version = record["version"].as_u64();
        if if_match.is_some_and(|tag| tag.trim_matches('"').parse().ok() != version) {
            return error(StatusCode::PRECONDITION_FAILED, "the record has changed");
        }
        let counts = ["version", "writes"]
            .map(|field| (field, record[field].as_u64().unwrap_or_default() + 1));
        changes.iter().for_each(|(field, value)| record[field] = value.clone());
        counts.into_iter().for_each(|(field, count)| record[field] = count.into());
        (StatusCode::OK, record.clone())
    }
}
