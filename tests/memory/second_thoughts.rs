//! A decision that is changed after later nights have built on it.

use super::fixtures::{listing, night, prices, unreadable};
use crate::support::service::assert_detail;
use crate::support::{
    Gate, Project, RUN_PRICES, Server, Shop, column, outcomes, product, product_page, wait_until,
};

fn show_lid(shop: &Shop, price: &str) {
    shop.show(1, product_page(1, price).replace("Teapot 1", "Spare lid"));
}

/// On `tue`, the address has come to show another product, and waits.
fn swapped() -> (Shop, Project) {
    let (shop, project) = listing(1);
    night(&project, "mon");
    show_lid(&shop, "8.00");
    assert_eq!(night(&project, "tue"), ["NEEDS_HUMAN null"]);
    (shop, project)
}

#[test]
fn results_that_passed_only_because_of_an_acceptance_go_with_it() {
    for decision in ["take-back", "reject"] {
        let (shop, project) = swapped();
        project.run(&format!("review accept {}", shop.url(1))).exits(0);
        // So many that memory no longer has the first product.
        let nights = [("wed", "8.10"), ("thu", "8.20"), ("fri", "8.30")];
        for (id, price) in nights {
            show_lid(&shop, price);
            assert_eq!(night(&project, id), [format!("VERIFIED {price}")]);
        }
        project.run(&format!("review {decision} {} -r tue", shop.url(1))).exits(0);
        for (id, _) in nights {
            assert_eq!(outcomes(&project.rows_of(id)), ["found_wrong"]);
        }
        assert_detail(&project.rows_of("wed")[0], &["the run tue", "Teapot 1", "Spare lid"]);
        show_lid(&shop, "8.40");
        assert_eq!(night(&project, "sat"), ["NEEDS_HUMAN null"]);
        project.run(&format!("review accept {}", shop.url(1))).exits(0);
        assert_eq!(night(&project, "sun"), ["VERIFIED 8.40"]);
    }
}

#[test]
fn a_result_that_passes_without_the_acceptance_stays() {
    let (shop, project) = listing(1);
    night(&project, "mon");
    shop.show(1, product_page(1, "40.00"));
    night(&project, "tue");
    project.run(&format!("review accept {}", shop.url(1))).exits(0);
    shop.show(1, product_page(1, "20.00"));
    night(&project, "wed");
    project.run(&format!("review take-back {} -r tue", shop.url(1))).exits(0);
    assert_eq!(prices(&project, "wed"), ["VERIFIED 20.00"]);
}

#[test]
fn a_verified_result_that_was_rejected_comes_back_to_a_person_when_it_changes() {
    let (shop, project) = listing(1);
    show_lid(&shop, "8.00");
    night(&project, "mon");
    project.run(&format!("review reject {} --by ana", shop.url(1))).exits(0);
    assert_eq!(night(&project, "tue"), ["REJECTED null"]);
    show_lid(&shop, "7.90");
    for id in ["wed", "thu"] {
        assert_eq!(night(&project, id), ["NEEDS_HUMAN null"]);
        assert_detail(&project.rows()[0], &["ana rejected it"]);
    }
    project.run(&format!("review accept {}", shop.url(1))).exits(0);
    assert_eq!(night(&project, "fri"), ["VERIFIED 7.90"]);
}

#[test]
fn clearing_an_older_run_does_not_overrule_a_later_rejection() {
    let (shop, project) = swapped();
    night(&project, "wed");
    project.run(&format!("review reject {}", shop.url(1))).exits(0);
    project.run("review accept --all -r tue").prints("rejected in the later run wed");
    assert_eq!(night(&project, "thu"), ["REJECTED null"]);
    project.run(&format!("review accept {} -r tue", shop.url(1))).exits(0).logs("later run wed");
    assert_eq!(prices(&project, "tue"), ["ACCEPTED 8.00"]);
    assert_eq!(night(&project, "fri"), ["REJECTED null"]);
}

#[test]
fn an_answer_in_an_older_run_neither_replaces_a_later_one_nor_teaches_against_it() {
    let (shop, project) = unreadable(1);
    night(&project, "tue");
    let accept = format!("review accept {}", shop.url(1));
    project.run(&format!("{accept} --set price=21.90 --by ana")).exits(0);
    let older = format!("{accept} --set price=19.10 -r mon");
    project
        .run(&format!("{older} --teach"))
        .exits(2)
        .logs("ana has answered it in the later run tue");
    project.run(&older).exits(0).logs("this run only");
    assert_eq!(night(&project, "wed"), ["ACCEPTED 21.90"]);
}

#[test]
fn an_acceptance_in_an_older_run_does_not_release_a_price_that_was_found_wrong_since() {
    let (shop, project) = swapped();
    shop.show(1, product_page(1, "11.50"));
    night(&project, "wed");
    project.run(&format!("review wrong {}", shop.url(1))).exits(0);
    project.run(&format!("review accept {} --set price=11.50 -r tue", shop.url(1))).exits(0);
    night(&project, "thu");
    assert_eq!(outcomes(&project.rows()), ["found_wrong"]);
}

/// Only the amount 2000 needs a person.
fn amounts(rows: &str) -> Project {
    let task = "done_when = { output.n = 'int(item.n)', checks.small = 'int(item.n) < 1000' }";
    Project::completing(task).file("items.csv", format!("id,n\n{rows}"))
}

fn status(project: &Project, run: &str, item: usize) -> serde_json::Value {
    project.rows_of(run)[item]["status"].clone()
}

#[test]
fn a_corrected_value_is_not_verified_under_another_name() {
    let project = amounts("1,10\n");
    project.run("run task.toml").exits(0);
    project.run("review correct 1 --set n=12").exits(0);
    project.edit("task.toml", "output.n", "output.amount");
    project.run("run task.toml -r renamed").exits(3);
    assert_eq!(project.rows()[0]["reason"], "found_wrong");
}

#[test]
fn a_number_in_an_address_is_no_evidence_for_a_typed_value() {
    for (id, carried) in [("https://shop.example/p/25", "REJECTED"), ("25 boxes", "ACCEPTED")] {
        let project = amounts(&format!("{id},2000\n"));
        project.run("run task.toml").exits(3);
        project.shell(&format!("\"$0\" review correct '{id}' --set n=25")).exits(0);
        project.run("run task.toml -r next");
        assert_eq!(status(&project, "next", 0), carried);
    }
}

#[test]
fn a_carried_answer_that_is_changed_in_one_run_leaves_the_later_ones() {
    for decision in ["take-back 1", "reject 1", "correct 1 --set n=200"] {
        let project = amounts("1,2000\n");
        project.run("run task.toml -r mon").exits(3);
        project.run("review accept 1").exits(0);
        project.run("run task.toml -r tue").exits(0);
        project.run("run task.toml -r wed").exits(0);
        project.run(&format!("review {decision} -r tue")).exits(0);
        assert_eq!(["mon", "wed"].map(|id| status(&project, id, 0)), ["ACCEPTED", "NEEDS_HUMAN"]);
    }
}

#[test]
fn an_older_run_that_was_resumed_loses_an_answer_that_is_taken_back() {
    let project = amounts("1,5\n2,2000\n");
    project.run("run task.toml -r mon --limit 1").exits(4);
    project.run("run task.toml -r tue").exits(3);
    project.run("review accept 2").exits(0);
    project.run("resume -r mon").exits(0);
    project.run("review take-back 2 -r tue").exits(0);
    assert_eq!(status(&project, "mon", 1), "NEEDS_HUMAN");
}

#[test]
fn a_result_and_its_carried_copy_are_withdrawn_together() {
    for decision in ["reject", "wrong"] {
        for (decided, other) in [("mon", "tue"), ("tue", "mon")] {
            let (shop, project) = listing(1);
            night(&project, "sun");
            night(&project, "mon");
            project.run(&format!("{RUN_PRICES} --from mon -r tue")).exits(0);
            project.run(&format!("review {decision} {} -r {decided}", shop.url(1))).exits(0);
            assert_eq!(
                ["sun", other].map(|id| status(&project, id, 0)),
                ["VERIFIED", "NEEDS_HUMAN"]
            );
        }
    }
}

#[test]
fn an_answer_that_one_key_found_wrong_counts_in_the_score_of_each_run() {
    let project = amounts("1,5\n2,6\n").file("key.csv", "id,n\n1,5\n2,7\n");
    project.run("run task.toml -r mon").exits(0);
    project.run("run task.toml -r tue").exits(0);
    for run in ["mon", "tue"] {
        let score = project.json(&format!("score --answers key.csv -r {run}"));
        assert!(score["right"] == 1 && score["wrong"][0]["key"] == "2", "{score}");
    }
}

#[test]
fn an_answer_stands_again_when_the_acceptance_after_it_is_taken_back() {
    for (decision, next) in [("wrong", "NEEDS_HUMAN null"), ("reject", "REJECTED null")] {
        let (shop, project) = listing(1);
        night(&project, "mon");
        project.run(&format!("review {decision} {}", shop.url(1))).exits(0);
        project.run(&format!("review accept {}", shop.url(1))).exits(0);
        assert_eq!(night(&project, "tue"), ["VERIFIED 11.50"]);
        project.run(&format!("review take-back {} -r mon", shop.url(1))).exits(0);
        assert_eq!(prices(&project, "tue"), ["NEEDS_HUMAN null"]);
        assert_eq!(night(&project, "wed"), [next]);
    }
}

#[test]
fn a_decision_reaches_the_items_that_a_later_run_has_in_flight() {
    let (answer, held) = Gate::pair();
    let shop = Server::start(move |request| {
        if request.nth == 2 {
            held.wait();
        }
        product(request.number())
    });
    let urls = shop.products(4);
    let project = Project::with_urls(&urls);
    night(&project, "mon");
    let run = project.spawn(&format!("{RUN_PRICES} -r tue --per-host 4"));
    wait_until("every page is asked for", || shop.requests_under("/p/").len() == 8);
    for (url, decision) in urls.iter().zip(["wrong", "correct --set price=9", "reject"]) {
        project.run(&format!("review {decision} {url} -r mon")).exits(0);
    }
    answer.open();
    run.wait().exits(3);
    assert_eq!(
        outcomes(&project.rows()),
        ["found_wrong", "found_wrong", "found_wrong", "VERIFIED"]
    );
    night(&project, "wed");
    assert_eq!(column(&project.rows(), "price"), ["null", "null", "null", "14.50"]);
}

#[test]
fn an_item_that_had_looked_up_a_withdrawn_previous_is_not_verified_on_resume() {
    let task = r#"
        done_when.output.n = "int(item.n)"
        escalation.when.moved.test = "previous != null && previous.n != int(item.n)"
        [[stage]]
        name = "first"
        effect = "read"
        when = "previous != null"
        command.run = ["echo", "seen"]
        [[stage]]
        name = "slow"
        effect = "read"
        command.run = ["sh", "-c", "while [ -e hold ]; do touch held; sleep 0.05; done"]
        checks.ok = "slow.exit == 0"
    "#;
    let project = Project::completing(task).file("items.csv", "id,n\n1,5\n");
    project.run("run task.toml -r mon").exits(0);
    project.write("items.csv", "id,n\n1,100\n");
    project.run("run task.toml -r tue").exits(3);
    project.run("review accept 1").exits(0);
    project.write("hold", "");
    let mut run = project.spawn("run task.toml -r wed");
    run.wait_until("the item has begun", || project.has("held"));
    run.kill();
    project.shell("rm hold").exits(0);
    project.run("review take-back 1 -r tue").exits(0);
    project.run("resume -r wed").exits(3);
    assert_eq!(outcomes(&project.rows()), ["found_wrong"]);
    // Nobody has looked at that result, so it is no later answer.
    project.run("review accept 1 -r tue").exits(0);
    project.run("run task.toml").exits(0);
}
