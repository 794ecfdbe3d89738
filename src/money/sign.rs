//! Currency symbols, names and codes, and what each can stand for.

use std::sync::LazyLock;

use foldhash::HashMap;
use iso_currency::Currency;

/// Spellings, then the currencies that they stand for. The first currency is the usual meaning.
/// A spelling in lower case matches in any case.
const WITH_USUAL_MEANING: &[(&str, &str)] = &[
    ("€|eur|euro|euros|евро|ευρώ", "EUR"),
    ("£|￡", "GBP EGP GIP FKP SHP"),
    ("gbp", "GBP"),
    ("usd|us$|us $|u$s|$us|$ US|u$", "USD"),
    ("cad|ca$|CA $|can$|cdn$|CDN $|$ca|$ CA", "CAD"),
    ("C$|C $", "CAD NIO"),
    ("aud|A$|au$|AU $|$au", "AUD"),
    ("nzd|nz$|NZ $", "NZD"),
    ("hk$|HK $", "HKD"),
    ("S$|sg$", "SGD"),
    ("nt$|NT $", "TWD"),
    ("mx$|mex$|MX $", "MXN"),
    ("ar$", "ARS"),
    ("clp$|cl$", "CLP"),
    ("col$|cop$", "COP"),
    ("$U", "UYU"),
    ("r$|reais", "BRL"),
    ("RD$", "DOP"),
    ("J$", "JMD"),
    ("TT$", "TTD"),
    ("N$", "NAD"),
    ("T$", "TOP"),
    ("MOP$", "MOP"),
    ("E£|EGP£|ج.م|جنيه", "EGP"),
    ("chf|sfr|sfr.", "CHF"),
    ("zł|zl|pln", "PLN"),
    ("kč|Kc|czk", "CZK"),
    ("Ft|huf|forint", "HUF"),
    ("lei", "RON MDL"),
    ("лв|лв.|лева", "BGN"),
    ("kn", "HRK"),
    ("дин|дин.|din.", "RSD"),
    ("ден|ден.", "MKD"),
    ("lek|lekë", "ALL"),
    ("₽|RUR", "RUB"),
    ("руб|руб.|рублей|рубля|рубль|р|р.", "RUB BYN"),
    ("₴|грн|грн.", "UAH"),
    ("₸|тг|тг.|тенге", "KZT"),
    ("₺|TL", "TRY"),
    ("₼", "AZN"),
    ("₾", "GEL"),
    ("֏", "AMD"),
    ("₪|ש\"ח|ש״ח|NIS", "ILS"),
    ("nok", "NOK"),
    ("dkk", "DKK"),
    ("₹|र|रु|inr", "INR"),
    ("৳|Tk|Tk.", "BDT"),
    ("؋", "AFN"),
    ("Nu.", "BTN"),
    ("Rf", "MVR"),
    ("円|JP¥", "JPY"),
    ("CN¥|rmb", "CNY"),
    ("₩|￦|원", "KRW"),
    ("₮", "MNT"),
    ("₫|đ|vnđ|vnd", "VND"),
    ("฿|บาท", "THB"),
    ("៛", "KHR"),
    ("₭", "LAK"),
    ("₱|Php", "PHP"),
    ("rp|rp.", "IDR"),
    ("RM", "MYR"),
    ("R", "ZAR"),
    ("₦", "NGN"),
    ("₵|GH₵", "GHS"),
    ("ksh|ksh.", "KES"),
    ("ZK", "ZMW"),
    ("UM", "MRU"),
    ("Fdj", "DJF"),
    ("S/|S/.", "PEN"),
    ("₡", "CRC"),
    ("₲|Gs.", "PYG"),
    ("KD|د.ك", "KWD"),
    ("BD|د.ب", "BHD"),
    ("DT|د.ت", "TND"),
    ("JD", "JOD"),
    ("د.إ", "AED"),
    ("ر.س|SR", "SAR"),
    ("ر.ق", "QAR"),
];

/// Spellings that have no usual meaning.
const AMBIGUOUS: &[(&str, &str)] = &[
    ("$|＄|dollars", DOLLARS_AND_PESOS),
    ("pesos", "MXN ARS CLP COP UYU DOP PHP"),
    ("¥|￥", "JPY CNY"),
    ("元", "CNY TWD HKD"),
    ("kr|kr.|kronor|kroner", "SEK NOK DKK ISK"),
    ("rs|rs.|₨|rupees", "INR PKR LKR NPR MUR"),
    ("Fr.|₣", "CHF XOF XAF XPF"),
    ("FCFA|CFA", "XOF XAF"),
    ("Bs|Bs.", "BOB VES"),
    ("ƒ", "AWG ANG"),
    ("dh|dhs", "MAD AED"),
    ("﷼|ریال|ريال", "IRR SAR QAR OMR YER"),
    // A toman is ten rials and has no code, so the amount is not in any ISO currency.
    ("تومان", ""),
];

const DOLLARS_AND_PESOS: &str = "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP UYU DOP BRL JMD TTD \
    BBD BSD BZD BMD BND FJD GYD KYD NAD XCD";

/// Currencies whose users write a thousand as "1.000".
const DOT_GROUPED: &str = "EUR BRL ARS CLP COP UYU IDR VND TRY RON HUF CZK PLN DKK NOK SEK ISK \
    RSD HRK BGN MKD RUB UAH PYG CRC";

pub(super) const MAX_SIGN_CHARS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Meaning {
    codes: &'static str,
    first_is_usual: bool,
}

static MEANINGS: LazyLock<HashMap<&str, Meaning>> = LazyLock::new(|| {
    let mut meanings = HashMap::default();
    for (table, first_is_usual) in [(WITH_USUAL_MEANING, true), (AMBIGUOUS, false)] {
        for &(spellings, codes) in table {
            let meaning = Meaning { codes, first_is_usual };
            meanings.extend(spellings.split('|').map(|spelling| (spelling, meaning)));
        }
    }
    meanings
});

/// A currency as a text prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sign<'t> {
    pub printed: &'t str,
    meaning: Meaning,
}

impl<'t> Sign<'t> {
    /// The sign that is the whole of `printed`.
    pub fn exactly(printed: &'t str) -> Option<Self> {
        let as_code = || registered(printed).map(|codes| Meaning { codes, first_is_usual: true });
        let meaning = MEANINGS.get(printed).copied().or_else(as_code).or_else(|| {
            let may_differ = printed.bytes().any(|it| it.is_ascii_uppercase() || !it.is_ascii());
            may_differ.then(|| MEANINGS.get(printed.to_lowercase().as_str()).copied())?
        })?;
        Some(Self { printed, meaning })
    }

    /// The longest sign at the start of `text`.
    pub fn starting(text: &'t str) -> Option<Self> {
        let ends = word_breaks(text.chars());
        ends.filter_map(|length| Self::exactly(&text[..length])).last()
    }

    /// The longest sign at the end of `text`.
    pub fn ending(text: &'t str) -> Option<Self> {
        let starts = word_breaks(text.chars().rev());
        starts.filter_map(|length| Self::exactly(&text[text.len() - length..])).last()
    }

    /// Every ISO currency that this can stand for.
    pub fn codes(self) -> impl Iterator<Item = &'static str> + use<> {
        self.meaning.codes.split_whitespace()
    }

    pub fn allows(self, code: &str) -> bool {
        self.codes().any(|own| own == code)
    }

    /// What this means unless something else says otherwise: GBP for "£", and nothing for "$".
    pub fn usual_code(self) -> Option<&'static str> {
        if self.meaning.first_is_usual { self.codes().next() } else { None }
    }

    pub fn groups_with_dots(self) -> bool {
        self.codes().next().is_some() && self.codes().all(|code| DOT_GROUPED.contains(code))
    }

    /// The more exact of two signs on one amount, as in "$5 CAD". `None` when they disagree.
    pub(super) fn narrowed_by(self, other: Self) -> Option<Self> {
        let narrower = if other.codes().count() < self.codes().count() { other } else { self };
        (self == other || other.codes().any(|code| self.allows(code))).then_some(narrower)
    }
}

/// The ISO code that a currency field means, such as "usd", "RUR" or "€".
pub fn iso_code(text: &str) -> Option<&'static str> {
    let text = text.trim();
    registered(&text.to_uppercase()).or_else(|| Sign::exactly(text)?.usual_code())
}

/// Whether two codes or signs can stand for the same currency, as "$" and "CAD" can.
pub fn may_be_one_currency(one: &str, other: &str) -> bool {
    let sign = |text| Sign::exactly(iso_code(text).unwrap_or(text));
    let signs = sign(one).zip(sign(other));
    one == other || signs.is_some_and(|(one, other)| one.narrowed_by(other).is_some())
}

/// How many decimals prices in this currency have.
pub fn minor_digits(code: &str) -> u16 {
    Currency::from_code(code).and_then(Currency::exponent).unwrap_or(2)
}

fn registered(code: &str) -> Option<&'static str> {
    let is_code = code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_uppercase());
    let currency = is_code.then(|| Currency::from_code(code))??;
    (!currency.is_special() && !currency.is_fund()).then(|| currency.code())
}

fn may_be_in_sign(c: char) -> bool {
    !c.is_ascii() || c.is_ascii_alphabetic() || matches!(c, '$' | '.' | '/' | ' ' | '"')
}

/// The lengths in bytes that a sign could have, going along `chars`: it neither ends in a space
/// nor splits a word.
fn word_breaks(chars: impl Iterator<Item = char>) -> impl Iterator<Item = usize> {
    let mut chars = chars.peekable();
    let mut length = 0;
    let steps = std::iter::from_fn(move || {
        let c = chars.next().filter(|c| may_be_in_sign(*c))?;
        length += c.len_utf8();
        let splits_a_word = is_letter(c) && chars.peek().is_some_and(|next| is_letter(*next));
        Some((c != ' ' && !splits_a_word).then_some(length))
    });
    steps.take(MAX_SIGN_CHARS).flatten()
}

/// Scripts from Thai onwards put no spaces between words, so theirs do not count.
fn is_letter(c: char) -> bool {
    c.is_alphabetic() && (c < '\u{E00}' || ('Ḁ'..='ỿ').contains(&c))
}
