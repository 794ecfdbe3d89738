use super::{BUY, page, product};
use crate::product::DoubtKind::{Blocked, Gone, NoPrice, NotAProduct};

fn tiles() -> String {
    let tile = |n| {
        format!(
            "<div class=card><a href=/p/{n}>Lamp no. {n}</a><p class=price>${n}.00</p>{BUY}</div>"
        )
    };
    (11..15).map(tile).collect()
}

#[test]
fn a_soft_404_is_gone() {
    page(&format!("<h1>Page not found</h1>{}", tiles())).titled("Harbour Goods").doubted(Gone);
    page(&format!("<h1>Sorry, we can't find that</h1><div><h3>Wick</h3><p>$9.00</p>{BUY}</div>"))
        .doubted(Gone);
    page("<h1>404</h1>").doubted(Gone);
    page("<h1>Seite nicht gefunden</h1>").marked_up("24.00 USD").doubted(Gone);
}

#[test]
fn a_product_may_be_named_like_an_error() {
    page(&format!("<h1>404 Not Found Mug</h1><p>$24.00</p>{BUY}"))
        .titled("404 Not Found Mug")
        .costs("24.00 USD");
}

#[test]
fn bot_checks_logins_and_consent_forms_are_blocked() {
    page("<p>One moment</p>").titled("Just a moment...").doubted(Blocked);
    page("<p>Please confirm that you are human.</p>").doubted(Blocked);
    page("<h1>Sign in</h1><input type=password>").doubted(Blocked);
    page("<h1>Before you continue</h1><button>Accept all</button>").doubted(Blocked);
}

#[test]
fn a_banner_or_a_login_box_blocks_nothing() {
    product("<div class=cookie-bar><h2>We use cookies</h2></div><p>$24.00</p>").costs("24.00 USD");
    product("<p>Sign in</p><input type=password>").doubted(NoPrice);
}

#[test]
fn an_empty_page_has_no_price() {
    page("<div id=app></div><noscript>Enable JavaScript</noscript><p>We use cookies.</p>")
        .doubted(NoPrice);
}

#[test]
fn lists_and_home_pages_are_no_products() {
    page(&format!("<h1>Lamps</h1>{}", tiles())).titled("Lamps").doubted(NotAProduct);
    page(&format!("<h1>Lamps</h1><p>Under $50</p><p>Sort by</p>{}", tiles())).doubted(NotAProduct);
    page("<h1>Lamps</h1><p>$9.00</p>")
        .json_ld(r#"{"@type":"CollectionPage"}"#)
        .doubted(NotAProduct);
    page(&format!("<p>Welcome</p>{}", tiles())).at("https://shop.example/").doubted(NotAProduct);
}

#[test]
fn a_product_with_neighbours_is_no_list() {
    product(&format!("<p>$24.00</p>{}", tiles())).costs("24.00 USD");
    product(&tiles()).doubted(NoPrice);
}

#[test]
fn an_article_sells_nothing() {
    page("<h1>Tern Lantern</h1><p>We once paid $24.00 for one.</p>").doubted(NoPrice);
}
