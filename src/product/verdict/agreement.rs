//! When two amounts are the same price, and the known ways in which markup gets it wrong.

use rust_decimal::{Decimal, RoundingStrategy};

use crate::money::Figure;
use crate::product::PriceSource;
use crate::product::markup::Offer;
use crate::product::visible::Shown;

/// European rates of value added tax, in tenths of a percent.
const VAT_RATES: [i64; 18] =
    [40, 50, 55, 60, 70, 77, 80, 81, 90, 100, 190, 200, 210, 220, 230, 240, 250, 270];

/// Whether two offers are entries in one list of variants or sellers.
pub fn is_sibling(one: &Offer, other: &Offer) -> bool {
    one.source == other.source
        && one.source != PriceSource::OpenGraph
        && one.currency == other.currency
}

pub fn agrees(offer: &Offer, shown: &Shown) -> bool {
    let currency_fits = offer.currency.zip(shown.sign).is_none_or(|(code, sign)| sign.allows(code));
    currency_fits && same_amount(offer.figure, shown.figure)
}

/// Markup may keep the fractions of a cent that came from adding tax.
pub fn same_amount(markup: Figure, other: Figure) -> bool {
    match markup {
        Figure::Certain(amount) => other.may_be(amount) || other.may_be(to_cents(amount)),
        Figure::Either { grouped, fractional, .. } => {
            other.may_be(grouped) || other.may_be(fractional)
        }
    }
}

pub fn is_in_cents(offer: &Offer, shown: &Shown) -> bool {
    let price = shown.figure.certain().filter(|price| price.scale() == 2);
    let cents = price.and_then(|price| price.checked_mul(Decimal::ONE_HUNDRED));
    cents.is_some_and(|cents| offer.figure.may_be(cents))
}

/// Magento and PrestaShop publish the amount before tax in shops that display it after tax.
pub fn lacks_tax(offer: &Offer, shown: &Shown) -> bool {
    let Figure::Certain(net) = offer.figure else { return false };
    let Figure::Certain(gross) = shown.figure else { return false };
    let is_same_currency = shown.sign.is_some_and(|sign| {
        sign.usual_code().is_some() && offer.currency.is_none_or(|code| sign.allows(code))
    });
    let fits = |rate: &i64| {
        let untaxed = gross.checked_div(Decimal::new(1000 + rate, 3));
        untaxed.is_some_and(|untaxed| to_cents(untaxed) == to_cents(net))
    };
    shown.called_a_price && is_same_currency && VAT_RATES.iter().any(fits)
}

fn to_cents(amount: Decimal) -> Decimal {
    amount.round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero)
}
