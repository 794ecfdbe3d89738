//! Alerts for single rows, and their delivery.

use serde_json::Value;

use super::fixtures::{Market, sold_out};
use crate::support::{Gate, Reply, Server, cells, column, product_page, text};

const UNDERCUT: &str = "--var alert_undercut=true";
const HOOK: &str = "/hooks/T0-s3cr3t-0000";

fn hooked(hook: &Server) -> Market {
    let market = Market::open();
    Market { project: market.project.env("ALERT_WEBHOOK", &hook.url(HOOK)), ..market }
}

fn digests(hook: &Server) -> Vec<Value> {
    hook.requests_under("/hooks").iter().map(|request| request.json()).collect()
}

#[test]
fn an_alert_is_sent_once_when_it_becomes_true_and_a_night_with_no_price_changes_nothing() {
    let hook = Server::start(|_| Reply::status(200));
    let market = hooked(&hook);
    let raised = || {
        market.night(UNDERCUT);
        market.list("alerts").len()
    };
    assert_eq!([raised(), raised()], [4, 0]);
    let digest = text(&digests(&hook)[0]["text"]);
    let line = format!(
        "A-1 Théière: North is cheaper, at 11.50 EUR against our 12.00. {}",
        market.north.url(1)
    );
    assert!(digest.contains(&line), "{digest}");

    market.north.answer(1, Reply::status(404));
    assert_eq!(raised(), 0);
    market.north.show(1, product_page(1, "11.00"));
    assert_eq!(raised(), 0);
    market.north.show(1, product_page(1, "12.00"));
    market.north.show(2, sold_out(product_page(2, "9.00")));
    assert_eq!(raised(), 0);
    market.north.show(1, product_page(1, "11.00"));
    assert_eq!((raised(), digests(&hook).len()), (1, 2));

    for (_, bytes) in market.project.stored_bytes() {
        assert!(!String::from_utf8_lossy(&bytes).contains("s3cr3t"));
    }
}

#[test]
fn a_new_undercut_is_told_after_the_last_was_corrected_or_matched() {
    let market = Market::open();
    let raised = || {
        market.night(UNDERCUT);
        market.list("alerts").len()
    };
    assert_eq!(raised(), 4);
    let url = market.north.url(1);
    market.project.run(&format!("review correct {url} --set price=15")).exits(0);
    market.north.show(1, product_page(1, "11.00"));
    assert_eq!(raised(), 1);
    market.project.edit("list.csv", "Théière,12.00", "Théière,11.00");
    market.north.show(1, product_page(1, "10.00"));
    assert_eq!(raised(), 1);
    market.project.run("resume").exits(0);
    assert_eq!([market.list("alerts").len(), raised()], [1, 0]);
}

#[test]
fn a_target_each_move_and_a_return_to_stock_go_to_a_command() {
    let market = Market::open();
    market.project.edit("list.csv", "Cost", "Target price");
    let vars = "--var alert_target=true --var alert_move=10% --var alert_stock=true --var alert_command=cat>>mail";
    market.south.show(2, sold_out(product_page(2, "12.50")));
    market.night(vars);
    market.south.show(2, product_page(2, "12.60"));
    market.north.show(1, product_page(1, "9.00"));
    market.night(vars);
    assert_eq!(column(&market.list("alerts"), "alert"), ["target", "move", "back_in_stock"]);
    market.north.show(1, product_page(1, "7.00"));
    market.night(vars);
    assert_eq!(column(&market.list("alerts"), "alert"), ["move"]);
    let mail = market.project.read("mail");
    assert!(
        mail.contains("3 alerts from prices") && mail.contains("from 9.00 to 7.00 EUR, by -22.2%"),
        "{mail}"
    );
    market.project.run("run prices --input list.csv --var alert_move=ten").exits(2).logs("ten");
}

#[test]
fn a_kill_during_delivery_loses_nothing_and_the_repeat_says_so() {
    let (_never, held) = Gate::pair();
    let hook = Server::start(move |request| {
        if request.nth == 1 {
            held.wait();
        }
        Reply::status(200)
    });
    let market = hooked(&hook);
    let mut run =
        market.project.spawn(&format!("run prices --input list.csv --delay 0s {UNDERCUT}"));
    run.wait_until("it sends the digest", || hook.count(HOOK) == 1);
    run.kill();
    (0..2).for_each(|_| drop(market.project.run("resume").exits(0)));
    let digests = digests(&hook);
    assert_eq!(digests.len(), 2);
    let repeats =
        digests.iter().map(|it| text(&it["text"]).matches("may have been sent before").count());
    assert_eq!(repeats.collect::<Vec<_>>(), [0, 4]);
}

#[test]
fn a_digest_that_is_refused_is_sent_by_a_later_run_even_after_gc() {
    let hook = Server::start(|request| Reply::status(if request.nth <= 2 { 429 } else { 200 }));
    let market = hooked(&hook);
    let run = market.night(UNDERCUT).logs("could not deliver 4 alerts").prints("not delivered yet");
    assert!(!run.stderr.contains("s3cr3t"));
    market.night(UNDERCUT);
    market.project.run("gc --keep 1").exits(0);
    market.night(UNDERCUT);
    let last = digests(&hook).pop().unwrap();
    assert_eq!(cells(last["alerts"].as_array().unwrap(), &["maybe_sent_before"]), ["false"; 4]);
}

#[test]
fn each_service_gets_its_own_form_with_names_as_text() {
    for format in ["slack", "teams", "ntfy"] {
        let hook = Server::start(|_| Reply::status(200));
        let market = hooked(&hook);
        market.project.edit("list.csv", "Tray", "<!channel> [a](b)");
        market.night(&format!("{UNDERCUT} --var alert_format={format}"));
        let request = hook.requests_under("/hooks").remove(0);
        match format {
            "slack" => assert!(text(&request.json()["text"]).contains("&lt;!channel&gt;")),
            "teams" => {
                let card = &request.json()["attachments"][0];
                assert_eq!(card["contentType"], "application/vnd.microsoft.card.adaptive");
                assert!(text(&card["content"]["body"][3]["inlines"][0]["text"]).contains("[a](b)"));
            }
            _ => assert!(request.body.starts_with("4 alerts from prices\nA-1 ")),
        }
    }
}

#[test]
fn a_stale_price_and_an_old_run_raise_nothing() {
    let market = Market::open();
    market.night(&format!("{UNDERCUT} --var max_age=0s"));
    assert_eq!(market.list("alerts").len(), 0);
    market.night(&format!("{UNDERCUT} -r mon"));
    market.north.show(1, product_page(1, "12.00"));
    market.night(&format!("{UNDERCUT} -r tue"));
    market.project.run("resume -r mon").exits(0);
    assert_eq!(market.list("alerts -r mon").len(), 4);
}

#[test]
fn each_list_that_has_an_address_hears_of_its_move() {
    let market = Market::open();
    let project = &market.project;
    project.write("other.csv", project.read("list.csv").replace("A-", "Z-"));
    let moves = |list: &str| {
        project.run(&format!("run prices --input {list} --delay 0s --var alert_move=10")).exits(0);
        market.list("alerts").len()
    };
    assert_eq!([moves("list.csv"), moves("other.csv")], [0, 0]);
    market.north.show(1, product_page(1, "9.00"));
    assert_eq!([moves("other.csv"), moves("list.csv"), moves("list.csv")], [1, 1, 0]);
}

#[test]
fn an_old_run_that_is_resumed_does_not_alert_against_a_price_that_we_no_longer_ask() {
    let market = Market::open();
    market.night(&format!("{UNDERCUT} -r mon --limit 1"));
    market.project.edit("list.csv", "20.00", "10.00");
    market.night(&format!("{UNDERCUT} -r tue"));
    market.project.run("resume -r mon").exits(0);
    assert_eq!(market.list("alerts -r mon").len(), 1);
}

#[test]
fn a_move_from_the_price_of_a_night_with_no_alerts_is_told() {
    let market = Market::open();
    market.night("--var alert_move=10");
    market.north.show(1, product_page(1, "9.00"));
    market.night("");
    market.north.show(1, product_page(1, "11.50"));
    market.night("--var alert_move=10");
    assert!(text(&market.list("alerts")[0]["text"]).contains("from 9.00 to 11.50"));
}

#[test]
fn a_reading_that_is_carried_over_from_an_older_run_raises_nothing() {
    let (market, vars) = (Market::open(), "--var alert_move=10 --var alert_stock=true");
    market.night(&format!("{vars} -r monday"));
    market.north.show(1, sold_out(product_page(1, "20.00")));
    let raised = |flags: &str| {
        market.night(&format!("{vars} {flags}"));
        market.list("alerts").len()
    };
    assert_eq!([raised(""), raised("--from monday"), raised("")], [1, 0, 0]);
}

#[test]
fn an_undelivered_alert_is_dropped_if_its_price_is_withdrawn_and_can_be_raised_again() {
    let market = Market::open();
    market.night(&format!("{UNDERCUT} --var alert_command=false -r monday"));
    let url = market.north.url(1);
    market.project.run(&format!("review correct {url} --set price=11.70")).exits(0);
    let other = market.south.url(1);
    market.project.run(&format!("review correct {other} --set name=Pot")).exits(0);
    market.north.show(1, product_page(1, "11.80"));
    market.night(&format!("{UNDERCUT} --var alert_command=cat>>mail"));
    let mail = market.project.read("mail");
    let lines: Vec<_> = mail.lines().filter(|line| line.ends_with(&url)).collect();
    assert!(mail.contains("4 alerts") && lines.len() == 1 && lines[0].contains("11.80"), "{mail}");
    let listed = market.project.run("alerts -r monday").stdout;
    assert_eq!(listed.matches("(dropped, because its result was withdrawn)").count(), 1);
}

#[test]
fn a_move_is_not_measured_from_a_price_that_was_taken_back_or_accepted_for_one_run() {
    for flag in ["", "--this-run"] {
        let (market, vars) = (Market::open(), "--var alert_move=10");
        let url = market.north.url(1);
        market.night(vars);
        market.north.show(1, product_page(1, "2.00"));
        market.night(vars);
        market.project.run(&format!("review accept {url} {flag}")).exits(0);
        market.project.run("resume").exits(0);
        assert_eq!(market.list("alerts").len(), 1);
        if flag.is_empty() {
            market.project.run(&format!("review take-back {url}")).exits(0);
        }
        market.north.show(1, product_page(1, "11.50"));
        market.night(vars);
        assert_eq!(market.list("alerts").len(), 0);
    }
}

#[test]
fn an_undelivered_alert_is_dropped_if_its_item_is_found_wrong_in_a_later_run() {
    let (market, failing) = (Market::open(), format!("{UNDERCUT} --var alert_command=false"));
    market.night(&failing);
    market.night(&failing);
    market.project.run(&format!("review wrong {}", market.north.url(1))).exits(0);
    market.night(&format!("{UNDERCUT} --var alert_command=cat>>mail"));
    let mail = market.project.read("mail");
    assert!(mail.contains("3 alerts") && !mail.contains(&market.north.url(1)), "{mail}");
}

#[test]
fn alerts_need_a_key_to_tell_one_row_from_another() {
    let task = r#"goal = "Watch."
        inputs.items = [{ stock = 4 }]
        constraints = {}
        escalation = {}
        done_when.checks.known = "item.stock >= 0"
        alerts.low = { when = "item.stock < 5", say = "Low." }"#;
    let project = crate::support::Project::new().file("task.toml", task);
    project.run("check task.toml").exits(2).logs("needs `inputs.key`");
}
