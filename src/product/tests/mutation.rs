//! Seeded changes to a verified page. `benches/reader.rs` also makes them to saved pages.

use dom_query::{Document, Selection};
use fastrand::Rng;
use rust_decimal::Decimal;

use crate::product::Reading;

const SYLLABLES: [&str; 12] =
    ["zor", "vak", "plim", "thu", "gre", "wob", "nix", "qua", "jex", "fro", "ulm", "yst"];
const FAR_BYTES: usize = 3000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mutation {
    /// A lower amount with made-up words, in the price block.
    CheaperAmount,
    /// Made-up words and a number, in the price's phrase.
    NumberInPhrase,
    /// A grid of tiles in place of the product. The first has its name and price.
    Grid,
    /// Made-up words and amounts, far from the price block.
    FarAmounts,
}

impl Mutation {
    pub const ALL: [Self; 4] =
        [Self::CheaperAmount, Self::NumberInPhrase, Self::Grid, Self::FarAmounts];

    /// Whether `after` is what this change must make of the reading `before`.
    pub fn is_handled(self, before: &Reading, after: &Reading) -> bool {
        match self {
            Self::FarAmounts => (after.price, &after.currency) == (before.price, &before.currency),
            _ => after.price.is_none(),
        }
    }

    /// The changed page, or `None` if the reading does not lead to the price's element.
    pub fn apply(self, html: &str, reading: &Reading, rng: &mut Rng) -> Option<String> {
        let document = Document::from(html);
        let text = reading.fragment["price"][0]["text"].as_str()?.replace('\n', " ");
        let price = whole_price(document.try_select(reading.price_selector.as_ref()?)?, &text)?;
        let full = reading.price?;
        let amount = |percent: u32| written_like(&text, full * Decimal::new(percent.into(), 2));
        match self {
            Self::CheaperAmount => {
                let (label, amount) = (words(rng), amount(rng.u32(30..96)));
                let phrase = match rng.u8(..3) {
                    0 => format!("{label} {amount}"),
                    1 => format!("{label}: <b>{amount}</b>"),
                    _ => format!("{amount} {label}"),
                };
                let tag = if rng.bool() { "span" } else { "div" };
                put_beside(&price, &format!(" <{tag}>{phrase}</{tag}> "), rng);
            }
            Self::NumberInPhrase => {
                let (number, joint) = (rng.u8(2..60), if rng.bool() { " " } else { "-" });
                let phrase =
                    format!(" <small>{} {number}{joint}{}</small> ", words(rng), words(rng));
                if rng.bool() { price.append_html(phrase) } else { price.prepend_html(phrase) }
            }
            Self::Grid => {
                let names = [reading.name.clone()?]
                    .into_iter()
                    .chain((0..rng.u8(2..9)).map(|_| words(rng)));
                let tiles = names.enumerate().map(|(n, name)| {
                    let cost = if n == 0 { text.clone() } else { amount(100 + 7 * n as u32) };
                    format!(
                        "<div class=x1><a href=/item/{n}><img src=/{n}.jpg><h2>{name}</h2></a>\
                        <p class=price>{cost}</p><button>Add to cart</button></div>"
                    )
                });
                let grid: String = tiles.collect();
                // Shops repeat their product in bars and side boxes, so all of its column goes.
                let product = price.ancestors(None).iter().find(|it| it.is("body > *"));
                let product = product.filter(|it| it.select("h1").exists());
                let heading = if rng.bool() { "<h1>Our range</h1>" } else { "" };
                product
                    .unwrap_or(document.select("body"))
                    .set_html(format!("{heading}<div>{grid}</div>"));
            }
            Self::FarAmounts => {
                let filler: String =
                    (0..FAR_BYTES / 4).map(|_| format!("{} ", words(rng))).collect();
                let remark =
                    format!("<p>{} {} {}</p>", words(rng), amount(rng.u32(5..200)), words(rng));
                let body = document.select("body");
                body.append_html(format!("<p>{filler}</p>{remark}"));
                body.prepend_html(format!("{remark}<p>{filler}</p>"));
            }
        }
        Some(document.html().to_string())
    }
}

fn words(rng: &mut Rng) -> String {
    let count = rng.usize(1..4);
    let mut word = || (0..2).map(|_| SYLLABLES[rng.usize(..SYLLABLES.len())]).collect::<String>();
    (0..count).map(|_| word()).collect::<Vec<_>>().join(" ")
}

/// The smallest element that holds all of a price which is split into pieces.
fn whole_price<'d>(digits: Selection<'d>, text: &str) -> Option<Selection<'d>> {
    let bare = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '.' || c == ',', "");
    let holders = digits.ancestors(Some(4));
    [digits].into_iter().chain(holders.iter()).find(|it| bare(&it.text()).contains(&bare(text)))
}

fn put_beside(price: &Selection, html: &str, rng: &mut Rng) {
    let in_place = price.is("td, th, li, dd, h1");
    match (in_place, rng.bool()) {
        (true, true) => price.append_html(html),
        (true, false) => price.prepend_html(html),
        (false, true) => price.nodes()[0].after_html(html),
        (false, false) => price.nodes()[0].before_html(html),
    }
}

/// `amount` with the currency sign of the price `text`.
fn written_like(text: &str, amount: Decimal) -> String {
    let before = text.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    let after = text.rsplit(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    format!("{before}{:.2}{after}", amount)
}
