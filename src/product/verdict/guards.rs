//! The doubts that come from what the page shows with an amount.

use super::agreement::SALES_TAX_CURRENCIES;
use super::{DoubtReason, PriceEvidence, Support, Verdict};
use crate::product::region::{Region, is_cart_button};
use crate::product::variants::VariantChoice;
use crate::product::visible::{self, Closeness, PriceBlock, Shown, TaxNotices};
use crate::product::vocabulary::{OFFER_ENDED, PRICE_WITHHELD, REPLACED};
use crate::product::{Role, TaxBasis, stock};

// Distances are in bytes of visible text.
const NOTICE_BELOW_TITLE: usize = 300;
const MAX_STOCK_NOTICE: usize = 30;
const MAX_PRICE_TO_BUTTON: usize = 1500;
const MAX_TITLE_TO_PRICE: usize = 1500;

impl<'c, 'd> PriceEvidence<'c, 'd> {
    pub(super) fn check_role(
        &self,
        shown: &Shown,
        block: &PriceBlock,
        support: Support,
    ) -> Verdict<'d> {
        let is_alone = || {
            let is_harmless =
                |it: &Shown| matches!(it.role, Role::Former | Role::Incidental | Role::Conditional);
            let is_other = |it: &&Shown| it.figure != shown.figure && !is_harmless(it);
            !self
                .area
                .near
                .iter()
                .filter(is_other)
                .any(|it| it.role == shown.role || block.holds(it) || it.is_presented())
        };
        let is_chosen = support == Support::Selector || self.choice == VariantChoice::Address;
        let is_pointed_at = matches!(support, Support::Selector | Support::Lesson);
        match shown.role {
            _ if shown.region != Region::Own => Err(DoubtReason::ShownAs(Role::OtherProduct)),
            Role::Current if shown.is_named_former() && !is_pointed_at => {
                Err(DoubtReason::ShownAs(Role::Former))
            }
            Role::Current | Role::BeforeTax => Ok(()),
            Role::Bid if self.area.is_in_known_layout => Ok(()),
            Role::PerUnit if is_alone() => Ok(()),
            Role::Variant if is_chosen || is_alone() => Ok(()),
            Role::Variant => Err(DoubtReason::Variants),
            Role::Range if self.choice == VariantChoice::Address && !self.dom.rendered => {
                Err(DoubtReason::NeedsScript)
            }
            Role::Range => Err(DoubtReason::Range),
            Role::OtherProduct => Err(DoubtReason::ShownAs(Role::OtherProduct)),
            _ if support == Support::Lesson => Ok(()),
            role => Err(DoubtReason::ShownAs(role)),
        }
    }

    /// The block must be understood: every amount in it, and the words that go with the price.
    pub(super) fn check_block(
        &self,
        shown: &Shown<'d>,
        block: &PriceBlock<'c, 'd>,
        support: Support,
    ) -> Verdict<'d> {
        if !self.dom.rendered && shown.element.is_placeholder() {
            return Err(DoubtReason::Loading);
        }
        for remark in block.remarks() {
            if PRICE_WITHHELD.found_in_text(remark) {
                return Err(DoubtReason::Withheld);
            }
            if [&OFFER_ENDED, &REPLACED].iter().any(|it| it.found_in_text(remark)) {
                return Err(DoubtReason::NotOffered(remark));
            }
        }
        // A lesson fits only where the rest is worded as on the page that a person looked at.
        if support == Support::Lesson {
            return Ok(());
        }
        if let Some(split) = block.split_number(shown) {
            // Markup may leave out the cents, and a selector may hold all the parts.
            let settled = match support {
                _ if !self.confirming(shown).is_empty() => Some(Closeness::SameBlock),
                Support::None => None,
                _ => Some(Closeness::NextBlock),
            };
            if Some(split.closeness) > settled {
                return Err(DoubtReason::SplitNumber(split.text));
            }
        }
        if let Some(words) = visible::stated_elsewhere(shown, self.amounts, self.dom, self.regions)
        {
            return Err(DoubtReason::Condition(words));
        }
        for repeat in block.repeats() {
            let phrase = block.phrase_of(repeat);
            if phrase.own_texts().any(|text| PRICE_WITHHELD.found_in_text(text)) {
                return Err(DoubtReason::Withheld);
            }
            if let Some(words) = phrase.condition() {
                return Err(DoubtReason::Condition(words));
            }
            let label = if support == Support::None { phrase.unknown_label() } else { None };
            if let Some(words) = phrase.unexplained_number().or(label) {
                return Err(DoubtReason::UnknownWords(words));
            }
        }
        if support == Support::Selector {
            return Ok(());
        }
        if let Some(amount) = block.unexplained(support == Support::Page) {
            return Err(DoubtReason::UnknownAmount(amount));
        }
        if self.area.overshadows(shown) { Err(DoubtReason::Rivals) } else { Ok(()) }
    }

    /// A price that only the visible text gives must be unmistakable.
    pub(super) fn check_stands_alone(&self, shown: &Shown<'d>, block: &PriceBlock) -> Verdict<'d> {
        let Self { area, regions, .. } = self;
        if area.rivals(shown, block, regions).next().is_some() {
            Err(DoubtReason::Rivals)
        } else if shown.option(regions).is_some() {
            Err(DoubtReason::Variants)
        } else if block.with_role(Role::BeforeTax).any(|net| !net.is_same_money(shown)) {
            // Whether this shop's buyers pay the tax is not something that the page says.
            Err(DoubtReason::TaxUnclear)
        } else if self.withholds_price() {
            Err(DoubtReason::Withheld)
        } else if !shown.is_displayed_as_price(regions) {
            Err(DoubtReason::Nothing)
        } else {
            Ok(())
        }
    }

    /// With no offer that agrees, the page must show in some other way that it sells this product.
    pub(super) fn check_is_for_sale(&self, shown: &Shown, block: &PriceBlock) -> Verdict<'d> {
        let Self { regions, .. } = self;
        let distance = |start: usize| start.abs_diff(shown.span.start);
        let follows_title =
            regions.title.is_some_and(|title| distance(title.span().end) <= MAX_TITLE_TO_PRICE);
        let can_be_bought = regions.buy_button.is_some_and(|button| {
            distance(button.span().start) <= MAX_PRICE_TO_BUTTON
                && (follows_title || is_cart_button(button))
        });
        let has_stock_notice = || {
            block
                .remarks()
                .any(|line| line.len() <= MAX_STOCK_NOTICE && stock::read(line).is_some())
        };
        let is_a_products_page = (self.declares_a_product && regions.title.is_some())
            || (follows_title && has_stock_notice());
        if shown.has_other_name(regions) {
            Err(DoubtReason::ShownAs(Role::OtherProduct))
        } else if can_be_bought || is_a_products_page {
            Ok(())
        } else {
            Err(DoubtReason::NotForSale)
        }
    }

    /// What the page says about tax. A price before VAT is not what a buyer pays.
    pub(super) fn tax_basis(
        &self,
        shown: &Shown<'d>,
        block: &PriceBlock<'c, 'd>,
        support: Support,
        currency: &str,
    ) -> Verdict<'d, Option<TaxBasis>> {
        let notices = TaxNotices::of(shown, block, self.dom);
        let has_gross = block.with_role(Role::Current).any(|gross| gross.value() > shown.value());
        let is_sales_tax =
            SALES_TAX_CURRENCIES.contains(&currency) && !notices.names_vat && !has_gross;
        let is_pointed_at = matches!(support, Support::Selector | Support::Lesson);
        let was_chosen = is_pointed_at && shown.role == Role::BeforeTax && has_gross;
        match notices.basis() {
            Some(TaxBasis::Excluded) if !is_sales_tax && !was_chosen => Err(DoubtReason::BeforeTax),
            None if notices.excluded && support != Support::Lesson => Err(DoubtReason::TaxUnclear),
            basis => Ok(basis),
        }
    }

    /// Whether the page says "call for price" or the like, just below its title.
    pub(super) fn withholds_price(&self) -> bool {
        let below = &self.dom.text()[self.regions.title_span().end..];
        PRICE_WITHHELD.found_in_text(&below[..below.floor_char_boundary(NOTICE_BELOW_TITLE)])
    }
}
