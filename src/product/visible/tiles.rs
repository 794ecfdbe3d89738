//! Finds other products by structure alone: elements that repeat, each with a price and a link.

use std::collections::BTreeMap;

use super::Shown;
use crate::product::Role;
use crate::product::dom::{Element, Tag};
use crate::product::region::{Region, Regions, is_buy_button};

/// How far above its price, and how large, a tile may be.
const MAX_LEVELS: usize = 14;
const MAX_TILE_ELEMENTS: usize = 600;

/// An element's tag and first class, without the digits by which shops number their tiles.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shape<'d>(&'d str, &'d str);

impl<'d> Shape<'d> {
    fn of(element: Element<'d>) -> Self {
        let class = element.classes().next().unwrap_or_default();
        Self(element.tag_name(), class.trim_end_matches(|c: char| c.is_ascii_digit()))
    }
}

/// Gives the amounts in tiles the role of another product's price.
pub fn set_aside(amounts: &mut [Shown], regions: &Regions) {
    if amounts.iter().all(|amount| amount.region != Region::Own) {
        return;
    }
    let tiles: Vec<_> = grids(amounts, regions, false).into_iter().flatten().collect();
    for amount in amounts.iter_mut().filter(|amount| amount.region == Region::Own) {
        let holds = |tile: &Element| tile.contains(amount.element) && !regions.holds_title(*tile);
        if amount.role != Role::Variant && tiles.iter().any(holds) {
            amount.region = Region::Tile;
            amount.role = Role::OtherProduct;
        }
    }
}

/// Whether what was taken for the page's title only names one tile among others like it.
pub fn title_is_in_a_tile(amounts: &[Shown], regions: &Regions) -> bool {
    let Some(title) = regions.title else { return false };
    let has_title_of_its_own = |tile: &Element| {
        let mut parts = tile.descendants().take(MAX_TILE_ELEMENTS);
        !tile.contains(title) && parts.any(|part| Shape::of(part) == Shape::of(title))
    };
    grids(amounts, regions, true).iter().any(|grid| grid.iter().any(has_title_of_its_own))
}

/// The sets of tiles that have the title in one of them, or those that have the page's own amounts.
fn grids<'d>(amounts: &[Shown<'d>], regions: &Regions, with_title: bool) -> Vec<Vec<Element<'d>>> {
    let mut repeats: BTreeMap<(usize, Shape, Shape), Vec<Element>> = BTreeMap::new();
    let mut wanted = Vec::new();
    for amount in amounts {
        let own_shape = Shape::of(amount.element);
        for holder in amount.element.ancestors().take(MAX_LEVELS) {
            let Some(parent) = holder.parent() else { break };
            let key = (parent.index, Shape::of(holder), own_shape);
            let members = repeats.entry(key).or_default();
            if members.last() != Some(&holder) {
                members.push(holder);
            }
            if amount.region == Region::Own && regions.holds_title(holder) == with_title {
                wanted.push((key.0, key.1));
            }
        }
    }
    wanted.sort_unstable();
    let has = |tile: &Element<'d>, test: &dyn Fn(Element) -> bool| {
        [*tile].into_iter().chain(tile.descendants().take(MAX_TILE_ELEMENTS)).any(test)
    };
    let leads_on = |part: Element| regions.links_elsewhere(part) || is_buy_button(part);
    let grids = repeats.into_iter().filter_map(|((parent, shape, _), mut members)| {
        if members.len() < 2 || wanted.binary_search(&(parent, shape)).is_err() {
            return None;
        }
        members.retain(|tile| has(tile, &leads_on));
        let is_pictured = |tile| {
            has(tile, &|part| part.tag() == Tag::Img)
                && has(tile, &|it| regions.links_elsewhere(it))
        };
        let texts_differ = members.iter().any(|it| it.visible_text() != members[0].visible_text());
        if !texts_differ || (members.len() == 2 && !members.iter().all(is_pictured)) {
            return None;
        }
        // A tile for a reduced product shows its price in another element.
        let siblings = members[0].parent()?.children();
        Some(siblings.filter(|it| Shape::of(*it) == shape && has(it, &leads_on)).collect())
    });
    grids.collect()
}
