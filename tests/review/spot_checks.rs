//! Samples, answer keys, and the figure that comes of them.

use serde_json::{Value, json};

use super::fixtures::{COSTS, costs, escaped, list, shop, statuses};
use crate::support::{Project, RUN_PRICES, cells, column, outcomes, text};

/// The right cost of items 1 to `count`, without its trailing zero, but for those that are `wrong`.
fn answers(project: &Project, count: usize, wrong: &[usize]) {
    let cents = |id| if wrong.contains(&id) { 9 } else { 5 };
    let rows: String = (1..=count).map(|id| format!("{id},{id}.{}\n", cents(id))).collect();
    project.write("answers.csv", format!("key,cost\n{rows}"));
}

fn sample(project: &Project, flags: &str) -> Vec<String> {
    column(&list(project, &format!("review sample {flags}")), "key")
}

#[test]
fn an_answer_key_with_three_of_fifty_wrong_gives_that_count_and_its_interval() {
    let project = costs(50, 50);
    assert_eq!(project.report()["rates"]["escaped"], Value::Null);
    answers(&project, 50, &[4, 20, 50]);
    for _twice_counts_once in 0..2 {
        project.run("score --answers answers.csv").exits(0).prints("47 right, 3 wrong");
        let rate = &project.report()["rates"]["escaped"];
        let rounded = |name: &str| format!("{:.3}", rate[name].as_f64().unwrap());
        assert_eq!(escaped(&project), (json!(3), json!(50)));
        assert_eq!(["rate", "low", "high"].map(rounded), ["0.060", "0.021", "0.162"]);
    }
    project
        .run("report")
        .exits(0)
        .prints("3 wrong of 50 checked: at most 16.2% wrong, at 95% confidence");
    assert_eq!(
        cells(&project.rows()[3..4], &["status", "reason", "cost"]),
        ["NEEDS_HUMAN found_wrong null"]
    );
    assert!(text(&project.rows()[3]["detail"]).contains("cost is 4.50, and should be 4.9"));
    project.run("fsck").exits(0);
}

#[test]
fn an_item_found_wrong_is_never_verified_again_or_accepted_in_passing_and_still_counts_when_corrected()
 {
    let project = costs(2, 2);
    answers(&project, 2, &[1]);
    project.run("score --answers answers.csv").exits(0);
    project.run("retry").exits(3);
    project.run("review retry 1").exits(2).logs("would pass it again");
    project.run("review accept --all").exits(0).prints("0 items");
    project.run("review accept 1 --set cost=1.9").exits(0);
    assert_eq!(cells(&project.rows()[..1], &["status", "cost", "label"]), ["ACCEPTED 1.9 No. 1"]);
    assert_eq!(escaped(&project), (json!(1), json!(2)));
}

#[test]
fn a_slip_in_the_key_is_mended_by_scoring_again() {
    let project = costs(2, 2);
    answers(&project, 2, &[1]);
    project.run("score --answers answers.csv").exits(0);
    project.write("labels.csv", "key,label\n1,No. 1\n");
    project.run("score --answers labels.csv").exits(0);
    assert_eq!(outcomes(&project.rows()), ["found_wrong", "VERIFIED"]);
    answers(&project, 2, &[]);
    project.run("score --answers answers.csv").exits(0);
    assert_eq!(statuses(&project), ["VERIFIED"; 2]);
    assert_eq!(escaped(&project), (json!(0), json!(2)));
}

#[test]
fn only_verified_items_with_an_answer_are_counted_and_the_claim_says_that_a_key_is_no_sample() {
    let project = costs(4, 3);
    project.write(
        "answers.csv",
        "\u{feff}ID;Cost;Remark\r\n1;1,50;ok\r\n2;;later\r\n4;9;\r\n77;1;\r\n",
    );
    let score = project.json("score --answers answers.csv");
    let parts = ["right", "wrong", "blank", "not_verified", "unknown"].map(|name| &score[name]);
    assert_eq!(json!(parts), json!([1, [], 1, ["4"], ["77"]]));
    assert!(text(&score["accuracy"]).contains("typical"), "{score}");
    assert_eq!(escaped(&project), (json!(0), json!(1)));
}

#[test]
fn a_key_may_use_the_tasks_key_column_and_come_from_a_pipe() {
    let shop = shop();
    let project = Project::with_urls(&shop.products(1));
    project.run(RUN_PRICES).exits(0);
    let key = format!("url,price,currency\n{},€11.5,EUR\n", shop.url("/p/1"));
    project
        .spawn("score --answers -")
        .feed(&key)
        .wait()
        .exits(0)
        .prints("price, currency: 1 right");
}

#[test]
fn a_key_that_cannot_be_used_scores_nothing() {
    let project = costs(2, 2);
    for (key, complaint) in [
        ("key,cost\n1,9\n2,2-3\n", "row 3 gives cost"),
        ("key,price\n1,9\n", "cost, count, label"),
        ("key,cost\na,9\n", "none of the answer key's items"),
        ("key,cost\n1,9\n1,8\n", "answers.csv"),
        ("name,cost\n1,9\n", "id"),
    ] {
        project.write("answers.csv", key);
        project.run("score --answers answers.csv").exits(2).logs(complaint);
    }
    assert_eq!(
        (statuses(&project), escaped(&project).1),
        (vec!["VERIFIED".to_owned(); 2], Value::Null)
    );
}

#[test]
fn a_sample_is_a_seeded_tenth_of_the_verified_items_that_can_grow_but_not_be_drawn_again() {
    let (project, twin, other) = (costs(130, 100), costs(130, 100), costs(130, 100));
    let drawn = sample(&project, "--seed 7");
    assert_eq!(drawn.len(), 10);
    assert!(drawn.iter().all(|key| key.parse::<u32>().unwrap() <= 100), "{drawn:?}");
    assert_eq!([sample(&project, ""), sample(&twin, "--seed 7")], [drawn.clone(), drawn.clone()]);
    assert_ne!(sample(&other, "--seed 8"), drawn);
    project.run("review sample --seed 8").exits(2).logs("cannot be drawn again");

    project.run(&format!("review wrong {}", drawn[0])).exits(0);
    assert_eq!(sample(&project, ""), drawn[1..]);
    let larger = sample(&project, "--share 14%");
    assert_eq!((larger.len(), &larger[..9]), (13, &drawn[1..]));
    project.run("fsck").exits(0);
}

#[test]
fn a_task_sets_its_own_share() {
    let project = Project::completing(&format!("done_when.spot_check = '25%'\n{COSTS}")).items(10);
    project.run("run task.toml").exits(0);
    assert_eq!([sample(&project, "").len(), sample(&project, "--count 50").len()], [3, 10]);
}

#[test]
fn the_figure_counts_each_drawn_item_once_however_it_was_found_wrong_and_no_hand_picked_one() {
    let project = costs(20, 20);
    let drawn = sample(&project, "--count 5");
    let mut others = (1..=20).map(|id: u8| id.to_string()).filter(|key| !drawn.contains(key));
    let mut picked = || others.next().unwrap();
    project.run(&format!("review right {} {}", picked(), picked())).exits(0);
    project.run(&format!("review wrong {}", picked())).exits(0).prints("gives no rate: 1");
    assert_eq!(escaped(&project).1, Value::Null);

    let decisions = [
        ("right", 0),
        ("right", 0),
        ("right", 1),
        ("wrong", 1),
        ("reject", 2),
        ("accept --set cost=0", 3),
    ];
    for (decision, place) in decisions {
        project.run(&format!("review {decision} {}", drawn[place])).exits(0);
    }
    assert_eq!(escaped(&project), (json!(3), json!(4)));
    project.run("report").exits(0).prints("Still unanswered: 1 of the 5");
    project.run(&format!("review take-back {}", drawn[2])).exits(0);
    assert_eq!(escaped(&project), (json!(2), json!(3)));
    assert_eq!(sample(&project, "--count 5"), [2, 4].map(|place| drawn[place].clone()));
}

#[test]
fn an_answer_key_with_only_a_header_is_said_to_have_no_rows() {
    let project = Project::completing(COSTS).items(2);
    project.run("run task.toml").exits(0);
    for header in ["key,cost\n", "id,cost\n"] {
        project.write("answers.csv", header);
        project.run("score --answers answers.csv").exits(2).logs("no rows below its header");
    }
}
