//! What a person's answer teaches about a shop, and how that decides a price.

mod layout;
mod teach;

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

pub use self::layout::Layout;
use self::layout::Place;
pub use self::teach::{Answer, teach};
use super::unique::only;
use super::verdict::{ChosenBy, DoubtReason, FoundPrice, MarkedUpPrice, PriceEvidence};
use super::visible::Shown;
use super::{Role, TaxBasis};
use crate::money::Sign;

/// One fact about a shop's pages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Lesson {
    /// Where pages of one layout have their price.
    Layout(Box<Layout>),
    /// What a currency sign stands for, where the page does not say.
    Currency {
        sign: Option<String>,
        code: String,
        /// What the taught page suggested. A page that suggests a third currency is not covered.
        instead_of: Option<String>,
    },
    /// A price before tax is wanted.
    BeforeTax,
}

impl Lesson {
    pub fn describe(&self) -> String {
        match self {
            Self::Layout(layout) => layout.describe(),
            Self::Currency { sign: Some(sign), code, .. } => format!("{sign} stands for {code}"),
            Self::Currency { code, .. } => format!("a price with no currency is in {code}"),
            Self::BeforeTax => "a price before tax is wanted".to_owned(),
        }
    }
}

/// A shop's lessons. Each is known by its index.
#[derive(Clone, Copy, Default)]
pub struct Lessons<'l>(pub &'l [Lesson]);

/// A price, by where it was read.
pub enum Price<'c, 'd> {
    Shown(Box<FoundPrice<'c, 'd>>),
    MarkedUp(MarkedUpPrice<'c>),
}

impl Price<'_, '_> {
    fn amount(&self) -> Decimal {
        match self {
            Self::Shown(found) => found.price,
            Self::MarkedUp(found) => found.price,
        }
    }

    fn read_by(mut self, lesson: usize) -> Self {
        match &mut self {
            Self::Shown(found) => found.lessons.insert(0, lesson),
            Self::MarkedUp(found) => found.lessons.insert(0, lesson),
        }
        self
    }
}

impl<'l> Lessons<'l> {
    /// The currency that `sign` was taught to mean on a page that suggests `suggested`.
    pub fn currency(self, sign: Option<Sign>, suggested: Option<&str>) -> Option<(usize, &'l str)> {
        let printed = sign.map(|sign| sign.printed);
        let taught = self.0.iter().enumerate().filter_map(|(index, lesson)| {
            let Lesson::Currency { sign: taught, code, instead_of } = lesson else { return None };
            let fits = taught.as_deref() == printed
                && sign.is_none_or(|sign| sign.allows(code))
                && (suggested.is_none() || suggested == instead_of.as_deref());
            fits.then_some((index, code.as_str()))
        });
        let taught: Vec<_> = taught.collect();
        only(taught.iter().map(|(_, code)| *code))?;
        taught.first().copied()
    }

    pub fn before_tax(self) -> Option<usize> {
        self.0.iter().position(|lesson| *lesson == Lesson::BeforeTax)
    }

    fn layouts(self) -> impl Iterator<Item = (usize, &'l Layout)> {
        self.0.iter().enumerate().filter_map(|(index, lesson)| match lesson {
            Lesson::Layout(layout) => Some((index, &**layout)),
            _ => None,
        })
    }

    /// The price by the reader's own rules, or else by a layout that fits. `selected` is the amount
    /// that the user's selector chose.
    pub fn decide<'c, 'd>(
        self,
        evidence: &PriceEvidence<'c, 'd>,
        selected: Option<&'c Shown<'d>>,
    ) -> Result<Price<'c, 'd>, DoubtReason<'d>> {
        let own = evidence.decide(selected.map_or(ChosenBy::Rules, ChosenBy::Selector), self);
        if selected.is_some() {
            return own.map(|found| Price::Shown(Box::new(found)));
        }
        let wants_net =
            self.before_tax().is_some() || self.layouts().any(|(_, it)| it.is_before_tax());
        let is_known_wrong = own.as_ref().is_ok_and(|found| {
            let place = || Place::of(found.shown, evidence);
            let is_gross = found.tax == Some(TaxBasis::Included)
                || found
                    .block
                    .with_role(Role::BeforeTax)
                    .any(|net| !net.is_same_money(found.shown));
            (wants_net && is_gross)
                || self
                    .layouts()
                    .filter_map(|(_, it)| it.replaces.as_ref())
                    .any(|it| *it == place())
        });
        let mut taught = Vec::new();
        let mut refusal = None;
        for (index, layout) in self.layouts() {
            match layout.read(evidence, self) {
                Some(Ok(price)) => taught.push(price.read_by(index)),
                Some(Err(reason)) => refusal = Some(reason),
                None => {}
            }
        }
        let amount = only(taught.iter().map(Price::amount));
        match (own, taught.into_iter().next()) {
            (_, Some(_)) if amount.is_none() => Err(DoubtReason::LessonDisagrees),
            (Ok(own), Some(_)) if amount == Some(own.price) => Ok(Price::Shown(Box::new(own))),
            (Ok(_), Some(_)) if !is_known_wrong => Err(DoubtReason::LessonDisagrees),
            (_, Some(taught)) => Ok(taught),
            (Ok(_), None) if is_known_wrong => Err(DoubtReason::LessonDisagrees),
            (Ok(own), None) => Ok(Price::Shown(Box::new(own))),
            (Err(reason), None) => Err(refusal.unwrap_or(reason)),
        }
    }
}
