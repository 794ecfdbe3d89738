//! The `extract` action: values out of an earlier stage's page or JSON, with where each was.

use std::time::{Duration, Instant};

use dom_query::{Document, Matcher};
use serde::Serialize;

use super::panic::read_or_crash;
use super::{ActionOutcome, product};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason};
use crate::expr::{LOSSY_TEXT, StageId, UNDECODABLE, holds_placeholder, text_within};
use crate::html::{self, OverLimit};
use crate::lesson::Lesson;
use crate::task::{ExtractReader, FieldSpec, Locator, Pick, Task};
use crate::text::{one_line, shorten};
use crate::value::{Value, json};

/// How many of a field's matches are kept as evidence.
const MATCHES_SHOWN: usize = 20;
/// The product reader takes a millisecond or two over this many bytes.
const MAX_QUICK_BYTES: usize = 256 << 10;

/// With a fault, the values are those that could be read, and null for the others.
pub fn extract(
    task: &Task,
    from: StageId,
    reader: &ExtractReader,
    source: &Value,
    lessons: &[Lesson],
    timeout: Duration,
) -> ActionOutcome {
    let mut outcome = match reader {
        _ if *source == Value::Null => {
            let stage = &task.stages[from].name;
            let detail =
                format!("There is nothing to read, because the stage {stage} gave no result.");
            Fault::new(FaultKind::Refuted, "nothing to read", detail).into()
        }
        ExtractReader::Product => read_or_crash(|| product::read(task, source, lessons)),
        ExtractReader::Fields(fields) => {
            let deadline = Instant::now() + timeout;
            read_or_crash(|| read_fields(fields, source, deadline))
        }
    };
    outcome.fault = outcome.fault.map(|fault| fault.found_in([from].into()));
    outcome.values = outcome.values.map(|(values, _)| (values, [from].into()));
    outcome
}

/// Whether reading takes too little time to be worth handing to another thread.
pub fn is_quick(reader: &ExtractReader, source: &Value) -> bool {
    matches!(reader, ExtractReader::Product)
        && text_of(source).is_none_or(|it| it.len() <= MAX_QUICK_BYTES)
}

pub(super) fn text_of(source: &Value) -> Option<&str> {
    ["html", "text", LOSSY_TEXT, "stdout"].iter().find_map(|field| source.get(field)?.as_str())
}

/// Why a source's text has U+FFFD in it, if that may stand for invalid bytes. A browser does not say.
pub(super) fn decoding_error(source: &Value) -> Option<&str> {
    match source.get("html").and_then(Value::as_str) {
        Some(html) if html.contains(char::REPLACEMENT_CHARACTER) => {
            Some("the page has characters that could not be decoded")
        }
        _ => source.get(UNDECODABLE)?.as_str(),
    }
}

pub(super) fn garbled(what: &str, cause: &str) -> Fault {
    Fault::halted(Reason::Unclear, "garbled text", format!("Cannot read {what}, because {cause}."))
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

fn read_fields(fields: &[(String, FieldSpec)], source: &Value, deadline: Instant) -> ActionOutcome {
    let text = text_of(source);
    let uses_css = fields.iter().any(|(_, field)| matches!(field.locator, Locator::Css { .. }));
    let document = match text {
        None if uses_css => {
            let cause = "CSS needs one page, and the stage gave none. For one that repeats, use css() on each of its `results`.";
            return Fault::halted(Reason::Unclear, "no page", cause).into();
        }
        Some(text) if uses_css => match html::parse_by(text, deadline) {
            Ok(document) => Some(document),
            Err(limit) => return over_limit(limit).into(),
        },
        _ => None,
    };
    let uses_json = fields.iter().any(|(_, field)| matches!(field.locator, Locator::Json(_)));
    let json = match text {
        _ if !uses_json => None,
        None => serde_json::to_value(source).ok(),
        Some(text) => match json::parse(text) {
            Ok(None) if source.get("json").is_some_and(holds_placeholder) => {
                let cause = "The JSON cannot be read, because a secret was taken out of a number.";
                return Fault::halted(Reason::Unclear, "JSON held a secret", cause).into();
            }
            Ok(None) if source.get("json").is_none_or(|json| *json == Value::Null) => {
                let detail = format!("What was read is not JSON: {:?}", shorten(text, 80));
                return Fault::new(FaultKind::Refuted, "not JSON", detail).into();
            }
            // A command's JSON may be only its last line.
            Ok(value) => serde_json::to_value(value.as_ref().or(source.get("json"))).ok(),
            Err(error) => return Fault::from(error).into(),
        },
    };
    let (mut values, mut fragments, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    for (name, field) in fields {
        let mut matches = match (&field.locator, &document, &json) {
            (Locator::Css { matcher, attribute }, Some(document), _) => {
                match select(document, matcher, attribute.as_deref(), deadline) {
                    Ok(matches) => matches,
                    Err(fault) => return fault.into(),
                }
            }
            (Locator::Json(path), _, Some(json)) => {
                let found = path.query_located(json).into_iter().filter(|it| !it.node().is_null());
                found
                    .map(|it| Match { value: it.node().into(), at: it.location().to_string() })
                    .collect()
            }
            _ => Vec::new(),
        };
        let value = match pick(name, field, &matches) {
            Ok(value)
                if let Some(cause) = decoding_error(source)
                    && value.to_string().contains(char::REPLACEMENT_CHARACTER) =>
            {
                Err(garbled(name, cause))
            }
            picked => picked,
        };
        values.push((name.as_str(), value.clone().unwrap_or_default()));
        faults.extend(value.err());
        let count = matches.len();
        matches.truncate(MATCHES_SHOWN);
        fragments.push(Fragment { field: name, looked_for: &field.source, count, matches });
    }
    let fault = faults.into_iter().next();
    let values = Some((Value::map(values), [].into()));
    let blobs = vec![Blob::json(EvidenceKind::Fragment, &fragments)];
    ActionOutcome { blobs, values, fault, ..ActionOutcome::default() }
}

fn select(
    document: &Document,
    matcher: &Matcher,
    attribute: Option<&str>,
    deadline: Instant,
) -> Result<Vec<Match>, Fault> {
    let (mut matches, mut bytes) = (Vec::new(), 0);
    for node in html::select_by(document, matcher, deadline) {
        let node = node.map_err(over_limit)?;
        let value = match attribute {
            Some(attribute) => node.attr(attribute).map(|value| value.to_string()),
            None => Some(one_line(&text_within(&node))).filter(|text| !text.is_empty()),
        };
        let Some(value) = value else { continue };
        bytes += value.len();
        if bytes > html::MAX_MATCHED_BYTES {
            let detail = "What the selector matches is over the limit of 64 MiB. Narrow it.";
            return Err(Fault::halted(Reason::Constraint, "too many matches", detail));
        }
        let is_shown = matches.len() < MATCHES_SHOWN;
        let at = if is_shown { shorten(&node.html(), 500) } else { String::new() };
        matches.push(Match { value: value.into(), at });
    }
    Ok(matches)
}

pub fn over_limit(limit: OverLimit) -> Fault {
    let label = match limit {
        OverLimit::Depth => "page too deep",
        OverLimit::Elements | OverLimit::Text => "page too large",
        OverLimit::Time => "reading timed out",
    };
    Fault::halted(Reason::Constraint, label, limit.to_string())
}

fn pick(name: &str, field: &FieldSpec, matches: &[Match]) -> Result<Value, Fault> {
    let mut values = matches.iter().map(|found| found.value.clone());
    match (field.pick, matches.first()) {
        (_, None) if !field.optional => {
            let detail = format!("Found no {name}: nothing matches `{}`.", field.source);
            Err(Fault::new(FaultKind::Refuted, format!("no {name}"), detail))
        }
        (Pick::All, _) => Ok(Value::List(values.collect())),
        (Pick::Only, Some(first))
            if let Some(other) = values.find(|value| *value != first.value) =>
        {
            let detail = format!(
                "`{}` matches more than one {name}, such as {} and {}. Narrow it, or set `pick`.",
                field.source,
                first.value.excerpt(),
                other.excerpt()
            );
            Err(Fault::halted(Reason::Unclear, format!("more than one {name}"), detail))
        }
        (_, first) => Ok(first.map(|found| found.value.clone()).into()),
    }
}
