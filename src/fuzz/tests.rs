use fastrand::Rng;

use super::{TARGETS, Target, claims};
use crate::html;

const SEEDS: u64 = 600;

// Fragments of syntax, which random bytes would rarely hit. A `~` separates them.
const EXPRESSION: &str = "page~item.cell~page.json~.tags~.price~spare~null~true~0~1~-1~2.5~1e308~7u~\
    9223372036854775807~''~'é'~'~\"~\\~b'x'~(~)~(~)~[~]~{~}~{{~}}~,~.~?~:~!~-~+~*~/~%~==~<~&&~||~in~\
    has(~decimal(~money(~round(~int(~min(~timestamp(~duration(~landing(~.substring(~.map(n,~n~☕~\n";
const TABLE: &str = "\"~,~;~\t~\n~\r~ ~é~url~http://a/~#~[~{~]~}~:~1~\\~sep=~\u{FEFF}";
const PAGE: &str = "<~>~</~\"~'~&~&#~&#x110000;~&euro~=~{~}~[~]~\\~/*~<!--~\n~ ~\u{a0}~€~$~£~円~İ~é~\
    \u{200f}~٣~.~,~-~–~%~,-~0~99~000~79228162514264337593543950335~1e999~<sup>~</p>~<div>~<h1>~\
    </h1>~<s>~<svg>~<select>~<td>~<script>~<a href=/x>~ from ~ kr~USD";

/// A few cuts, changed bytes and pieces of other samples.
fn mutation(samples: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let mut bytes = random.choice(samples).unwrap().clone();
    for _ in 0..random.usize(1..4) {
        let (start, other) = (random.usize(..=bytes.len()), random.choice(samples).unwrap());
        let (end, from) =
            (bytes.len().min(start + random.usize(..12)), random.usize(..other.len()));
        let piece = match random.u8(..4) {
            0 => Vec::new(),
            1 => (start..end).map(|_| random.u8(..)).collect(),
            2 => bytes[start..end].repeat(random.usize(2..20)),
            _ => other[from..].iter().copied().take(random.usize(1..24)).collect(),
        };
        bytes.splice(start..end, piece);
    }
    bytes
}

/// Fewer than `limit` fragments in a row.
fn junk(fragments: &str, limit: usize, random: &mut Rng) -> String {
    let fragments: Vec<&str> = fragments.split('~').collect();
    (0..random.usize(1..limit)).map(|_| *random.choice(&fragments).unwrap()).collect()
}

/// The text with fragments of a page in place of a few of its characters.
fn spliced(text: &str, random: &mut Rng) -> String {
    let mut text = text.to_owned();
    for _ in 0..random.usize(1..12) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(start + random.usize(..4));
        text.replace_range(start..end, &junk(PAGE, 2, random));
    }
    text
}

/// Checks one input for each seed, and counts those that the parser accepted.
fn count_accepted<T: AsRef<[u8]>>(
    name: &str,
    seeds: u64,
    check: fn(&[u8]) -> bool,
    input: impl Fn(&mut Rng) -> T,
) -> u64 {
    let accepted = (0..seeds).filter(|&seed| {
        let input = input(&mut Rng::with_seed(seed));
        let bytes = input.as_ref();
        std::panic::catch_unwind(|| check(bytes))
            .unwrap_or_else(|_| panic!("{name}, seed {seed}: {}", bytes.escape_ascii()))
    });
    accepted.count() as u64
}

#[test]
fn every_parser_keeps_its_claims_on_damaged_samples() {
    for Target { name, check, samples } in TARGETS {
        let samples = samples();
        let accepted = count_accepted(name, SEEDS, check, |random| mutation(&samples, random));
        assert!(0 < accepted && accepted < SEEDS, "{name} accepted {accepted}");
    }
}

#[test]
fn expressions_and_tables_keep_their_claims_on_junk() {
    let expression = |random: &mut Rng| junk(EXPRESSION, 8, random);
    let evaluated = count_accepted("expressions", 30_000, claims::expression, expression);
    assert!(evaluated > 500, "only {evaluated} were expressions");
    count_accepted("tables", 1500, claims::table, |random| junk(TABLE, 33, random));
}

#[test]
fn pages_keep_their_claims_with_stray_markup() {
    let content = "<style>.a{display:none}</style><s>$1,030.00</s>\
        <p class=price>$24<sup>99</sup> inc VAT</p>\
        <p>2,50 € / kg – 3€99</p><p>In stock</p><select><option>Small $24.99</select>\
        <div itemscope itemtype=Offer><b itemprop=price>24.99</b></div>";
    let markup =
        r#"{"@type":"Product","name":"Kettle","offers":{"price":"24.99","priceCurrency":"USD"}}"#;
    count_accepted("pages", 3000, claims::product, |random| {
        let page = format!(
            "<!doctype html><html lang=en-US><head><title>Kettle | Harbour Goods</title>\
            <script type='application/ld+json'>{markup}</script></head>\
            <body><main><h1>Kettle</h1>{}<button>Add to basket</button></main></body></html>",
            spliced(content, random)
        );
        if random.bool() { spliced(&page, random) } else { page }
    });
}

#[test]
fn amounts_and_charsets_keep_their_claims_with_stray_markup() {
    let amount = |random: &mut Rng| {
        spliced(["US $1,299.00", "19€99", "1 299,- kr", ""][random.usize(..4)], random)
    };
    count_accepted("amounts", 20_000, claims::money, amount);
    let decodes = |bytes: &[u8]| html::decode(bytes, None).malformed.is_none();
    count_accepted("charsets", 20_000, decodes, |random| {
        [b"<meta charset=", amount(random).as_bytes(), b">", &[random.u8(..)]].concat()
    });
}
