//! Where a layout keeps its price, and the shape of what stands around it.
//!
//! Class names and ids play no part, because shops generate them.

use serde::{Deserialize, Serialize};

use super::{Lessons, Price};
use crate::money::Figure;
use crate::product::region::Region;
use crate::product::verdict::{ChosenBy, DoubtReason, PriceEvidence};
use crate::product::visible::{self, PriceBlock, Shown, Wording};
use crate::product::{PriceSource, Role};

const MAX_TAGS: usize = 12;

/// Where pages of one layout have their price.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    price: Location,
    /// Where the reader's own rules took a wrong price from, on the taught page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) replaces: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Location {
    Shown {
        place: Place,
        block: Shape,
        /// Which of the different amounts with such a place and block it is, and how many they are.
        among: (usize, usize),
        markup: MarkupSays,
        /// How many amounts outside the block could be taken for the price.
        rivals: usize,
        /// How many lines of the block have words that could be a condition.
        remarks: usize,
        /// Whether the reader saw a way to buy the product.
        for_sale: bool,
    },
    Markup {
        source: PriceSource,
        /// The block of the amount that a shopper would take for the price.
        beside: Option<Shape>,
        others_differ: bool,
        /// How many lines below the title may give another price, or a condition.
        notices: usize,
    },
}

/// Where an amount is on its page, and how it is worded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Place {
    /// The tags around it that do not hold the title, innermost first.
    tags: String,
    below_title: bool,
    wording: Wording,
}

/// A price block, without its figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Shape {
    /// In the page's order.
    amounts: Vec<Slot>,
    /// Which of them is the price.
    price: usize,
    /// A condition on the price that is stated elsewhere on the page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    condition: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Slot {
    wording: Wording,
    /// How many of the block's amounts are smaller. A labelled fee or rate may be of any size.
    rank: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum MarkupSays {
    Nothing,
    TheSame,
    Otherwise,
}

impl Layout {
    pub(super) fn of_shown<'d>(shown: &Shown<'d>, evidence: &PriceEvidence<'_, 'd>) -> Self {
        let (place, block) = (Place::of(shown, evidence), Shape::of(shown, evidence));
        let alike = amounts_like(&place, &block, evidence);
        let position = alike.iter().position(|other| other.is_same_money(shown));
        let price = Location::Shown {
            among: (position.unwrap_or_default(), alike.len()),
            markup: MarkupSays::of(shown, evidence),
            rivals: rivals(shown, evidence),
            remarks: remarks(shown, evidence),
            for_sale: evidence.is_for_sale(shown),
            place,
            block,
        };
        Self { price, replaces: None }
    }

    pub(super) fn of_markup(source: PriceSource, evidence: &PriceEvidence) -> Self {
        Self { price: Location::in_markup(source, evidence), replaces: None }
    }

    /// `None` if the page is not of this layout. A guard may still doubt the price of one that is.
    pub(super) fn read<'c, 'd>(
        &self,
        evidence: &PriceEvidence<'c, 'd>,
        lessons: Lessons,
    ) -> Option<Result<Price<'c, 'd>, DoubtReason<'d>>> {
        match &self.price {
            Location::Markup { source, .. } => {
                let fits = self.price == Location::in_markup(*source, evidence)
                    && evidence.live_offers().any(|offer| offer.source == *source);
                fits.then(|| evidence.decide_by_markup(*source, lessons).map(Price::MarkedUp))
            }
            Location::Shown {
                place,
                block,
                among,
                markup,
                rivals: allowed,
                remarks: seen,
                for_sale,
            } => {
                let alike = amounts_like(place, block, evidence);
                let shown = *alike.get(among.0)?;
                let says = MarkupSays::of(shown, evidence);
                let fits = alike.len() == among.1
                    && (says == *markup || says == MarkupSays::TheSame)
                    && rivals(shown, evidence) <= *allowed
                    && (says == MarkupSays::TheSame || remarks(shown, evidence) <= *seen)
                    && (!for_sale || evidence.is_for_sale(shown));
                let found = fits.then(|| evidence.decide(ChosenBy::Lesson(shown), lessons))?;
                Some(found.map(|found| Price::Shown(Box::new(found))))
            }
        }
    }

    pub(super) fn is_before_tax(&self) -> bool {
        matches!(&self.price, Location::Shown { place, .. } if place.wording.role == Role::BeforeTax)
    }

    pub(super) fn describe(&self) -> String {
        let (place, block) = match &self.price {
            Location::Markup { source, .. } => return format!("the price is the one in {source}"),
            Location::Shown { place, block, .. } => (place, block),
        };
        let which = match block.amounts.len() {
            1 => "the one amount in its block".to_owned(),
            count => format!("amount {} of the {count} in its block", block.price + 1),
        };
        format!("the price is {which}, shown as \"{}\"", place.wording.label.replace('0', "…"))
    }
}

impl Location {
    fn in_markup(source: PriceSource, evidence: &PriceEvidence) -> Self {
        let own = evidence.live_offers().find(|offer| offer.source == source);
        let mut offers = evidence.live_offers();
        let is_another =
            |figure: Figure| own.is_none_or(|own| !figure.may_be(own.figure.largest()));
        let others = evidence.unsigned_figures().filter(|(_, figure)| is_another(*figure));
        Self::Markup {
            source,
            notices: others.count() + evidence.condition_notices().count(),
            beside: evidence.area.main.as_ref().map(|main| Shape::of(main, evidence)),
            others_differ: own.is_some_and(|own| offers.any(|other| other.figure != own.figure)),
        }
    }
}

impl Place {
    pub(super) fn of<'d>(shown: &Shown<'d>, evidence: &PriceEvidence<'_, 'd>) -> Self {
        let PriceEvidence { amounts, dom, regions, .. } = evidence;
        Self {
            tags: tags_around(shown, evidence),
            below_title: shown.span.start >= regions.title_span().start,
            wording: Wording::of(shown, amounts, dom, regions),
        }
    }
}

impl Shape {
    fn of<'d>(price: &Shown<'d>, evidence: &PriceEvidence<'_, 'd>) -> Self {
        let PriceEvidence { amounts, dom, regions, .. } = evidence;
        let block = PriceBlock::around(price, amounts, dom, regions);
        let all = block.in_page_order();
        let is_ranked = |amount: &Shown| !matches!(amount.role, Role::Incidental | Role::PerUnit);
        let slots = all.iter().map(|amount| {
            let smaller = all.iter().filter(|it| is_ranked(it) && it.value() < amount.value());
            Slot {
                wording: Wording::of(amount, amounts, dom, regions),
                rank: is_ranked(amount).then(|| smaller.count()),
            }
        });
        Self {
            amounts: slots.collect(),
            price: all.iter().position(|amount| amount.span == price.span).unwrap_or_default(),
            condition: visible::stated_elsewhere(price, amounts, dom, regions)
                .map(visible::without_figures),
        }
    }
}

impl MarkupSays {
    fn of(shown: &Shown, evidence: &PriceEvidence) -> Self {
        if !evidence.confirming(shown).is_empty() {
            Self::TheSame
        } else if evidence.live_offers().next().is_some() {
            Self::Otherwise
        } else {
            Self::Nothing
        }
    }
}

fn tags_around(shown: &Shown, evidence: &PriceEvidence) -> String {
    let holders = shown.element.ancestors().take_while(|it| !evidence.regions.holds_title(*it));
    holders.take(MAX_TAGS).map(|holder| holder.tag_name()).collect::<Vec<_>>().join(" ")
}

/// The different amounts of the product's own that have this place and block.
fn amounts_like<'c, 'd>(
    place: &Place,
    block: &Shape,
    evidence: &PriceEvidence<'c, 'd>,
) -> Vec<&'c Shown<'d>> {
    let mut alike: Vec<&Shown> = Vec::new();
    for shown in evidence.amounts.iter().filter(|shown| shown.region == Region::Own) {
        if tags_around(shown, evidence) == place.tags
            && alike.iter().all(|other| !other.is_same_money(shown))
            && Place::of(shown, evidence) == *place
            && Shape::of(shown, evidence) == *block
        {
            alike.push(shown);
        }
    }
    alike
}

fn rivals<'d>(shown: &Shown<'d>, evidence: &PriceEvidence<'_, 'd>) -> usize {
    let PriceEvidence { amounts, dom, regions, area, .. } = evidence;
    area.rivals(shown, &PriceBlock::around(shown, amounts, dom, regions), regions).count()
}

fn remarks<'d>(shown: &Shown<'d>, evidence: &PriceEvidence<'_, 'd>) -> usize {
    let PriceEvidence { amounts, dom, regions, .. } = evidence;
    let block = PriceBlock::around(shown, amounts, dom, regions);
    block.own_remarks().filter(|line| visible::may_be_a_condition(line)).count()
}
