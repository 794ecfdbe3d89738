//! One answer teaches a shop.

use std::time::Instant;

use serde_json::{Value, json};

use super::fixtures::{listing, night, prices, queue, unreadable};
use crate::support::{
    Ended, Project, RUN_PRICES, Reply, Shop, cells, column, net_markup_page, outcomes, product,
    product_page,
};

fn teach(project: &Project, shop: &Shop, flags: &str) -> Ended {
    project.run(&format!("review accept {} --teach --by ana {flags}", shop.url(1)))
}

fn lessons(project: &Project) -> Vec<Value> {
    serde_json::from_value(project.json("lessons")).unwrap()
}

#[test]
fn a_shop_is_one_question_whose_answer_is_previewed_and_settles_the_rest() {
    let (shop, project) = unreadable(5);
    let host = shop.server.host();
    project.run("report").prints(&format!("at {host}"));
    let listed = project.run("review list").prints(&format!("one question for 5 pages of {host}"));
    assert!(!listed.stdout.contains(&shop.url(2)));
    assert_eq!(queue(&project, &format!("--host {host}")).len(), 5);

    let preview = teach(&project, &shop, "--pick 1 --dry-run").exits(0);
    let preview = preview.prints("settles 4 other waiting items").prints("24.90");
    assert!(!preview.stdout.contains("25.90"));
    assert_eq!((lessons(&project).len(), queue(&project, "").len()), (0, 5));

    teach(&project, &shop, "--pick 1").exits(0);
    assert_eq!(prices(&project, "mon")[..2], ["ACCEPTED 21.90", "VERIFIED 22.90"]);
    assert_eq!(project.report()["criteria_changes"][0]["by"], "ana");

    project.run("gc --keep 1").exits(0);
    shop.show(1, net_markup_page(1, 30).replace("class=\"price\"", "class=\"x9f2\""));
    assert_eq!(night(&project, "tue")[..2], ["VERIFIED 30.90", "VERIFIED 22.90"]);
    let id = &column(&lessons(&project), "id")[0];
    assert!(column(&project.rows(), "evidence_note").iter().all(|note| note.contains(id)));
    project.run("recheck --dry-run").exits(0);
}

#[test]
fn a_lesson_is_for_its_own_shop_alone() {
    let (shop, project) = unreadable(2);
    teach(&project, &shop, "--pick 1").exits(0);
    let other = Shop::start();
    other.show(1, net_markup_page(1, 21));
    project.append("urls.csv", &other.url(1));
    assert_eq!(night(&project, "tue"), ["VERIFIED 21.90", "VERIFIED 22.90", "NEEDS_HUMAN null"]);
}

#[test]
fn a_lesson_that_a_decided_page_contradicts_is_refused() {
    let (shop, project) = unreadable(2);
    project.run(&format!("review accept {} --set price=20.10", shop.url(2))).exits(0);
    teach(&project, &shop, "--pick 1").exits(2).logs("where 20.10 EUR was accepted");
    teach(&project, &shop, "--set price=77").exits(2).logs("does not give 77");
    assert_eq!(prices(&project, "mon"), ["NEEDS_HUMAN null", "ACCEPTED 20.10"]);
}

#[test]
fn one_wrong_result_suspends_a_lesson_and_what_it_read_is_rechecked() {
    let (shop, project) = unreadable(3);
    teach(&project, &shop, "--pick 1").exits(0);
    night(&project, "tue");
    assert_eq!(project.json("review sample --count 3").as_array().unwrap().len(), 3);
    project.run(&format!("review wrong {}", shop.url(2))).exits(0).prints("No longer applies");
    assert_eq!(outcomes(&project.rows()), ["failed_recheck", "found_wrong", "failed_recheck"]);
    assert_eq!(prices(&project, "mon")[1..], ["NEEDS_HUMAN null"; 2]);
    project.run("lessons").prints("SUSPENDED");
    project.run("review accept --all");
    assert_eq!(prices(&project, "tue"), ["NEEDS_HUMAN null"; 3]);
    assert!(night(&project, "wed").iter().all(|row| !row.starts_with("VERIFIED")));
}

#[test]
fn a_suspended_lesson_that_is_contradicted_stays_so_when_the_first_finding_is_taken_back() {
    for (pick, is_suspended) in [(1, false), (2, true)] {
        let (shop, project) = unreadable(3);
        teach(&project, &shop, "--pick 1").exits(0);
        project.run(&format!("review wrong {}", shop.url(2))).exits(0);
        project.run(&format!("review accept {} --pick {pick}", shop.url(3))).exits(0);
        project.run(&format!("review take-back {}", shop.url(2))).exits(0);
        assert_eq!(lessons(&project)[0]["suspended"], is_suspended);
    }
}

#[test]
fn another_currency_for_a_page_that_waits_suspends_the_lesson_on_its_sign() {
    for (code, is_suspended) in [("USD", false), ("CAD", true)] {
        let (shop, project) = listing(2);
        let page = |block| format!("<h1>Teapot</h1><div>{block}</div><button>Add to cart</button>");
        shop.show(1, page("<p class=price>$10.00</p>"));
        shop.show(2, page("<p>Alpha <b>$40.00</b></p><p>Beta <b>$43.00</b></p>"));
        night(&project, "mon");
        teach(&project, &shop, "--pick 1 --set currency=USD").exits(0);
        project
            .run(&format!("review accept {} --pick 1 --set currency={code}", shop.url(2)))
            .exits(0);
        assert_eq!(lessons(&project)[0]["suspended"], is_suspended);
    }
}

#[test]
fn a_lesson_from_another_page_does_not_overrule_an_answer() {
    for answer in ["reject", "accept --pick 2"] {
        let (shop, project) = unreadable(3);
        project.run(&format!("review {answer} {}", shop.url(2))).exits(0);
        shop.show(2, "<h1>Page not found</h1>".to_owned());
        night(&project, "tue");
        project.run("gc --keep 1").exits(0);
        teach(&project, &shop, "--pick 1").exits(0);
        shop.show(2, net_markup_page(2, 22));
        night(&project, "wed");
        assert_eq!(outcomes(&project.rows()), ["VERIFIED", "found_wrong", "VERIFIED"], "{answer}");
        project.run(&format!("review accept {}", shop.url(2))).exits(0);
        assert_eq!(night(&project, "thu")[1], "VERIFIED 22.90");
    }
}

#[test]
fn taking_the_answer_back_takes_its_lesson_and_results_with_it() {
    let (shop, project) = unreadable(2);
    teach(&project, &shop, "--pick 1").exits(0);
    project.run(&format!("review take-back {}", shop.url(1))).exits(0);
    assert_eq!(prices(&project, "mon"), ["NEEDS_HUMAN null"; 2]);
    assert_eq!(night(&project, "tue"), ["NEEDS_HUMAN null"; 2]);
}

#[test]
fn an_answer_that_contradicts_the_one_that_taught_a_lesson_suspends_it() {
    for (decision, flags) in [("accept", "--pick 2"), ("correct", "--set price=20"), ("reject", "")]
    {
        let (shop, project) = unreadable(2);
        teach(&project, &shop, "--pick 1").exits(0);
        project.run(&format!("review correct {} --set name=Pot", shop.url(1))).exits(0);
        assert_eq!(prices(&project, "mon")[1], "VERIFIED 22.90");
        project.run(&format!("review {decision} {} {flags}", shop.url(1))).exits(0);
        assert_eq!(prices(&project, "mon")[1], "NEEDS_HUMAN null");
        let tuesday = night(&project, "tue");
        assert_eq!(tuesday[1], "NEEDS_HUMAN null");
        assert!(!tuesday[0].ends_with("21.90") && !tuesday[0].starts_with("NEEDS"), "{tuesday:?}");
        project.run(&format!("review take-back {} -r mon", shop.url(1))).exits(0);
        assert_eq!(night(&project, "wed")[1], "VERIFIED 22.90");
    }
}

#[test]
fn a_taught_redirect_that_is_then_rejected_is_not_verified_when_its_price_moves() {
    let (shop, project) = listing(1);
    shop.answer(1, Reply::redirect("/p/8"));
    night(&project, "mon");
    teach(&project, &shop, "").exits(0);
    project.run(&format!("review reject {}", shop.url(1))).exits(0);
    assert_eq!(column(&lessons(&project), "suspended"), ["true"]);
    assert_eq!(night(&project, "tue"), ["NEEDS_HUMAN null"]);
    shop.show(8, product_page(8, "19.00"));
    assert_eq!(night(&project, "wed"), ["NEEDS_HUMAN null"]);
}

#[test]
fn lessons_go_to_another_store_as_text_and_can_be_forgotten() {
    let (shop, project) = unreadable(2);
    teach(&project, &shop, "--pick 1").exits(0);
    let text = project.run("lessons export").exits(0).stdout;
    let other = Project::with_urls(&shop.server.products(2)).file("lessons.json", &text);
    other.write("cut.json", &text[..text.len() / 2]);
    other.run("lessons import cut.json").exits(2).logs("cut.json").logs("line");
    other.run("lessons import lessons.json").exits(0).prints("1 new lesson");
    other.run("lessons import lessons.json").exits(0).prints("0 new lessons");
    assert_eq!(night(&other, "mon"), ["VERIFIED 21.90", "VERIFIED 22.90"]);

    other.run(&format!("lessons forget {}", column(&lessons(&other), "id")[0])).exits(0);
    assert_eq!(other.json("lessons"), json!([]));
    assert_eq!(night(&other, "tue"), ["NEEDS_HUMAN null"; 2]);
}

#[test]
fn a_redirect_is_taught_for_where_it_leads() {
    let (shop, project) = listing(1);
    shop.answer(1, Reply::redirect("/p/8"));
    night(&project, "mon");
    teach(&project, &shop, "").exits(0);
    shop.show(8, product_page(8, "19.00"));
    assert_eq!(night(&project, "tue"), ["VERIFIED 19.00"]);
    shop.answer(1, Reply::redirect("/p/9"));
    shop.answer(9, product(8));
    night(&project, "wed");
    assert_eq!(cells(&project.rows(), &["status", "reason"]), ["NEEDS_HUMAN handed_over"]);
}

#[test]
fn the_rules_still_hold_back_what_a_lesson_reads() {
    let (shop, project) = unreadable(3);
    teach(&project, &shop, "--pick 1").exits(0);
    shop.show(2, net_markup_page(2, 900));
    shop.show(3, net_markup_page(3, 23).replace("Teapot 3", "Garden hose"));
    night(&project, "tue");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "handed_over", "handed_over"]);
}

#[test]
fn the_answer_that_suspends_a_lesson_carries_without_it() {
    for (decision, carried) in
        [("accept --set price=20.10", "ACCEPTED 20.10"), ("reject", "REJECTED null")]
    {
        let (shop, project) = unreadable(2);
        teach(&project, &shop, "--pick 1").exits(0);
        project
            .run(&format!("review {decision} {}", shop.url(2)))
            .exits(0)
            .prints("No longer applies");
        assert_eq!(night(&project, "tue")[1], carried);
    }
}

#[test]
fn another_price_for_a_page_that_waits_in_another_run_suspends_a_lesson_that_reads_it() {
    for (pick, suspended) in [(1, "false"), (2, "true")] {
        let (shop, project) = unreadable(2);
        night(&project, "tue");
        teach(&project, &shop, "--pick 1 -r mon").exits(0);
        project.run(&format!("review accept {} --pick {pick} -r tue", shop.url(2))).exits(0);
        assert_eq!(column(&lessons(&project), "suspended"), [suspended]);
        project.run(&format!("review take-back {} -r tue", shop.url(2))).exits(0);
        assert_eq!(column(&lessons(&project), "suspended"), ["false"]);
    }
}

#[test]
fn a_decision_that_is_killed_reaches_every_run_or_none() {
    const KILLS: u32 = 20;
    let (shop, project) = unreadable(2);
    teach(&project, &shop, "--pick 1").exits(0);
    for number in 1..=12 {
        project.run(&format!("{RUN_PRICES} --run-id night{number}")).exits(0);
    }
    let decide = |store: &str| {
        project.run(&format!("backup {store}")).exits(0);
        project.spawn(&format!("review correct {} --set price=5 --store {store}", shop.url(1)))
    };
    let (whole, started) = (decide("whole"), Instant::now());
    whole.wait().exits(0);
    let time = started.elapsed();
    for kill in 0..KILLS {
        let store = format!("killed{kill}");
        let decision = decide(&store);
        std::thread::sleep(time * kill / KILLS);
        decision.signal("KILL");
        decision.wait();
        let statuses = if kill % 2 == 0 {
            let history = project.json(&format!("history {} --store {store}", shop.url(2)));
            column(history.as_array().unwrap(), "status")
        } else {
            let store = counterfoil::Store::open_for_reading(project.path(&store)).unwrap();
            let second =
                |run: counterfoil::Report| store.results(Some(&run.run_id)).unwrap().nth(1);
            let runs = store.runs().unwrap().into_iter();
            runs.map(|run| second(run).unwrap().unwrap().status.to_string()).collect()
        };
        assert!(statuses.iter().all(|it| *it == statuses[0]), "{statuses:?}");
    }
}

#[test]
fn an_unfinished_item_is_not_verified_by_a_lesson_that_was_suspended_after_it_was_read() {
    let (shop, project) = listing(2);
    (1..=2).for_each(|number| shop.show(number, net_markup_page(number, 20 + number)));
    let task = r#"
        goal = "Read each price, and then do something slow."
        inputs.key = "url"
        constraints = { domains = "from-inputs", delay = "0s" }
        done_when.output = { price = "product.price", currency = "product.currency" }
        escalation = {}

        [[stage]]
        name = "page"
        http.url = "{{ item.url }}"

        [[stage]]
        name = "product"
        extract = { from = "page", product = true }
        checks.is_positive = "product.price > 0"

        [[stage]]
        name = "slow"
        effect = "read"
        command.run = ["sh", "-c", "while [ -e hold ]; do touch held; sleep 0.05; done"]
    "#;
    project.write("task.toml", task);
    project.run("run task.toml --input urls.csv -r mon").exits(3);
    teach(&project, &shop, "--pick 1").exits(0);
    project.write("hold", "");
    let mut run = project.spawn("run task.toml --input urls.csv -r tue --limit 1");
    run.wait_until("an item is past its extraction", || project.has("held"));
    run.kill();
    project.shell("rm hold").exits(0);
    project.run(&format!("review take-back {} -r mon", shop.url(1))).exits(0);
    project.run("resume -r tue").exits(3);
    assert_eq!(prices(&project, "tue"), ["NEEDS_HUMAN null"; 2]);
    assert_eq!(outcomes(&project.rows_of("tue"))[0], "failed_recheck");
}
