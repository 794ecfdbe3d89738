//! Reads an amount of money from text, or says why it cannot.

mod numeral;
mod scan;
mod sign;
#[cfg(test)]
mod tests;

use rust_decimal::Decimal;

pub use self::numeral::{DECIMAL_MARKS, Figure, is_digit, leading_digits};
pub use self::scan::{Mention, mentions};
pub use self::sign::{Sign, iso_code, may_be_one_currency, minor_digits};
use crate::text::one_line;

/// An amount, at the scale in which it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Money {
    pub amount: Decimal,
    /// The ISO 4217 code when the text determines it, otherwise the symbol as printed.
    pub currency: Option<String>,
}

/// Why a text is not certainly one amount of money.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MoneyError {
    #[error("there is no amount in it")]
    NoAmount,
    #[error("it is a percentage")]
    Percentage,
    #[error("it holds more than one amount, or a range")]
    SeveralAmounts,
    #[error("it names more than one currency")]
    SeveralCurrencies,
    #[error("its number has no currency, and the words around it do not call it a price")]
    NotAPrice,
    #[error("its amount is abbreviated with a word such as \"k\" or \"million\"")]
    Abbreviated,
    #[error("a dash or brackets may or may not make its amount negative")]
    UnclearSign,
    #[error("it could mean {grouped} or {fractional}; name the decimal separator")]
    UnclearSeparator { grouped: Decimal, fractional: Decimal },
    #[error("its digits and separators do not form a number of at most 28 digits")]
    Malformed,
    #[error("the decimal separator must be \".\" or \",\", not \"{0}\"")]
    UnknownSeparator(char),
}

/// Words that may stand beside a number that has no currency.
const PRICE_WORDS: &str = "price prices now only our your sale total cost amount each ea net gross \
    inc incl ex excl vat tax preis nur prix ttc ht precio prezzo preço prijs pris cena hinta \
    fiyat ár preț цена ціна 価格 价格 가격";

/// Reads the one amount in `text`.
pub fn read(text: &str) -> Result<Money, MoneyError> {
    read_as(text, None)
}

/// Reads the one amount in `text`, whose decimal separator is known to be `.` or `,`.
pub fn read_with_separator(text: &str, decimal_separator: char) -> Result<Money, MoneyError> {
    match decimal_separator {
        '.' | ',' => read_as(text, Some(decimal_separator)),
        other => Err(MoneyError::UnknownSeparator(other)),
    }
}

fn read_as(text: &str, separator: Option<char>) -> Result<Money, MoneyError> {
    let text = one_line(text);
    let all = mentions(&text);
    let mention = only_amount(&text, &all)?;
    let negative = is_negative(&text, mention)?;
    ensure_is_a_price(&text, mention)?;
    let figure = numeral::parse(&mention.numeral, separator).ok_or(MoneyError::Malformed)?;
    let amount = resolve(figure, mention.sign)?;
    Ok(Money {
        amount: if negative && !amount.is_zero() { -amount } else { amount },
        currency: mention.sign.map(|sign| sign.usual_code().unwrap_or(sign.printed).to_owned()),
    })
}

fn only_amount<'m, 't>(text: &str, all: &'m [Mention<'t>]) -> Result<&'m Mention<'t>, MoneyError> {
    let numbers: Vec<_> = all.iter().filter(|mention| !mention.is_percentage(text)).collect();
    let absence = if all.is_empty() { MoneyError::NoAmount } else { MoneyError::Percentage };
    let first = numbers.iter().find(|mention| mention.sign.is_some()).or(numbers.first());
    let chosen = *first.ok_or(absence)?;

    for other in numbers.iter().filter(|other| other.span != chosen.span) {
        let harmless = match (chosen.sign, other.sign) {
            (Some(ours), Some(theirs)) => ours == theirs && other.numeral == chosen.numeral,
            (Some(_), None) => is_count(text, other, chosen),
            (None, _) => false,
        };
        if !harmless || other.has_minus(text) {
            return Err(MoneyError::SeveralAmounts);
        }
    }
    Ok(chosen)
}

fn ensure_is_a_price(text: &str, chosen: &Mention) -> Result<(), MoneyError> {
    if chosen.signs_clash {
        return Err(MoneyError::SeveralCurrencies);
    }
    if chosen.is_abbreviated(text) {
        return Err(MoneyError::Abbreviated);
    }
    let is_price_word = |word: &str| PRICE_WORDS.split(' ').any(|known| known == word);
    let is_labelled_otherwise =
        text.contains(['#', '№', '°']) || !words(&text.to_lowercase()).all(is_price_word);
    if chosen.sign.is_none() && is_labelled_otherwise {
        return Err(MoneyError::NotAPrice);
    }
    Ok(())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty())
}

/// Whether `number` counts something, as in "3 issues for $9", and is no second price.
fn is_count(text: &str, number: &Mention, price: &Mention) -> bool {
    let start = number.span.end.min(price.span.end);
    let end = number.span.start.max(price.span.start);
    let between = text.get(start..end).unwrap_or_default();
    let names_a_thing = text[number.span.end..].trim_start().starts_with(char::is_alphabetic);
    names_a_thing
        && number.numeral.bytes().all(|byte| byte.is_ascii_digit())
        && !scan::joins_a_range(between)
        && !between.trim().is_empty()
}

/// Decides "1.234" and "1,234" by the currency. docs/product-reader.md lists the rules.
fn resolve(figure: Figure, sign: Option<Sign>) -> Result<Decimal, MoneyError> {
    let (mark, grouped, fractional) = match figure {
        Figure::Certain(amount) => return Ok(amount),
        Figure::Either { mark, grouped, fractional } => (mark, grouped, fractional),
    };
    let unclear = Err(MoneyError::UnclearSeparator { grouped, fractional });
    let code = sign.and_then(Sign::usual_code);
    match (mark, code.map(minor_digits)) {
        ('.', Some(3)) => Ok(fractional),
        (_, Some(3)) => unclear,
        (',', _) | (_, Some(0)) => Ok(grouped),
        _ if sign.is_some_and(Sign::groups_with_dots) => Ok(grouped),
        _ => unclear,
    }
}

fn is_negative(text: &str, mention: &Mention) -> Result<bool, MoneyError> {
    let before = text[..mention.span.start].trim_end();
    let after = text[mention.span.end..].trim_start();
    if mention.has_minus(text) {
        return Ok(true);
    }
    let loose_dash = before.ends_with(scan::DASHES)
        || (after.starts_with(scan::DASHES) && words(after).next().is_none())
        || before.to_lowercase().ends_with("minus");
    let bracketed = before.ends_with('(') && after.starts_with(')');
    let credit_or_debit = matches!(after, "CR" | "DR");
    let is_unclear = loose_dash || bracketed || credit_or_debit;
    if is_unclear { Err(MoneyError::UnclearSign) } else { Ok(false) }
}
