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
    page("<h1>Tern Lantern</h1><p>We once paid $24.00 for one.</p>").conflicts();
}

#[test]
fn a_grid_is_known_by_its_structure() {
    let story = "<p>Blown glass and a brass cap.</p>".repeat(20);
    let tile = |name: &str, n| {
        format!("<div><h2>{name}</h2>{story}<b>$2{n}.00</b><a href=/p/{n}>More</a>{BUY}</div>")
    };
    let grid = [tile("Tern Lantern", 4), tile("Skua Lamp", 5), tile("Auk Torch", 6)].concat();
    page(&grid).doubted(NotAProduct);
    page(&grid).marked_up("24.00 USD").doubted(NotAProduct);
    assert_eq!(page(&format!("<h1>Lamps</h1>{grid}")).titled("Lamps").read().price, None);
}

#[test]
fn markup_can_show_a_list() {
    let lantern = product("<p>$24.00</p>");
    let item = |n| format!(r#"{{"@type":"Product","name":"Wick {n}","offers":{{"price":2{n}}}}}"#);
    let items = [4, 5, 6].map(item).join(",");
    let tags = [4, 5, 6].map(|n| format!("<meta property=product:price:amount content=2{n}.00>"));
    lantern.clone().json_ld(&format!("[{items}]")).doubted(NotAProduct);
    lantern.clone().json_ld(&format!(r#"{{"itemListElement":[{items}]}}"#)).doubted(NotAProduct);
    lantern.clone().head(&tags.concat()).doubted(NotAProduct);
    lantern.json_ld(&format!("[{items}]")).marked_up("24.00 USD").costs("24.00 USD");
}

#[test]
fn an_article_is_no_product_unless_it_has_a_cart() {
    let review =
        page("<h1>Tern Lantern</h1><p>$24.00</p><a class=btn href=//shop.test>Buy now</a>");
    let posting = r#"{"@type":"BlogPosting"}"#;
    review.clone().head("<meta property=og:type content=article>").doubted(NotAProduct);
    review.json_ld(posting).marked_up("24.00 USD").doubted(NotAProduct);
    product("<p>$24.00</p>").json_ld(posting).costs("24.00 USD");
}
