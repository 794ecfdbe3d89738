//! A price that only markup gives, which counts where a lesson says so.

use rust_decimal::Decimal;

use super::agreement::{agrees, same_amount};
use super::{DoubtReason, PriceEvidence, Verdict};
use crate::money;
use crate::product::lesson::Lessons;
use crate::product::markup::Offer;
use crate::product::unique::only;
use crate::product::variants::VariantChoice;
use crate::product::vocabulary::{OFFER_ENDED, REPLACED};
use crate::product::{PriceSource, Role};

/// A notice that an offer is over is looked for in this many bytes of text below the title.
const NOTICE_BYTES: usize = 600;

/// A price from markup, and the offers that give it.
pub struct MarkedUpPrice<'c> {
    pub price: Decimal,
    pub currency: &'static str,
    pub offers: Vec<&'c Offer>,
    /// The lessons that it rests on.
    pub lessons: Vec<usize>,
}

impl<'c, 'd> PriceEvidence<'c, 'd> {
    pub fn decide_by_markup(
        &self,
        source: PriceSource,
        lessons: Lessons,
    ) -> Verdict<'d, MarkedUpPrice<'c>> {
        let offers: Vec<_> = self.live_offers().filter(|offer| offer.source == source).collect();
        let first = *offers.first().ok_or(DoubtReason::Nothing)?;
        let differs = |offer: &Offer| !same_amount(offer.figure, first.figure);
        let mut siblings = self.markup.with_role(Role::Current).filter(|it| it.source == source);
        let mut options =
            self.area.with_role(Role::Variant).chain(self.area.with_role(Role::Range));
        if self.markup.with_role(Role::Range).any(differs) {
            return Err(DoubtReason::Range);
        }
        if siblings.any(differs) || options.any(|option| !agrees(first, option)) {
            return Err(DoubtReason::Variants);
        }
        if matches!(
            self.choice,
            VariantChoice::Scripted | VariantChoice::Other | VariantChoice::Unlisted
        ) {
            return Err(DoubtReason::NeedsScript);
        }
        if self.withholds_price() {
            return Err(DoubtReason::Withheld);
        }
        let start = self.regions.title_span().end;
        let mut lines = self.dom.lines_in(start..start + NOTICE_BYTES).map(|(_, line)| line);
        let is_over = |line: &&str| OFFER_ENDED.found_in_text(line) || REPLACED.found_in_text(line);
        if let Some(notice) = lines.find(is_over) {
            return Err(DoubtReason::NotOffered(notice));
        }
        let price = first.figure.certain().ok_or(DoubtReason::Unreadable)?;
        let (currency, lessons) = match only(offers.iter().map(|offer| offer.currency)) {
            None => return Err(DoubtReason::CurrenciesDisagree),
            Some(Some(code)) => (code, Vec::new()),
            Some(None) => {
                let taught = lessons.currency(None, None);
                let taught = taught.and_then(|(it, code)| Some((money::iso_code(code)?, vec![it])));
                taught.ok_or(DoubtReason::CurrencyUnknown)?
            }
        };
        Ok(MarkedUpPrice { price, currency, offers, lessons })
    }
}
