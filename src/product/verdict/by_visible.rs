//! The verdict on a page that displays a price.

use super::agreement::{agrees, is_in_cents, is_sibling, lacks_tax, same_amount};
use super::{DoubtReason, FoundPrice, PriceEvidence, Verdict};
use crate::product::Role;
use crate::product::markup::Offer;
use crate::product::unique::only;
use crate::product::variants::VariantChoice;
use crate::product::visible::{PriceArea, Shown};

impl<'c, 'd> PriceEvidence<'c, 'd> {
    pub(super) fn by_visible(&self, main: &'c Shown<'d>) -> Verdict<'c, 'd> {
        let rivals = || self.area.rivals(self.regions);
        // Markup can pick the price out of the few that stand together.
        let beside =
            rivals().filter(|rival| self.area.is_beside_main(rival) && rival.role == Role::Current);
        let mut choices = [main].into_iter().chain(beside);
        let shown = choices.find(|shown| !self.confirming(shown).is_empty()).unwrap_or(main);
        let confirming = self.confirming(shown);
        let mut others = rivals().chain([main]).filter(|other| other.figure != shown.figure);
        if confirming.is_empty() {
            self.check_stands_alone()?;
        } else if others.any(|other| PriceArea::outweighs_markup(shown, other)) {
            return Err(DoubtReason::Rivals);
        }
        if self.area.seems_mislabelled(shown) {
            return Err(DoubtReason::Rivals);
        }
        self.check_variants(shown, &confirming)?;
        self.check_other_markup(shown, &confirming)?;

        let mut marked_up = confirming.iter().filter_map(|offer| offer.figure.certain());
        let confirmed = marked_up.find(|price| shown.figure.may_be(*price));
        let price = shown.figure.certain().or(confirmed).ok_or(DoubtReason::Unreadable)?;
        let currency = self.currency(&confirming, shown.sign)?;
        if currency.clue.is_none()
            && shown.sign.is_some_and(|sign| self.locale.contradicts(sign, currency.code))
        {
            return Err(DoubtReason::CurrenciesDisagree);
        }
        let overruled =
            if confirming.is_empty() { self.markup.with_role(Role::Current).next() } else { None };
        Ok(FoundPrice { price, currency, shown: Some(shown), offers: confirming, overruled })
    }

    /// A price that only the visible text gives must be unmistakable.
    fn check_stands_alone(&self) -> Result<(), DoubtReason> {
        let Self { area, regions, .. } = self;
        if area.rivals(regions).next().is_some() {
            Err(DoubtReason::Rivals)
        } else if area.with_role(Role::BeforeTax).any(|net| area.is_beside_main(net)) {
            // Whether this shop's buyers pay the tax is not something that the page says.
            Err(DoubtReason::TaxUnclear)
        } else if area.main_has_other_name(regions) {
            Err(DoubtReason::ShownAs(Role::OtherProduct))
        } else if self.withholds_price {
            Err(DoubtReason::Withheld)
        } else if !area.main_is_displayed(regions) {
            Err(DoubtReason::Nothing)
        } else {
            Ok(())
        }
    }

    /// One displayed price is not the product's while its variants differ and none is chosen.
    fn check_variants(&self, shown: &Shown, confirming: &[&Offer]) -> Result<(), DoubtReason> {
        let siblings = self.markup.with_role(Role::Current).filter(|offer| {
            !agrees(offer, shown) && confirming.iter().any(|own| is_sibling(offer, own))
        });
        let mut range_ends = self.markup.with_role(Role::Range);
        let in_markup = siblings.count() > 0 || range_ends.any(|end| !agrees(end, shown));
        let options = || self.area.with_role(Role::Variant);
        let on_page = options().any(|option| option.figure == shown.figure)
            && only(options().map(|option| option.figure)).is_none();
        let has_own_sku = |offer: &&Offer| offer.sku.is_some() && offer.sku == self.markup.sku;
        let skus = self.markup.with_role(Role::Current).filter_map(|offer| offer.sku.as_ref());
        let is_products_own = confirming.iter().any(has_own_sku) && only(skus).is_none();
        let mut urls = confirming.iter().filter_map(|offer| offer.url.as_ref());
        let is_other_variant =
            self.choice == VariantChoice::Unlisted && urls.any(|url| url.contains("variant="));
        let is_open = match self.choice {
            VariantChoice::Address => false,
            VariantChoice::Page => options()
                .any(|option| option.element.has("selected") && option.figure != shown.figure),
            VariantChoice::Unlisted => !self.rendered,
            VariantChoice::Absent => !is_products_own,
            VariantChoice::Pending => true,
        };
        let variants_differ = in_markup || on_page || is_other_variant;
        if variants_differ && is_open { Err(DoubtReason::Variants) } else { Ok(()) }
    }

    /// Markup that gives another price must be outranked, or have an evident fault.
    fn check_other_markup(&self, shown: &Shown, confirming: &[&Offer]) -> Result<(), DoubtReason> {
        let best_source = confirming.iter().map(|offer| offer.source).min();
        let is_outranked = |offer: &Offer| best_source.is_some_and(|own| own <= offer.source);
        let disagreeing =
            self.markup.with_role(Role::Current).filter(|offer| !agrees(offer, shown));
        for offer in disagreeing.filter(|offer| !is_outranked(offer)) {
            if same_amount(offer.figure, shown.figure) {
                return Err(DoubtReason::CurrenciesDisagree);
            }
            let is_miscalculated = is_in_cents(offer, shown) || lacks_tax(offer, shown);
            if !is_miscalculated && !self.is_former_price(offer, shown) {
                return Err(DoubtReason::MarkupDisagrees);
            }
        }
        let mut agreeing = self.markup.offers.iter().filter(|offer| agrees(offer, shown));
        let has_other_role = |offer: &Offer| !matches!(offer.role, Role::Range | Role::PerUnit);
        let disagrees = confirming.is_empty() && agreeing.any(has_other_role);
        if disagrees { Err(DoubtReason::MarkupDisagrees) } else { Ok(()) }
    }

    fn is_former_price(&self, offer: &Offer, shown: &Shown) -> bool {
        self.area.with_role(Role::Former).any(|former| {
            agrees(offer, former)
                && self.area.is_beside_main(former)
                && former.figure.certain() > shown.figure.certain()
        })
    }
}
