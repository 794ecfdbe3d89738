use url::Url;

use super::{page, product};
use crate::product::{Selectors, read};
use crate::{html, money};

const SPLINTERS: &str = "<|>|</|\"|'|&|&#|&#x110000;|&euro|=|{|}|[|]|\\|/*|<!--|\n| |\
    \u{a0}|€|$|£|円|İ|é|\u{200f}|٣|.|,|-|–|%|,-|0|99|000|\
    79228162514264337593543950335|1e999|<sup>|</p>|<div>|<h1>|</h1>|<s>|<svg>|<select>|<td>|\
    <script>|<a href=/x>| from | kr|USD";

fn mutate(text: &str, random: &mut fastrand::Rng) -> String {
    let splinters: Vec<&str> = SPLINTERS.split('|').collect();
    let mut text = text.to_owned();
    for _ in 0..random.usize(1..12) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(start + random.usize(..4));
        text.replace_range(start..end, splinters[random.usize(..splinters.len())]);
    }
    text
}

#[test]
fn mutated_pages_keep_the_readings_promise() {
    let content = "<style>.a{display:none}</style><s>$1,030.00</s>\
    <p class=price>$24<sup>99</sup> inc VAT</p>\
    <p>2,50 € / kg – 3€99</p><p>In stock</p><select><option>Small $24.99</select>\
    <div itemscope itemtype=Offer><b itemprop=price>24.99</b></div>";
    let selectors =
        [Selectors::default(), Selectors { price: Some(".price".into()), ..Selectors::default() }];
    let url = Url::parse("https://shop.example/p/lantern?variant=1").unwrap();
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let html = product(&mutate(content, &mut random)).marked_up("24.99 USD").html();
        let html = if random.bool() { mutate(&html, &mut random) } else { html };
        let outcome =
            std::panic::catch_unwind(|| read(&html, &url, &selectors[usize::from(seed % 8 == 0)]));
        let reading = outcome.unwrap_or_else(|_| panic!("seed {seed}: {html}"));
        assert_eq!(reading.price.is_some(), reading.doubt.is_none(), "seed {seed}");
        assert_eq!(reading.currency.is_some(), reading.doubt.is_none(), "seed {seed}");
    }
}

#[test]
fn mutated_amounts_and_bytes_cause_no_panic() {
    for seed in 0..20_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let text =
            mutate(["US $1,299.00", "19€99", "1 299,- kr", ""][random.usize(..4)], &mut random);
        let mut bytes = format!("<meta charset={text}>").into_bytes();
        bytes.push(random.u8(..));
        let outcome = std::panic::catch_unwind(|| {
            (money::read(&text), money::read_with_separator(&text, ','), html::decode(&bytes, None))
        });
        assert!(outcome.is_ok(), "seed {seed}: {text}");
    }
}

#[test]
fn deep_nesting_is_refused() {
    assert!(page(&"<div>".repeat(1_000_000)).conflicts().contains("512"));
    product(&format!("{}$24.00", "<div>".repeat(500))).costs("24.00 USD");
    for opening in ["[", "{a:", "['\\']',", "[/*]*/"] {
        product("$24.00").json_ld(&format!("{}]", opening.repeat(50_000))).costs("24.00 USD");
    }
}

#[test]
fn long_pages_are_read_within_seconds() {
    for piece in [
        "<p>$1.00",
        "1",
        "$1 ",
        "<b>1</b>",
        "<li><a href=/x>Wick</a>",
        "&",
        "<i itemprop=price>1</i>",
        "<option>1",
    ] {
        let started = std::time::Instant::now();
        product(&piece.repeat(30_000)).read();
        assert!(started.elapsed().as_secs() < 20, "{piece}");
    }
}
