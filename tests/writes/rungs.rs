//! How much the checks of a write that is read back prove.

use crate::support::service::{REPRICE, Service, reprice_with};
use crate::support::{findings, outcomes};

#[test]
fn the_checks_of_a_write_have_the_rung_of_its_read_back_only_if_that_made_them_true() {
    let checks = r#"
        checks.claimed = "after.json.price == '99' ? true : put.status < 300"
        checks.seen = "after.json.price != before.json.price"
    "#;
    let service = Service::sound();
    let project = service.project(&format!("{REPRICE}{checks}"));
    project.run("run task.toml").exits(0);
    let findings = findings(&project.show("1"));
    assert!(findings.contains(&"claimed pass self-report".to_owned()), "{findings:?}");
    assert!(findings.contains(&"seen pass ground-truth".to_owned()), "{findings:?}");
}

#[test]
fn a_write_is_not_proved_by_an_applied_that_holds_in_spite_of_the_read_back() {
    let service = Service::sound();
    let task = reprice_with("== vars.price", "== vars.price || item.id == '1'");
    let project = service.project(&task).items(2);
    project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["unproven", "VERIFIED"]);
    project.run("fsck").exits(0);
}
