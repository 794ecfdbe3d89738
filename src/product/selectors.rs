//! A user's own CSS selectors, which choose for the reader on one shop.

use dom_query::Matcher;
use rust_decimal::Decimal;

use super::dom::{Dom, Element};
use super::locale::Locale;
use super::region::Region;
use super::unique::only;
use super::visible::Shown;
use super::{Availability, Candidate, Doubt, DoubtKind, PriceSource, Role, stock};
use crate::html;
use crate::money::{self, Sign};

const NAME: &str = "data-cf-name";
const PRICE: &str = "data-cf-price";
const CURRENCY: &str = "data-cf-currency";
const AVAILABILITY: &str = "data-cf-availability";
const MAX_MATCHES: usize = 20;

/// How a user points to the parts of a product page.
#[derive(Clone, Debug, Default)]
pub struct Selectors {
    pub name: Option<String>,
    pub price: Option<String>,
    pub currency: Option<String>,
    pub availability: Option<String>,
    /// More names of a buy button. These are its text, and not CSS.
    pub buy_buttons: Vec<String>,
}

impl Selectors {
    fn by_mark(&self) -> [(&'static str, Option<&str>); 4] {
        [
            (NAME, self.name.as_deref()),
            (PRICE, self.price.as_deref()),
            (CURRENCY, self.currency.as_deref()),
            (AVAILABILITY, self.availability.as_deref()),
        ]
    }

    /// The page with an attribute on each selected element, or `None` if there are no selectors.
    pub(super) fn mark(&self, html: &str) -> Result<Option<String>, Doubt> {
        if self.by_mark().iter().all(|(_, selector)| selector.is_none()) {
            return Ok(None);
        }
        let document = html::parse(html)?;
        for (mark, selector) in self.by_mark() {
            document.select(&format!("[{mark}]")).remove_attr(mark);
            let Some(selector) = selector else { continue };
            let matcher = Matcher::new(selector).map_err(|_| {
                let detail =
                    format!("The selector `{selector}` is not valid CSS. Correct it in the task.");
                Doubt::conflict(detail)
            })?;
            document.select_matcher(&matcher).set_attr(mark, "");
        }
        Ok(Some(document.html().to_string()))
    }
}

/// The elements that the selectors matched.
pub struct Selected<'d> {
    pub selectors: &'d Selectors,
    pub dom: &'d Dom<'d>,
}

impl<'d> Selected<'d> {
    /// Hidden matches count only when there is no other, as with a `meta` tag.
    fn matches(&self, mark: &str, selector: Option<&String>) -> Vec<Element<'d>> {
        if selector.is_none() {
            return Vec::new();
        }
        let mut all: Vec<_> = self.dom.root().descendants_with([mark]).collect();
        if all.iter().any(|element| !element.is_hidden()) {
            all.retain(|element| !element.is_hidden());
        }
        all.truncate(MAX_MATCHES);
        all
    }

    pub fn name(&self) -> Option<Element<'d>> {
        self.matches(NAME, self.selectors.name.as_ref()).first().copied()
    }

    pub fn availability(&self) -> Option<Availability> {
        let matches = self.matches(AVAILABILITY, self.selectors.availability.as_ref());
        let read = |text: String| stock::read(&text).or_else(|| Availability::from_markup(&text));
        only(matches.into_iter().map(value_of).filter_map(read))
    }

    pub fn currency(&self) -> Option<&'static str> {
        let matches = self.matches(CURRENCY, self.selectors.currency.as_ref());
        only(matches.into_iter().map(value_of).filter_map(|text| {
            let words = text.split(|c: char| !c.is_alphabetic());
            let codes = words.filter(|word| word.len() == 3 && *word == word.to_uppercase());
            money::iso_code(&text).or_else(|| only(codes.filter_map(money::iso_code)))
        }))
    }

    /// Whether the price selector matched `element` or something around it.
    pub fn holds_price(&self, element: Element) -> bool {
        self.selectors.price.is_some() && element.ancestors().any(|holder| holder.has(PRICE))
    }

    /// Where the page shows the one price that `selector` matched. The matches join `candidates`.
    pub fn price<'c>(
        &self,
        selector: &str,
        amounts: &'c [Shown<'d>],
        locale: &Locale,
        candidates: &mut Vec<Candidate>,
    ) -> Result<&'c Shown<'d>, Doubt> {
        let mut matches = self.matches(PRICE, self.selectors.price.as_ref());
        matches.retain(|element| !value_of(*element).is_empty());
        let Some(is_shown) = matches.first().map(|element| !element.span().is_empty()) else {
            let detail = format!(
                "The price selector `{selector}` matches no text on the page. Check the selector."
            );
            return Err(Doubt::new(DoubtKind::NoPrice, detail));
        };
        let texts: Vec<String> = matches.into_iter().map(value_of).collect();
        let prices: Vec<_> = texts.iter().map(|text| read(text, locale)).collect();
        let found = texts.iter().zip(&prices).map(|(text, price)| Candidate {
            price: price.map(|(amount, _)| amount),
            currency: price.and_then(|(_, sign)| Some(sign?.printed.to_owned())),
            text: text.clone(),
            source: PriceSource::Selector,
            role: Role::Current,
            code: price.and_then(|(_, sign)| locale.currency_of(sign)).map(|it| it.code),
            place: None,
            basis: Default::default(),
        });
        candidates.splice(..0, found);
        let conflict = |problem: &str| {
            let texts = texts.join("\", \"");
            let detail = format!("The price selector `{selector}` matches \"{texts}\", {problem}");
            Err(Doubt::conflict(detail))
        };
        let Some(price) = only(prices.iter().map(|it| it.map(|(amount, _)| amount))).flatten()
        else {
            return conflict("which is not one readable price. Narrow the selector.");
        };
        // What a `meta` tag or a hidden element holds counts only where the page shows it too.
        let is_match = |shown: &&Shown| {
            shown.figure.may_be(price) && (!is_shown || self.holds_price(shown.element))
        };
        match amounts
            .iter()
            .filter(is_match)
            .min_by_key(|shown| (shown.region != Region::Own, shown.role != Role::Current))
        {
            Some(shown) => Ok(shown),
            None => conflict("which the page does not show with its product. Open the page."),
        }
    }
}

fn read<'t>(text: &'t str, locale: &Locale) -> Option<(Decimal, Option<Sign<'t>>)> {
    let mentions = money::mentions(text);
    let mention = mentions.iter().find(|mention| mention.sign.is_some()).or(mentions.first())?;
    let is_one_price = match money::read(text) {
        Ok(money) => money.amount > Decimal::ZERO,
        Err(error) => matches!(error, money::MoneyError::UnclearSeparator { .. }),
    };
    let amount = locale.resolve(mention.figure()?, mention.sign).certain()?;
    is_one_price.then_some((amount, mention.sign))
}

pub fn value_of(element: Element) -> String {
    let text = element.content();
    match ["content", "value", "href"].into_iter().find_map(|name| element.attribute(name)) {
        Some(value) if text.is_empty() => value.chars().take(300).collect(),
        _ => text,
    }
}
