//! Compares the markup with the visible text, and finds a price or a reason to doubt.

mod agreement;
mod by_markup;
mod by_visible;

use rust_decimal::Decimal;

use self::agreement::{agrees, is_sibling};
use super::Role;
use super::locale::{Currency, Locale};
use super::markup::{Markup, Offer};
use super::region::Regions;
use super::unique::only;
use super::variants::VariantChoice;
use super::visible::{PriceArea, Shown};
use crate::money::Sign;

/// A price, and the evidence for it.
pub struct FoundPrice<'c, 'd> {
    pub price: Decimal,
    pub currency: Currency,
    pub shown: Option<&'c Shown<'d>>,
    pub offers: Vec<&'c Offer>,
    /// Markup that gives another amount through an evident fault.
    pub overruled: Option<&'c Offer>,
}

/// Why no price can be given. `explain::doubt` has the sentence for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DoubtReason {
    Nothing,
    Withheld,
    Rivals,
    Range,
    Variants,
    MarkupDisagrees,
    /// The amount that would be the price is shown as something else.
    ShownAs(Role),
    TaxUnclear,
    CurrencyUnknown,
    CurrenciesDisagree,
    Unreadable,
}

/// Everything that the decision about a price rests on.
pub struct PriceEvidence<'c, 'd> {
    pub markup: &'c Markup,
    pub amounts: &'c [Shown<'d>],
    pub area: &'c PriceArea<'d>,
    pub regions: &'c Regions<'d>,
    pub locale: &'c Locale<'d>,
    pub choice: VariantChoice,
    pub rendered: bool,
    /// Whether the page says "call for price" or the like.
    pub withholds_price: bool,
}

type Verdict<'c, 'd> = Result<FoundPrice<'c, 'd>, DoubtReason>;

impl<'c, 'd> PriceEvidence<'c, 'd> {
    pub fn decide(&self) -> Verdict<'c, 'd> {
        let Some(main) = &self.area.main else { return self.by_markup() };
        match main.role {
            Role::Range if self.choice == VariantChoice::Address => self.by_markup(),
            Role::Range => Err(DoubtReason::Range),
            _ if self.awaits_script(main) => self.by_markup(),
            _ => self.by_visible(main),
        }
    }

    /// A fetched page shows its default variant until a script has read the address.
    fn awaits_script(&self, main: &Shown) -> bool {
        let chosen = || self.markup.with_role(Role::Current);
        let mut others = self.markup.with_role(Role::Variant).filter(|other| agrees(other, main));
        self.choice == VariantChoice::Address
            && !self.rendered
            && self.confirming(main).is_empty()
            && others.any(|other| chosen().any(|chosen| is_sibling(chosen, other)))
    }

    /// The offers that confirm a visible amount.
    fn confirming(&self, shown: &Shown) -> Vec<&'c Offer> {
        let offers = self.markup.offers.iter().chain(&self.markup.unconfirmed);
        offers.filter(|offer| offer.role == Role::Current && agrees(offer, shown)).collect()
    }

    /// The currency that `offers` name, or else the one that the page suggests for `sign`.
    fn currency(&self, offers: &[&Offer], sign: Option<Sign>) -> Result<Currency, DoubtReason> {
        let named = || offers.iter().filter_map(|offer| offer.currency);
        match only(named()) {
            Some(code) => Ok(Currency { code, clue: None }),
            None if named().next().is_some() => Err(DoubtReason::CurrenciesDisagree),
            None => self.locale.currency_of(sign).ok_or(DoubtReason::CurrencyUnknown),
        }
    }
}
