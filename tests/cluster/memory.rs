//! What the store remembers reaches the workers.

use super::servers::{Temporal, worker};
use crate::support::{
    Project, RUN_PRICES, Reply, Shop, cells, comparable, net_markup_page, product_page,
};

/// Runs a night on each project, and compares the export, the comparison and the alerts sent.
#[track_caller]
fn same_night(here: &Project, away: &Project, id: &str) {
    let alerts = "--var alert_undercut=true --var alert_move=10 --var alert_command=./mail";
    for (project, flags) in [(here, ""), (away, "--temporal")] {
        project.run(&format!("{RUN_PRICES} -r {id} {alerts} {flags}")).exits(3);
        project.run("fsck").exits(0);
    }
    assert_eq!(comparable(away.rows()), comparable(here.rows()));
    let times = regex::Regex::new(r"[\d-]+T[\d:]+Z").unwrap();
    let compared = |project: &Project| {
        times.replace_all(&project.run("compare --format csv").exits(0).stdout, "").into_owned()
    };
    assert_eq!(compared(away), compared(here));
    assert_eq!(away.read("mailed"), here.read("mailed"));
}

#[test]
fn two_nights_of_a_taught_price_job_on_three_workers_equal_those_on_one_machine() {
    let (temporal, shop) = (Temporal::start(), Shop::start());
    (1..=3).for_each(|number| shop.show(number, net_markup_page(number, 20 + number)));
    (4..=5).for_each(|number| shop.answer(number, Reply::status(404)));
    let rows: String = (1..=12).map(|it| format!("S{it},25.00,{}\n", shop.url(it))).collect();
    let project = || {
        let project = Project::new().file("urls.csv", format!("sku,our_price,Rival\n{rows}"));
        project.write("mail", "#!/bin/sh\ncat >> mailed\n");
        project.shell("chmod +x mail").exits(0);
        project
    };
    let (here, away) = (project(), temporal.adopt(project()));
    let _workers = [(); 3].map(|()| worker(&away, "--concurrency 2"));
    same_night(&here, &away, "one");
    for project in [&here, &away] {
        project.run(&format!("review accept {} --pick 1 --teach", shop.url(1))).exits(0);
        project.run(&format!("review reject {}", shop.url(4))).exits(0);
        project.run(&format!("review wrong {}", shop.url(6))).exits(0);
    }
    assert_eq!(comparable(away.rows()), comparable(here.rows()));

    shop.show(2, net_markup_page(2, 30));
    shop.show(7, product_page(7, "900.00"));
    same_night(&here, &away, "two");
    assert_eq!(
        cells(&away.rows()[..7], &["status", "price", "reason"]),
        [
            "VERIFIED 21.90 null",
            "VERIFIED 30.90 null",
            "VERIFIED 23.90 null",
            "REJECTED null null",
            "NEEDS_HUMAN null gone",
            "NEEDS_HUMAN null found_wrong",
            "NEEDS_HUMAN null handed_over",
        ]
    );
    let mailed = away.read("mailed");
    assert!(mailed.contains("is cheaper") && mailed.contains("to 30.90"), "{mailed}");
}

#[test]
fn a_decision_that_is_made_after_a_run_was_submitted_reaches_its_results() {
    let (temporal, shop) = (Temporal::start(), Shop::start());
    (1..=3).for_each(|number| shop.show(number, net_markup_page(number, 20 + number)));
    let project = temporal.adopt(Project::with_urls(&shop.server.products(5)));
    project.run(&format!("{RUN_PRICES} -r one")).exits(3);
    project.run(&format!("review accept {} --pick 1 --teach", shop.url(1))).exits(0);
    let starter = project.spawn(&format!("{RUN_PRICES} -r two --temporal"));
    temporal.shard_of("two");
    starter.kill();
    project.run(&format!("review wrong {} -r one", shop.url(2))).exits(0);
    project.run(&format!("review correct {} --set price=9 -r one", shop.url(4))).exits(0);
    let _worker = worker(&project, "");
    project.run("resume -r two").exits(3);
    assert_eq!(cells(&project.rows(), &["price"])[1..], ["null", "null", "null", "15.50"]);
    project.run("fsck").exits(0);
}
