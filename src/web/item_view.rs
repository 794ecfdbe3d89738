//! An item's timeline with its evidence read, and the part of it that a reviewer needs first.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use serde_json::Value as Json;

use super::evidence_view::{Form, Medium};
use super::write_view::WriteView;
use crate::engine::{EvidenceKind, EvidenceRef};
use crate::error::Error;
use crate::hash::Hash;
use crate::report::{self, Timeline};
use crate::store::{EvidenceSource, RunHeader, Snapshot, Store};

/// The kinds of evidence that settle a question, the most useful first.
const KEY_KINDS: [EvidenceKind; 8] = [
    EvidenceKind::Diff,
    EvidenceKind::Screenshot,
    EvidenceKind::Fragment,
    EvidenceKind::Response,
    EvidenceKind::Output,
    EvidenceKind::Stderr,
    EvidenceKind::Package,
    EvidenceKind::Blocked,
];

/// How many bytes of evidence one item's page shows in place.
pub const MAX_PAGE_BYTES: usize = 1 << 20;

/// All that a template needs to show one item.
#[derive(Serialize)]
pub struct ItemView {
    timeline: Timeline,
    forms: HashMap<Hash, Form>,
    /// Each stage's latest evidence of the [`KEY_KINDS`].
    highlights: Vec<Highlight>,
    writes: Vec<WriteView>,
    /// A CSS selector for the place at which the saved page opens.
    pub page_focus: Option<String>,
}

#[derive(Serialize)]
struct Highlight {
    stage: String,
    attempt: u32,
    #[serde(flatten)]
    piece: EvidenceRef,
}

impl ItemView {
    /// Subtracts the bytes that it shows from `room`. A report gets only the highlights.
    pub fn read(
        store: &Store,
        run: &RunHeader,
        key: &str,
        medium: Medium,
        room: &mut usize,
    ) -> Result<Self, Error> {
        let timeline = report::timeline(store, Some(&run.id), key)?;
        let snapshot = store.snapshot()?;
        let mut writes = WriteView::all(&snapshot, run, key)?;
        // An agent's diff says more of what it did than its command line does.
        let by_agent = |stage: &str| {
            timeline.steps.iter().any(|step| step.stage == stage && step.claimed_by.is_some())
        };
        writes.retain(|write| write.is_draft || !by_agent(&write.stage));
        writes.retain(|write| fits(write, room) || medium == Medium::Served);
        let mut highlights = highlights(&timeline, &writes);
        let (types, mut forms) = (content_types(&snapshot, &timeline), HashMap::new());
        let steps = if medium == Medium::Served { &timeline.steps[..] } else { &[] };
        let rest = steps.iter().rev().flat_map(|step| &step.evidence).map(|entry| &entry.piece);
        for piece in highlights.iter().map(|highlight| &highlight.piece).chain(rest) {
            forms.entry(piece.hash).or_insert_with(|| {
                let Ok(blob) = snapshot.blob(piece) else { return Form::Damaged };
                let content_type = types.get(&piece.hash).map(String::as_str);
                let form = Form::of(piece, &blob.bytes, content_type, medium);
                if fits(&form, room) { form } else { Form::Elsewhere }
            });
        }
        let first = |wanted: fn(&Form) -> bool| {
            highlights.iter().position(|it| forms.get(&it.piece.hash).is_some_and(wanted))
        };
        // With no screenshot, the saved page is the most useful thing to show first.
        let pictured = first(|form| matches!(form, Form::Picture { .. } | Form::Diff { .. }));
        if let (None, Some(page)) = (pictured, first(|form| matches!(form, Form::Page { .. }))) {
            highlights[..=page].rotate_right(1);
        }
        Ok(Self { timeline, forms, highlights, writes, page_focus: None })
    }
}

/// Subtracts from `room` about as many bytes as `shown` adds to a page, if that many are left.
fn fits(shown: &impl Serialize, room: &mut usize) -> bool {
    let json = serde_json::to_vec(shown).unwrap_or_default();
    let escaped = json.iter().filter(|byte| b"<>&\"'/".contains(byte)).count();
    room.checked_sub(json.len() + 5 * escaped).map(|left| *room = left).is_some()
}

fn highlights(timeline: &Timeline, writes: &[WriteView]) -> Vec<Highlight> {
    let (mut stages, mut found) = (HashSet::new(), Vec::new());
    for step in timeline.steps.iter().rev().filter(|step| !step.evidence.is_empty()) {
        // A write's read-backs are shown side by side instead.
        let compared = writes.iter().any(|write| write.stage == step.stage && write.has_before);
        if !stages.insert(&step.stage) || compared {
            continue;
        }
        for (rank, kind) in KEY_KINDS.iter().enumerate() {
            let mut pieces = step.evidence.iter().map(|entry| &entry.piece);
            let latest = pieces.rfind(|piece| piece.kind == *kind && piece.size > 0).cloned();
            let (stage, attempt) = (step.stage.clone(), step.attempt);
            found.extend(latest.map(|piece| (rank, Highlight { stage, attempt, piece })));
        }
    }
    found.sort_by_key(|(rank, _)| *rank);
    let mut shown = HashSet::new();
    found.retain(|(_, highlight)| shown.insert(highlight.piece.hash));
    found.into_iter().map(|(_, highlight)| highlight).collect()
}

/// Each reply's content type, which is in the exchange before its body.
fn content_types(snapshot: &Snapshot, timeline: &Timeline) -> HashMap<Hash, String> {
    let content_type = |exchange: &EvidenceRef| {
        let exchange: Json = snapshot.blob(exchange).ok()?.read_json()?;
        match exchange.get("headers") {
            Some(headers) => headers["content-type"].as_str().map(Into::into),
            // A browser's page was saved as UTF-8, whatever it says of itself.
            None => Some("text/html; charset=utf-8".to_owned()),
        }
    };
    let pairs = timeline.steps.iter().flat_map(|step| step.evidence.windows(2));
    let replies = pairs.map(|pair| (&pair[0].piece, &pair[1].piece)).filter(|(first, second)| {
        (first.kind, second.kind) == (EvidenceKind::Exchange, EvidenceKind::Response)
    });
    replies.filter_map(|(exchange, body)| Some((body.hash, content_type(exchange)?))).collect()
}
