//! The price block must be understood, in a language that the reader does not know.

use super::{BUY, page, product};

/// The page is handed over whether or not markup gives €24.00, with `words` in the detail.
#[track_caller]
fn is_doubted(content: &str, words: &str) {
    for page in [product(content), product(content).marked_up("24.00 EUR")] {
        let detail = page.conflicts();
        assert!(detail.contains(words), "{content}: {detail}");
    }
}

#[test]
fn another_amount_with_no_known_role_is_a_doubt() {
    for content in [
        "<p>€24.00</p><p>Zorvak €19.00</p>",
        "<p>€24.00</p><p>€19.00</p>",
        "<p>€19.00</p><p>€24.00</p>",
        "<p>€24.00</p><a href=/zorvak>Zorvak €19.00</a>",
        "<p>€24.00</p><p>Free delivery, zorvak €19.00</p>",
    ] {
        is_doubted(content, "€19.00");
    }
    is_doubted("<p>€30.00</p><p>€24.00</p>", "€30.00");
    is_doubted("<p>€24.00</p><hr><div>Zorvak: <b>19.00</b></div>", "19.00");
}

#[test]
fn a_number_in_the_prices_phrase_is_a_doubt() {
    for (content, words) in [
        ("<p>€24.00 zorvak 12-plim</p>", "zorvak 12-plim"),
        ("<p>Zorvak 3 plim €24.00</p>", "Zorvak 3 plim"),
        ("<p>€24.00</p><p>zorvak 12 plim</p>", "zorvak 12 plim"),
        ("<div><p>€24.00</p><p>Zorvak 12 plim</p></div>", "Zorvak 12 plim"),
        ("<p>€24.00 zorvak 24 plim</p>", "zorvak 24 plim"),
        ("<p>€24.00/zorvak</p>", "/zorvak"),
    ] {
        is_doubted(content, words);
    }
    for content in ["€24.00 inkl. 19 % MwSt.", "€24.00 -20%", "€24.00 (12 reviews)", "€24.00/each"]
    {
        product(&format!("<p>{content}</p>")).costs("24.00 EUR");
    }
}

#[test]
fn an_unknown_label_needs_markup_that_agrees() {
    for content in [
        "<p>Zorvak plim: €24.00</p>",
        "<div><a href=/p/skua>Skua Lantern</a><p>€24.00</p></div>",
        "<p class=price>€24.00 zorvak</p>",
        "<p>Zorvak plim thu</p><p class=price>€24.00</p>",
        "<p class=price>€24.00</p><p>Zorvak plim</p>",
        "<table><tr><th>Zorvak<th>Stock<tr><td class=price>€24.00<td>Yes</table>",
    ] {
        product(content).conflicts();
        product(content).marked_up("24.00 EUR").costs("24.00 EUR");
    }
}

#[test]
fn a_known_condition_is_always_a_doubt() {
    for content in [
        "<p>€24.00 after cashback</p>",
        "<p>€24.00 with 24-month contract</p>",
        "<p>€24.00 (on a new contract)</p>",
        "<p>€24.00</p><p>Price after cashback</p>",
        "<p>Member price</p><p>€24.00</p>",
        "<p>€24.00 deposit</p>",
        "<p>€24.00*</p><button>Add to cart</button><footer>*Price after €5 cashback.</footer>",
        "<p>€24.00</p><button>Add to cart</button><p>This is a deposit. The rest is €90.</p>",
        "<p>€24.00</p><div><h3>Size</h3><p>Colour</p><p>€39.99 a month</p></div>",
        "<p><img alt='Members price'>€24.00</p>",
        "<p>€24.00</p><p>In stock</p><label><input type=radio checked>Subscribe</label>",
        "<p>€24.00 after €10 cashback</p>",
        "<p>€24.00*</p><p>* Includes €10 trade-in</p>",
        "<p>€24.00</p><p>+ €20.00 a month</p>",
        "<p>€24.00</p><p>With a 24-month plan</p>",
        "<p>€24.00</p><button>Pay deposit</button>",
        "<p>€24.00</p><button>Add to cart</button><p>See the price in your cart</p>",
        "<p>€24.00</p><p>Deposit only, the rest on delivery</p>",
        "<p>€24.00</p><p>Add to cart to see our lower price.</p>",
        "<p>€24.00</p><p>This offer has expired</p>",
        "<p>Replaced by the Skua Lantern</p><p>€24.00</p>",
        "<div><input type=radio checked> Subscribe<p>€24.00</div><div><input type=radio> Once</div>",
    ] {
        is_doubted(content, "€24.00");
    }
}

#[test]
fn one_of_several_ways_to_buy_needs_markup() {
    let ways = product(
        "<div><input type=radio checked><p>€24.00</p></div><div><input type=radio>Size</div>",
    );
    ways.conflicts();
    ways.marked_up("24.00 EUR").costs("24.00 EUR");
}

#[test]
fn a_class_name_alone_makes_no_former_price() {
    let named = "<p class=old-price>€30.00</p><p>€24.00</p>";
    product(named).conflicts();
    product("<p class=old-price>€24.00</p>").conflicts();
    product(named).marked_up("24.00 EUR").costs("24.00 EUR");
    product(&format!("{named}<p>-20%</p>")).costs("24.00 EUR");
    product(&format!("{named}<p>-35%</p>")).conflicts();
    is_doubted("<p class=old-price>€30.00</p><p>Zorvak: €24.00</p>", "€30.00");
    is_doubted("<p class=old-price>Zorvak €30.00</p><p>€24.00</p>", "€30.00");
}

#[test]
fn the_pages_own_style_sheet_may_strike_a_price() {
    let prices = product("<div class=box><p class=a>€30.00</p><p>€24.00</p></div>");
    let styled = |rule: &str| {
        let filler = ".x{color:red}".repeat(2000);
        prices
            .clone()
            .head(&format!("<style>{filler}{rule}{{text-decoration:line-through}}</style>"))
    };
    styled(".box > p.a").costs("24.00 EUR");
    styled(".sale .a").conflicts();
    styled(".a:hover").conflicts();
}

#[test]
fn a_price_below_the_ordinary_one_has_a_condition() {
    is_doubted("<p>Regular price €30.00</p><p>€24.00</p>", "€30.00");
    is_doubted("<p>Regular price <s>€30.00</s></p><p>Zorvak: €24.00</p>", "€30.00");
    product("<p>Regular price €30.00</p><p>Sale price €24.00</p>").costs("24.00 EUR");
}

#[test]
fn a_price_only_before_vat_goes_to_a_person() {
    for content in [
        "<p>€24.00 ex VAT</p>",
        "<p>24,00 € (alv 0 %)</p>",
        "<p>24,00 €</p><p>zzgl. MwSt., zzgl. 4,95 € Versand</p>",
        "<p>€24.00*</p><p>* zzgl. MwSt.</p>",
        "<p>€24.00</p><nav>All prices exclude VAT.</nav>",
    ] {
        is_doubted(content, "before tax");
    }
    product("<p>€24.00 incl. VAT</p><nav>Trade prices exclude VAT.</nav>").costs("24.00 EUR");
    product("<p>$24.00 excl. tax</p>").costs("24.00 USD");
    product("<p>$24.00 ex VAT</p>").conflicts();
}

#[test]
fn amounts_outside_the_block_are_no_rivals_of_markup() {
    let beyond = format!("<h1>Tern Lantern</h1><p>€24.00</p>{BUY}<p class=price>Zorvak €19.00</p>");
    page(&beyond).marked_up("24.00 EUR").costs("24.00 EUR");
    page(&beyond).conflicts();
    for content in ["<p>3 zorvak €8.00</p>", "<p>€2.00/zorvak</p>", "<p>Versandart</p><p>€4.95</p>"]
    {
        product(&format!("<p>€24.00</p>{content}")).marked_up("24.00 EUR").costs("24.00 EUR");
    }
}

#[test]
fn a_page_laid_out_with_tables_is_read() {
    let cart = "<form action=/cart/add><input type=image src=/b.gif></form>";
    page(&format!(
        "<table><tr><td><b>Tern Lantern</b><tr><td><table><tr><th>List price<th>Our price\
        <tr><td>€30.00<td>€24.00</table>{cart}</table>"
    ))
    .costs("24.00 EUR");
}

#[test]
fn streamed_react_content_takes_its_place() {
    let streamed = |script: &str| {
        page(&format!(
            r#"<main><h1>Tern Lantern</h1><!--$?--><template id="B:0"></template><p>€0.01</p><!--/$-->
            {BUY}</main><footer>Zorvak</footer>
            <div hidden id="S:0"><div><template id="P:1"></template></div></div>
            <div hidden id="S:1"><p>€24.00</p></div><script>{script}</script>"#
        ))
        .marked_up("24.00 EUR")
    };
    streamed(r#"$RS("S:1","P:1");$RC("B:0","S:0")"#).costs("24.00 EUR");
    streamed("").conflicts();
}
