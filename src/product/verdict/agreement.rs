//! When two amounts are the same price, and the known ways in which markup gets it wrong.

use rust_decimal::{Decimal, RoundingStrategy};

use crate::money::{Figure, Sign};
use crate::product::PriceSource;
use crate::product::markup::Offer;
use crate::product::visible::Shown;

/// Where these are the currency, sales tax is added at the checkout to every shop's prices.
pub const SALES_TAX_CURRENCIES: [&str; 2] = ["USD", "CAD"];
/// Standard rates of value added tax, in tenths of a percent.
const STANDARD_RATES: [i64; 16] =
    [77, 81, 100, 150, 160, 170, 180, 190, 200, 210, 220, 230, 240, 250, 255, 270];
const REDUCED_RATES: [i64; 7] = [40, 50, 55, 60, 70, 80, 90];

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

/// Whether markup gives the price as a whole number, or with one decimal.
pub fn is_rounded(offer: &Offer, shown: &Shown) -> bool {
    let Some((marked, price)) = amounts_in_one_currency(offer, shown) else { return false };
    let places = marked.normalize().scale();
    let ways = [RoundingStrategy::MidpointAwayFromZero, RoundingStrategy::ToZero];
    places < 2 && ways.into_iter().any(|way| price.round_dp_with_strategy(places, way) == marked)
}

/// Shops publish the amount before tax, or with their own country's, and display it with the
/// visitor's. Another country's rate counts only where the page says that it `includes_tax`.
pub fn differs_by_tax(offer: &Offer, shown: &Shown, includes_tax: bool) -> bool {
    let Some((marked, price)) = amounts_in_one_currency(offer, shown) else { return false };
    let factor = |rate: i64| Decimal::new(1000 + rate, 3);
    let fits = |marked_rate, shown_rate| {
        let net = price.checked_div(factor(shown_rate));
        let taxed = net.and_then(|net| net.checked_mul(factor(marked_rate)));
        taxed.is_some_and(|taxed| to_cents(taxed) == to_cents(marked))
    };
    let is_net = STANDARD_RATES.into_iter().chain(REDUCED_RATES).any(|rate| fits(0, rate));
    let is_foreign = |own| STANDARD_RATES.into_iter().any(|rate| fits(own, rate));
    // Where sales tax is added later, a difference of a fifth is a discount.
    let has_vat = offer.currency.map_or(shown.sign.and_then(Sign::usual_code).is_some(), |code| {
        !SALES_TAX_CURRENCIES.contains(&code)
    });
    shown.called_a_price
        && has_vat
        && (is_net || (includes_tax && STANDARD_RATES.into_iter().any(is_foreign)))
}

fn amounts_in_one_currency(offer: &Offer, shown: &Shown) -> Option<(Decimal, Decimal)> {
    let sign = shown.sign?;
    let is_same = offer.currency.is_none_or(|code| sign.allows(code));
    offer.figure.certain().zip(shown.figure.certain()).filter(|_| is_same)
}

fn to_cents(amount: Decimal) -> Decimal {
    amount.round_dp_with_strategy(2, RoundingStrategy::MidpointAwayFromZero)
}
