//! Decides whether an amount is proved to be the product's price.
//!
//! [`pick`] takes the amount that could be the price. [`guards`] and [`sources`] then look for a
//! reason to doubt it, in its price block and in the markup.

mod agreement;
mod guards;
mod pick;
mod sources;

use chrono::NaiveDate;
use rust_decimal::Decimal;

use self::agreement::agrees;
use super::dom::Dom;
use super::locale::{Currency, Locale};
use super::markup::{Markup, Offer};
use super::region::Regions;
use super::unique::only;
use super::variants::VariantChoice;
use super::visible::{PriceArea, PriceBlock, Shown};
use super::{Role, TaxBasis};

/// A price, and the evidence for it.
pub struct FoundPrice<'c, 'd> {
    pub price: Decimal,
    pub currency: Currency,
    pub tax: Option<TaxBasis>,
    pub shown: &'c Shown<'d>,
    pub block: PriceBlock<'c, 'd>,
    /// The former prices in the block.
    pub former: Vec<&'c Shown<'d>>,
    /// The offers in the markup that agree.
    pub offers: Vec<&'c Offer>,
    /// Markup that gives another amount through an evident fault.
    pub overruled: Option<&'c Offer>,
}

/// Why no price can be given. `explain::doubt` has the sentence for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DoubtReason<'d> {
    Nothing,
    MarkupAlone,
    NeedsScript,
    NotForSale,
    Withheld,
    Rivals,
    Range,
    Variants,
    MarkupDisagrees,
    /// The amount that would be the price is shown as something else.
    ShownAs(Role),
    /// Each of these four quotes the page.
    UnknownAmount(&'d str),
    UnknownWords(&'d str),
    Condition(&'d str),
    NotOffered(&'d str),
    BeforeTax,
    TaxUnclear,
    CurrencyUnknown,
    CurrenciesDisagree,
    Unreadable,
}

/// What says that an amount is the price, besides the way in which it is displayed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Support {
    None,
    /// Markup gives the same amount, or a known layout keeps its price in this place.
    Page,
    /// The user's selector chose it.
    Selector,
}

/// Everything that the decision about a price rests on.
pub struct PriceEvidence<'c, 'd> {
    pub dom: &'d Dom<'d>,
    pub markup: &'c Markup,
    pub amounts: &'c [Shown<'d>],
    pub area: &'c PriceArea<'d>,
    pub regions: &'c Regions<'d>,
    pub locale: &'c Locale<'d>,
    pub choice: VariantChoice,
    pub today: NaiveDate,
    /// Whether the page says that it is one product's, in markup or by its layout.
    pub declares_a_product: bool,
}

type Verdict<'d, T = ()> = Result<T, DoubtReason<'d>>;

impl<'c, 'd> PriceEvidence<'c, 'd> {
    /// `selected` is the amount that the user's selector chose.
    pub fn decide(&self, selected: Option<&'c Shown<'d>>) -> Verdict<'d, FoundPrice<'c, 'd>> {
        let shown = selected.map_or_else(|| self.pick(), Ok)?;
        let offers = self.confirming(shown);
        let support = match selected {
            Some(_) => Support::Selector,
            None if !offers.is_empty() || self.area.is_in_known_layout => Support::Page,
            None => Support::None,
        };
        let block = PriceBlock::around(shown, self.amounts, self.dom, self.regions);
        let former: Vec<_> = block.former_prices(support != Support::None).collect();
        self.check_role(shown, &block, support)?;
        self.check_variants(shown, support)?;
        self.check_block(shown, &block, support)?;
        if support != Support::Selector {
            self.check_other_markup(shown, &former, &block)?;
        }
        if support == Support::None {
            self.check_stands_alone(shown, &block)?;
        }
        if offers.is_empty() && !self.area.is_in_known_layout {
            self.check_is_for_sale(shown, &block)?;
        }

        let mut marked_up = offers.iter().filter_map(|offer| offer.figure.certain());
        let confirmed = marked_up.find(|price| shown.figure.may_be(*price));
        let price = shown.figure.certain().or(confirmed).ok_or(DoubtReason::Unreadable)?;
        let currency = self.currency(shown)?;
        let tax = self.tax_basis(shown, &block, support, currency.code)?;
        let overruled =
            if offers.is_empty() && selected.is_none() { self.live_offers().next() } else { None };
        Ok(FoundPrice { price, currency, tax, shown, block, former, offers, overruled })
    }

    /// The product's current offers that have not expired.
    pub fn live_offers(&self) -> impl Iterator<Item = &'c Offer> {
        self.markup.with_role(Role::Current).filter(|offer| !offer.has_expired(self.today))
    }

    /// The offers that confirm a visible amount.
    fn confirming(&self, shown: &Shown) -> Vec<&'c Offer> {
        self.live_offers().filter(|offer| agrees(offer, shown)).collect()
    }

    /// The currency that markup names for this amount, or else the one that the page suggests.
    fn currency(&self, shown: &Shown) -> Verdict<'d, Currency> {
        let offers = self.markup.with_role(Role::Current).chain(&self.markup.unconfirmed);
        let named: Vec<_> = offers
            .filter(|offer| agrees(offer, shown))
            .filter_map(|offer| offer.currency)
            .collect();
        let currency = match only(named.iter().copied()) {
            Some(code) => Currency { code, clue: None },
            None if !named.is_empty() => return Err(DoubtReason::CurrenciesDisagree),
            None => self.locale.currency_of(shown.sign).ok_or(DoubtReason::CurrencyUnknown)?,
        };
        let is_contradicted = currency.clue.is_none()
            && shown.sign.is_some_and(|sign| self.locale.contradicts(sign, currency.code));
        if is_contradicted { Err(DoubtReason::CurrenciesDisagree) } else { Ok(currency) }
    }
}
