//! Decides a bare "$" and an unclear separator from what the page reveals about its country.

use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;
use url::Url;

use super::dom::{Dom, Tag};
use super::head::Head;
use super::phrases::{Phrases, pattern};
use super::unique::only;
use crate::money::{self, Figure, Sign};
use crate::text::find_window;

/// Currencies, each with the countries that use it.
const COUNTRIES: &str = "USD us ec pr sv|CAD ca|AUD au|NZD nz|SGD sg|HKD hk|TWD tw|MXN mx|ARS ar|\
    CLP cl|COP co|UYU uy|DOP do|BRL br|PEN pe|BOB bo|JMD jm|TTD tt|GBP uk gb|CHF ch li|SEK se|\
    NOK no|DKK dk|ISK is|PLN pl|CZK cz|HUF hu|RON ro|MDL md|RSD rs|RUB ru|BYN by|UAH ua|KZT kz|\
    TRY tr|ILS il|INR in|PKR pk|LKR lk|NPR np|MUR mu|BDT bd|JPY jp|CNY cn|KRW kr|THB th|VND vn|\
    IDR id|MYR my|PHP ph|ZAR za|NGN ng|KES ke|EGP eg|MAD ma|AED ae|SAR sa|QAR qa|OMR om|KWD kw|\
    BHD bh|JOD jo|TND tn|IRR ir|EUR de fr it es pt nl be at ie fi gr sk si ee lv lt lu mt cy hr";
/// Languages that are, in a shop, those of one country.
const NATIONAL_LANGUAGES: &str = "SEK sv|NOK nb nn no|DKK da|ISK is|JPY ja|INR hi|PKR ur|PLN pl|\
    CZK cs|HUF hu|RON ro|TRY tr|IDR id";
const DECIMAL_COMMA_LANGUAGES: &str = "de fr it es pt nl da sv nb nn no fi is pl cs sk sl hr \
    sr hu ro bg el tr ru uk id vi et lv lt ca";
const DECIMAL_POINT_COUNTRIES: &str = "mx us pr do pe ch li";
const DOLLAR_COUNTRIES: [&str; 7] = ["us", "ca", "au", "nz", "sg", "hk", "mx"];

static BY_COUNTRY: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| currencies_in(COUNTRIES));
static BY_LANGUAGE: LazyLock<HashMap<&str, &str>> =
    LazyLock::new(|| currencies_in(NATIONAL_LANGUAGES));
static PRICES_ARE_IN: Phrases =
    Phrases::anywhere("prices|priced|pricing|currency|amounts|charged|precios|prix|preise|priser");
static OTHER_DOLLAR_COUNTRIES: Phrases = Phrases::anywhere(
    "canada|canadian|australia*|new zealand|singapore|hong kong|mexico|gst|hst|abn|pty",
);
static SCRIPTED_CURRENCY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"urrency(?:_?[cC]ode)?\\?["']?[ ]*[:=][ ]*(?:\{"active":)?\\?["']([A-Z]{3})\\?["']"#)
});

/// A currency, and the clue that identified it if the price itself did not.
pub struct Currency {
    pub code: &'static str,
    pub clue: Option<&'static str>,
}

/// What a page reveals about its currency and its way of writing numbers.
pub struct Locale<'d> {
    dom: &'d Dom<'d>,
    head: &'d Head<'d>,
    /// The currencies that markup names.
    declared: Vec<&'static str>,
    /// The currencies that the address and the language suggest, the best clue first.
    suggested: Vec<(&'static str, &'static str)>,
    decimal_comma: bool,
}

impl<'d> Locale<'d> {
    pub fn new(dom: &'d Dom, head: &'d Head, mut declared: Vec<&'static str>) -> Self {
        declared.sort_unstable();
        declared.dedup();
        let mut subtags = head.language.split('-');
        let language = subtags.next().unwrap_or_default();
        let region = subtags.next_back().unwrap_or_default();
        let clues = [
            (BY_COUNTRY.get(&*country_in_path(&head.public)), "the page's address"),
            (BY_COUNTRY.get(country_of_domain(&head.public)), "the shop's domain"),
            (BY_COUNTRY.get(region), "the page's language"),
            (BY_LANGUAGE.get(language), "the page's language"),
        ];
        let listed = |list: &str, word: &str| list.split(' ').any(|known| known == word);
        Self {
            dom,
            head,
            declared,
            suggested: clues.into_iter().filter_map(|(code, clue)| Some((*code?, clue))).collect(),
            decimal_comma: listed(DECIMAL_COMMA_LANGUAGES, language)
                && !listed(DECIMAL_POINT_COUNTRIES, region),
        }
    }

    pub fn expects(&self, code: &str) -> bool {
        self.expected().any(|expected| expected == code)
    }

    fn expected(&self) -> impl Iterator<Item = &'static str> {
        self.declared.iter().copied().chain(self.suggested.iter().map(|(code, _)| *code))
    }

    /// Reads "1.234" or "1,234" as a shopper on this page would, where that is beyond doubt.
    pub fn resolve(&self, figure: Figure, sign: Option<Sign>) -> Figure {
        let Figure::Either { mark, grouped, fractional } = figure else { return figure };
        let code = self.expected().find(|code| sign.is_none_or(|sign| sign.allows(code)));
        let code = code.or_else(|| sign?.usual_code());
        let groups_with_dots =
            self.decimal_comma || code.and_then(Sign::exactly).is_some_and(Sign::groups_with_dots);
        match (mark, code.map(money::minor_digits)) {
            (_, Some(0)) => Figure::Certain(grouped),
            ('.', Some(3)) => Figure::Certain(fractional),
            (_, Some(3)) => figure,
            ('.', _) if groups_with_dots => Figure::Certain(grouped),
            (',', _) if !self.decimal_comma => Figure::Certain(grouped),
            _ => figure,
        }
    }

    /// The currency of an amount that its own markup gives none for.
    pub fn currency_of(&self, sign: Option<Sign>) -> Option<Currency> {
        let fits = |code: &&'static str| sign.is_none_or(|sign| sign.allows(code));
        let found = |code, clue| Currency { code, clue: Some(clue) };
        if let Some(code) = sign.and_then(|sign| only(sign.codes())) {
            return Some(Currency { code, clue: None });
        }
        if let Some(code) = only(self.declared.iter().copied().filter(fits)) {
            return Some(found(code, "the page's markup"));
        }
        let suggested = self.suggested.iter().find(|(code, _)| fits(code));
        let suggested = suggested.map(|&(code, clue)| found(code, clue));
        if let Some(code) = sign.and_then(Sign::usual_code) {
            let local = suggested.filter(|local| local.code != code);
            return local.or(Some(Currency { code, clue: None }));
        }

        let written: Vec<_> = self.codes_in_text().filter(|(code, _)| fits(code)).collect();
        let stated = written.iter().filter(|(_, stated)| *stated).map(|(code, _)| *code);
        if let Some(code) = only(stated) {
            return Some(found(code, "a statement on the page"));
        }
        let scripted: Vec<_> = self.codes_in_scripts().filter(fits).collect();
        let named = || written.iter().map(|(code, _)| *code).chain(scripted.iter().copied());
        match (only(named()), suggested) {
            (Some(code), None) => Some(found(code, "the only currency that the page names")),
            // Shop software declares American English wherever it is installed.
            (Some(code), Some(local)) if local.code == "USD" && scripted.contains(&code) => {
                Some(found(code, "the page's scripts"))
            }
            (Some(code), Some(local)) => (local.code == code).then_some(local),
            // The page offers several currencies, and does not say which is selected.
            (None, _) if named().next().is_some() && sign.is_some() => {
                let &(code, clue) = self.suggested.first()?;
                (code != "USD" && named().any(|own| own == code)).then(|| found(code, clue))
            }
            (None, Some(local)) => sign.is_some().then_some(local),
            (None, None) => (sign?.allows("USD") && self.is_plainly_american())
                .then(|| found("USD", "the shop's .com domain and language")),
        }
    }

    /// Whether the sign, the markup or a statement says what the currency is, so that it is no guess.
    pub fn states_currency(&self, sign: Option<Sign>) -> bool {
        let fits = |code: &str| sign.is_none_or(|sign| sign.allows(code));
        sign.is_some_and(|sign| only(sign.codes()).is_some())
            || only(self.declared.iter().filter(|code| fits(code))).is_some()
            || self.codes_in_text().any(|(code, stated)| stated && fits(code))
    }

    /// Whether the page says in words that `sign` stands for another currency than `code`.
    pub fn contradicts(&self, sign: Sign, code: &str) -> bool {
        let stated = self.codes_in_text().filter(|(own, stated)| *stated && sign.allows(own));
        sign.usual_code().is_none()
            && only(stated.map(|(own, _)| own)).is_some_and(|own| own != code)
    }

    /// ISO codes in the visible text, and whether each is said to be that of the prices.
    fn codes_in_text(&self) -> impl Iterator<Item = (&'static str, bool)> {
        let text = self.dom.text();
        let mut searched = 0;
        let with_capitals = std::iter::from_fn(move || {
            let are_capitals = |bytes: &[u8; 3]| {
                bytes.iter().fold(true, |all, byte| all & byte.is_ascii_uppercase())
            };
            let at = searched + find_window(&text.as_bytes()[searched..], are_capitals)?;
            let line = self.dom.lines_at(&(at..at));
            searched = line.end;
            Some(line)
        });
        let lines = with_capitals.filter_map(|line| {
            let owner = self.dom.element_at(line.start);
            (owner.tag() != Tag::Option || owner.has("selected")).then_some(&text[line])
        });
        lines.flat_map(|line| {
            let words = line.split(|c: char| !c.is_ascii_alphanumeric());
            let codes = words.filter(|word| {
                word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_uppercase())
            });
            let known = codes.filter(|code| COUNTRIES.contains(code)).filter_map(money::iso_code);
            let is_statement = move || line.len() < 300 && PRICES_ARE_IN.found_in_text(line);
            known.map(move |code| (code, is_statement()))
        })
    }

    fn codes_in_scripts(&self) -> impl Iterator<Item = &'static str> {
        let scripts = self.dom.tagged(Tag::Script);
        let found = scripts.flat_map(|script| SCRIPTED_CURRENCY.captures_iter(script.source()));
        found.filter_map(|captures| money::iso_code(captures.get(1)?.as_str()))
    }

    fn is_plainly_american(&self) -> bool {
        self.head.public.domain().is_some_and(|domain| domain.ends_with(".com"))
            && self.head.language == "en"
            && !OTHER_DOLLAR_COUNTRIES.found_in_text(self.dom.text())
    }
}

/// The currency of each country or language in a table.
fn currencies_in(table: &'static str) -> HashMap<&'static str, &'static str> {
    let entries = table.split('|').filter_map(|entry| entry.split_once(' '));
    entries.flat_map(|(code, keys)| keys.split(' ').map(move |key| (key, code))).collect()
}

/// The country in `/en-ca/`, `/ca/en/` or `/au/`.
fn country_in_path(url: &Url) -> String {
    let path = url.path().to_ascii_lowercase();
    let mut segments = path.split('/').skip(1);
    let first = segments.next().unwrap_or_default();
    let language_follows = segments.next().is_some_and(|second| second.len() == 2);
    let country = match first.split_once(['-', '_']) {
        Some((language, country)) if language.len() == 2 => country,
        // Other codes on their own are as likely to be languages.
        _ if language_follows || DOLLAR_COUNTRIES.contains(&first) => first,
        _ => "",
    };
    country.to_owned()
}

fn country_of_domain(url: &Url) -> &str {
    let domain = url.domain().unwrap_or_default();
    match (domain.split('.').next(), domain.rsplit('.').next().unwrap_or_default()) {
        (Some(country), "com") if DOLLAR_COUNTRIES.contains(&country) => country,
        // Colombia sells its domain to the world.
        (_, "co") if !domain.ends_with(".com.co") => "",
        (_, top_level) => top_level,
    }
}
