use super::{BUY, page};
use crate::product::Availability::{self, InStock, OutOfStock, PreOrder};

fn availability(content: &str, markup: &str) -> Option<Availability> {
    page(&format!("<h1>Tern Lantern</h1><p>$24.00</p>{content}"))
        .offers(&format!(r#"{{"price":24,"priceCurrency":"USD","availability":"{markup}"}}"#))
        .costs("24.00 USD")
        .availability
}

#[test]
fn markup_or_the_page_is_enough() {
    assert_eq!(availability("", "https://schema.org/OutOfStock"), Some(OutOfStock));
    assert_eq!(availability("<p>Availability: in stock</p>", ""), Some(InStock));
    assert_eq!(availability("<p>Nicht auf Lager</p>", ""), Some(OutOfStock));
    assert_eq!(availability("<button>Pre-order</button>", ""), Some(PreOrder));
    assert_eq!(availability(BUY, ""), Some(InStock));
    assert_eq!(availability("", ""), None);
}

#[test]
fn in_stock_needs_more_than_markup_where_nothing_can_be_bought() {
    assert_eq!(availability("", "InStock"), None);
    assert_eq!(availability("<p>In stock</p>", "InStock"), Some(InStock));
    assert_eq!(availability("<button name=add-to-cart>Zorvak</button>", "InStock"), Some(InStock));
    let form = |label| format!("<p>Soon in stock</p><input type=email><button>{label}</button>");
    assert_eq!(availability(&form("Zorvak"), "InStock"), None);
    assert_eq!(availability(&form("Notify me"), "InStock"), Some(OutOfStock));
    assert_eq!(availability(&format!("{BUY}{}", form("Notify me")), "InStock"), Some(InStock));
}

#[test]
fn a_sold_out_page_overrules_its_markup() {
    for content in [
        "<button disabled>Sold out</button>",
        "<p>Out of stock</p><a>Email me when it is back in stock</a>",
        "<p>0 in stock</p>",
        "<input type=submit value='Sold out' disabled>",
    ] {
        assert_eq!(availability(content, "InStock"), Some(OutOfStock), "{content}");
    }
}

#[test]
fn a_denial_of_stock_is_not_read_as_stock() {
    for notice in [
        "No longer in stock",
        "Nicht mehr auf Lager",
        "Ce produit n'est plus en stock",
        "Ikke på lager",
        "Ej i lager",
        "Ei varastossa",
        "Nincs raktáron",
    ] {
        assert_eq!(availability(&format!("<p>{notice}</p>"), ""), Some(OutOfStock), "{notice}");
    }
}

#[test]
fn a_contradiction_gives_no_answer() {
    assert_eq!(availability(&format!("<p>Sold out</p>{BUY}"), "InStock"), None);
    assert_eq!(availability(&format!("<p>In stock</p>{BUY}"), "OutOfStock"), None);
    assert_eq!(availability("<button disabled>Add to cart</button>", "InStock"), None);
}

#[test]
fn other_things_may_be_sold_out() {
    for content in [
        "<select><option>Red<option>Blue (sold out)</select>",
        "<div class=related><p>Sold out</p></div>",
        "<p hidden>Sold out</p>",
        "<p>Almost sold out</p>",
    ] {
        assert_eq!(availability(&format!("{content}{BUY}"), "InStock"), Some(InStock), "{content}");
    }
}

#[test]
fn availability_is_written_as_in_schema_org() {
    assert_eq!(InStock.to_string(), "InStock");
    assert_eq!(serde_json::to_value(OutOfStock).unwrap(), "OutOfStock");
}

#[test]
fn the_buy_button_is_found_after_any_number_of_others() {
    let menu = format!("<nav>{}</nav>", BUY.repeat(60));
    let body = format!("{menu}<main><h1>Tern Lantern</h1><p>$24.00</p>{BUY}</main>");
    assert_eq!(page(&body).costs("24.00 USD").availability, Some(InStock));
}
