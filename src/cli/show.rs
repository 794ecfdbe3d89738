//! One item's timeline as text.

use indicatif::DecimalBytes;

use super::render::table;
use crate::engine::CheckResult;
use crate::report::{Decided, EvidenceEntry, ItemResult, Timeline, TimelineStep};
use crate::text::shorten;

pub fn timeline(timeline: &Timeline) -> String {
    let item = &timeline.result;
    let mut text = format!("{}\n{}\n", item.key, outcome(item));
    if item.status.has_output() {
        let outputs = item.output.iter();
        text +=
            &table(outputs.map(|(name, it)| vec![name.to_string(), shorten(&it.to_string(), 300)]));
    }
    for step @ TimelineStep { stage, attempt, id, at, .. } in &timeline.steps {
        text += &format!("\n{stage}, attempt {attempt}  ({id}, {at})\n{}", table(step_rows(step)));
    }
    text
}

fn step_rows(step: &TimelineStep) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    let mut row = |kind: &str, text: String| rows.push(vec![kind.to_owned(), text]);
    step.tool_calls.iter().for_each(|call| row("tool", call.clone()));
    if let Some(success) = step.claimed {
        let by = step.claimed_by.as_ref().map(|agent| format!(", by {agent}")).unwrap_or_default();
        let said = step.summary.as_ref().map(|words| format!(": {:?}", shorten(words, 300)));
        let claim = if success { "success" } else { "no success" };
        row("claim", format!("{claim}{by}{}", said.unwrap_or_default()));
    }
    if let Some(cost) = &step.cost {
        row("cost", cost.to_string());
    }
    for EvidenceEntry { piece, damaged } in &step.evidence {
        let kind = format!("{:?}", piece.kind).to_lowercase();
        let state = if *damaged { ", DAMAGED" } else { "" };
        row("evidence", format!("{:.12}  {kind}, {}{state}", piece.hash, DecimalBytes(piece.size)));
    }
    if let Some(values) = &step.values {
        row("values", values.excerpt());
    }
    if let Some(verifier) = &step.found_by {
        for finding in &step.opinions {
            row("finding", format!("{}: {}", finding.criterion, finding.told(verifier)));
        }
        if step.opinions.is_empty() {
            row("finding", format!("read blind by {verifier}"));
        }
    }
    for finding in &step.findings {
        let result = match finding.result {
            CheckResult::Pass => "pass",
            CheckResult::Fail => "FAIL",
            CheckResult::Unclear => "UNCLEAR",
            CheckResult::Waived => "waived",
        };
        row("check", format!("{}: {result} ({})", finding.check, finding.rung));
    }
    step.problems.iter().for_each(|problem| row("problem", problem.clone()));
    for Decided { decision, by, why, at } in &step.decisions {
        let by = by.as_ref().map(|name| format!(" (by {name} at {at})")).unwrap_or_default();
        let why = why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        row("decision", format!("{decision}{by}{why}"));
    }
    rows
}

fn outcome(item: &ItemResult) -> String {
    match item.reason.zip(item.detail.as_ref()) {
        Some((reason, detail)) => format!("{} ({reason}): {detail}", item.status),
        None if let Some(detail) = &item.detail => format!("{}: {detail}", item.status),
        None => item.status.to_string(),
    }
}
