//! Weighs the markup against the visible text, and finds a price or a reason to doubt.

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
use super::variants::Choice;
use super::visible::{Headline, Shown};
use crate::money::Sign;

/// A price, and what vouches for it.
pub struct Finding<'c, 'o> {
    pub price: Decimal,
    pub currency: Currency,
    pub shown: Option<&'c Shown<'o>>,
    pub offers: Vec<&'c Offer>,
    /// Markup that gives another amount through an evident fault.
    pub overruled: Option<&'c Offer>,
}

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

pub struct PriceEvidence<'c, 'o> {
    pub markup: &'c Markup,
    pub amounts: &'c [Shown<'o>],
    pub headline: &'c Headline<'o>,
    pub regions: &'c Regions<'o>,
    pub locale: &'c Locale<'o>,
    pub choice: Choice,
    pub rendered: bool,
    /// Whether the page says "call for price" or the like.
    pub withholds_price: bool,
}

type Verdict<'c, 'o> = Result<Finding<'c, 'o>, DoubtReason>;

impl<'c, 'o> PriceEvidence<'c, 'o> {
    pub fn decide(&self) -> Verdict<'c, 'o> {
        let lead = self.headline.lead.as_ref();
        // A fetched page shows its default variant until a script has read the address.
        let awaits_script = self.choice == Choice::Address
            && !self.rendered
            && lead.is_some_and(|lead| {
                self.backers(lead).is_empty()
                    && self.offers(Role::Variant).any(|other| {
                        agrees(other, lead)
                            && self.offers(Role::Current).any(|chosen| is_sibling(chosen, other))
                    })
            });
        match lead {
            Some(lead) if lead.role == Role::Range && self.choice != Choice::Address => {
                Err(DoubtReason::Range)
            }
            Some(lead) if lead.role != Role::Range && !awaits_script => self.by_sight(lead),
            _ => self.by_markup(),
        }
    }

    fn offers(&self, role: Role) -> impl Iterator<Item = &'c Offer> + use<'c> {
        self.markup.offers.iter().filter(move |offer| offer.role == role)
    }

    /// The offers that vouch for a visible amount.
    fn backers(&self, shown: &Shown) -> Vec<&'c Offer> {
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
