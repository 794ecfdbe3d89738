//! Decides whether an amount is proved to be the product's price.
//!
//! [`pick`] takes the amount that could be the price. [`guards`] and [`sources`] then look for a
//! reason to doubt it, in its price block and in the markup.

mod agreement;
mod guards;
mod markup_alone;
mod pick;
mod sources;

use chrono::NaiveDate;
use rust_decimal::Decimal;

use self::agreement::agrees;
pub use self::markup_alone::MarkedUpPrice;
use super::dom::Dom;
use super::lesson::Lessons;
use super::locale::{Currency, Locale};
use super::markup::{Markup, Offer};
use super::region::Regions;
use super::unique::only;
use super::variants::VariantChoice;
use super::visible::{PriceArea, PriceBlock, Shown};
use super::{Candidate, Role, TaxBasis, details};
use crate::money;

/// A price, and the evidence for it.
pub struct FoundPrice<'c, 'd> {
    pub price: Decimal,
    pub currency: Currency,
    pub tax: Option<TaxBasis>,
    pub shown: &'c Shown<'d>,
    pub block: PriceBlock<'c, 'd>,
    /// The former prices in the block.
    pub former: Vec<&'c Shown<'d>>,
    /// The offers in the markup that agree.
    pub offers: Vec<&'c Offer>,
    /// Markup that gives another amount through an evident fault.
    pub overruled: Option<&'c Offer>,
    /// Whether a lesson chose the amount.
    pub is_taught: bool,
    /// The lessons that it rests on.
    pub lessons: Vec<usize>,
}

/// What chooses the amount that could be the price.
#[derive(Clone, Copy)]
pub enum ChosenBy<'c, 'd> {
    Rules,
    Selector(&'c Shown<'d>),
    Lesson(&'c Shown<'d>),
}

/// Why no price can be given. `explain::doubt` has the sentence for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DoubtReason<'d> {
    Nothing,
    MarkupAlone,
    NeedsScript,
    Loading,
    NotForSale,
    Withheld,
    Rivals,
    Range,
    Variants,
    MarkupDisagrees,
    /// The amount that would be the price is shown as something else.
    ShownAs(Role),
    /// Each of these five quotes the page.
    SplitNumber(&'d str),
    UnknownAmount(&'d str),
    UnknownWords(&'d str),
    Condition(&'d str),
    NotOffered(&'d str),
    BeforeTax,
    TaxUnclear,
    CurrencyUnknown,
    CurrenciesDisagree,
    Unreadable,
    LessonDisagrees,
}

/// What says that an amount is the price, besides the way in which it is displayed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Support {
    None,
    /// Markup gives the same amount, or a known layout keeps its price in this place.
    Page,
    /// The user's selector chose it.
    Selector,
    /// A person chose the amount in this place, in a block of this shape, on another page.
    Lesson,
}

/// Everything that the decision about a price rests on.
pub struct PriceEvidence<'c, 'd> {
    pub dom: &'d Dom<'d>,
    pub markup: &'c Markup,
    pub amounts: &'c [Shown<'d>],
    pub area: &'c PriceArea<'d>,
    pub regions: &'c Regions<'d>,
    pub locale: &'c Locale<'d>,
    pub choice: VariantChoice,
    pub today: NaiveDate,
    /// Whether the page says that it is one product's, in markup or by its layout.
    pub declares_a_product: bool,
}

type Verdict<'d, T = ()> = Result<T, DoubtReason<'d>>;

impl<'c, 'd> PriceEvidence<'c, 'd> {
    pub fn decide(
        &self,
        chosen: ChosenBy<'c, 'd>,
        lessons: Lessons,
    ) -> Verdict<'d, FoundPrice<'c, 'd>> {
        let shown = match chosen {
            ChosenBy::Rules => self.pick()?,
            ChosenBy::Selector(shown) | ChosenBy::Lesson(shown) => shown,
        };
        let offers = self.confirming(shown);
        let is_confirmed = !offers.is_empty() || self.area.is_in_known_layout;
        let support = match chosen {
            ChosenBy::Selector(_) => Support::Selector,
            ChosenBy::Lesson(_) => Support::Lesson,
            ChosenBy::Rules if is_confirmed => Support::Page,
            ChosenBy::Rules => Support::None,
        };
        let is_own_pick = matches!(chosen, ChosenBy::Rules);
        let block = PriceBlock::around(shown, self.amounts, self.dom, self.regions);
        let former: Vec<_> = block.former_prices(support != Support::None).collect();
        self.check_role(shown, &block, support)?;
        self.check_variants(shown, support)?;
        self.check_block(shown, &block, support)?;
        if is_own_pick {
            self.check_other_markup(shown, &former, &block)?;
        }
        if support == Support::None {
            self.check_stands_alone(shown, &block)?;
        }
        if !is_confirmed {
            match self.check_is_for_sale(shown, &block) {
                // The lesson has compared this with the taught page.
                Err(DoubtReason::NotForSale) if support == Support::Lesson => {}
                checked => checked?,
            }
        }

        let mut marked_up = offers.iter().filter_map(|offer| offer.figure.certain());
        let confirmed = marked_up.find(|price| shown.figure.may_be(*price));
        let price = shown.figure.certain().or(confirmed).ok_or(DoubtReason::Unreadable)?;
        let (currency, currency_lesson) = self.currency(shown, lessons)?;
        let (tax, tax_lesson) = match self.tax_basis(shown, &block, support, currency.code) {
            Err(DoubtReason::BeforeTax) if let Some(lesson) = lessons.before_tax() => {
                (Some(TaxBasis::Excluded), Some(lesson))
            }
            basis => (basis?, None),
        };
        let overruled =
            if offers.is_empty() && is_own_pick { self.live_offers().next() } else { None };
        Ok(FoundPrice {
            price,
            currency,
            tax,
            shown,
            block,
            former,
            offers,
            overruled,
            is_taught: support == Support::Lesson,
            lessons: currency_lesson.into_iter().chain(tax_lesson).collect(),
        })
    }

    /// Whether the page shows that it sells the product at this amount.
    pub fn is_for_sale(&self, shown: &Shown<'d>) -> bool {
        let block = PriceBlock::around(shown, self.amounts, self.dom, self.regions);
        !self.confirming(shown).is_empty() || self.check_is_for_sale(shown, &block).is_ok()
    }

    /// An amount as a candidate, with its place in the text.
    pub fn placed(&self, shown: &Shown) -> Candidate {
        Candidate { place: Some(shown.place(self.dom)), ..shown.candidate() }
    }

    /// The same with its currency and basis, which may take a search of the whole page.
    pub fn candidate(&self, shown: &Shown<'d>, lessons: Lessons) -> Candidate {
        let code = self.currency(shown, lessons).ok().map(|(currency, _)| currency.code);
        Candidate { code, basis: details::basis_of(shown, self), ..self.placed(shown) }
    }

    /// The product's current offers that have not expired.
    pub fn live_offers(&self) -> impl Iterator<Item = &'c Offer> {
        self.markup.with_role(Role::Current).filter(|offer| !offer.has_expired(self.today))
    }

    /// The offers that confirm a visible amount.
    pub fn confirming(&self, shown: &Shown) -> Vec<&'c Offer> {
        self.live_offers().filter(|offer| agrees(offer, shown)).collect()
    }

    /// The currency that markup names for this amount, or else the one that a lesson gives or the
    /// page suggests.
    fn currency(&self, shown: &Shown, lessons: Lessons) -> Verdict<'d, (Currency, Option<usize>)> {
        let offers = self.markup.with_role(Role::Current).chain(&self.markup.unconfirmed);
        let named: Vec<_> = offers
            .filter(|offer| agrees(offer, shown))
            .filter_map(|offer| offer.currency)
            .collect();
        let currency = match only(named.iter().copied()) {
            Some(code) => Currency { code, clue: None },
            None if !named.is_empty() => return Err(DoubtReason::CurrenciesDisagree),
            None => {
                let suggested = self.locale.currency_of(shown.sign);
                if let Some((lesson, code)) =
                    lessons.currency(shown.sign, suggested.as_ref().map(|it| it.code))
                    && let Some(code) = money::iso_code(code)
                    && !self.locale.states_currency(shown.sign)
                {
                    return Ok((Currency { code, clue: Some("a lesson") }, Some(lesson)));
                }
                suggested.ok_or(DoubtReason::CurrencyUnknown)?
            }
        };
        let is_contradicted = currency.clue.is_none()
            && shown.sign.is_some_and(|sign| self.locale.contradicts(sign, currency.code));
        if is_contradicted { Err(DoubtReason::CurrenciesDisagree) } else { Ok((currency, None)) }
    }
}
