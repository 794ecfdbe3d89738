//! Captions: clauses near an amount that are just "Starting from", "per kg" or the like.

use super::labels::{self, Label};
use super::tax;
use super::wording::{CONNECTORS, HARMLESS};
use crate::product::Role;
use crate::product::phrases::{Phrases, Words};

/// In clauses, so that a note on tax may stand between a price and its caption.
const MAX_DISTANCE: usize = 2;
const MAX_RATE_WORDS: usize = 5;

/// The role in a caption before an amount. `text` may begin where another amount ends.
pub fn before(text: &str, follows_an_amount: bool) -> Option<Role> {
    let mut clauses = clauses(text).rev().peekable();
    let mut is_next_to_amount = true;
    for _ in 0..MAX_DISTANCE {
        let clause = clauses.next_if(|it| !is_number(it))?;
        let words = tax::remove(&Words::of(clause));
        let follows_a_number = clauses.peek().map_or(follows_an_amount, is_number);
        // "From" alone may head a seller's name or a country.
        if (words.count() > 1 || is_next_to_amount) && heads_a_range(&words) {
            return Some(Role::Range);
        } else if let Some(role) = trailing_role(&words).filter(|_| !follows_a_number) {
            return Some(role);
        }
        is_next_to_amount &= words.count() == 0;
    }
    None
}

/// The role in a caption after an amount. `text` may end where another amount begins. `ends` are
/// the offsets in it where the amount's element ends and where the buy button begins.
pub fn after(text: &str, precedes_an_amount: bool, ends: [Option<usize>; 2]) -> Option<Role> {
    let count_until = |end| text.get(..end).map(|text| clauses(text).count());
    let last_clauses = ends.map(|end| end.and_then(count_until));
    let mut clauses = clauses(text).peekable();
    for distance in 1..=MAX_DISTANCE {
        let clause = clauses.next()?;
        if clauses.peek().map_or(precedes_an_amount, is_number) {
            continue;
        }
        let words = tax::remove(&Words::of(clause));
        // As a last clause, "From" heads nothing else.
        let is_last = last_clauses.contains(&Some(distance));
        if (words.count() > 1 || is_last) && heads_a_range(&words) {
            return Some(Role::Range);
        } else if let Some(role) = trailing_role(&words) {
            return Some(role);
        }
    }
    None
}

fn clauses(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let clauses = text.split(['\n', ',', '|', '·', '(', ')']).map(str::trim);
    clauses.filter(|clause| clause.contains(char::is_alphanumeric))
}

fn is_number(clause: &&str) -> bool {
    clause.starts_with(char::is_numeric)
}

fn heads_a_range(words: &Words) -> bool {
    is_just(&labels::RANGE_OR_INSTALMENT, words)
        || qualifier_in(&labels::BEFORE, words) == Some(Role::Range)
}

/// The role in a caption of the kind that usually follows its amount, such as "and up".
fn trailing_role(words: &Words) -> Option<Role> {
    qualifier_in(&labels::AFTER, words).filter(|it| *it == Role::Range).or_else(|| rate(words))
}

/// The role in a clause that is just "per kg", "Price per month", "Billed monthly" or the like.
pub fn rate_in(clause: &str) -> Option<Role> {
    rate(&tax::remove(&Words::of(clause)))
}

/// Whether a clause is just "per box", "Price per case" or the like.
pub fn names_package(clause: &str) -> bool {
    is_just(&labels::PACKAGES, &tax::remove(&Words::of(clause)))
}

/// As [`rate_in`], for a clause whose note on tax has been removed.
fn rate(words: &Words) -> Option<Role> {
    let words = labels::RATE_INTRODUCTIONS.after_last(words);
    // "per user per month"
    let ends_in_a_period = words.count() <= MAX_RATE_WORDS
        && labels::PER.found_in(&words)
        && labels::PERIODS.found_in(&words);
    let role = qualifier_in(&labels::AFTER, &words);
    let role = role.filter(|role| matches!(role, Role::PerUnit | Role::Instalment));
    role.or(ends_in_a_period.then_some(Role::Instalment))
}

/// The role in a line that is just a label such as "Starting from" or "Per month", and so can only
/// be about the amount next to it. One on delivery or savings may be a remark of its own.
pub fn qualifier_in(table: &[(Phrases, Label)], line: &Words) -> Option<Role> {
    table.iter().find_map(|(phrases, label)| match *label {
        Label::Is(role) if role != Role::Incidental && is_just(phrases, line) => Some(role),
        _ => None,
    })
}

fn is_just(label: &Phrases, words: &Words) -> bool {
    label.found_in(words) && mask_label(label, words).unmasked().next().is_none()
}

/// `words` with a label's phrases masked, and the words that add nothing to a label.
pub fn mask_label(label: &Phrases, words: &Words) -> Words {
    CONNECTORS.mask(&HARMLESS.mask(&label.mask(words)))
}
