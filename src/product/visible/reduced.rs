//! A reduced price has the range or the rate of the former price beside it, as in
//! "From ~~£49~~ £39" and "£39, was £49 per month".

use super::Shown;
use super::labels::{AFTER, BEFORE, Label};
use super::tax;
use super::wording::HARMLESS;
use crate::product::Role;
use crate::product::phrases::Words;

/// A former unit price belongs to the current one, if that is within this many amounts.
const MAX_AMOUNTS_APART: usize = 3;
const MAX_GAP_BYTES: usize = 70;

pub fn share_captions(amounts: &mut [Shown], text: &str) {
    for index in 0..amounts.len() {
        let price = &amounts[index];
        if !matches!(price.role, Role::Current | Role::BeforeTax) {
            continue;
        }
        let within = |reach| {
            amounts[index.saturating_sub(reach)..amounts.len().min(index + reach + 1)].iter()
        };
        let is_taken = |role| {
            let mut others = within(MAX_AMOUNTS_APART).filter(|other| other.role == role);
            role == Role::PerUnit && others.any(|other| shared_role(price, other, text).is_none())
        };
        let mut roles = within(1).filter_map(|other| shared_role(price, other, text));
        if let Some(role) = roles.find(|role| !is_taken(*role)) {
            amounts[index].role = role;
        }
    }
}

/// The range or the rate of `other`, if it is a former price with only labels between the two.
fn shared_role(price: &Shown, other: &Shown, text: &str) -> Option<Role> {
    let role = match other.label {
        Some(Label::Is(role @ (Role::Range | Role::Instalment | Role::PerUnit))) => role,
        _ => other.caption?,
    };
    let gap = price.span.end.min(other.span.end)..price.span.start.max(other.span.start);
    if other.label_is_loose || other.value() <= price.value() || gap.len() > MAX_GAP_BYTES {
        return None;
    }
    let between = tax::remove(&Words::of(text.get(gap)?));
    let former = || BEFORE.iter().filter(|(_, known)| *known == Label::Is(Role::Former));
    let is_former = other.element.is_struck()
        || other.is_named_former()
        || (other.span.start > price.span.start && former().any(|(it, _)| it.found_in(&between)));
    let labels = AFTER.iter().filter(|(_, known)| *known == Label::Is(role)).chain(former());
    let masked = labels.fold(between, |words, (phrases, _)| phrases.mask(&words));
    let masked = HARMLESS.mask(&masked);
    let has_other_words = masked.unmasked().any(|word| word.starts_with(char::is_alphabetic));
    (is_former && !has_other_words).then_some(role)
}
