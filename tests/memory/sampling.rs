//! Spot-checks that add up over nights.

use super::fixtures::night;
use crate::support::{Project, Shop, cells, column};

#[test]
fn spot_checks_pool_across_nights_by_shop_and_outlast_gc() {
    let shops = [Shop::start(), Shop::start()];
    let urls = [shops[0].server.products(3), shops[1].server.products(1)].concat();
    let project = Project::with_urls(&urls);
    for id in ["mon", "tue"] {
        night(&project, id);
        let sample = project.json("review sample --count 4");
        let keys = column(sample.as_array().unwrap(), "key");
        project.run(&format!("review right {}", keys.join(" "))).exits(0);
        project.run("gc --keep 1").exits(0);
    }
    project.run(&format!("review wrong {}", urls[3])).exits(0);

    let pooled = project.report()["pooled"].clone();
    let hosts = pooled["hosts"].as_array().unwrap();
    let rates = [&pooled, &hosts[0], &hosts[1]].map(|it| it["escaped"].clone());
    assert_eq!(cells(&rates, &["count", "of"]), ["1 8", "0 6", "1 2"]);
    assert_eq!(column(hosts, "host"), shops.map(|shop| shop.server.host()));
    project.run("report").prints("Accuracy over all runs").prints("not a wrong result");
}
