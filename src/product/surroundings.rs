//! What a page says around its price. An answer holds only while this is the same.

use super::Role;
use super::region::Region;
use super::verdict::PriceEvidence;
use super::visible::{self, PriceBlock, TaxNotices, Wording};
use crate::money::{self, Figure};

/// Prices and conditions are looked for in this many bytes of text below the title.
const BELOW_TITLE_BYTES: usize = 600;
const MAX_AMOUNTS: usize = 20;

impl<'d> PriceEvidence<'_, 'd> {
    /// The product's own lines below its title that have no amount with a currency sign.
    fn plain_lines(&self) -> impl Iterator<Item = &'d str> {
        let start = self.regions.title_span().end;
        self.dom.lines_in(start..start + BELOW_TITLE_BYTES).filter_map(|(place, line)| {
            let is_own = self.regions.of(self.dom.element_at(place.start)) == Region::Own;
            let has_amount = self.amounts.iter().any(|it| place.contains(&it.span.start));
            (is_own && !has_amount && place.start >= self.regions.title_span().end).then_some(line)
        })
    }

    /// The numbers below the title that could be a price without its sign, each with its line.
    pub(super) fn unsigned_figures(&self) -> impl Iterator<Item = (&'d str, Figure)> {
        self.plain_lines().flat_map(|line| {
            let numbers = money::mentions(line).into_iter().filter(|it| !it.is_percentage(line));
            numbers.filter_map(move |number| {
                let figure = number.figure()?;
                let is_labelled = visible::ends_in_a_price_word(&line[..number.span.start]);
                (figure.largest().scale() == 2 || is_labelled).then_some((line, figure))
            })
        })
    }

    /// The lines below the title that put a condition on a price.
    pub(super) fn condition_notices(&self) -> impl Iterator<Item = &'d str> {
        self.plain_lines().filter(|line| visible::is_notice(line))
    }

    /// Each amount that could be the price with its labels, and what is said of tax and conditions.
    pub(super) fn surroundings(&self) -> Vec<String> {
        let Self { amounts, dom, regions, area, .. } = self;
        let options =
            amounts.iter().filter(|it| it.region == Region::Own && it.role == Role::Variant);
        let mut said = Vec::new();
        for shown in area.near.iter().chain(options).take(MAX_AMOUNTS) {
            said.push(Wording::of(shown, amounts, dom, regions).describe(shown.text));
        }
        if let Some(main) = &area.main {
            let block = PriceBlock::around(main, amounts, dom, regions);
            let remarks = block.remarks().filter(|line| visible::may_be_a_condition(line));
            said.extend(remarks.map(visible::without_figures));
            let notices = TaxNotices::of(main, &block, dom);
            said.extend(notices.excluded.then(|| "before tax".to_owned()));
        }
        let lines = self.unsigned_figures().map(|(line, _)| line).chain(self.condition_notices());
        said.extend(lines.map(String::from));
        said.dedup();
        said
    }
}
