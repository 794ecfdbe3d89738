//! A task below its tier is refused.

use super::table::WRITER;
use crate::support::{Ended, Project};

const UNDO: &str =
    "undo.http = { url = '{{ vars.api }}/records/{{ item.id }}', json.state = 'open' }\n";
const DRAFT: &str = "autonomy = 'draft'\n";
const STRICT: &str = "rung = 'ground-truth'\nspot_check = '25%'";

fn check(tier: &str, write: &str, done_when: &str) -> Ended {
    let task = format!("{WRITER}{write}[done_when]\n{done_when}\n[assurance]\ntier = '{tier}'");
    Project::completing(&task).run("check task.toml")
}

#[test]
fn low_asks_for_more_than_the_works_own_word() {
    check("low", "", "rung = 'model'\nspot_check = '0%'").exits(0);
    check("low", "", "rung = 'self-report'")
        .exits(2)
        .logs("below its tier")
        .logs("rung = \"model\"");
}

#[test]
fn standard_asks_for_an_undo_or_an_approval() {
    check("standard", UNDO, "").exits(0);
    check("standard", DRAFT, "").exits(0);
    check("standard", "", "").exits(2).logs("close needs an `undo`, or autonomy = \"draft\"");
    check("standard", UNDO, "rung = 'model'").exits(2).logs("rung = \"assertion\"");
    check("standard", UNDO, "spot_check = '9%'").exits(2).logs("spot_check = \"10%\"");
}

#[test]
fn high_asks_for_both_and_names_all_that_is_missing() {
    check("high", &format!("{UNDO}{DRAFT}"), STRICT).exits(0);
    check("high", UNDO, STRICT).exits(2).logs("close needs autonomy = \"draft\"");
    (check("high", DRAFT, "").exits(2))
        .logs("close needs an `undo`")
        .logs("rung = \"ground-truth\"")
        .logs("spot_check = \"25%\"");
}

#[test]
fn a_task_below_its_tier_does_not_run() {
    let project = Project::completing(&format!("{WRITER}[assurance]\ntier = 'high'"));
    project.run("run task.toml").exits(2).logs("below its tier");
    assert!(!project.has(".counterfoil"));
}
