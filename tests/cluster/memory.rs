//! What the store remembers reaches the workers.

use super::servers::{Temporal, worker};
use crate::support::{Project, RUN_PRICES, Reply, Shop, cells, net_markup_page, product_page};

#[test]
fn lessons_answers_and_previous_hold_on_the_cluster() {
    let shop = Shop::start();
    (1..=2).for_each(|number| shop.show(number, net_markup_page(number, 20 + number)));
    shop.answer(3, Reply::status(404));
    let temporal = Temporal::start();
    let project = temporal.adopt(Project::with_urls(&shop.server.products(4)));
    let _worker = worker(&project, "");
    let night = format!("{RUN_PRICES} --temporal");
    project.run(&night).exits(3);
    project.run(&format!("review accept {} --pick 1 --teach", shop.url(1))).exits(0);
    project.run(&format!("review reject {}", shop.url(3))).exits(0);

    shop.show(2, net_markup_page(2, 30));
    shop.show(4, product_page(4, "900.00"));
    project.run(&night).exits(3);
    assert_eq!(
        cells(&project.rows(), &["status", "price"]),
        ["VERIFIED 21.90", "VERIFIED 30.90", "REJECTED null", "NEEDS_HUMAN null"]
    );
    project.run("fsck").exits(0);
}
