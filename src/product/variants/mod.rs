//! Finds which of a product's variants the address or the page has chosen.

mod controls;

use std::borrow::Cow;
use std::collections::BTreeSet;

use url::Url;

pub use self::controls::is_in_unchosen_list;
use super::Role;
use super::dom::{Dom, Element, Tag};
use super::head::Head;
use super::markup::Offer;
use super::phrases::{Phrases, Words};
use super::region::Regions;
use super::unique::only;

const VARIANT_PARAMETERS: [&str; 6] =
    ["variant", "variant_id", "variantid", "variation_id", "sku", "skuid"];

const SECTION_TAGS: [Tag; 4] = [Tag::Div, Tag::Section, Tag::Article, Tag::Main];
/// An element with more text than this is a part of the page, and not one of a control's options.
const MAX_OPTION_BYTES: usize = 60;

static HARMLESS_FRAGMENTS: Phrases = Phrases::starting(
    "utm|text|top|main|content|review*|customer reviews|description|details|spec*|tab|faq|comment*|\
    gallery|ref|position|polycard|mrk",
);

/// What has been chosen among variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariantChoice {
    /// The address names one of the offers.
    Address,
    /// The address names a variant that the markup does not list, and the page has no control.
    Unlisted,
    /// The address names a variant, and a control has not selected it.
    Other,
    /// The address has a fragment, which only a script can act on.
    Scripted,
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
    let is_variant = |(key, _): &(Cow<str>, _)| VARIANT_PARAMETERS.contains(&&*key.to_lowercase());
    let asked = head.requested.query_pairs().find(is_variant).map(|(_, value)| value);
    let in_forms = controls::variants_in_forms(dom);
    let is_unlisted = best == 0 && asked.is_some_and(|asked| !in_forms.contains(&*asked));
    match controls::choice_on_page(dom, head, regions) {
        VariantChoice::Other => VariantChoice::Other,
        _ if !dom.rendered && best < 2 && has_scripted_fragment(dom, head) => {
            VariantChoice::Scripted
        }
        VariantChoice::Absent if is_unlisted => VariantChoice::Unlisted,
        _ if is_unlisted => VariantChoice::Other,
        VariantChoice::Absent
            if current().flat_map(|it| &it.keys).any(|key| in_forms.contains(&**key)) =>
        {
            VariantChoice::Page
        }
        choice => choice,
    }
}

/// Whether the address ends in a fragment that is neither tracking nor a place on the page.
fn has_scripted_fragment(dom: &Dom, head: &Head) -> bool {
    let Some(fragment) = head.requested.fragment() else { return false };
    let is_section = |element: Element| {
        element.raw("id").or(element.raw("name")) == Some(fragment)
            && (element.is_heading() || SECTION_TAGS.contains(&element.tag()))
            && !controls::is_among_variants(element)
            && element.visible_text().len() > MAX_OPTION_BYTES
    };
    let words = Words::of_names([fragment]);
    words.count() > 1 && !HARMLESS_FRAGMENTS.found_in(&words) && !dom.elements().any(is_section)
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
