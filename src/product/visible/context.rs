//! Reads what the words and elements around an amount say about it.

use std::ops::Range;

use super::caption::{self, mask_label, qualifier_in};
use super::is_within_a_price;
use super::labels::{self, Label};
use crate::product::Role;
use crate::product::dom::{Dom, Element, Tag};
use crate::product::phrases::{Phrases, Words};
use crate::product::region::Regions;

/// An element that holds one amount and its label is no longer than this.
const MAX_WRAPPER_BYTES: usize = 120;
const MAX_CONTEXT_BYTES: usize = 160;
const MAX_LABEL_WORDS: usize = 5;
/// An amount among more words than this is mentioned, not displayed.
const MAX_WORDS_AROUND: usize = 14;

/// What the words and elements around an amount say about it.
pub struct Context {
    pub label: Option<Label>,
    /// Whether unknown words stand between the label and the amount.
    pub label_is_loose: bool,
    /// The role in a caption, even if another label outweighs it.
    pub caption: Option<Role>,
    pub name_hint: Option<NameHint>,
    /// Whether the label came from the words that follow, which the next amount must not reuse.
    pub took_following_words: bool,
    pub called_a_price: bool,
    pub in_prose: bool,
    /// Whether it is presented as a price, with no unexplained words leading up to it.
    pub is_displayed: bool,
}

/// What class names suggest about an amount.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameHint {
    Former,
    Regular,
}

/// Where an amount is. `bounds` runs from the previous amount to the next.
pub struct AmountPlace<'d> {
    pub element: Element<'d>,
    pub span: Range<usize>,
    pub bounds: Range<usize>,
    pub preceding_words_taken: bool,
}

impl Context {
    pub fn of(placement: &AmountPlace, dom: &Dom, regions: &Regions) -> Self {
        let around = Surroundings::of(placement, dom, regions);
        let before = around.words_before();
        let by_quantity = || around.is_for_a_quantity().then_some(Label::Is(Role::Conditional));
        let following = around.following_label().or_else(by_quantity);

        let names = around.wrappers.iter().flat_map(|wrapper| wrapper.names());
        let names = names.flat_map(str::split_ascii_whitespace);
        let names = Words::of_names(names.filter(|name| !labels::is_state_class(name)));
        let is_for_anybody = labels::FOR_ANYBODY.found_in(&before);
        let named = if is_for_anybody { None } else { first_match(&labels::NAMED, &names) };
        let name_hint = if labels::FORMER_NAMES.found_in(&names) && !dom.rendered {
            Some(NameHint::Former)
        } else {
            labels::REGULAR_NAMES.found_in(&names).then_some(NameHint::Regular)
        };

        let called_a_price = is_within_a_price(placement.element)
            || labels::PRICE_NAMES.found_in(&names)
            || labels::PRICE_WORDS.found_in(&before);
        let has_own_element = placement.element.span().len() <= placement.span.len() + 12;
        let leading = labels::BEFORE.iter().find(|(phrases, _)| phrases.found_in(&before));
        let caption = around.caption(regions);
        let labels = [following, named, leading.map(|(_, label)| *label), caption.map(Label::Is)];
        let label = labels.into_iter().flatten().min_by_key(|label| precedence(*label));
        let label_is_loose = ![following, named].contains(&label)
            && leading.is_some_and(|(phrases, _)| !mask_label(phrases, &before).ends_masked());
        let is_introduced = around.is_in_title
            || label.is_some()
            || labels::PRICE_WORDS.found_in(&before)
            || labels::INTRODUCTIONS.found_in(&before);
        let opens_clause =
            !around.rest_of_line().0.contains(char::is_alphabetic) || before.count() == 0;
        Self {
            label,
            label_is_loose,
            caption,
            name_hint,
            is_displayed: is_introduced || opens_clause || (called_a_price && has_own_element),
            took_following_words: following.is_some(),
            called_a_price,
            in_prose: around.is_prose() && !(called_a_price && has_own_element),
        }
    }
}

/// The text on either side of an amount, up to the next amount or the title.
struct Surroundings<'s, 'd> {
    placement: &'s AmountPlace<'d>,
    dom: &'d Dom<'d>,
    /// The elements that hold this amount and no other, innermost first.
    wrappers: Vec<Element<'d>>,
    leading: &'d str,
    trailing: &'d str,
    is_in_title: bool,
}

impl<'s, 'd> Surroundings<'s, 'd> {
    fn of(placement: &'s AmountPlace<'d>, dom: &'d Dom, regions: &Regions) -> Self {
        let AmountPlace { element, span, bounds, .. } = placement;
        let is_wrapper = |wrapper: &Element| {
            let own = wrapper.span();
            own.len() <= MAX_WRAPPER_BYTES
                && bounds.start <= own.start
                && own.end <= bounds.end
                && !regions.holds_title(*wrapper)
        };
        let text = dom.text();
        let title = regions.title_span();
        let start = text.ceil_char_boundary(span.start.saturating_sub(MAX_CONTEXT_BYTES));
        let start = if title.end <= span.start { start.max(title.end) } else { start };
        let end = text.floor_char_boundary(span.end + MAX_CONTEXT_BYTES).min(bounds.end);
        let end = if title.start >= span.end { end.min(title.start) } else { end };
        Self {
            placement,
            dom,
            wrappers: element.ancestors().take_while(is_wrapper).collect(),
            leading: &text[start.max(bounds.start)..span.start],
            trailing: &text[span.end..end],
            is_in_title: title.contains(&span.start),
        }
    }

    fn wrapper(&self) -> Range<usize> {
        self.wrappers.last().map_or(self.placement.span.clone(), |wrapper| wrapper.span())
    }

    fn rest_of_line(&self) -> (&'d str, &'d str) {
        let before = self.leading.rsplit('\n').next().unwrap_or_default();
        (before, self.trailing.split('\n').next().unwrap_or_default())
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
        let is_taken = self.placement.preceding_words_taken && line.len() == self.leading.len();
        let before = if self.is_in_title || is_taken {
            ""
        } else if line.contains(|c: char| c.is_alphanumeric() || c == '+') {
            line
        } else {
            self.label_above().unwrap_or_default()
        };
        // In "was 4.50 CHF 2.25", the label belongs to the number without a currency.
        let is_amount = |word: &str| {
            word.contains(['.', ','])
                && word.chars().all(|c| c.is_ascii_digit() || matches!(c, '.' | ','))
                && word.len() > 3
        };
        let clause = before.rsplit(['!', '|', '•', '·', ';']).next().unwrap_or_default();
        let is_used = clause.split_whitespace().next_back().is_some_and(is_amount);
        let words = Words::of(if is_used { "" } else { clause });
        labels::CLAUSE_BREAKS.after_last(&words).last(MAX_LABEL_WORDS)
    }

    /// The line above, when it is the amount's label and no remark of its own.
    fn label_above(&self) -> Option<&'d str> {
        if let Some(heading) = self.placement.element.column_heading() {
            return Some(heading.visible_text());
        }
        let (above, _) = self.leading.rsplit_once('\n')?;
        let (_, line) = above.rsplit_once('\n')?;
        let end = self.placement.span.start - self.leading.len() + above.len();
        let owner = self.dom.element_at(end - line.len());
        let is_term =
            owner.ancestors().take(2).any(|it| matches!(it.tag(), Tag::Dt | Tag::Th | Tag::Td));
        let words = Words::of(line);
        let is_label = self.wrapper().start < end
            || is_term
            || line.ends_with(':')
            || (words.count() == 1 && !line.contains('*') && owner.tag() != Tag::A)
            || labels::PRICE_WORDS.found_in(&words)
            || qualifier_in(&labels::BEFORE, &words).is_some();
        (is_label && words.count() <= MAX_LABEL_WORDS).then_some(line)
    }

    /// Whether the amount is a row such as "10–49" in a table of quantity discounts.
    fn is_for_a_quantity(&self) -> bool {
        let row = self.leading.trim_end().rsplit('\n').next().unwrap_or_default();
        row.split_once(['-', '–']).is_some_and(|(least, most)| {
            let count = |text: &str| text.split_whitespace().next()?.parse::<u16>().ok();
            !least.trim().contains(' ') && count(least) > Some(1) && count(most) > count(least)
        })
    }

    fn following_label(&self) -> Option<Label> {
        if self.trailing.strip_prefix('+').is_some_and(|rest| rest.starts_with(['\n', ' '])) {
            return Some(Label::Is(Role::Range));
        }
        let (_, line) = self.rest_of_line();
        let next_is_on_line = line.len() == self.trailing.len();
        let after = match line {
            // "£10 Inc. VAT: £12"
            _ if self.is_in_title || (next_is_on_line && line.trim_end().ends_with(':')) => "",
            "" => self.label_below().unwrap_or_default(),
            line => line,
        };
        let words = Words::of(after);
        let is_condition = !next_is_on_line
            && words.count() <= MAX_LABEL_WORDS
            && labels::TRAILING_CONDITION.found_in(&words);
        // "$20 Delivery in two days" is two remarks, and "$5 delivery" is one.
        let is_capitalised = line.trim_start().starts_with(char::is_uppercase);
        let is_new_remark =
            line.is_empty() || (is_capitalised && (next_is_on_line || words.count() > 2));
        let belongs_here = |label: &Label| match label {
            Label::Is(Role::Incidental) | Label::Shipping => !is_new_remark,
            Label::Is(Role::Former) => !next_is_on_line && !line.is_empty(),
            _ => true,
        };
        let label = first_match(&labels::AFTER, &words).filter(belongs_here);
        label.or(is_condition.then_some(Label::Is(Role::Conditional)))
    }

    fn caption(&self, regions: &Regions) -> Option<Role> {
        if self.is_in_title {
            return None;
        }
        let AmountPlace { span, bounds, .. } = self.placement;
        let ends = [Some(self.wrapper().end), regions.buy_button.map(|it| it.span().start)];
        let ends = ends.map(|end| end?.checked_sub(span.end));
        caption::before(self.leading, bounds.start > 0)
            .or_else(|| caption::after(self.trailing, bounds.end < self.dom.text().len(), ends))
    }

    /// The line below, when it continues the amount's phrase.
    fn label_below(&self) -> Option<&'d str> {
        let (line, _) = self.trailing.strip_prefix('\n')?.split_once('\n')?;
        let is_in_wrapper = self.wrapper().end > self.placement.span.end;
        let continues = line.starts_with(|c: char| c.is_lowercase() || c == '/');
        let qualifies = || qualifier_in(&labels::AFTER, &Words::of(line)).is_some();
        (is_in_wrapper || continues || qualifies()).then_some(line)
    }
}

/// Any reason to set an amount aside outweighs a reason to take it.
fn precedence(label: Label) -> u8 {
    match label {
        Label::Is(Role::Range) => 1,
        Label::Is(Role::BeforeTax) => 2,
        Label::Is(_) | Label::Shipping => 0,
        Label::Regular => 3,
        Label::AfterTax => 4,
        Label::Affirmed => 5,
    }
}

fn first_match(table: &[(Phrases, Label)], words: &Words) -> Option<Label> {
    table.iter().find(|(phrases, _)| phrases.found_in(words)).map(|(_, label)| *label)
}
