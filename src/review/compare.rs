//! Whether an output is the value that a person wrote down.

use icu_normalizer::ComposingNormalizerBorrowed;
use rust_decimal::Decimal;

use super::correction::{json, number};
use crate::money;
use crate::text::one_line;
use crate::value::Value;

/// Where what was written could be read in two ways, this says how to write it instead.
pub fn agrees(expected: &str, found: &Value) -> Result<bool, &'static str> {
    let (written, text) = (normalize(expected), normalize(&found.to_string()));
    let has_digits = written.contains(|c: char| c.is_ascii_digit());
    Ok(match found {
        Value::Int(_) | Value::Float(_) | Value::Decimal(_) if has_digits => {
            let expected = amount(&written).ok_or("which is not certainly one number")?;
            let found = amount(&text);
            if expected != Decimal::ZERO
                && expected.scale() == 3
                && expected.checked_mul(Decimal::ONE_THOUSAND) == found
            {
                return Err(
                    "whose point may mark thousands: leave the point out, or add a 0 after the decimals",
                );
            }
            Some(expected) == found
        }
        Value::Bool(_) => written.eq_ignore_ascii_case(&text),
        Value::List(_) | Value::Map(_) => json(expected) == json(&found.to_string()),
        _ if is_date(&text) && has_digits && !is_date(&written) => {
            return Err("but a date must be written as YYYY-MM-DD");
        }
        _ => {
            plain_number(&written).zip(plain_number(&text)).map_or(written == text, |(a, b)| a == b)
        }
    })
}

/// Without the differences that keyboards and spreadsheets make.
fn normalize(text: &str) -> String {
    let wide = |c: char| char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c);
    let text = ComposingNormalizerBorrowed::new_nfc().normalize(text);
    let plain = text.chars().map(|c| match c {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '！'..='～' => wide(c),
        c => c,
    });
    one_line(&plain.collect::<String>())
}

fn is_date(text: &str) -> bool {
    text.replace(|c: char| c.is_ascii_digit(), "0") == "0000-00-00"
}

fn amount(text: &str) -> Option<Decimal> {
    number(text)
        .or_else(|| Decimal::from_scientific(text).ok())
        .or_else(|| money::read(text).ok().map(|money| money.amount))
}

/// Text with a leading zero or a plus, such as a code or a phone number, is no number.
fn plain_number(text: &str) -> Option<Decimal> {
    Decimal::from_str_exact(text).ok().filter(|number| number.to_string() == text)
}

#[cfg(test)]
mod tests {
    use super::agrees;
    use crate::value::Value;

    #[test]
    fn numbers_compare_as_numbers_and_codes_as_text() {
        let price = Value::Decimal("1299.50".parse().unwrap());
        for (expected, found, verdict) in [
            ("1299.5", &price, Some(true)),
            ("1,299.50", &price, Some(true)),
            ("1.299,50 €", &price, Some(true)),
            ("1.2995E3", &price, Some(true)),
            ("1299.51", &price, Some(false)),
            ("sold out", &price, Some(false)),
            ("1299-1300", &price, None),
            ("１２９９．５", &price, Some(true)),
            ("1.200", &Value::Int(1200), None),
            ("1.2000", &Value::Int(1200), Some(false)),
            ("0.000", &Value::Int(0), Some(true)),
            ("14/03/2026", &"2026-03-14".into(), None),
            ("2026-03-15", &"2026-03-14".into(), Some(false)),
            ("O’Neil cre\u{300}me", &"O'Neil crème".into(), Some(true)),
            ("3.0", &Value::Int(3), Some(true)),
            ("0.10", &Value::Float(0.1), Some(true)),
            ("12.5", &"12.50".into(), Some(true)),
            ("7", &"007".into(), Some(false)),
            ("Blue  teapot", &"Blue teapot".into(), Some(true)),
            ("TRUE", &Value::Bool(true), Some(true)),
            ("0", &Value::Null, Some(false)),
        ] {
            assert_eq!(agrees(expected, found).ok(), verdict, "{expected} against {found}");
        }
    }
}
