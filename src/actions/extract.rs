//! The `extract` action: values out of an earlier stage's page or JSON, with where each was.

use dom_query::{Document, Matcher};
use serde::Serialize;
use url::Url;

use super::Observed;
use super::crash::read_or_crash;
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason};
use crate::expr::{StageId, Unclear, holds_placeholder};
use crate::page;
use crate::product::{self, Doubt, DoubtKind};
use crate::spec::{Field, Locator, Pick, Reader, Task};
use crate::value::{Value, one_line, shorten};

/// How many of a field's matches are kept as evidence.
const MATCHES_SHOWN: usize = 20;
/// The product reader takes a millisecond or two over this many bytes.
const SMALL_PAGE: usize = 256 << 10;

pub fn extract(task: &Task, from: StageId, reader: &Reader, source: &Value) -> Observed {
    let mut observed = match reader {
        _ if *source == Value::Null => {
            let detail = format!(
                "There is nothing to read, because the stage {} gave no result.",
                task.stages[from].name
            );
            Fault::new(FaultKind::Refuted, "nothing to read", detail).into()
        }
        Reader::Product => read_or_crash(|| read_product(task, source)),
        Reader::Fields(fields) => read_or_crash(|| read_fields(fields, source)),
    };
    observed.fault = observed.fault.map(|fault| fault.found_in([from].into()));
    observed.values = observed.values.map(|(values, _)| (values, [from].into()));
    observed
}

/// Whether reading takes too little time to be worth handing to another thread.
pub fn is_quick(reader: &Reader, source: &Value) -> bool {
    matches!(reader, Reader::Product) && text_of(source).is_none_or(|it| it.len() <= SMALL_PAGE)
}

fn text_of(source: &Value) -> Option<&str> {
    ["html", "text", "stdout"].iter().find_map(|field| source.get(field)?.as_str())
}

fn read_product(task: &Task, source: &Value) -> Observed {
    let address = source.get("url").and_then(Value::as_str).and_then(|url| Url::parse(url).ok());
    let (Some(html), Ok(url)) =
        (text_of(source), address.map_or_else(|| Url::parse("about:blank"), Ok))
    else {
        return Fault::unclear(
            "no page",
            Unclear("The stage to read from has no page.".to_owned()),
        )
        .into();
    };
    let selectors =
        task.constraints.rules_for(&url).map(|rules| rules.selectors.clone()).unwrap_or_default();
    let reading = product::read(html, &url, &selectors);
    let (blobs, fault) = (
        vec![Blob::json(EvidenceKind::Fragment, &reading)],
        reading.doubt.as_ref().map(product_fault),
    );
    let values = Value::map([
        ("name", reading.name.into()),
        ("price", reading.price.into()),
        ("currency", reading.currency.into()),
        ("availability", reading.availability.map(|availability| availability.to_string()).into()),
        ("sku", reading.sku.into()),
        ("evidence_note", reading.evidence_note.into()),
    ]);
    Observed {
        blobs,
        values: fault.is_none().then(|| (values, [].into())),
        fault,
        ..Observed::default()
    }
}

pub fn product_fault(doubt: &Doubt) -> Fault {
    let (kind, label) = match doubt.kind {
        DoubtKind::NoPrice => (FaultKind::Refuted, "no price on the page"),
        DoubtKind::Conflict => (FaultKind::Halted(Reason::Unclear), "no single price"),
        DoubtKind::Gone => (FaultKind::Disproved(Reason::Gone), "page says not found"),
        DoubtKind::Blocked => {
            (FaultKind::Disproved(Reason::Blocked), "login, consent or bot check")
        }
        DoubtKind::NotAProduct => {
            (FaultKind::Disproved(Reason::NotAProduct), "not a product's page")
        }
    };
    Fault::new(kind, label, &doubt.detail)
}

/// A value and where it was found: an element's HTML, or a JSON path.
#[derive(Serialize)]
struct Match {
    value: Value,
    at: String,
}

#[derive(Serialize)]
struct Fragment<'a> {
    field: &'a str,
    looked_for: &'a str,
    count: usize,
    matches: Vec<Match>,
}

fn read_fields(fields: &[(String, Field)], source: &Value) -> Observed {
    let text = text_of(source);
    let uses_css = fields.iter().any(|(_, field)| matches!(field.locator, Locator::Css { .. }));
    let document = match text.filter(|_| uses_css).map(page::parse).transpose() {
        Ok(document) => document,
        Err(too_deep) => {
            return Fault::new(
                FaultKind::Halted(Reason::Constraint),
                "page too deep",
                too_deep.to_string(),
            )
            .into();
        }
    };
    let uses_json = fields.iter().any(|(_, field)| matches!(field.locator, Locator::Json(_)));
    let json = match text {
        _ if !uses_json => None,
        None => serde_json::to_value(source).ok(),
        Some(text) => match super::json::try_read(text) {
            Ok(Value::Null) if source.get("json").is_some_and(holds_placeholder) => {
                let cause = "The JSON cannot be read, because a secret was taken out of a number.";
                return Fault::unclear("JSON held a secret", Unclear(cause.to_owned())).into();
            }
            Ok(value) => serde_json::to_value(value).ok(),
            Err(fault) => return fault.into(),
        },
    };
    let (mut values, mut fragments, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    for (name, field) in fields {
        let mut matches = match (&field.locator, &document, &json) {
            (Locator::Css { matcher, attribute }, Some(document), _) => {
                select(document, matcher, attribute.as_deref())
            }
            (Locator::Json(path), _, Some(json)) => {
                let found =
                    path.query_located(json).into_iter().filter(|found| !found.node().is_null());
                found
                    .map(|found| Match {
                        value: found.node().into(),
                        at: found.location().to_string(),
                    })
                    .collect()
            }
            _ => Vec::new(),
        };
        match pick(name, field, &matches) {
            Ok(value) => values.push((name.as_str(), value)),
            Err(fault) => faults.push(fault),
        }
        let count = matches.len();
        matches.truncate(MATCHES_SHOWN);
        fragments.push(Fragment { field: name, looked_for: &field.source, count, matches });
    }
    let fault = faults.into_iter().next();
    let values = fault.is_none().then(|| (Value::map(values), [].into()));
    Observed {
        blobs: vec![Blob::json(EvidenceKind::Fragment, &fragments)],
        values,
        fault,
        ..Observed::default()
    }
}

fn select(document: &Document, matcher: &Matcher, attribute: Option<&str>) -> Vec<Match> {
    let selection = document.select_matcher(matcher);
    let matches = selection.nodes().iter().enumerate().filter_map(|(place, node)| {
        let value = match attribute {
            Some(attribute) => node.attr(attribute)?.to_string(),
            None => Some(one_line(&node.text())).filter(|text| !text.is_empty())?,
        };
        let at = if place < 4 * MATCHES_SHOWN { shorten(&node.html(), 500) } else { String::new() };
        Some(Match { value: value.into(), at })
    });
    matches.collect()
}

fn pick(name: &str, field: &Field, matches: &[Match]) -> Result<Value, Fault> {
    let mut values = matches.iter().map(|found| found.value.clone());
    match (field.pick, matches.first()) {
        (_, None) if !field.optional => {
            let detail = format!("Found no {name}: nothing matches `{}`.", field.source);
            Err(Fault::new(FaultKind::Refuted, format!("no {name}"), detail))
        }
        (Pick::All, _) => Ok(Value::List(values.collect())),
        (Pick::Only, Some(first))
            if let Some(rival) = values.find(|value| *value != first.value) =>
        {
            let detail = format!(
                "`{}` matches more than one {name}, such as {} and {}. Narrow it, or set `pick`.",
                field.source,
                first.value.excerpt(),
                rival.excerpt()
            );
            Err(Fault::unclear(format!("more than one {name}"), Unclear(detail)))
        }
        (_, first) => Ok(first.map(|found| found.value.clone()).into()),
    }
}
