//! Where large marketplaces, which publish little or no markup, put things.

use super::Role;
use super::dom::{Dom, Element};

/// Each place is a path of `#id` and `.class` steps, from an ancestor to a descendant.
struct Layout {
    title: &'static str,
    /// Only these hold the product's price. The first that is on the page outranks the others.
    prices: &'static [&'static str],
    /// Where an auction that has no fixed price shows its standing bid.
    bids: &'static [&'static str],
    stock: &'static [&'static str],
    seller: &'static [&'static str],
    /// An input whose value identifies the product. A page without it only resembles the layout.
    sku: Option<&'static str>,
}

const AMAZON_PRICES: &[&str] = &[
    "#priceblock_dealprice",
    "#priceblock_saleprice",
    "#priceblock_ourprice",
    "#priceblock_pospromoprice",
    "#corePriceDisplay_desktop_feature_div .priceToPay",
    "#corePrice_desktop .apexPriceToPay",
    "#corePrice_feature_div .a-price",
    "#price_inside_buybox",
    "#newBuyBoxPrice",
    "#buyNewSection .offer-price",
    "#buybox #price",
];

const LAYOUTS: [Layout; 3] = [
    // Amazon.
    Layout {
        title: "#productTitle",
        prices: AMAZON_PRICES,
        bids: &[],
        stock: &["#outOfStock", "#availability"],
        seller: &["#sellerProfileTriggerId"],
        sku: Some("#ASIN"),
    },
    // eBay, today and until 2022.
    Layout {
        title: ".x-item-title__mainTitle",
        prices: &[".x-bin-price .x-price-primary"],
        bids: &[".x-bid-price .x-price-primary"],
        stock: &[".x-quantity__availability"],
        seller: &[".x-sellercard-atf__info__about-seller .ux-textspans--BOLD"],
        sku: None,
    },
    Layout {
        title: "#CenterPanelInternal #itemTitle",
        prices: &["#mm-saleDscPrc", "#prcIsum"],
        bids: &["#prcIsum_bidPrice"],
        stock: &["#qtySubTxt"],
        seller: &["#RightSummaryPanel .mbg-nw"],
        sku: None,
    },
];

/// A known layout's parts, on one page.
pub struct LayoutParts<'d> {
    pub title: Element<'d>,
    /// The element that holds the price, and what kind of price it holds.
    pub price: Option<(Element<'d>, Role)>,
    pub stock: Option<Element<'d>>,
    pub sku: Option<String>,
    pub seller: Option<String>,
}

pub fn recognise<'d>(dom: &'d Dom) -> Option<LayoutParts<'d>> {
    let shown = |path| find(dom, path).find(|element| !element.visible_text().is_empty());
    LAYOUTS.iter().find_map(|layout| {
        let title = shown(layout.title)?;
        let sku = match layout.sku {
            Some(path) => Some(find(dom, path).next()?.attribute("value")?.into_owned()),
            None => None,
        };
        let first = |paths: &[&'static str]| paths.iter().copied().find_map(shown);
        let price = first(layout.prices).map(|place| (place, Role::Current));
        let price = price.or_else(|| first(layout.bids).map(|place| (place, Role::Bid)));
        let seller = first(layout.seller).map(Element::content);
        Some(LayoutParts { title, price, stock: first(layout.stock), sku, seller })
    })
}

fn find<'d>(dom: &'d Dom, path: &'static str) -> impl Iterator<Item = Element<'d>> {
    let (outer, inner) = path.split_once(' ').map_or((path, None), |(a, b)| (a, Some(b)));
    find_within(dom.root(), outer).filter_map(move |element| {
        inner.map_or(Some(element), |inner| find_within(element, inner).next())
    })
}

fn find_within<'d>(holder: Element<'d>, step: &str) -> impl Iterator<Item = Element<'d>> {
    let by_id = step.strip_prefix('#').map(|id| holder.descendants_with_id(id));
    let by_class = step.strip_prefix('.').map(|class| holder.descendants_of_class(class));
    by_id.into_iter().flatten().chain(by_class.into_iter().flatten())
}
