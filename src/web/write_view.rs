//! A write as a person sees it: what is sent, and the record before and after.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value as Json;

use crate::engine::{Decision, Event, EvidenceKind, EvidenceRef, ReadBackResult, Reason};
use crate::error::Error;
use crate::hash::Hash;
use crate::store::{EvidenceSource, RunHeader, Snapshot};
use crate::text::shorten;

const MAX_FIELDS: usize = 200;
const MAX_VALUE_CHARS: usize = 2000;
const MAX_PARSED_BYTES: usize = 256 << 10;
const MAX_PATH_BYTES: usize = 200;
/// The name of a body that has no fields.
const WHOLE: &str = "content";

/// Values by their path, such as `offer.price`.
type Flat = IndexMap<String, String>;

/// One stage's latest write, with the record's fields side by side.
#[derive(Serialize)]
pub struct WriteView {
    pub stage: String,
    /// Whether it only waits for approval.
    pub is_draft: bool,
    /// Whether a person has approved other values in its place.
    is_amended: bool,
    request: Hash,
    /// The method and address, or the command.
    action: String,
    pub has_before: bool,
    has_sent: bool,
    has_after: bool,
    fields: Vec<Field>,
    /// Whether a field or a part of one is left out.
    cut: bool,
}

#[derive(Serialize)]
struct Field {
    name: String,
    before: Option<String>,
    sent: Option<String>,
    after: Option<String>,
    changed: bool,
}

/// What the journal says of one stage's latest write.
#[derive(Default)]
struct Trace {
    /// With whether it is only a draft.
    request: Option<(EvidenceRef, bool)>,
    latest_read: Vec<EvidenceRef>,
    before: Vec<EvidenceRef>,
    after: Vec<EvidenceRef>,
}

impl WriteView {
    /// The latest write of each of an item's stages.
    pub fn all(snapshot: &Snapshot, run: &RunHeader, key: &str) -> Result<Vec<Self>, Error> {
        let Some(item) = snapshot.find_item(run.number, key)? else { return Ok(Vec::new()) };
        let mut traces = BTreeMap::<usize, Trace>::new();
        for record in snapshot.journal(run.number, item)? {
            match record.event {
                Event::ReadBack(read) if !matches!(read.reading, ReadBackResult::Unread(_)) => {
                    let trace = traces.entry(read.stage).or_default();
                    if matches!(trace.request, Some((_, false))) {
                        trace.after.clone_from(&read.pieces);
                    }
                    trace.latest_read = read.pieces;
                }
                Event::Decision(Decision::Draft { stage, request, .. }) => {
                    let trace = traces.entry(stage).or_default();
                    trace.request = Some((request, true));
                    trace.after.clear();
                    trace.before.clone_from(&trace.latest_read);
                }
                Event::Decision(Decision::Intend(intent) | Decision::TakeOver(intent)) => {
                    let request = Some((intent.request, false));
                    let trace = Trace { request, before: intent.before, ..Trace::default() };
                    traces.insert(intent.stage, trace);
                }
                _ => {}
            }
        }
        let state = snapshot.state(run.number, item)?;
        let writes = traces.into_iter().filter_map(|(stage, trace)| {
            let is_amended = state.reason() != Some(Reason::Approval)
                && state.amendments.iter().any(|it| it.stage == stage);
            Self::of(snapshot, run.stages.get(stage)?.clone(), &trace, is_amended)
        });
        Ok(writes.collect())
    }

    fn of(snapshot: &Snapshot, stage: String, trace: &Trace, is_amended: bool) -> Option<Self> {
        let (piece, is_draft) = trace.request.as_ref()?;
        let (action, sent) = outline(&snapshot.blob(piece).ok()?.read_json()?);
        let (before, after) = (record(snapshot, &trace.before), record(snapshot, &trace.after));
        let columns = [sent.as_ref(), before.as_ref(), after.as_ref()];
        let names: indexmap::IndexSet<_> =
            columns.into_iter().flatten().flat_map(Flat::keys).collect();
        let mut cut = names.len() > MAX_FIELDS;
        let mut field = |name: &String| {
            let values = columns.map(|column| column?.get(name));
            let [proposed, old, new] = values;
            let changed =
                if after.is_some() { old != new } else { proposed.is_some() && proposed != old };
            cut |= values.iter().flatten().any(|value| value.chars().count() > MAX_VALUE_CHARS);
            let [sent, before, after] = values.map(|value| Some(shorten(value?, MAX_VALUE_CHARS)));
            Field { name: name.clone(), before, sent, after, changed }
        };
        let mut fields: Vec<Field> = names.into_iter().map(&mut field).collect();
        fields.sort_by_key(|field| !field.changed);
        fields.truncate(MAX_FIELDS);
        let [has_sent, has_before, has_after] = columns.map(|column| column.is_some());
        let (is_draft, request) = (*is_draft, piece.hash);
        let view = Self {
            stage,
            is_draft,
            is_amended: is_amended && is_draft,
            request,
            action,
            has_before,
            has_sent,
            has_after,
            fields,
            cut,
        };
        Some(view)
    }
}

/// What a request does, and what it carries.
fn outline(request: &Json) -> (String, Option<Flat>) {
    let body = |name: &str| request[name].as_str().map(|body| flat(body.as_bytes()));
    if let (Some(method), Some(url)) = (request["method"].as_str(), request["url"].as_str()) {
        return (format!("{method} {url}"), body("body"));
    }
    match request["run"].as_array() {
        Some(words) => {
            let line = shlex::try_join(words.iter().filter_map(Json::as_str));
            (line.unwrap_or_else(|_| request["run"].to_string()), body("stdin"))
        }
        None => (String::new(), Some(flat(request.to_string().as_bytes()))),
    }
}

fn record(snapshot: &Snapshot, reading: &[EvidenceRef]) -> Option<Flat> {
    let bodies = [EvidenceKind::Text, EvidenceKind::Response, EvidenceKind::Output];
    let body = bodies.iter().find_map(|kind| reading.iter().rfind(|piece| piece.kind == *kind))?;
    Some(flat(&snapshot.blob(body).ok()?.bytes))
}

fn flat(body: &[u8]) -> Flat {
    let mut fields = Flat::new();
    match (body.len() <= MAX_PARSED_BYTES).then(|| serde_json::from_slice(body)) {
        Some(Ok(json @ (Json::Object(_) | Json::Array(_)))) => flatten("", &json, &mut fields),
        _ => drop(fields.insert(WHOLE.to_owned(), String::from_utf8_lossy(body).trim_end().into())),
    }
    fields
}

fn flatten(path: &str, json: &Json, fields: &mut Flat) {
    match json {
        Json::Object(members) if !members.is_empty() && path.len() < MAX_PATH_BYTES => {
            for (name, member) in members {
                // Quoted, `a.b` cannot be mistaken for the `b` of an `a`.
                let odd = name.is_empty() || name.contains(['.', '[', '"']);
                let name = if odd { format!("{name:?}") } else { name.clone() };
                let dot = if path.is_empty() { "" } else { "." };
                flatten(&format!("{path}{dot}{name}"), member, fields);
            }
        }
        Json::Array(members) if !members.is_empty() && path.len() < MAX_PATH_BYTES => {
            for (index, member) in members.iter().enumerate() {
                flatten(&format!("{path}[{index}]"), member, fields);
            }
        }
        _ => {
            let text = json.as_str().map_or_else(|| json.to_string(), Into::into);
            fields.insert(if path.is_empty() { WHOLE } else { path }.to_owned(), text);
        }
    }
}
