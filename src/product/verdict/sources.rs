//! The doubts that come from the markup and the address: other variants, and other prices.

use super::agreement::{agrees, differs_by_tax, is_in_cents, is_rounded, is_sibling, same_amount};
use super::{DoubtReason, PriceEvidence, Support, Verdict};
use crate::product::markup::Offer;
use crate::product::unique::only;
use crate::product::variants::{self, VariantChoice};
use crate::product::visible::{PriceBlock, Shown, TaxNotices};
use crate::product::{Role, TaxBasis};

impl<'c, 'd> PriceEvidence<'c, 'd> {
    /// One displayed price is not the product's while the variant that it is for is in doubt.
    pub(super) fn check_variants(&self, shown: &Shown, support: Support) -> Verdict<'d> {
        // An expired offer proves no price, but it still shows that variants differ.
        let offers = || self.markup.with_role(Role::Current);
        let agreeing: Vec<&Offer> = offers().filter(|offer| agrees(offer, shown)).collect();
        let siblings =
            || offers().filter(|offer| agreeing.iter().any(|own| is_sibling(offer, own)));
        let mut range_ends = self.markup.with_role(Role::Range);
        let in_markup = siblings().any(|offer| !agrees(offer, shown))
            || range_ends.any(|end| !agrees(end, shown));
        let options = || self.area.with_role(Role::Variant);
        let on_page = options().any(|option| option.figure == shown.figure)
            && only(options().map(|option| option.figure)).is_none();
        let mut urls = agreeing.iter().filter_map(|offer| offer.url.as_ref());
        let is_a_variants = urls.any(|url| url.contains("variant="));
        let has_own_sku = |offer: &&Offer| offer.sku.is_some() && offer.sku == self.markup.sku;
        let is_products_own = agreeing.iter().any(has_own_sku)
            && only(offers().filter_map(|offer| offer.sku.as_ref())).is_none();
        let has_surcharge = self.area.near.iter().any(|option| {
            option.figure != shown.figure && variants::is_in_unchosen_list(option.element)
        });
        let variants_differ =
            in_markup || ((on_page || has_surcharge) && support != Support::Selector);
        let has_twin = |own: &&Offer| agreeing.iter().filter(|it| is_sibling(own, it)).count() > 1;
        let all_cost_the_same = !variants_differ && agreeing.iter().any(has_twin);
        let is_fetched = !self.dom.rendered;
        let is_other_variant = self.markup.with_role(Role::Variant).any(|it| agrees(it, shown));
        let mut selected = options().filter(|option| option.element.has("selected"));
        match self.choice {
            VariantChoice::Address if agreeing.is_empty() && is_other_variant => {
                Err(if is_fetched { DoubtReason::NeedsScript } else { DoubtReason::Variants })
            }
            VariantChoice::Address => Ok(()),
            VariantChoice::Scripted if !all_cost_the_same => Err(DoubtReason::NeedsScript),
            VariantChoice::Other if !all_cost_the_same => {
                Err(if is_fetched { DoubtReason::NeedsScript } else { DoubtReason::Variants })
            }
            VariantChoice::Unlisted if is_a_variants && is_fetched => Err(DoubtReason::Variants),
            _ if !variants_differ => Ok(()),
            VariantChoice::Page if selected.all(|option| option.figure == shown.figure) => Ok(()),
            VariantChoice::Absent if is_products_own => Ok(()),
            _ => Err(DoubtReason::Variants),
        }
    }

    /// Markup that gives another price must be outranked, or have an evident fault.
    pub(super) fn check_other_markup(
        &self,
        shown: &Shown<'d>,
        former: &[&Shown],
        block: &PriceBlock<'c, 'd>,
    ) -> Verdict<'d> {
        let best_source = self.confirming(shown).iter().map(|offer| offer.source).min();
        let is_outranked = |offer: &Offer| best_source.is_some_and(|own| own <= offer.source);
        let disagreeing = self.live_offers().filter(|offer| !agrees(offer, shown));
        for offer in disagreeing.filter(|offer| !is_outranked(offer)) {
            if same_amount(offer.figure, shown.figure) {
                return Err(DoubtReason::CurrenciesDisagree);
            }
            let includes_tax =
                TaxNotices::of(shown, block, self.dom).basis() == Some(TaxBasis::Included);
            let is_faulty = is_in_cents(offer, shown)
                || is_rounded(offer, shown)
                || differs_by_tax(offer, shown, includes_tax)
                || former.iter().any(|former| agrees(offer, former));
            if !is_faulty {
                return Err(DoubtReason::MarkupDisagrees);
            }
        }
        let mut agreeing = self.markup.offers.iter().filter(|offer| agrees(offer, shown));
        let has_other_role =
            |offer: &Offer| !matches!(offer.role, Role::Current | Role::Range | Role::PerUnit);
        let disagrees = best_source.is_none() && agreeing.any(has_other_role);
        if disagrees { Err(DoubtReason::MarkupDisagrees) } else { Ok(()) }
    }
}
