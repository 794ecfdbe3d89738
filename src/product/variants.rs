//! Finds which of a product's variants the address or the page has chosen.

use std::collections::BTreeSet;

use url::Url;

use super::Role;
use super::dom::{Dom, Element};
use super::head::Head;
use super::markup::Offer;
use super::phrases::{Phrases, Words};
use super::region::{Region, Regions};
use super::unique::only;
use super::vocabulary::UNCHOSEN;

const VARIANT_PARAMETERS: [&str; 6] =
    ["variant", "variant_id", "variantid", "variation_id", "sku", "skuid"];

static NOT_A_VARIANT: Phrases = Phrases::anywhere(
    "qty|quantity|country|currency|language|sort*|store|shipping|rating|gift*|warranty",
);

/// What has been chosen among variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariantChoice {
    /// The address names one of the offers.
    Address,
    /// The address names a variant that the markup does not list, or the page has not selected.
    Unlisted,
    /// A control on the page has an option selected.
    Page,
    /// A control on the page is waiting for a choice.
    Pending,
    /// There is no control.
    Absent,
}

/// Marks the offers that the address does not ask for as other variants.
pub fn choose(offers: &mut [Offer], dom: &Dom, head: &Head, regions: &Regions) -> VariantChoice {
    let current = || offers.iter().filter(|offer| offer.role == Role::Current);
    let strength = |offer: &Offer| match_strength(offer, head);
    let best = current().map(strength).max().unwrap_or(0);
    let named = || current().filter(|offer| strength(offer) == best);
    let sources: BTreeSet<_> = named().map(|offer| offer.source).collect();
    let has_key = |offer: &Offer| !offer.keys.is_empty() || offer.url.is_some();
    // An identifier names a variant only where a list holds others that it does not name.
    let is_other_variant = |offer: &Offer| {
        let has_identity = if best == 1 { has_other_path(offer, head) } else { has_key(offer) };
        strength(offer) < best && has_identity && sources.contains(&offer.source)
    };
    let chosen = only(named().map(|offer| offer.figure));
    if chosen.is_some() && current().any(is_other_variant) {
        for offer in offers {
            let repeats_chosen = !has_key(offer) && Some(offer.figure) == chosen;
            let is_candidate = matches!(offer.role, Role::Current | Role::Range);
            if is_candidate && strength(offer) < best && !repeats_chosen {
                offer.role = Role::Variant;
            }
        }
        return VariantChoice::Address;
    }
    let mut query = head.requested.query_pairs();
    let asks = query.any(|(key, _)| VARIANT_PARAMETERS.contains(&&*key.to_lowercase()));
    if asks && best == 0 { VariantChoice::Unlisted } else { choice_on_page(dom, head, regions) }
}

fn has_other_path(offer: &Offer, head: &Head) -> bool {
    let url = offer.url.as_ref().and_then(|url| head.requested.join(url).ok());
    url.is_some_and(|url| url.path() != head.requested.path())
}

/// 2 when the query or fragment names the offer, 1 when the path does, and otherwise 0.
fn match_strength(offer: &Offer, head: &Head) -> u8 {
    let requested = head.requested;
    let url = offer.url.as_ref().and_then(|url| requested.join(url).ok());
    let is_asked = |url: &Url| {
        let mut pairs = url.query_pairs().filter(|(key, _)| !key.starts_with("utm_")).peekable();
        let by_query = pairs.peek().is_some()
            && pairs.all(|pair| requested.query_pairs().any(|own| own == pair));
        let by_fragment = url.fragment().is_some() && url.fragment() == requested.fragment();
        by_query || (by_fragment && url.query().is_none())
    };
    let names_key = requested.query_pairs().any(|(name, value)| {
        let is_specific = value.len() > 3 || name == "size" || VARIANT_PARAMETERS.contains(&&*name);
        is_specific && offer.keys.iter().any(|key| key.eq_ignore_ascii_case(&value))
    });
    let has_own_path = |url: &Url| {
        url.query().is_none() && url.fragment().is_none() && url.path() == requested.path()
    };
    let mut parts = requested.path().split('/');
    let key_in_path = parts.any(|part| part.len() > 3 && offer.keys.iter().any(|key| key == part));
    match url {
        _ if names_key => 2,
        Some(url) if is_asked(&url) => 2,
        // An offer at the page's own address is a variant's only if it has an identity of its own.
        Some(url) if has_own_path(&url) && offer.sku.is_some() && requested.query().is_none() => 1,
        _ => key_in_path.into(),
    }
}

fn choice_on_page(dom: &Dom, head: &Head, regions: &Regions) -> VariantChoice {
    let is_for_variants = |control: &Element| {
        regions.of(*control) == Region::Own
            && !NOT_A_VARIANT.found_in(&Words::of_names(control.names().chain(control.raw("name"))))
    };
    let mut choice = VariantChoice::Absent;
    for list in dom.tagged("select").take(50).filter(is_for_variants) {
        let options = || list.descendants().filter(|option| option.tag() == "option");
        let selected = options().find(|option| option.has("selected"));
        let Some(option) = selected.or(options().next()) else { continue };
        let is_asked = |option: Element| {
            head.requested.query_pairs().any(|(_, asked)| {
                !asked.is_empty()
                    && (option.raw("value") == Some(&asked)
                        || option.content().eq_ignore_ascii_case(&asked))
            })
        };
        if !is_asked(option) && options().any(is_asked) {
            return VariantChoice::Unlisted;
        }
        if option.raw("value") == Some("") || UNCHOSEN.found_in_text(&option.content()) {
            return VariantChoice::Pending;
        }
        choice = VariantChoice::Page;
    }
    let is_on = |control: &Element| {
        let is_true = |state| control.raw(state) == Some("true");
        let is_checked = control.raw("type") == Some("radio") && control.has("checked");
        is_checked || is_true("aria-checked") || is_true("aria-pressed")
    };
    let has_selection = dom.elements().filter(is_on).any(|control| is_for_variants(&control));
    if has_selection { VariantChoice::Page } else { choice }
}
