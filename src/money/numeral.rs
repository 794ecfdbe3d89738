//! Digits and separators, without a currency.

use rust_decimal::Decimal;

use super::Sign;

/// The points and commas that may come before cents.
pub const DECIMAL_MARKS: [char; 5] = ['.', ',', '．', '，', '٫'];

/// The value of a numeral, or the two values that it may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    Certain(Decimal),
    /// One separator before three digits, as in "1.234": only context can say which it is.
    Either {
        mark: char,
        grouped: Decimal,
        fractional: Decimal,
    },
}

impl Figure {
    /// Whether `amount` is one of the things that this can mean.
    pub fn may_be(self, amount: Decimal) -> bool {
        match self {
            Self::Certain(own) => own == amount,
            Self::Either { grouped, fractional, .. } => amount == grouped || amount == fractional,
        }
    }

    /// The largest amount that this can mean.
    pub fn largest(self) -> Decimal {
        match self {
            Self::Certain(amount) | Self::Either { grouped: amount, .. } => amount,
        }
    }

    pub fn certain(self) -> Option<Decimal> {
        match self {
            Self::Certain(amount) => Some(amount),
            Self::Either { .. } => None,
        }
    }
}

/// The ASCII form of a digit in a script that shops print prices in.
pub fn ascii_digit(c: char) -> Option<char> {
    const ZEROS: [u32; 6] = [0x660, 0x6F0, 0x966, 0x9E6, 0xE50, 0xFF10];
    if c < '\u{660}' {
        return c.is_ascii_digit().then_some(c);
    }
    ZEROS.iter().find_map(|zero| char::from_digit(u32::from(c).checked_sub(*zero)?, 10))
}

/// Takes the numeral at the start of `text`. Returns it in ASCII, with `'` for every separator
/// that can only group, and the number of bytes that it covers.
pub fn lex(text: &str) -> (String, usize) {
    let mut numeral = String::new();
    let mut rest = text;
    loop {
        let mut chars = rest.chars();
        if let Some(digit) = chars.next().and_then(ascii_digit) {
            numeral.push(digit);
            rest = chars.as_str();
        } else if let Some((separator, after)) = separator(rest, &numeral) {
            numeral.push(separator);
            rest = after;
        } else {
            return (numeral, text.len() - rest.len());
        }
    }
}

/// Whether [`ascii_digit`] knows it.
pub fn is_digit(c: char) -> bool {
    ascii_digit(c).is_some()
}

/// How many digits `text` starts with.
pub fn leading_digits(text: &str) -> usize {
    text.chars().take_while(|c| is_digit(*c)).count()
}

/// Whether `text` starts with two digits that belong to nothing after them.
pub fn starts_with_cents(text: &str) -> bool {
    let after = text.get(2..).unwrap_or_default();
    let continues = after.strip_prefix(['.', ',']).is_some_and(|rest| leading_digits(rest) > 0);
    text.bytes().take_while(u8::is_ascii_digit).count() == 2
        && !continues
        && !after.trim_start().starts_with('%')
}

fn separator<'t>(rest: &'t str, so_far: &str) -> Option<(char, &'t str)> {
    let mut chars = rest.chars();
    let first = chars.next()?;
    let after = chars.as_str();
    let last_group = so_far.bytes().rev().take_while(u8::is_ascii_digit).count();
    let mark = match first {
        '.' | '．' | '٫' => '.',
        ',' | '，' => ',',
        '\'' | '’' | '٬' => return (leading_digits(after) > 0).then_some(('\'', after)),
        ' ' if after.starts_with(['.', ',']) => {
            // Markup often leaves a space before the cents: "19 ,99".
            let cents = after[1..].trim_start_matches(' ');
            return starts_with_cents(cents).then_some((after.chars().next()?, cents));
        }
        ' ' => {
            let groups =
                last_group <= 3 && leading_digits(after) == 3 && !so_far.contains(['.', ',']);
            return groups.then_some(('\'', after));
        }
        _ => return None,
    };
    if leading_digits(after) > 0 {
        return Some((mark, after));
    }
    let has_cents = last_group < 3 && so_far.contains(['.', ',']);
    let cents = after.strip_prefix(' ').filter(|cents| starts_with_cents(cents) && !has_cents)?;
    let next = cents[2..].trim_start_matches(' ');
    let counts_something = next.starts_with(char::is_alphabetic) && Sign::starting(next).is_none();
    (!counts_something).then_some((mark, cents))
}

/// Reads what [`lex`] returned. `None` when the groups are impossible or the number is too long.
pub fn parse(numeral: &str, decimal_separator: Option<char>) -> Option<Figure> {
    if let Some(mark) = decimal_separator {
        let (whole, fraction) = numeral.split_once(mark).unwrap_or((numeral, ""));
        return assemble(whole, fraction).map(Figure::Certain);
    }
    let Some(position) = numeral.rfind(['.', ',']) else {
        return assemble(numeral, "").map(Figure::Certain);
    };
    let mark = numeral[position..].chars().next()?;
    let (whole, fraction) = (&numeral[..position], &numeral[position + 1..]);
    if whole.contains(mark) {
        return assemble(numeral, "").map(Figure::Certain);
    }
    let fractional = assemble(whole, fraction)?;
    Some(match assemble(numeral, "") {
        Some(grouped) => Figure::Either { mark, grouped, fractional },
        // Nobody writes this many decimals after a comma, so it is a mistake in the grouping.
        None if mark == ',' && fraction.len() > 4 => return None,
        None => Figure::Certain(fractional),
    })
}

fn assemble(whole: &str, fraction: &str) -> Option<Decimal> {
    if !is_well_grouped(whole) || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits: String =
        whole.chars().filter(char::is_ascii_digit).chain(fraction.chars()).collect();
    Decimal::try_from_i128_with_scale(digits.parse().ok()?, fraction.len().try_into().ok()?).ok()
}

/// Groups are of three digits or, in South Asia, of two before a last group of three.
fn is_well_grouped(whole: &str) -> bool {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else { return true };
    let groups: Vec<&str> = whole.split(mark).collect();
    let [first, middle @ .., last] = groups.as_slice() else { return false };
    let all_of = |size| middle.iter().all(|group| group.len() == size);
    whole.chars().all(|c| c.is_ascii_digit() || c == mark)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && (all_of(3) || (mark == ',' && all_of(2)))
}
