use super::{BUY, page, product};
use crate::product::DoubtKind::NoPrice;
use crate::product::Role;

#[test]
fn one_price_by_the_title_is_enough() {
    for content in [
        "<p>$24.00</p>",
        "<p>Price: $24.00</p>",
        "<p>Only $24.00 + shipping</p>",
        "<p>$24.00 each</p>",
        "<p><b>$24.00</b> Delivery in two days</p>",
        "<p>Save 20% $24.00</p>",
        "<table><tr><td>Price<td>$24.00<tr><td>Shipping<td>$5.00</table>",
        "<P CLASS=price>&#36;24.00&nbsp;USD",
    ] {
        product(content).costs("24.00 USD");
    }
}

#[test]
fn a_price_in_text_alone_needs_proof_of_a_product_page() {
    let bare = |rest: &str| page(&format!("<h1>Tern Lantern</h1><p>$24.00</p>{rest}"));
    assert!(bare("").conflicts().contains("no way to buy"));
    bare("<button>Zorvak</button>").conflicts();
    bare("<button class=add-to-cart>Zorvak</button>").costs("24.00 USD");
    bare("").head("<meta property=og:type content=product>").costs("24.00 USD");
}

#[test]
fn former_prices_are_set_aside() {
    for content in [
        "<del>$30.00</del> <ins>$24.00</ins>",
        "<p>Was $30.00 Now $24.00</p>",
        "<p>$24.00 RRP $30.00</p>",
        "<p style='text-decoration: line-through'>$30.00</p><p>$24.00</p>",
        "<style>.a{text-decoration:line-through}</style><p class=a>$30.00</p><p>$24.00</p>",
        "<dl><dt>Regular price<dd>$30.00<dt>Sale price<dd>$24.00</dl>",
        "<p>$24.00</p><p>Lowest price in 30 days: $22.00</p>",
        "<p>was 30.00</p><p>$24.00</p>",
    ] {
        product(content).costs("24.00 USD");
    }
}

#[test]
fn a_regular_price_with_no_sale_is_the_price() {
    product("<p class=regular-price>Regular price $24.00</p>").costs("24.00 USD");
}

#[test]
fn savings_fees_and_thresholds_are_set_aside() {
    for content in [
        "<p>Free shipping on orders over $50</p><p>$24.00</p>",
        "<p>Save $6.00</p><p>$24.00</p>",
        "<p>$6 off</p><p>$24.00</p>",
        "<p>$24.00 Shipping $5.00</p>",
        "<p>-$6.00</p><p>$24.00</p>",
        "<p>$24.00 + $4.95 shipping</p>",
        "<p>$24.00</p><p>Spend $40 more for a gift</p>",
        "<p>$24.00</p><p>Two-year warranty: $3.00</p>",
        "<p>$24.00</p><label><input type=checkbox> Engraving $5.00</label>",
        "<button>Courier $7.95</button><p>$24.00</p>",
    ] {
        product(content).costs("24.00 USD");
    }
}

#[test]
fn instalments_are_set_aside() {
    for content in [
        "<p class=price>$2.00/mo</p><p>or $24.00</p>",
        "<p>$24.00</p><p>or 4 interest-free payments of $6.00</p>",
        "<p>12 x $2.00</p><p>$24.00</p>",
        "<p class=price>$2.00</p><p>per month</p><p>Cash price $24.00</p>",
    ] {
        product(content).costs("24.00 USD");
    }
    product("<p class=price>$2.00</p><p>a month for a year</p>").conflicts();
}

#[test]
fn unit_prices_are_set_aside() {
    for content in [
        "<p>$4.80 / 100 ml</p><p>$24.00</p>",
        "<p>$24.00 ($2.00 per oz)</p>",
        "<p>Unit price: $2.00</p><p>$24.00</p>",
    ] {
        product(content).costs("24.00 USD");
    }
}

#[test]
fn goods_sold_by_the_metre_need_markup() {
    let cloth = product("<p>$24.00 per metre</p>");
    cloth.conflicts();
    cloth.marked_up("24.00 USD").costs("24.00 USD");
}

#[test]
fn conditional_prices_are_set_aside() {
    for content in [
        "<p>Member price $19.00</p><p>Regular price $24.00</p>",
        "<p>Members: $19.00</p><p>Non-members: $24.00</p>",
        "<p>$19.00 with code LAMP</p><p>$24.00</p>",
        "<p>$19.00 Clubcard price</p><p>$24.00</p>",
        "<p>$24.00</p><p>2 for $40.00</p>",
        "<p>Subscribe and pay $20.00</p><p>One-time purchase $24.00</p>",
        "<p>$24.00</p><p>Used: $11.00</p>",
    ] {
        product(content).costs("24.00 USD");
    }
}

#[test]
fn ranges_go_to_a_person() {
    for content in [
        "<p>From $24.00</p>",
        "<p>From</p><p>$24.00</p>",
        "<p>$24.00 – $48.00</p>",
        "<p>$24.00-$48.00</p>",
        "<p>24–48 €</p>",
        "<p>$24 to $48</p>",
    ] {
        product(content).conflicts();
        product(content).marked_up("24.00 USD").conflicts();
    }
}

#[test]
fn a_qualifier_on_a_line_of_its_own_labels_the_price() {
    let above = ["From", "As low as"];
    let either_side = [
        "Starting from",
        "Starting price",
        "Prices start at",
        "À partir de",
        "Bereits ab",
        "Per month",
        "Monthly payment",
        "With coupon",
    ];
    let above = above.iter().chain(&either_side).map(|line| format!("<p>{line}</p><p>$24.00</p>"));
    let below = either_side.iter().map(|line| format!("<p>$24.00</p><p>{line}</p>"));
    for content in above.chain(below) {
        product(&content).marked_up("24.00 USD").conflicts();
    }
    for remark in ["Free shipping", "In stock", "Made from oak"] {
        let content = format!("<p>{remark}</p><p>$24.00</p><p>{remark}</p>");
        product(&content).marked_up("24.00 USD").costs("24.00 USD");
    }
}

#[test]
fn from_near_a_price_labels_it_unless_it_introduces_something_else() {
    for content in [
        "<p>$24.00 <small>starting price</small></p>",
        "<p>$24.00 Starting from, incl. tax</p>",
        "<p>$24.00</p><p>incl. tax</p><p>Starting from</p>",
        "<p>Starting from, incl. tax</p><p>$24.00</p>",
        "<p>Starting from</p><p>incl. tax</p><p>$24.00</p>",
    ] {
        product(content).marked_up("24.00 USD").conflicts();
    }
    for content in [
        "<p>$24.00 <small>from</small></p>",
        "<div><p>$24.00</p><p>From</p></div>",
        "<p>$24.00</p><p>incl. VAT</p><p>per month</p>",
    ] {
        product(content).marked_up("24.00 USD").conflicts();
    }
    for below in ["<p>From</p><p>Portugal</p>", "<p>Up to</p><p>3 colours</p>"] {
        product(&format!("<p>$24.00</p>{below}")).marked_up("24.00 USD").costs("24.00 USD");
    }
}

/// Ways to lay out a caption that comes after a price.
pub(super) const CAPTION_AFTER: [&str; 12] = [
    "<p>£24.00 CAPTION</p>",
    "<p>£24.00</p><p>CAPTION</p>",
    "<p>£24.00 inc. VAT CAPTION</p>",
    "<p>£24.00 (VAT included) CAPTION</p>",
    "<p>£24.00 <small>incl. 20% VAT</small> <span>CAPTION</span></p>",
    "<p>£24.00</p><p>Incl. VAT</p><p>CAPTION</p>",
    "<p>£24.00 <del>£30.00</del> CAPTION</p>",
    "<p>£24.00 <del>£30.00</del> inc. VAT CAPTION</p>",
    "<p>£24.00, was £30.00 CAPTION</p>",
    "<p>£24.00 <span class=old-price>£30.00</span> CAPTION</p>",
    "<p>£24.00</p><p><del>£30.00</del></p><p>CAPTION</p>",
    "<p><del>£30.00</del> £24.00 inc. VAT CAPTION</p>",
];

#[test]
fn a_caption_labels_the_price_past_a_note_on_tax_or_a_former_price() {
    let before = [
        "<p>CAPTION £24.00</p>",
        "<p>CAPTION inc. VAT £24.00</p>",
        "<p>CAPTION (inc. VAT): £24.00</p>",
        "<p>CAPTION</p><p>Incl. VAT</p><p>£24.00</p>",
        "<p>CAPTION <del>£30.00</del> <ins>£24.00</ins></p>",
        "<p>CAPTION <del>£30.00</del> now £24.00</p>",
        "<p>CAPTION</p><p><del>£30.00</del></p><p>£24.00</p>",
    ];
    let ranges = ["From", "Starting from", "Prices from", "As low as"];
    let rates = ["per month", "/mo", "Billed monthly", "every month", "per user / month"];
    let after: Vec<_> = [&ranges[..], &rates, &["and up", "onwards"]].concat();
    let mut verified = Vec::new();
    for (layouts, captions) in [(&before[..], &ranges[..]), (&CAPTION_AFTER, &after)] {
        for layout in layouts {
            let page = |words| product(&layout.replace("CAPTION", words)).marked_up("24.00 GBP");
            page("").costs("24.00 GBP");
            let pages = captions.iter().map(|caption| page(caption));
            verified.extend(pages.filter(|it| it.read().price.is_some()).map(|it| it.body));
        }
    }
    assert!(verified.is_empty(), "{verified:#?}");
}

#[test]
fn a_price_does_not_take_the_caption_of_another_amount() {
    for content in [
        "<p>Reduced from <del>£30.00</del> £24.00</p>",
        "<p>£24.00 inc. VAT</p><p><del>£3.00</del> £2.00 per month</p>",
        "<p>£24.00</p><p><del>£60.00 per kg</del> £48.00 per kg</p>",
        "<p><del>£30.00</del> <del>£60.00/kg</del></p><p>£24.00 £48.00/kg</p>",
        "<p>£24.00 inc. VAT</p><p>Ships from Wales</p>",
    ] {
        let reading = product(content).marked_up("24.00 GBP").costs("24.00 GBP");
        assert_ne!(reading.details.unit_price, reading.price, "{content}");
    }
}

#[test]
fn split_prices_are_put_together() {
    for content in [
        "<p>$24<sup>99</sup></p>",
        "<p><sup>$</sup><b>24</b> <sup>99</sup></p>",
        "<p><span>$</span><span>24</span><span>.</span><span>99</span></p>",
        "<p>$24<sup>.99</sup></p>",
        "<div><div>$</div><div>24</div><div class=cents>99</div></div>",
        "<p><span class=sr-only>$24.99</span><span aria-hidden=true>$24<i>99</i></span></p>",
        "<p>$<!-- -->24<!-- -->.99<sup>1</sup></p>",
        "<p>$24<sup aria-hidden=true>99</sup></p>",
        "<div><div>$24</div><div class=priceCents>99</div></div>",
        "<div><div>$24</div><div class=eurocents>99</div></div>",
        "<p>$٢٤<sup>٩٩</sup></p>",
        "<p>$２４<span>９９</span></p>",
        "<div>$२४</div><div>.९९</div>",
    ] {
        product(content).costs("24.99 USD");
    }
    product("<p>1.299<sup>95</sup> €</p>").costs("1299.95 EUR");
    product("<p>24€<sup>99</sup></p>").costs("24.99 EUR");
    product("<p><span>€99</span><span>99</span> incl. VAT</p>").costs("99.99 EUR");
    product("<p><i>1</i><i>000</i><i>000</i> €</p>").costs("1000000 EUR");
    product("<p class=price>129<sup>900</sup> TND</p>").costs("129.900 TND");
    product("<p class=price>Rp 129<sup>900</sup></p>").costs("129900 IDR");
}

#[test]
fn a_part_of_a_number_is_no_price() {
    let each_in = |tag: &str, price: &str| -> String {
        price.chars().map(|c| format!("<{tag} class=digit>{c}</{tag}>")).collect()
    };
    let mut contents = vec![
        "<span>€1,2</span><span>99.00</span>".to_owned(),
        "<span>3</span><span>9,99 €</span>".to_owned(),
        "<span>€39.9</span><span>9</span>".to_owned(),
        "€1.85<sup>9</sup>".to_owned(),
        "<div>39,</div><div>99 €</div>".to_owned(),
        "<div>€39.</div><div>99</div>".to_owned(),
        "<div>Rp 129</div><div>.900</div>".to_owned(),
        "Price 39,99<sup>1</sup> €".to_owned(),
        "<span>€</span> <span>9</span> <span>.</span> <span>9</span> <span>9</span>".to_owned(),
    ];
    for tag in ["span", "div"] {
        contents.extend(["€39.99", "399€", "€٣٩"].map(|price| each_in(tag, price)));
    }
    for content in contents {
        let page = product(&format!("<div class=price>{content}</div>"));
        assert_eq!(page.read().price, None, "{content}");
    }
    let with_quantity = product("<p><span>€39</span><span>1</span></p>");
    assert!(with_quantity.conflicts().contains(r#"may draw "€39 1" as one number"#));
    with_quantity.marked_up("39 EUR").costs("39 EUR");
    product("<div><div>€39.</div><div>99</div></div>").marked_up("39 EUR").conflicts();
    product("<p><span>€39.90</span><span>1</span></p>").costs("39.90 EUR");
    for content in [
        "<p><span>€39</span> <span>12 reviews</span></p>",
        "<p><span>€39</span><span class=rating>4.5</span></p>",
        "<p>€39<a href=#note>1</a></p>",
        "<p><span class=sr-only>€39</span><span aria-hidden=true>39 €</span></p>",
        "<p>€39</p><p>1</p>",
        "<div><p>€39</p><p>4.5</p></div>",
        "<div><p>€39</p><ul><li>38<li>40</ul></div>",
        "<p>€39</p><p class=color-accent>120 in stock</p>",
        "<p>€39</p><p class=color-accent>12 in stock</p>",
    ] {
        product(content).costs("39 EUR");
    }
    product("<div><div>4711</div><div class=price>39,00 €</div></div>").costs("39.00 EUR");
    let former = format!("<p><del>{}</del> €5.00</p>", each_in("span", "€89"));
    assert_eq!(product(&former).marked_up("5.00 EUR").read().details.was_price, None);
}

#[test]
fn an_amount_in_a_remark_is_never_the_price() {
    for content in [
        "Ships for $5.99",
        "Shipping to Canada: $14.99",
        "Flat rate $5.99",
        "Approximately €21.00",
        "Current bid: $5.00",
        "$24.00+",
    ] {
        assert_eq!(product(content).read().price, None, "{content}");
    }
    page(&format!(
        "<p>Orders $50+ ship free</p><h1>Tern Lantern</h1><p>$24.00</p>{BUY}<p>I paid $15!</p>"
    ))
    .costs("24.00 USD");
}

#[test]
fn neighbouring_numbers_stay_out_of_the_price() {
    product("<i class=stars>5</i><i class=price>240 €</i>").costs("240 EUR");
    product("<i class=stars>4</i><i class=price>24 €</i>").costs("24 EUR");
    product("<i>$24</i><i>12 reviews</i>").costs("24 USD");
}

#[test]
fn a_brands_link_makes_no_tile() {
    product("<div><a href=/brand/tern><img src=t.png>Tern Works</a><p>$24.00</p></div>")
        .costs("24.00 USD");
}

#[test]
fn a_footnote_mark_is_no_digit() {
    product("<p>$24<sup>1</sup></p>").costs("24 USD");
}

#[test]
fn hidden_prices_are_ignored() {
    for content in [
        "<p hidden>$9.00</p><p>$24.00</p>",
        "<div style='display: none'><p>$9.00</p></div><p>$24.00</p>",
        "<p class=d-none>$9.00</p><p class='hidden md:block'>$24.00</p>",
        "<div style='DISPLAY: None'><p>$9.00</p></div><p>$24.00</p>",
        "<style>.A{VISIBILITY:HIDDEN}</style><p class=A>$9.00</p><p>$24.00</p>",
        "<p style='TEXT-DECORATION: Line-Through'>$29.00</p><p>$24.00</p>",
        "<style>#a{display:none}</style><p id=a>$9.00</p><p>$24.00</p>",
        "<style>@media print{.a{display:none}}</style><p class=a>$24.00</p>",
        "<template><p>$9.00</p></template><!-- <p>$8.00</p> --><p>$24.00</p>",
        "<script>show('<p>$9.00</p>')</script><p>$24.00</p>",
    ] {
        product(content).costs("24.00 USD");
    }
}

#[test]
fn other_products_are_ignored() {
    for content in [
        "<div class=related-products><p class=price>$9.00</p></div>",
        "<section><h2>You may also like</h2><p>Wick <b>$9.00</b></p></section>",
        "<div><a href=/p/wick><img src=w.png>Spare wick</a><p class=price>$9.00</p></div>",
        "<ul><li><a href=/p/wick>Spare wick</a> $9.00<li><a href=/p/oil>Lamp oil</a> $7.00</ul>",
        "<div id=mini-cart><p class=price>$9.00</p></div>",
    ] {
        product(&format!("{content}<p>$24.00</p>")).costs("24.00 USD");
        product(content).doubted(NoPrice);
    }
}

#[test]
fn a_price_under_another_name_is_not_taken() {
    product("<div><h3>Spare wick</h3><p class=price>$9.00</p></div>").conflicts();
}

#[test]
fn a_buy_box_may_be_apart_from_the_title() {
    let story = "<p>Blown glass and a brass cap.</p>".repeat(60);
    page(&format!(
        "<article><h1>Tern Lantern</h1>{story}</article><aside><p>$24.00</p>{BUY}</aside>"
    ))
    .costs("24.00 USD");
}

#[test]
fn two_unexplained_prices_are_both_listed() {
    let detail = product("<p>$24.00</p><p>$19.00</p>").conflicts();
    assert!(detail.contains("$24.00") && detail.contains("$19.00"), "{detail}");
}

#[test]
fn zero_is_no_price() {
    product("<p class=price>$0.00</p>").marked_up("0.00 USD").doubted(NoPrice);
}

#[test]
fn amounts_in_names_and_prose_are_no_prices() {
    page(&format!("<h1>The $100 Lantern</h1><p>$24.00</p>{BUY}")).costs("24.00 USD");
    let story = "When we opened the shop in the old harbour, a lantern like this one \
        cost $3.00 and was thought dear.";
    product(&format!("<p>{story}</p>")).doubted(NoPrice);
    product("<p>Takes R15 bulbs. TOP 10 gift. A $2 million design.</p>").doubted(NoPrice);
}

#[test]
fn tax_is_settled_only_by_markup() {
    let both = product("<p>£20.00 ex VAT £24.00 inc VAT</p>");
    both.conflicts();
    both.clone().marked_up("20.00 GBP").conflicts();
    both.marked_up("24.00 GBP").costs("24.00 GBP");
    product("<p>£20.00</p><p>(£24.00 inc. VAT)</p>").marked_up("20.00 GBP").conflicts();
}

#[test]
fn a_withheld_price_is_not_taken_from_markup() {
    product("<p>Call for price</p>").marked_up("1.00 USD").conflicts();
}

#[test]
fn a_reading_points_at_its_evidence() {
    let lantern = product("<s>$30.00</s><p>$24.00</p>").marked_up("24.00 USD");
    let reading = lantern.costs("24.00 USD");
    assert_eq!(reading.evidence_note, "The page shows $24.00, and JSON-LD agrees.");
    assert_eq!(reading.fragment["price"][1]["markup"]["price"], "24.00");
    assert!(reading.candidates.iter().any(|candidate| candidate.role == Role::Former));
    let document = crate::html::parse(&lantern.html()).unwrap();
    assert_eq!(&*document.select(&reading.price_selector.unwrap()).text(), "$24.00");
}

#[test]
fn a_known_layout_is_read_only_where_it_keeps_its_price() {
    let layout = |price: &str| {
        page(&format!(
            "<input id=ASIN type=hidden value=B0TERN><span id=productTitle>Tern Lantern</span>\
            <p>$3.00</p><p>{}</p>{price}",
            "Blown glass. ".repeat(20)
        ))
    };
    let reading = layout("<span id=priceblock_ourprice>$24.00</span>").costs("24.00 USD");
    assert_eq!(reading.details.sku.as_deref(), Some("B0TERN"));
    layout("").doubted(NoPrice);
}

#[test]
fn a_bid_counts_only_in_a_marketplaces_own_place_for_it() {
    let auction = "<div id=CenterPanelInternal><h1 id=itemTitle>Tern Lantern</h1>\
        Bid: <b id=prcIsum_bidPrice>£24.00</b></div>";
    assert!(page(auction).costs("24.00 GBP").evidence_note.contains("auction's bid"));
    product("Bid: £24.00").marked_up("24.00 GBP").conflicts();
}

#[test]
fn a_placeholder_for_the_price_needs_a_browser() {
    for content in
        ["<div aria-busy=true><p>$24.00</p></div>", "<p style='color: transparent'>$24.00</p>"]
    {
        assert!(product(content).conflicts().contains("placeholder"), "{content}");
    }
    product("<p aria-busy=false style='background-color: transparent'>$24.00</p>")
        .costs("24.00 USD");
}
