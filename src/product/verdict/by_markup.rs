//! The verdict on a page that displays no plain price for the product.

use rust_decimal::Decimal;

use super::agreement::{agrees, is_sibling, same_amount};
use super::{DoubtReason, FoundPrice, PriceEvidence, Verdict};
use crate::money::{self, Figure};
use crate::product::Role;
use crate::product::markup::Offer;
use crate::product::variants::VariantChoice;
use crate::product::visible::Shown;

impl<'c, 'd> PriceEvidence<'c, 'd> {
    pub(super) fn by_markup(&self) -> Verdict<'c, 'd> {
        let offers: Vec<&Offer> = self.markup.with_role(Role::Current).collect();
        let Some(first) = offers.first() else { return self.without_markup() };
        if self.withholds_price {
            return Err(DoubtReason::Withheld);
        }
        if self.markup.with_role(Role::Range).next().is_some() {
            return Err(DoubtReason::Range);
        }
        if let Some(other) = offers.iter().find(|other| !same_amount(other.figure, first.figure)) {
            let is_variant = is_sibling(first, other);
            return Err(if is_variant { DoubtReason::Variants } else { DoubtReason::Rivals });
        }
        let visible = self.amounts.iter().find(|shown| agrees(first, shown));
        let currency = self.currency(&offers, visible.and_then(|shown| shown.sign))?;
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

        let shown = self.where_shown(first)?;
        Ok(FoundPrice { price, currency, shown, offers, overruled: None })
    }

    /// Where the page shows a price that only markup gives, unless it shows it as something else.
    fn where_shown(&self, offer: &Offer) -> Result<Option<&'c Shown<'d>>, DoubtReason> {
        let mut current = self.amounts.iter().filter(|shown| shown.role == Role::Current);
        let visible = current.find(|shown| agrees(offer, shown));
        if visible.is_some() || self.choice == VariantChoice::Address {
            return Ok(visible);
        }
        let near = &self.area.near;
        let is_harmless = |other: &Shown| matches!(other.role, Role::Former | Role::Incidental);
        let is_alone = |shown: &Shown| {
            near.iter().all(|other| other.figure == shown.figure || is_harmless(other))
        };
        let Some(shown) = near.iter().find(|shown| agrees(offer, shown)) else {
            let contradicts = |shown: &Shown| {
                shown.called_a_price && !matches!(shown.role, Role::Instalment | Role::Former)
            };
            let disagrees = near.iter().any(contradicts);
            return if disagrees { Err(DoubtReason::MarkupDisagrees) } else { Ok(None) };
        };
        match shown.role {
            // Cloth is sold by the metre, and trade shops quote before tax.
            Role::PerUnit | Role::BeforeTax | Role::Variant if is_alone(shown) => Ok(Some(shown)),
            Role::Variant => Err(DoubtReason::Variants),
            role => Err(DoubtReason::ShownAs(role)),
        }
    }

    fn without_markup(&self) -> Verdict<'c, 'd> {
        let mut near = self.area.near.iter();
        match near.find(|shown| !matches!(shown.role, Role::Incidental | Role::Former)) {
            _ if self.markup.with_role(Role::Range).next().is_some() => Err(DoubtReason::Range),
            Some(shown) if shown.role == Role::Variant => Err(DoubtReason::Variants),
            Some(shown) => Err(DoubtReason::ShownAs(shown.role)),
            None => Err(DoubtReason::Nothing),
        }
    }
}
