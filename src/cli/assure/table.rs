//! The verification table, as text and as Markdown.

use crate::assurance::{Audit, AuditRow};
use crate::cli::render;
use crate::task::assurance::{Difficulty, Expectation, Risk, Severity};
use crate::text::one_line;

pub fn text(audit: &Audit) -> String {
    let mut page = format!("{}: {}\n{}\n", audit.task, audit.goal, tier_and_review(audit));
    if !audit.preserve.is_empty() {
        page += "\nPreserve\n";
        page += &render::indented(audit.preserve);
    }
    for entry in &audit.behaviours {
        page += &format!("\n{}: {}\n", label(entry.kind), entry.text);
        page += &render::indented(facts(audit, entry));
        let rows = entry.rows.iter().map(|row| {
            let kind = format!("  {}", row.kind);
            vec![kind, row.name.clone(), row.runs.clone(), row.evidence.clone()]
        });
        if !entry.rows.is_empty() {
            page += &render::headed_table(&["  TYPE", "NAME", "RUNS", "EVIDENCE"], rows);
        }
        let flawed = entry.rows.iter().filter_map(|row| Some((&row.name, row.flaw.as_ref()?)));
        page.extend(flawed.map(|(name, flaw)| format!("  {name} does not count: {flaw}.\n")));
    }
    page += &format!("\n{}\n", verdict(audit));
    for fault in &audit.faults {
        page += &format!("\n  {}: {}\n    {}\n", fault.kind, fault.detail, fault.remedy);
    }
    page
}

pub fn markdown(audit: &Audit) -> String {
    let [task, goal, review] = [audit.task, audit.goal, &tier_and_review(audit)].map(escape);
    let mut page = format!("# {task}\n\n{goal}\n\n{review}\n");
    if !audit.preserve.is_empty() {
        page += "\n## Preserve\n\n";
        page.extend(audit.preserve.iter().map(|thing| format!("- {}\n", escape(thing))));
    }
    for entry in &audit.behaviours {
        page += &format!("\n## {}: {}\n\n", label(entry.kind), escape(entry.text));
        page.extend(facts(audit, entry).iter().map(|fact| format!("- {}\n", escape(fact))));
        if !entry.rows.is_empty() {
            page += "\n| Type | Name | What | Runs | Evidence |\n|---|---|---|---|---|\n";
        }
        for row in entry.rows {
            let flaw = row.flaw.as_ref().map(|flaw| format!(" (does not count: {flaw})"));
            let kind = format!("{}{}", row.kind, flaw.unwrap_or_default());
            let cells = [&kind, &row.name, &row.what, &row.runs, &row.evidence];
            page += &format!("| {} |\n", cells.map(|cell| escape(cell)).join(" | "));
        }
    }
    page += &format!("\n## Faults\n\n{}\n\n", verdict(audit));
    for fault in &audit.faults {
        let (detail, remedy) = (escape(&fault.detail), escape(&fault.remedy));
        page += &format!("- `{}`: {detail} {remedy}\n", fault.kind);
    }
    page
}

fn tier_and_review(audit: &Audit) -> String {
    let tier = audit.tier.map_or("No tier.".to_owned(), |tier| format!("Tier {tier}."));
    let review = audit.reviewed.map_or("Not reviewed.".to_owned(), |review| {
        let day = review.on.as_ref().map(|day| format!(" on {day}")).unwrap_or_default();
        format!("Reviewed{day} by {}.", review.by.trim_end_matches('.'))
    });
    format!("{tier} {review}")
}

fn verdict(audit: &Audit) -> String {
    match audit.faults.len() {
        0 => "The audit found no fault.".to_owned(),
        faults => format!("The audit found {}.", render::count(faults, "fault")),
    }
}

fn label(kind: Expectation) -> &'static str {
    match kind {
        Expectation::Should => "Should",
        Expectation::MustNever => "Must never",
        Expectation::HandOver => "Hand over",
    }
}

fn facts(audit: &Audit, entry: &AuditRow) -> Vec<String> {
    let mut facts = vec![format!("Worst: {}", entry.worst), format!("Risk: {}", risk(entry.risk))];
    if !entry.covers.is_empty() {
        facts.push(format!("Covers: {}", entry.covers.join(", ")));
    }
    let usual = audit.reviewed.map(|review| review.by.as_str());
    let other = entry.reviewed_by.filter(|name| Some(*name) != usual);
    facts.extend(other.map(|name| format!("Reviewed by: {name}")));
    facts
}

fn risk(risk: Risk) -> String {
    let severity = match risk.severity {
        Severity::Low => "low",
        Severity::Medium => "medium",
        Severity::High => "high",
    };
    let [reverse, detect] = [risk.reversibility, risk.detectability].map(|rating| match rating {
        Difficulty::Easy => "easy",
        Difficulty::Hard => "hard",
        Difficulty::Impossible => "impossible",
    });
    format!("{severity} severity, {reverse} to reverse, {detect} to detect")
}

/// Escapes text for one Markdown cell. Within a word, `_` is not markup.
fn escape(text: &str) -> String {
    let text: Vec<char> = one_line(text).chars().collect();
    let in_word = |at: usize| {
        at > 0
            && text[at - 1].is_alphanumeric()
            && text.get(at + 1).is_some_and(|c| c.is_alphanumeric())
    };
    let mut escaped = String::new();
    for (at, c) in text.iter().enumerate() {
        let is_entity = *c == '&' && text.get(at + 1).is_some_and(|c| c.is_alphabetic());
        if "\\`*[]<>|#~$".contains(*c) || is_entity || *c == '_' && !in_word(at) {
            escaped.push('\\');
        }
        escaped.push(*c);
    }
    escaped
}
