//! The sandbox's listings and requests. They are loose JSON, since any field can be updated.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::{StatusCode, Uri};
use serde_json::{Value as Json, json};
use url::form_urlencoded;

use super::{Reply, error};
use crate::demo::catalogue;
use crate::time::Timestamp;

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
            // Every twentieth is due soon, and two repeat the customer and subject of another.
            let days = if number % 20 == 0 { 30 } else { 180 + number as u32 };
            let deadline = Timestamp::now().plus(Duration::from_secs(24 * 3600) * days);
            let customer = format!("C-{:03}", if matches!(number, 7 | 13) { 1 } else { number });
            json!({ "category": category, "subject": subject, "customer": customer, "queue": "inbox", "priority": priority, "deadline": format!("{deadline:.10}"), "duplicate_of": null })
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

    /// Any parameter but `page` keeps only the records whose field has that value.
    pub fn page(&self, uri: &Uri) -> Reply {
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let (pages, filters): (Vec<_>, Vec<_>) = query.partition(|(name, _)| name == "page");
        let page: usize = pages.first().and_then(|(_, page)| page.parse().ok()).unwrap_or(1);
        let is_wanted = |record: &&Json| filters.iter().all(|(name, it)| record[&**name] == **it);
        let start = page.saturating_sub(1).saturating_mul(PAGE_SIZE);
        let mut rest = self.0.values().filter(is_wanted).skip(start);
        let items: Vec<&Json> = rest.by_ref().take(PAGE_SIZE).collect();
        let next = rest.next().map(|_| {
            let mut query = form_urlencoded::Serializer::new(String::new());
            query.extend_pairs(&filters).append_pair("page", &(page + 1).to_string());
            format!("{}?{}", uri.path(), query.finish())
        });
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
