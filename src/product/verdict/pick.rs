//! Picks the displayed amount that could be the price, or says why there is none.

use super::agreement::{agrees, is_sibling, same_amount};
use super::{DoubtReason, PriceEvidence, Verdict};
use crate::product::Role;
use crate::product::region::Region;
use crate::product::variants::VariantChoice;
use crate::product::visible::{PriceBlock, Shown};

impl<'c, 'd> PriceEvidence<'c, 'd> {
    pub(super) fn pick(&self) -> Verdict<'d, &'c Shown<'d>> {
        let is_confirmed = |shown: &&Shown| !self.confirming(shown).is_empty();
        let Some(main) = &self.area.main else {
            // Cloth is sold by the metre, and a variant's price may be only in a list.
            let others = [Role::PerUnit, Role::BeforeTax, Role::Variant];
            let near = self.area.near.iter().filter(|shown| others.contains(&shown.role));
            let is_far_price = |shown: &&Shown| {
                shown.role == Role::Current
                    && shown.region == Region::Own
                    && shown.is_presented()
                    && !shown.has_other_name(self.regions)
            };
            let before_tax = self.area.with_role(Role::BeforeTax).next();
            let mut candidates = near.chain(self.amounts.iter().filter(is_far_price));
            return candidates.find(is_confirmed).or(before_tax).ok_or_else(|| self.why_none());
        };
        if is_confirmed(&main) {
            return Ok(main);
        }
        // The amount nearest to the title yields only if it is in the same block, or is a remark.
        let takes_over = |shown: &&Shown| {
            !main.is_presented()
                || PriceBlock::around(shown, self.amounts, self.dom, self.regions).holds(main)
        };
        let current = self.area.with_role(Role::Current).filter(|shown| !shown.is_named_former());
        let from_main = |shown: &&Shown| shown.span.start.abs_diff(main.span.start);
        Ok(current.filter(is_confirmed).min_by_key(from_main).filter(takes_over).unwrap_or(main))
    }

    fn why_none(&self) -> DoubtReason<'d> {
        let offers: Vec<_> = self.live_offers().collect();
        let is_shown_as = |shown: &&Shown| {
            !matches!(shown.role, Role::Incidental | Role::Former)
                || offers.iter().any(|offer| agrees(offer, shown))
        };
        let has_variants = offers.first().is_some_and(|first| {
            let mut siblings = offers.iter().filter(|other| is_sibling(first, other));
            siblings.any(|other| !same_amount(other.figure, first.figure))
        });
        match self.area.near.iter().find(is_shown_as) {
            _ if self.withholds_price() => DoubtReason::Withheld,
            _ if self.markup.with_role(Role::Range).next().is_some() => DoubtReason::Range,
            _ if has_variants => DoubtReason::Variants,
            _ if self.choice == VariantChoice::Address && !self.dom.rendered => {
                DoubtReason::NeedsScript
            }
            Some(shown) if shown.role == Role::Variant => DoubtReason::Variants,
            Some(shown) => DoubtReason::ShownAs(shown.role),
            None if offers.is_empty() => DoubtReason::Nothing,
            None => DoubtReason::MarkupAlone,
        }
    }
}
