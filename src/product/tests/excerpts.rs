//! The part of a page that a person is shown.

use super::{BUY, Page, page};
use crate::product::excerpt;

fn lines(page: &Page) -> Vec<String> {
    let shown = serde_json::to_value(page.with_source(|source| excerpt(source, &[]))).unwrap();
    let words = |line: &serde_json::Value| {
        let pieces = line["pieces"].as_array().unwrap().iter();
        pieces.map(|piece| piece["text"].as_str().unwrap()).collect()
    };
    shown["lines"].as_array().unwrap().iter().map(words).collect()
}

#[test]
fn it_has_the_title_the_price_and_the_button_however_far_apart_and_no_menu() {
    let (menu, filler) = ("<p>Lamps from $5</p>".repeat(50), "<p>Made of brass.</p>".repeat(50));
    let body =
        format!("<nav>{menu}</nav><h1>Tern Lantern</h1>{filler}<p>Now $24.00</p>{filler}{BUY}");
    let lines = lines(&page(&body));
    for wanted in ["Tern Lantern", "Now $24.00", "Add to basket"] {
        assert!(lines.iter().any(|line| line == wanted), "{lines:?}");
    }
    assert!(lines.len() <= 14 && lines.iter().all(|line| !line.contains("Lamps")), "{lines:?}");
}

#[test]
fn a_long_line_is_cut_around_its_amount_between_characters() {
    let words = "größe ".repeat(100);
    let lines = lines(&page(&format!("<h1>Tern Lantern</h1><p>{words}$24.00 {words}</p>")));
    assert!(lines[1].starts_with('…') && lines[1].contains("$24.00"), "{lines:?}");
    assert!(lines[1].len() < 200, "{lines:?}");
}

#[test]
fn an_amount_outside_the_products_part_is_offered_once_and_after_its_own() {
    let tiles = "<section class=related><p>$4.00</p><p>$4.00</p><p>$24.00</p></section>";
    let page = page(&format!("<h1>Tern Lantern</h1><p>$24.00</p>{BUY}{tiles}"));
    let others = page.with_source(|source| excerpt(source, &[])).others;
    assert_eq!(others.iter().map(|it| it.text.as_str()).collect::<Vec<_>>(), ["$4.00"]);
}
