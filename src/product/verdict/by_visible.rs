//! The verdict on a page that displays a price.

use super::agreement::{agrees, is_in_cents, is_sibling, lacks_tax, same_amount};
use super::{DoubtReason, Finding, PriceEvidence, Verdict};
use crate::product::Role;
use crate::product::markup::Offer;
use crate::product::unique::only;
use crate::product::variants::Choice;
use crate::product::visible::{Headline, Shown};

impl<'c, 'o> PriceEvidence<'c, 'o> {
    pub(super) fn by_sight(&self, lead: &'c Shown<'o>) -> Verdict<'c, 'o> {
        let rivals = || self.headline.rivals(self.regions);
        // Markup can pick the price out of the few that stand together.
        let beside = rivals()
            .filter(|rival| self.headline.is_beside_lead(rival) && rival.role == Role::Current);
        let shown = [lead]
            .into_iter()
            .chain(beside)
            .find(|shown| !self.backers(shown).is_empty())
            .unwrap_or(lead);
        let backers = self.backers(shown);
        let mut others = rivals().chain([lead]).filter(|other| other.figure != shown.figure);
        if backers.is_empty() {
            self.check_stands_alone()?;
        } else if others.any(|other| Headline::outweighs_markup(shown, other)) {
            return Err(DoubtReason::Rivals);
        }
        if self.headline.seems_mislabelled(shown) {
            return Err(DoubtReason::Rivals);
        }
        self.check_variants(shown, &backers)?;
        self.check_dissent(shown, &backers)?;

        let vouched = backers
            .iter()
            .find_map(|offer| offer.figure.certain().filter(|price| shown.figure.may_be(*price)));
        let price = shown.figure.certain().or(vouched).ok_or(DoubtReason::Unreadable)?;
        let currency = self.currency(&backers, shown.sign)?;
        if currency.clue.is_none()
            && shown.sign.is_some_and(|sign| self.locale.contradicts(sign, currency.code))
        {
            return Err(DoubtReason::CurrenciesDisagree);
        }
        let overruled = self.offers(Role::Current).next().filter(|_| backers.is_empty());
        Ok(Finding { price, currency, shown: Some(shown), offers: backers, overruled })
    }

    /// A price that only the visible text gives must be unmistakable.
    fn check_stands_alone(&self) -> Result<(), DoubtReason> {
        let Self { headline, regions, .. } = self;
        if headline.rivals(regions).next().is_some() {
            Err(DoubtReason::Rivals)
        } else if headline.with_role(Role::BeforeTax).any(|net| headline.is_beside_lead(net)) {
            // Whether this shop's buyers pay the tax is not something that the page says.
            Err(DoubtReason::TaxUnclear)
        } else if headline.lead_has_other_name(regions) {
            Err(DoubtReason::ShownAs(Role::OtherProduct))
        } else if self.withholds_price {
            Err(DoubtReason::Withheld)
        } else if !headline.lead_is_displayed(regions) {
            Err(DoubtReason::Nothing)
        } else {
            Ok(())
        }
    }

    /// One displayed price is not the product's while its variants differ and none is chosen.
    fn check_variants(&self, shown: &Shown, backers: &[&Offer]) -> Result<(), DoubtReason> {
        let siblings = self.offers(Role::Current).filter(|offer| {
            !agrees(offer, shown) && backers.iter().any(|backer| is_sibling(offer, backer))
        });
        let in_markup =
            siblings.count() > 0 || self.offers(Role::Range).any(|end| !agrees(end, shown));
        let options = || self.headline.with_role(Role::Variant);
        let on_page = options().any(|option| option.figure == shown.figure)
            && only(options().map(|option| option.figure)).is_none();
        let has_own_sku = |offer: &&Offer| offer.sku.is_some() && offer.sku == self.markup.sku;
        let skus = self.offers(Role::Current).filter_map(|offer| offer.sku.as_ref());
        let is_products_own = backers.iter().any(has_own_sku) && only(skus).is_none();
        let mut urls = backers.iter().filter_map(|offer| offer.url.as_ref());
        let is_anothers =
            self.choice == Choice::Unlisted && urls.any(|url| url.contains("variant="));
        let unsettled = match self.choice {
            Choice::Address => false,
            Choice::Page => options()
                .any(|option| option.element.has("selected") && option.figure != shown.figure),
            Choice::Unlisted => !self.rendered,
            Choice::Absent => !is_products_own,
            Choice::Pending => true,
        };
        if (in_markup || on_page || is_anothers) && unsettled {
            Err(DoubtReason::Variants)
        } else {
            Ok(())
        }
    }

    /// Markup that gives another price must be outranked, or have an evident fault.
    fn check_dissent(&self, shown: &Shown, backers: &[&Offer]) -> Result<(), DoubtReason> {
        let strongest_backer = backers.iter().map(|offer| offer.source).min();
        let is_outranked =
            |offer: &Offer| strongest_backer.is_some_and(|backer| backer <= offer.source);
        for offer in
            self.offers(Role::Current).filter(|offer| !agrees(offer, shown) && !is_outranked(offer))
        {
            if same_amount(offer.figure, shown.figure) {
                return Err(DoubtReason::CurrenciesDisagree);
            }
            if !self.is_former_price(offer, shown)
                && !is_in_cents(offer, shown)
                && !lacks_tax(offer, shown)
            {
                return Err(DoubtReason::MarkupDisagrees);
            }
        }
        let is_disowned = backers.is_empty()
            && self.markup.offers.iter().any(|offer| {
                agrees(offer, shown) && !matches!(offer.role, Role::Range | Role::PerUnit)
            });
        if is_disowned { Err(DoubtReason::MarkupDisagrees) } else { Ok(()) }
    }

    fn is_former_price(&self, offer: &Offer, shown: &Shown) -> bool {
        self.headline.with_role(Role::Former).any(|former| {
            agrees(offer, former)
                && self.headline.is_beside_lead(former)
                && former.figure.certain() > shown.figure.certain()
        })
    }
}
