//! What a page's lists, swatches and forms have selected.

use std::collections::BTreeSet;

use super::{VARIANT_PARAMETERS, VariantChoice};
use crate::product::dom::{Dom, Element, Tag};
use crate::product::head::Head;
use crate::product::phrases::{Phrases, Words};
use crate::product::region::{Region, Regions};
use crate::product::vocabulary::UNCHOSEN;

const MAX_CONTROLS: usize = 500;
const SELECTED_CLASSES: [&str; 4] = ["selected", "is-selected", "active", "is-active"];

static NOT_A_VARIANT: Phrases = Phrases::anywhere(
    "qty|quantity|country|currency|language|sort*|store|shipping|rating|gift*|warranty|addon*|add on",
);

static VARIANT_NAMES: Phrases = Phrases::anywhere(
    "swatch*|variant*|variation*|size|sizes|color|colors|colour|colours|attribute*",
);

pub fn choice_on_page(dom: &Dom, head: &Head, regions: &Regions) -> VariantChoice {
    let is_for_variants =
        |control: &Element| regions.of(*control) == Region::Own && may_choose_variant(*control);
    let is_asked = |option: Element| {
        let values = [option.attribute("value"), option.attribute("data-value")];
        let mut in_fragment =
            head.requested.fragment().into_iter().flat_map(|it| it.split(['/', '-', '=', '&']));
        in_fragment.any(|word| {
            word.starts_with(char::is_alphabetic) && option.content().eq_ignore_ascii_case(word)
        }) || head.requested.query_pairs().any(|(name, asked)| {
            let is_named = |text: &str| text.eq_ignore_ascii_case(&asked);
            // A short value such as `1` is in many addresses and in many lists.
            let is_specific = asked.len() > 3
                || VARIANT_NAMES.found_in_text(&name)
                || option.ancestors().take(2).any(|it| it.raw("name") == Some(&name));
            is_specific
                && !asked.is_empty()
                && (values.iter().flatten().any(|it| is_named(it)) || is_named(&option.content()))
        })
    };
    let mut choice = VariantChoice::Absent;
    for list in dom.tagged(Tag::Select).take(50).filter(is_for_variants) {
        let options = || list.descendants().filter(|option| option.tag() == Tag::Option);
        let Some(option) = selected_option(list) else { continue };
        if !is_asked(option) && options().any(is_asked) {
            return VariantChoice::Other;
        }
        if is_prompt(option) {
            choice = VariantChoice::Pending;
        } else if choice == VariantChoice::Absent {
            choice = VariantChoice::Page;
        }
    }
    let is_swatch = |control: &Element| {
        control.raw("type") == Some("radio")
            || control.has("data-value")
            || matches!(control.raw("role"), Some("radio" | "option"))
    };
    if head.requested.query().is_some() {
        let swatches = dom.elements().filter(is_swatch).take(MAX_CONTROLS).filter(is_for_variants);
        let asked: Vec<_> = swatches.filter(|swatch| is_asked(*swatch)).collect();
        if !asked.is_empty()
            && !asked.iter().any(|swatch| is_on(*swatch) || has_selected_class(*swatch))
            && choice != VariantChoice::Page
        {
            return VariantChoice::Other;
        }
    }
    let has_selection = || {
        let stateful = dom.root().descendants_with(["checked", "aria-checked", "aria-pressed"]);
        let by_class = SELECTED_CLASSES.iter().flat_map(|it| dom.root().descendants_of_class(it));
        let by_class = by_class.filter(|it| is_among_variants(*it));
        stateful.filter(|it| is_on(*it)).chain(by_class).any(|it| is_for_variants(&it))
    };
    if choice == VariantChoice::Absent && has_selection() { VariantChoice::Page } else { choice }
}

/// Whether `element` is in a list of variants from which none has been chosen.
pub fn is_in_unchosen_list(element: Element) -> bool {
    let list = element.ancestors().take(3).find(|holder| holder.tag() == Tag::Select);
    list.filter(|list| may_choose_variant(*list)).and_then(selected_option).is_some_and(is_prompt)
}

fn may_choose_variant(control: Element) -> bool {
    !NOT_A_VARIANT.found_in(&Words::of_names(control.names().chain(control.raw("name"))))
}

fn selected_option(list: Element) -> Option<Element> {
    let options = || list.descendants().filter(|option| option.tag() == Tag::Option);
    options().find(|option| option.has("selected")).or(options().next())
}

fn is_prompt(option: Element) -> bool {
    option.raw("value") == Some("") || UNCHOSEN.found_in_text(&option.content())
}

fn is_on(control: Element) -> bool {
    let is_true = |state| control.raw(state) == Some("true");
    let is_checked = control.raw("type") == Some("radio") && control.has("checked");
    is_checked || is_true("aria-checked") || is_true("aria-pressed")
}

fn has_selected_class(control: Element) -> bool {
    SELECTED_CLASSES.iter().any(|class| control.has_class(class))
}

/// Whether the element, or what holds it, is named as a choice of size, colour or the like.
pub fn is_among_variants(element: Element) -> bool {
    VARIANT_NAMES.found_in(&Words::of_names(element.ancestors().take(3).flat_map(Element::names)))
}

/// The values that forms would send as the variant to buy.
pub fn variants_in_forms<'d>(dom: &'d Dom) -> BTreeSet<&'d str> {
    let is_for_variant = |name: &str| name == "id" || VARIANT_PARAMETERS.contains(&name);
    let sent = dom.tagged(Tag::Input).filter(|input| {
        input.raw("name").is_some_and(is_for_variant)
            && (input.raw("type") != Some("radio") || input.has("checked"))
    });
    let selected = dom.tagged(Tag::Select).filter_map(selected_option);
    let swatches = dom.tagged(Tag::Input).filter(|input| is_on(*input));
    sent.chain(selected).chain(swatches).filter_map(|control| control.raw("value")).collect()
}
