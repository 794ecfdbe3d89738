//! Fourteen nights of five shops, with a person who answers each morning.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::fixtures::queue;
use crate::support::{Project, RUN_PRICES, Reply, Shop, page, text};

const PRODUCTS: usize = 60;
const REDESIGN: (usize, usize) = (5, 0);
const SWAP: (usize, usize) = (7, 3);
const LOYALTY: (usize, usize) = (9, 1);
const MORE_DEAD_LINKS: (usize, usize) = (11, 4);

/// One product of one shop on one night.
#[derive(Clone, Copy)]
struct Offer {
    night: usize,
    shop: usize,
    number: usize,
}

impl Offer {
    fn has_met(self, (night, shop): (usize, usize)) -> bool {
        self.night >= night && self.shop == shop
    }

    fn is_dead(self) -> bool {
        (self.shop == 3 && self.number > 57) || (self.has_met(MORE_DEAD_LINKS) && self.number < 5)
    }

    fn is_swapped(self) -> bool {
        self.has_met(SWAP) && self.number == 10
    }

    /// A third of the prices move each night.
    fn cents(self) -> usize {
        let moves = (self.night + self.number) / 3;
        2000 + self.number * 310 + self.shop * 55 + (moves * 137 + self.number * 29) % 700
    }

    fn price(self, percent: usize) -> String {
        let cents = self.cents() * percent / 100;
        format!("{}.{:02}", cents / 100, cents % 100)
    }

    fn reply(self) -> Reply {
        if self.is_dead() {
            return Reply::status(404);
        }
        let name = match self.is_swapped() {
            true => "Garden hose".to_owned(),
            false => format!("Teapot {}", self.number),
        };
        let markup = |price: String| {
            let offer = json!({ "@type": "Offer", "price": price, "priceCurrency": "EUR" });
            let product = json!({ "@type": "Product", "name": name, "offers": offer });
            format!("<script type='application/ld+json'>{product}</script>")
        };
        let (price, class) = (self.price(100), format!("c{:x}", self.night * 7919));
        let plain = format!("<p class='{class}'>€{price}</p>");
        let block = match self.shop {
            _ if self.has_met(REDESIGN) => {
                format!("<div class='{class}'><b>€{}</b> <b>€{price}</b></div>", self.price(120))
            }
            _ if self.has_met(LOYALTY) && self.number.is_multiple_of(2) => format!(
                "{}<p class='{class}'>€{}</p><p class='{class}'>Without Leaf €{price}</p>",
                markup(self.price(81)),
                self.price(90)
            ),
            1 => format!("{}{plain}", markup(self.price(81))),
            2 => markup(price),
            _ => format!("{}{plain}", markup(price)),
        };
        let token = format!("<input type=hidden name=token value={}>", self.night * 104_729);
        Reply::html(page(&name, &format!("{block}{token}<button>Add to cart</button>")))
    }

    /// What may be exported for it.
    fn truth(self) -> Value {
        if self.is_dead() || self.is_swapped() { Value::Null } else { json!(self.price(100)) }
    }
}

/// Answers until nothing waits, and gives the number of answers for each shop.
fn morning(project: &Project, shops: &[Shop], offers: &HashMap<String, Offer>) -> [usize; 5] {
    let mut answers = [0; 5];
    while let Some(card) = queue(project, "").first() {
        let key = text(&card["key"]);
        let offer = offers[&key];
        let decision = match offer.truth() {
            Value::Null => {
                format!("reject --same-cause --host {}", shops[offer.shop].server.host())
            }
            price => format!("accept --teach --set price={}", text(&price)),
        };
        project.run(&format!("review {decision} {key}")).exits(0);
        answers[offer.shop] += 1;
        assert!(answers[offer.shop] <= 2, "night {}: {card:#}", offer.night);
    }
    answers
}

#[test]
fn after_its_first_morning_a_list_needs_an_answer_only_for_what_is_new() {
    let shops = [(); 5].map(|()| Shop::start());
    let urls: Vec<String> = shops.iter().flat_map(|shop| shop.server.products(PRODUCTS)).collect();
    let project = Project::with_urls(&urls);
    for night in 1..=14 {
        let mut offers = HashMap::new();
        for (shop, number) in (0..5).flat_map(|shop| (1..=PRODUCTS).map(move |it| (shop, it))) {
            let offer = Offer { night, shop, number };
            shops[shop].answer(number, offer.reply());
            offers.insert(shops[shop].url(number), offer);
        }
        project.run(&format!("{RUN_PRICES} --run-id night-{night}"));
        let truth = |row: &Value| offers[&text(&row["key"])].truth();
        for row in project.rows().iter().filter(|row| !row["price"].is_null()) {
            assert_eq!(row["price"], truth(row), "night {night}, unreviewed: {row}");
        }

        let mut expected = if night == 1 { [0, 1, 1, 1, 0] } else { [0; 5] };
        for (on, shop) in [REDESIGN, SWAP, LOYALTY, MORE_DEAD_LINKS] {
            expected[shop] += usize::from(on == night);
        }
        assert_eq!(morning(&project, &shops, &offers), expected, "night {night}");
        let rows = project.rows();
        assert_eq!(rows.len(), urls.len());
        rows.iter().for_each(|row| assert_eq!(row["price"], truth(row), "night {night}: {row}"));
        project.run("gc --keep 1").exits(0);
    }
    project.run("fsck").exits(0);
}
