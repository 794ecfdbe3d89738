//! The verdict on a page that displays no plain price for the product.

use rust_decimal::Decimal;

use super::agreement::{agrees, is_sibling, same_amount};
use super::{DoubtReason, Finding, PriceEvidence, Verdict};
use crate::money::{self, Figure};
use crate::product::Role;
use crate::product::markup::Offer;
use crate::product::variants::Choice;
use crate::product::visible::Shown;

impl<'c, 'o> PriceEvidence<'c, 'o> {
    pub(super) fn by_markup(&self) -> Verdict<'c, 'o> {
        let offers: Vec<&Offer> = self.offers(Role::Current).collect();
        let Some(first) = offers.first() else { return self.without_markup() };
        if self.withholds_price {
            return Err(DoubtReason::Withheld);
        }
        if self.offers(Role::Range).next().is_some() {
            return Err(DoubtReason::Range);
        }
        if let Some(other) = offers.iter().find(|other| !same_amount(other.figure, first.figure)) {
            return Err(if is_sibling(first, other) {
                DoubtReason::Variants
            } else {
                DoubtReason::Rivals
            });
        }
        let sighting = self.amounts.iter().find(|shown| agrees(first, shown));
        let currency = self.currency(&offers, sighting.and_then(|shown| shown.sign))?;
        let digits = money::minor_digits(currency.code).into();
        let readings = offers.iter().filter_map(|offer| match offer.figure {
            Figure::Either { mark: '.', fractional, .. } if digits == 3 => Some(fractional),
            Figure::Either { mark, grouped, .. } => {
                (digits == 0 || (mark == ',' && digits == 2)).then_some(grouped)
            }
            Figure::Certain(price) => Some(price),
        });
        let mut price = readings.max_by_key(Decimal::scale).ok_or(DoubtReason::Unreadable)?;
        if price.normalize().scale() > digits {
            return Err(DoubtReason::Unreadable);
        }
        price.rescale(price.scale().min(digits));

        let shown = self.sighting_of(first)?;
        Ok(Finding { price, currency, shown, offers, overruled: None })
    }

    /// Where the page shows a price that only markup gives, unless it shows it as something else.
    fn sighting_of(&self, offer: &Offer) -> Result<Option<&'c Shown<'o>>, DoubtReason> {
        let sighting =
            self.amounts.iter().find(|shown| shown.role == Role::Current && agrees(offer, shown));
        if sighting.is_some() || self.choice == Choice::Address {
            return Ok(sighting);
        }
        let near = &self.headline.near;
        let is_alone = |shown: &Shown| {
            near.iter().all(|other| {
                other.figure == shown.figure
                    || matches!(other.role, Role::Former | Role::Incidental)
            })
        };
        let Some(shown) = near.iter().find(|shown| agrees(offer, shown)) else {
            let contradicts = |shown: &Shown| {
                shown.called_a_price && !matches!(shown.role, Role::Instalment | Role::Former)
            };
            return if near.iter().any(contradicts) {
                Err(DoubtReason::MarkupDisagrees)
            } else {
                Ok(None)
            };
        };
        match shown.role {
            // Cloth is sold by the metre, and trade shops quote before tax.
            Role::PerUnit | Role::BeforeTax | Role::Variant if is_alone(shown) => Ok(Some(shown)),
            Role::Variant => Err(DoubtReason::Variants),
            role => Err(DoubtReason::ShownAs(role)),
        }
    }

    fn without_markup(&self) -> Verdict<'c, 'o> {
        let near = &self.headline.near;
        let telling =
            near.iter().find(|shown| !matches!(shown.role, Role::Incidental | Role::Former));
        match telling {
            _ if self.offers(Role::Range).next().is_some() => Err(DoubtReason::Range),
            Some(shown) if shown.role == Role::Variant => Err(DoubtReason::Variants),
            Some(shown) => Err(DoubtReason::ShownAs(shown.role)),
            None => Err(DoubtReason::Nothing),
        }
    }
}
