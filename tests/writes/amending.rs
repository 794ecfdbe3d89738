//! A write that goes ahead with a person's own values, or past a rule.

use crate::support::service::{Service, reprice_with};
use crate::support::{Project, cells, outcomes, text};

const TOO_DEAR: &str = r#"
    [escalation.when.too_dear]
    test = "int(item.price) > 50"
"#;

/// Item 1 is to cost 20, and item 2, which a rule stops, 90.
fn repricing(service: &Service, more: &str) -> Project {
    let task = reprice_with(r#"vars.price = "20""#, "escalation.backoff = '1ms'");
    let task = format!("{}{more}{TOO_DEAR}", task.replace("vars.price", "item.price"));
    let project = service.project(&task).file("items.csv", "id,price\n1,20\n2,90\n");
    project.run("run task.toml").exits(3);
    project
}

#[test]
fn an_amended_draft_is_sent_as_amended_and_read_back() {
    let service = Service::sound();
    let project = repricing(&service, "autonomy = 'draft'");
    project.run("review accept 1 --set price=25").exits(2).logs("is not made");
    project.run("review approve 1 --set cost=25").exits(2).logs("`cost`");
    project.run("review approve 1 --set price=70").exits(2).logs("too_dear would stop");
    project.run("review approve 1 --set price=25").exits(0).prints(r#""price":"25""#);
    project.run("resume").exits(3);
    assert_eq!(cells(&project.rows(), &["status", "price"])[0], "VERIFIED 25");
    assert_eq!(service.prices(2), ["25", "10"]);
    assert_eq!(service.writes().len(), 1);
    project.run("fsck").exits(0);
    project.run("recheck").prints("No result differs");
    assert_eq!(outcomes(&project.rows())[0], "VERIFIED");
}

#[test]
fn an_amendment_may_not_change_what_earlier_stages_did() {
    let task = r#"
        done_when.rung = "self-report"
        stage = [
          { name = "sale", when = "item.sale == 'yes'", set.off = "20" },
          { name = "tried", effect = "read", each = "item.files.split(' ')", command.run = ["echo", "{{ element }}"] },
          { name = "put", effect = "idempotent", autonomy = "draft", checks.ok = "put.exit == 0", command.run = ["echo", "{{ item.sale }} {{ item.files }} {{ sale == null ? 90 : 90 - sale.off }}"] },
        ]
    "#;
    let project = Project::completing(task).file("items.csv", "id,sale,files\n1,no,a b\n");
    project.run("run task.toml").exits(3);
    project.run("review approve 1 --set sale=yes").exits(2).logs("whether the stage sale runs");
    project.run("review approve 1 --set files=c").exits(2).logs("not made from a value `files`");
    project.run("review approve 1 --set sale=never").exits(0);
}

#[test]
fn an_overruled_write_is_made_and_proved_and_the_next_run_asks_again() {
    let service = Service::sound();
    let project = repricing(&service, "");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "handed_over"]);
    project.run("review accept 2").exits(2).logs("overrule the rule");
    project.run("review overrule 2 --by ana").exits(0);
    project.run("resume").exits(0);
    assert_eq!(cells(&project.rows(), &["status", "price"])[1], "VERIFIED 90");
    assert_eq!(service.prices(2), ["20", "90"]);
    project.run("fsck").exits(0);

    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "handed_over"]);
}

#[test]
fn an_overruled_write_that_does_not_land_is_not_verified() {
    let service = Service::on_write(|request, records| match request.number() {
        2 => crate::support::Reply::status(200),
        _ => records.answer(request),
    });
    let project = repricing(&service, "");
    project.run("review overrule 2").exits(0);
    project.run("resume").exits(3);
    assert_eq!(cells(&project.rows(), &["status", "price"])[1], "NEEDS_HUMAN null");
}

#[test]
fn an_amended_write_is_not_replaced_unasked_under_from() {
    let service = Service::sound();
    let project = repricing(&service, "autonomy = 'draft'");
    project.run("review approve --all --set price=25").exits(2).logs("name its key");
    project.run("review approve 1 --set price=25").exits(0);
    project.run("resume").exits(3);
    project.edit("task.toml", "autonomy = 'draft'", "");
    let go_on = || {
        let last = text(&project.report()["run_id"]);
        project.run(&format!("run task.toml --from {last}")).exits(3);
        outcomes(&project.rows()).remove(0)
    };
    assert_eq!([go_on(), go_on()], ["approval"; 2]);
    project.run("review approve 1 --set price=25").exits(0);
    project.run("resume").exits(3);
    assert_eq!((outcomes(&project.rows())[0].as_str(), service.writes().len()), ("VERIFIED", 1));
    project.edit("items.csv", "1,20", "1,30");
    assert_eq!(go_on(), "VERIFIED");
    assert_eq!(service.prices(1), ["30"]);
    project.run("fsck").exits(0);
}
