//! Reads what the words and elements around an amount say about it.

use std::ops::Range;

use super::labels::{self, Label};
use crate::product::Role;
use crate::product::outline::{Element, Outline};
use crate::product::phrases::{Phrases, Words};
use crate::product::region::Regions;

/// An element that holds one amount and its label is no longer than this.
const MAX_CELL_BYTES: usize = 120;
const MAX_CONTEXT_BYTES: usize = 160;
const LABEL_WORDS: usize = 5;
/// An amount among more words than this is mentioned, not displayed.
const MAX_WORDS_AROUND: usize = 14;

pub struct Context {
    pub label: Option<Label>,
    /// Whether the label came from the words that follow, which the next amount must not reuse.
    pub took_following_words: bool,
    pub called_a_price: bool,
    pub in_prose: bool,
}

/// An amount and the room between its neighbours.
pub struct Setting<'o> {
    pub element: Element<'o>,
    pub span: Range<usize>,
    pub room: Range<usize>,
    pub preceding_words_taken: bool,
}

impl Context {
    pub fn of(setting: &Setting, outline: &Outline, regions: &Regions) -> Self {
        let Setting { element, span, room, .. } = setting;
        let text = outline.text();
        let cells: Vec<Element> = element
            .lineage()
            .take_while(|cell| {
                let own = cell.span();
                own.len() <= MAX_CELL_BYTES
                    && room.start <= own.start
                    && own.end <= room.end
                    && !regions.holds_title(*cell)
            })
            .collect();
        let cell = cells.last().map_or(span.clone(), |cell| cell.span());

        let reach =
            text.ceil_char_boundary(span.start.saturating_sub(MAX_CONTEXT_BYTES)).max(room.start)
                ..text.floor_char_boundary(span.end + MAX_CONTEXT_BYTES).min(room.end);
        let (lead, trail) = (&text[reach.start..span.start], &text[span.end..reach.end]);
        let lead_line = lead.rsplit('\n').next().unwrap_or_default();
        let trail_line = trail.split('\n').next().unwrap_or_default();
        let words_around = Words::of(lead_line).count() + Words::of(trail_line).count();

        let before = if setting.preceding_words_taken && !lead.contains('\n') {
            ""
        } else if lead_line.contains(char::is_alphanumeric) || lead_line.contains('+') {
            lead_line
        } else {
            line_above(setting, lead, &cell, outline, regions)
        };
        let before =
            labels::FRESH_START.after_last(&Words::of(last_clause(before))).last(LABEL_WORDS);

        let next_on_line = !trail.contains('\n') && reach.end == room.end;
        let after = match trail_line {
            // "£10 Inc. VAT: £12"
            _ if next_on_line && trail.trim_end().ends_with(':') => "",
            "" => &text[span.end..cell.end.clamp(span.end, reach.end)],
            line => line,
        };
        let after = Words::of(after);
        let following = first_match(&labels::AFTER, &after).or_else(|| {
            (!next_on_line && labels::TRAILING_CONDITION.found_in(&after))
                .then_some(Label::Is(Role::Conditional))
        });
        // "$20 Delivery in two days" is two remarks, and "$5 delivery" is one.
        let following = following.filter(|label| {
            let starts_a_sentence =
                trail.trim_start().starts_with(char::is_uppercase) && after.count() > 2;
            *label != Label::Is(Role::Incidental) || !(starts_a_sentence || trail_line.is_empty())
        });

        let names =
            cells.iter().flat_map(|cell| cell.names()).flat_map(str::split_ascii_whitespace);
        let names = Words::of_names(names.filter(|name| !labels::is_state_class(name)));
        let named = match first_match(&labels::NAMED, &names) {
            // The browser has said whether it is struck through.
            Some(Label::Is(Role::Former)) if outline.rendered => Some(Label::Regular),
            named => named,
        };

        let preceding = first_match(&labels::BEFORE, &before);
        let labels = [preceding, following, named].into_iter().flatten();
        let nearest_names = Words::of_names(element.lineage().take(3).flat_map(Element::names));
        let called_a_price = labels::PRICE_NAMES.found_in(&nearest_names)
            || labels::PRICE_NAMES.found_in(&names)
            || labels::PRICE_WORDS.found_in(&before);
        let has_own_element = element.span().len() <= span.len() + 12;
        Self {
            label: labels.min_by_key(|label| precedence(*label)),
            took_following_words: following.is_some(),
            called_a_price,
            in_prose: words_around > MAX_WORDS_AROUND && !(called_a_price && has_own_element),
        }
    }
}

/// Any reason to set an amount aside outweighs a reason to take it.
fn precedence(label: Label) -> u8 {
    match label {
        Label::Is(Role::Range) => 1,
        Label::Is(Role::BeforeTax) => 2,
        Label::Is(_) => 0,
        Label::Regular => 3,
        Label::AfterTax => 4,
        Label::Reduced => 5,
    }
}

fn first_match(table: &[(Phrases, Label)], words: &Words) -> Option<Label> {
    table.iter().find(|(phrases, _)| phrases.found_in(words)).map(|(_, label)| *label)
}

/// The line above an amount, when it is the amount's label and no remark of its own.
fn line_above<'t>(
    setting: &Setting,
    lead: &'t str,
    cell: &Range<usize>,
    outline: &Outline,
    regions: &Regions,
) -> &'t str {
    let Some((above, _)) = lead.rsplit_once('\n') else { return "" };
    let end = setting.span.start - lead.len() + above.len();
    let Some((_, line)) = above.rsplit_once('\n') else { return "" };
    let owner = outline.element_at(end - line.len());
    let is_term = owner.lineage().take(2).any(|term| matches!(term.tag(), "dt" | "th" | "td"));
    let is_title = regions.title.is_some_and(|title| title.contains(owner));
    let is_label = cell.start < end || is_term || line.ends_with(':');
    if is_label && !is_title && line.split(' ').count() <= LABEL_WORDS { line } else { "" }
}

fn last_clause(text: &str) -> &str {
    text.rsplit(['!', '|', '•', '·', ';']).next().unwrap_or_default()
}
