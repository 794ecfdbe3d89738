//! Whether an address still shows the same product, and what is exported about it.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::{Project, RUN_PRICES, Reply, Server, cells, outcomes, page, text};

const SHAVER: [&str; 3] = ["Tern Shaver S2", "V20", "2000000000015"];
const FAN: [&str; 3] = ["Tern Desk Fan F9", "V220", "2000000000022"];

fn product([name, sku, gtin]: [&str; 3]) -> Reply {
    let markup = json!({
        "@type": "Product", "name": name, "sku": sku, "gtin13": gtin, "brand": "Tern",
        "offers": {
            "price": "24.00", "priceCurrency": "EUR", "priceValidUntil": "2020-01-31",
            "itemCondition": "NewCondition", "seller": { "name": "Harbour" },
        },
    });
    let offer = format!(
        "<script type=application/ld+json>{markup}</script>\
        <p><s>€30.00</s> €24.00 incl. VAT</p><p>€48.00/kg</p><p>Shipping: €4.95</p><button>Add to cart</button>"
    );
    // The offer holds on the day on which the page says that it was sent.
    Reply::html(page(name, &offer)).header("date", "Wed, 15 Jan 2020 10:00:00 GMT")
}

#[test]
fn the_export_has_what_the_page_says_of_its_offer() {
    let shop = Server::start(|_| product(SHAVER));
    let project = Project::new().file("urls.csv", format!("sku,url\nours,{}\n", shop.url("/p/1")));
    project.run(RUN_PRICES).exits(0);
    let outputs =
        "was_price sku gtin brand condition seller tax unit_price unit shipping input_sku";
    assert_eq!(
        cells(&project.rows(), &outputs.split(' ').collect::<Vec<_>>()),
        ["30.00 V20 2000000000015 Tern new Harbour included 48.00 kg 4.95 ours"]
    );
}

#[test]
fn another_product_goes_to_a_person_until_it_is_accepted() {
    let shown = Arc::new(Mutex::new(SHAVER));
    let shelf = shown.clone();
    let shop = Server::start(move |_| product(*shelf.lock().unwrap()));
    let project = Project::with_urls(&shop.products(1));
    let night = |product| {
        *shown.lock().unwrap() = product;
        project.run(RUN_PRICES);
        outcomes(&project.rows()).remove(0)
    };
    assert_eq!(night(SHAVER), "VERIFIED");
    assert_eq!(night(["S2 electric shaver by Tern", "", ""]), "VERIFIED");
    assert_eq!([night(FAN), night(FAN)], ["handed_over"; 2]);
    assert!(text(&project.rows()[0]["detail"]).contains("now shows \"Tern Desk Fan F9, V220, 2"));
    project.run(&format!("review accept {} --why replaced", shop.url("/p/1"))).exits(0);
    assert_eq!([night(FAN), night(SHAVER)], ["VERIFIED", "handed_over"]);
}

#[test]
fn a_price_on_other_terms_than_the_last_goes_to_a_person() {
    let nights = [
        ("20.00", " incl. VAT", "16.26", "", "handed_over"),
        ("20.00", " incl. VAT", "20.00", "", "VERIFIED"),
        ("20.00", " incl. VAT", "18.00", " incl. VAT", "VERIFIED"),
        ("20.00", "", "18.00", " incl. VAT", "VERIFIED"),
        ("20.00", " per kg", "10.00", " per lb", "handed_over"),
        ("20.00", " per box", "10.00", " per piece", "handed_over"),
        ("20.00", " per box", "19.00", " per Box", "VERIFIED"),
        ("20.00", " per kg", "10.00", " per KG", "VERIFIED"),
        ("20.00", " per kg", "20.00", " per kilo", "VERIFIED"),
        ("20.00", " per kg", "10.00", " each", "handed_over"),
        ("20.00", " per metre", "10.00", " per foot", "handed_over"),
        ("20.00", "", "10.00", " for new customers", "unclear"),
        ("20.00", "", "10.00", " in the app", "unclear"),
        ("20.00", " + €4.00 shipping", "10.00", " for students + €4.00 shipping", "unclear"),
    ];
    let shop = Server::start(move |request| {
        let (first, first_terms, second, second_terms, _) = nights[request.number() - 1];
        let (price, terms) =
            if request.nth == 1 { (first, first_terms) } else { (second, second_terms) };
        let page = crate::support::product_page(request.number(), price);
        Reply::html(page.replace(&format!("€{price}"), &format!("€{price}{terms}")))
    });
    let project = Project::with_urls(&shop.products(nights.len()));
    project.run(RUN_PRICES).exits(0);
    project.run(RUN_PRICES).exits(3);
    assert_eq!(outcomes(&project.rows()), nights.map(|night| night.4));
}

#[test]
fn a_switch_to_another_variant_goes_to_a_person_though_it_has_no_code() {
    let shop = Server::start(|request| {
        let variants = [("1 kg", "24.00"), ("250 g", "9.00")];
        let offers = variants
            .map(|(name, price)| json!({ "name": name, "price": price, "priceCurrency": "EUR" }));
        let markup = json!({ "@type": "Product", "name": "House Coffee", "offers": offers });
        let (name, price) = variants[usize::from(request.nth > 2)];
        Reply::html(format!(
            "<script type=application/ld+json>{markup}</script><h1>House Coffee</h1><p>€{price}</p>
            <select><option selected>{name}<option>Other</select><button>Add to cart</button>"
        ))
    });
    let project = Project::with_urls(&shop.products(1));
    for _ in 0..2 {
        project.run(RUN_PRICES).exits(0);
    }
    project.run(RUN_PRICES).exits(3).prints("now shows \"House Coffee, 250 g\"");
}

#[test]
fn the_lists_own_gtin_must_be_the_pages() {
    let shop = Server::start(|_| product(SHAVER));
    let urls = shop.products(3);
    let csv =
        format!("EAN,url\n02000000000015,{}\n2000000000022,{}\n,{}\n", urls[0], urls[1], urls[2]);
    let gtins = [json!(2_000_000_000_015_u64), json!(2_000_000_000_022_u64), json!(null)];
    let rows: Vec<_> =
        gtins.iter().zip(&urls).map(|(gtin, url)| json!({ "gtin": gtin, "url": url })).collect();
    let project = Project::new().file("list.csv", csv).file("list.json", json!(rows).to_string());
    for input in ["list.csv", "list.json"] {
        project
            .run(&format!("run prices --input {input} --delay 0s"))
            .exits(3)
            .prints("2000000000015");
        assert_eq!(outcomes(&project.rows()), ["VERIFIED", "handed_over", "VERIFIED"], "{input}");
    }
}
