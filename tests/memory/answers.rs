//! Decisions that carry to later runs, and lapse.

use serde_json::json;

use super::fixtures::{listing, night, queue, unreadable};
use crate::support::service::{REPRICE, Service, assert_detail};
use crate::support::{
    Project, Reply, Server, cells, column, net_markup_page, outcomes, page, product, product_page,
};

#[test]
fn a_picked_price_carries_past_a_token_and_lapses_when_the_page_changes() {
    let (shop, project) = unreadable(1);
    project.run(&format!("review accept {} --pick 1 --by ana", shop.url(1))).exits(0);
    for id in ["tue", "wed"] {
        shop.show(1, format!("{}<input type=hidden value={id}>", net_markup_page(1, 21)));
        assert_eq!(night(&project, id), ["ACCEPTED 21.90"]);
        assert_eq!(cells(&project.rows(), &["decided_by", "decided_in"]), ["ana mon"]);
        project.run("gc --keep 1").exits(0);
    }
    shop.show(1, net_markup_page(1, 25));
    assert_eq!(night(&project, "thu"), ["NEEDS_HUMAN null"]);
    let listed = project.run("review list").exits(0);
    listed.prints("Earlier answer: ana gave").prints("Different now").prints("€25.90");
}

#[test]
fn a_rejection_carries_until_the_page_is_back() {
    let (shop, project) = listing(2);
    shop.answer(1, Reply::status(404));
    night(&project, "mon");
    project.run(&format!("review reject {} --by ana --why unsold", shop.url(1))).exits(0);
    shop.answer(2, Reply::status(404));
    assert_eq!(night(&project, "tue"), ["REJECTED null", "NEEDS_HUMAN null"]);
    assert_detail(&project.rows()[0], &["ana rejected it", "mon", "unsold"]);
    assert_eq!(column(&queue(&project, "--new"), "key"), [shop.url(2)]);

    shop.answer(1, product(1));
    assert_eq!(night(&project, "wed"), ["VERIFIED 11.50", "NEEDS_HUMAN null"]);
    assert_eq!(queue(&project, "--new").len(), 0);
    shop.answer(1, Reply::status(404));
    assert_eq!(night(&project, "thu")[0], "NEEDS_HUMAN null");
}

#[test]
fn a_decision_for_one_run_or_one_that_was_taken_back_does_not_carry() {
    let (shop, project) = unreadable(3);
    project.run(&format!("review accept {} --pick 1 --this-run", shop.url(1))).exits(0);
    project.run(&format!("review reject {} {}", shop.url(2), shop.url(3))).exits(0);
    project.run(&format!("review take-back {}", shop.url(2))).exits(0);
    assert_eq!(night(&project, "tue"), ["NEEDS_HUMAN null", "NEEDS_HUMAN null", "REJECTED null"]);
    project.run(&format!("review take-back {}", shop.url(3))).exits(0);
    assert_eq!(night(&project, "wed"), ["NEEDS_HUMAN null"; 3]);
}

#[test]
fn a_typed_price_that_is_not_on_the_page_is_neither_asked_for_again_nor_exported() {
    let (shop, project) = listing(1);
    shop.show(1, page("Teapot 1", "<p>Call us.</p><button>Add to cart</button>"));
    night(&project, "mon");
    project
        .run(&format!("review accept {} --set price=40 --set currency=EUR", shop.url(1)))
        .exits(0);
    assert_eq!(night(&project, "tue"), ["REJECTED null"]);
    assert_detail(&project.rows()[0], &["price 40", "mon", "so it is left out"]);
}

#[test]
fn a_price_that_was_found_wrong_is_held_until_a_value_is_accepted() {
    let (shop, project) = listing(1);
    night(&project, "mon");
    project.run(&format!("review wrong {}", shop.url(1))).exits(0);
    project.run("gc --keep 1").exits(0);
    for (id, price) in [("tue", "11.50"), ("wed", "12.00")] {
        shop.show(1, product_page(1, price));
        night(&project, id);
        assert_eq!(outcomes(&project.rows()), ["found_wrong"]);
    }
    project.run(&format!("review accept {}", shop.url(1))).exits(0);
    assert_eq!(night(&project, "thu"), ["VERIFIED 12.00"]);
}

#[test]
fn a_verified_price_that_was_corrected_is_not_verified_again() {
    let (shop, project) = listing(1);
    night(&project, "mon");
    project.run(&format!("review accept {} --set price=13", shop.url(1))).exits(0);
    assert_eq!(night(&project, "tue"), ["REJECTED null"]);
}

#[test]
fn a_rejected_swap_stays_rejected_while_its_price_moves() {
    let (shop, project) = listing(1);
    night(&project, "mon");
    let kettle = |price| product_page(1, price).replace("Teapot 1", "Copper kettle");
    shop.show(1, kettle("12.00"));
    assert_eq!(night(&project, "tue"), ["NEEDS_HUMAN null"]);
    project.run(&format!("review reject {}", shop.url(1))).exits(0);
    shop.show(1, kettle("13.00"));
    assert_eq!(night(&project, "wed"), ["REJECTED null"]);
    shop.show(1, product_page(1, "13.00").replace("Teapot 1", "Garden hose"));
    assert_eq!(night(&project, "thu"), ["NEEDS_HUMAN null"]);
}

const TWO_READS: &str = r#"
    done_when.output = { stock = "first.json.stock", cost = "second.json.cost" }

    [[stage]]
    name = "first"
    http.url = "{{ vars.api }}/first"
    checks.enough = "first.json.stock > int(item.least)"

    [[stage]]
    name = "second"
    http.url = "{{ vars.api }}/second"
    checks.paid = "second.json.paid"
"#;

#[test]
fn an_acceptance_carries_only_if_the_later_checks_pass_and_the_row_is_the_same() {
    let api = Server::start(|request| {
        Reply::json(json!({ "stock": 2, "cost": 5, "paid": request.nth != 2 }))
    });
    let task = format!("escalation.attempts = 1\n{TWO_READS}");
    let project = Project::calling(&api, &task).file("items.csv", "id,least,remark\n1,3,a\n");
    project.run("run task.toml").exits(3);
    project.run("review accept 1").exits(0);

    project.edit("items.csv", ",a", ",b");
    project.run("run task.toml").exits(0);
    assert_eq!(cells(&project.rows(), &["status", "stock", "cost"]), ["ACCEPTED 2 5"]);
    project.run("run task.toml").exits(3);
    assert_detail(&project.rows()[0], &["paid"]);
    project.edit("items.csv", "1,3", "1,4");
    project.run("run task.toml").exits(3);
    project.run("review list").exits(0).prints("item.least was 3, and is now 4");
    project.run("fsck").exits(0);
}

#[test]
fn an_approval_is_never_repeated() {
    let service = Service::sound();
    let project = service.project(&format!("{REPRICE}autonomy = 'draft'"));
    project.run("run task.toml").exits(3);
    project.run("review approve 1").exits(0);
    project.run("resume").exits(0);
    service.records.change(1, json!({ "price": "10" }));
    project.run("run task.toml").exits(3);
    assert_eq!((outcomes(&project.rows()), service.writes().len()), (vec!["approval".into()], 1));
}

#[test]
fn a_picked_price_lapses_when_its_label_its_tax_basis_or_its_terms_change() {
    let (shop, project) = listing(5);
    let offer = |block: &str, after: &str| {
        page("Teapot", &format!("<div>{block}</div><button>Add to cart</button>{after}"))
    };
    let labelled = "<p>Kaufwert €20.00</p><p>Zorbo €25.00</p><p>Blip €30.00</p>";
    (1..=5).for_each(|number| shop.show(number, offer(labelled, "")));
    night(&project, "mon");
    (1..=5).for_each(|n| {
        drop(project.run(&format!("review accept {} --pick 2", shop.url(n))).exits(0))
    });
    shop.show(2, offer("<p>Kaufwert €20.00</p><p>Blip €25.00</p><p>Zorbo €30.00</p>", ""));
    shop.show(3, offer(labelled, "<p>All prices excl. VAT</p>"));
    shop.show(4, offer(&format!("{labelled}</div><div>Only with a 12 month plan"), ""));
    shop.show(5, offer(&format!("Refurbished</div><div>{labelled}"), ""));
    let results = night(&project, "tue");
    assert_eq!(results[0], "ACCEPTED 25.00");
    assert_eq!(results[1..], ["NEEDS_HUMAN null"; 4]);
}

#[test]
fn a_typed_price_that_the_page_shows_without_a_sign_carries_until_it_moves() {
    let (shop, project) = listing(1);
    let bare =
        |price| page("Teapot 1", &format!("<p>Ours: {price}</p><button>Add to cart</button>"));
    shop.show(1, bare("12.50"));
    night(&project, "mon");
    project.run(&format!("review accept {} --set price=€12.50", shop.url(1))).exits(0);
    assert_eq!(night(&project, "tue"), ["ACCEPTED 12.50"]);
    shop.show(1, bare("19.00"));
    assert_eq!(night(&project, "wed"), ["NEEDS_HUMAN null"]);
}

#[test]
fn a_decision_in_an_earlier_run_reaches_the_runs_that_rested_on_it() {
    let (shop, project) = unreadable(3);
    shop.answer(3, product(3));
    night(&project, "tue");
    (1..=2).for_each(|n| {
        drop(project.run(&format!("review accept {} --pick 1", shop.url(n))).exits(0))
    });
    assert_eq!(night(&project, "wed"), ["ACCEPTED 21.90", "ACCEPTED 22.90", "VERIFIED 13.50"]);

    project.run(&format!("review take-back {} -r tue", shop.url(1))).exits(0);
    project.run(&format!("review accept {} --pick 2 -r tue", shop.url(2))).exits(0);
    project.run(&format!("review wrong {} -r tue", shop.url(3))).exits(0);
    assert_eq!(outcomes(&project.rows()), ["unclear", "unclear", "found_wrong"]);
    project.run(&format!("review take-back {} -r tue", shop.url(3))).exits(0);
    assert_eq!(outcomes(&project.rows())[2], "VERIFIED");
    project.run("fsck").exits(0);
}

#[test]
fn an_item_that_was_found_wrong_is_not_accepted_with_the_rest() {
    let (shop, project) = listing(1);
    night(&project, "mon");
    project.run(&format!("review wrong {}", shop.url(1))).exits(0);
    shop.answer(1, Reply::redirect("/p/8"));
    night(&project, "tue");
    project.run("review accept --all").prints("found wrong before");
    assert_eq!(outcomes(&project.rows()), ["handed_over"]);
}
