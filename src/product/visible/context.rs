//! Reads what the words and elements around an amount say about it.

use std::ops::Range;

use super::labels::{self, Label};
use crate::product::Role;
use crate::product::dom::{Element, Outline};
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
    /// Whether it is set out as a price, with no unexplained words leading up to it.
    pub is_displayed: bool,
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
        let around = Surroundings::of(setting, outline, regions);
        let before = around.words_before();
        let following = around
            .following_label()
            .or_else(|| around.is_for_a_quantity().then_some(Label::Is(Role::Conditional)));

        let names =
            around.cells.iter().flat_map(|cell| cell.names()).flat_map(str::split_ascii_whitespace);
        let names = Words::of_names(names.filter(|name| !labels::is_state_class(name)));
        let named = match first_match(&labels::NAMED, &names) {
            // The browser has said whether it is struck through.
            Some(Label::Is(Role::Former)) if outline.rendered => Some(Label::Regular),
            named => named,
        };

        let nearest_names =
            Words::of_names(setting.element.lineage().take(3).flat_map(Element::names));
        let called_a_price = labels::PRICE_NAMES.found_in(&nearest_names)
            || labels::PRICE_NAMES.found_in(&names)
            || labels::PRICE_WORDS.found_in(&before);
        let has_own_element = setting.element.span().len() <= setting.span.len() + 12;
        let labels = [first_match(&labels::BEFORE, &before), following, named];
        let label = labels.into_iter().flatten().min_by_key(|label| precedence(*label));
        let is_introduced = around.is_in_title
            || label.is_some()
            || labels::PRICE_WORDS.found_in(&before)
            || labels::INTRODUCTIONS.found_in(&before);
        let opens_clause =
            !around.rest_of_line().0.contains(char::is_alphabetic) || before.count() == 0;
        Self {
            label,
            is_displayed: is_introduced || opens_clause || (called_a_price && has_own_element),
            took_following_words: following.is_some(),
            called_a_price,
            in_prose: around.is_prose() && !(called_a_price && has_own_element),
        }
    }
}

/// The text on either side of an amount, up to the next amount or the title.
struct Surroundings<'s, 'o> {
    setting: &'s Setting<'o>,
    outline: &'o Outline<'o>,
    /// The elements that hold this amount and no other, innermost first.
    cells: Vec<Element<'o>>,
    lead: &'o str,
    trail: &'o str,
    is_in_title: bool,
}

impl<'s, 'o> Surroundings<'s, 'o> {
    fn of(setting: &'s Setting<'o>, outline: &'o Outline, regions: &Regions) -> Self {
        let Setting { element, span, room, .. } = setting;
        let is_cell = |cell: &Element| {
            let own = cell.span();
            own.len() <= MAX_CELL_BYTES
                && room.start <= own.start
                && own.end <= room.end
                && !regions.holds_title(*cell)
        };
        let text = outline.text();
        let title = regions.title.map_or(0..0, Element::span);
        let start = text.ceil_char_boundary(span.start.saturating_sub(MAX_CONTEXT_BYTES));
        let start = start.max(room.start).max(if title.end <= span.start { title.end } else { 0 });
        let end = text.floor_char_boundary(span.end + MAX_CONTEXT_BYTES).min(room.end);
        let end = if title.start >= span.end { end.min(title.start) } else { end };
        Self {
            setting,
            outline,
            cells: element.lineage().take_while(is_cell).collect(),
            lead: &text[start..span.start],
            trail: &text[span.end..end],
            is_in_title: title.contains(&span.start),
        }
    }

    fn cell(&self) -> Range<usize> {
        self.cells.last().map_or(self.setting.span.clone(), |cell| cell.span())
    }

    fn rest_of_line(&self) -> (&'o str, &'o str) {
        (
            self.lead.rsplit('\n').next().unwrap_or_default(),
            self.trail.split('\n').next().unwrap_or_default(),
        )
    }

    fn is_prose(&self) -> bool {
        let (before, after) = self.rest_of_line();
        if self.is_in_title {
            // "The $100 Startup" is a name, and "Bicycle - $100" is an advertisement.
            let separators = ['-', '–', '—', '·', '|'];
            let set_off = before.trim_end().ends_with(separators)
                || after.trim_start().starts_with(separators);
            return !set_off;
        }
        Words::of(before).count() + Words::of(after).count() > MAX_WORDS_AROUND
    }

    fn words_before(&self) -> Words {
        let (line, _) = self.rest_of_line();
        let before = if self.is_in_title
            || (self.setting.preceding_words_taken && line.len() == self.lead.len())
        {
            ""
        } else if line.contains(|c: char| c.is_alphanumeric() || c == '+') {
            line
        } else {
            self.label_above().unwrap_or_default()
        };
        // In "was 4.50 CHF 2.25", the label is spent on the number without a currency.
        let is_amount = |word: &str| {
            word.contains(['.', ','])
                && word.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | ','))
                && word.len() > 3
        };
        let clause = before.rsplit(['!', '|', '•', '·', ';']).next().unwrap_or_default();
        let is_spent = clause.split_whitespace().next_back().is_some_and(is_amount);
        labels::FRESH_START
            .after_last(&Words::of(if is_spent { "" } else { clause }))
            .last(LABEL_WORDS)
    }

    /// The line above, when it is the amount's label and no remark of its own.
    fn label_above(&self) -> Option<&'o str> {
        let (above, _) = self.lead.rsplit_once('\n')?;
        let (_, line) = above.rsplit_once('\n')?;
        let end = self.setting.span.start - self.lead.len() + above.len();
        let owner = self.outline.element_at(end - line.len());
        let is_term = owner.lineage().take(2).any(|term| matches!(term.tag(), "dt" | "th" | "td"));
        let words = Words::of(line);
        let is_label = self.cell().start < end
            || is_term
            || line.ends_with(':')
            || words.count() == 1
            || labels::PRICE_WORDS.found_in(&words);
        (is_label && words.count() <= LABEL_WORDS).then_some(line)
    }

    /// Whether the amount is a row such as "10–49" in a table of quantity discounts.
    fn is_for_a_quantity(&self) -> bool {
        let row = self.lead.trim_end().rsplit('\n').next().unwrap_or_default();
        row.split_once(['-', '–']).is_some_and(|(least, most)| {
            let count = |text: &str| text.split_whitespace().next()?.parse::<u16>().ok();
            !least.trim().contains(' ') && count(least) > Some(1) && count(most) > count(least)
        })
    }

    fn following_label(&self) -> Option<Label> {
        if self.trail.strip_prefix('+').is_some_and(|rest| rest.starts_with(['\n', ' '])) {
            return Some(Label::Is(Role::Range));
        }
        let (_, line) = self.rest_of_line();
        let next_is_on_line = line.len() == self.trail.len();
        let after = match line {
            // "£10 Inc. VAT: £12"
            _ if self.is_in_title || (next_is_on_line && line.trim_end().ends_with(':')) => "",
            "" => self.label_below().unwrap_or_default(),
            line => line,
        };
        let words = Words::of(after);
        let is_condition = !next_is_on_line
            && words.count() <= LABEL_WORDS
            && labels::TRAILING_CONDITION.found_in(&words);
        // "$20 Delivery in two days" is two remarks, and "$5 delivery" is one.
        let is_capitalised = line.trim_start().starts_with(char::is_uppercase);
        let is_new_remark =
            line.is_empty() || (is_capitalised && (next_is_on_line || words.count() > 2));
        let belongs_here = |label: &Label| match label {
            Label::Is(Role::Incidental) => !is_new_remark,
            Label::Is(Role::Former) => !next_is_on_line && !line.is_empty(),
            _ => true,
        };
        first_match(&labels::AFTER, &words)
            .filter(belongs_here)
            .or(is_condition.then_some(Label::Is(Role::Conditional)))
    }

    /// The line below, when it goes on from the amount.
    fn label_below(&self) -> Option<&'o str> {
        let (line, _) = self.trail.strip_prefix('\n')?.split_once('\n')?;
        let is_in_cell = self.cell().end > self.setting.span.end;
        (is_in_cell
            || line.eq_ignore_ascii_case("members only")
            || line.starts_with(|c: char| c.is_lowercase() || c == '/'))
        .then_some(line)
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
        Label::Affirmed => 5,
    }
}

fn first_match(table: &[(Phrases, Label)], words: &Words) -> Option<Label> {
    table.iter().find(|(phrases, _)| phrases.found_in(words)).map(|(_, label)| *label)
}
