//! The failure log.

use super::fixtures::{HEADINGS, list, pages, send_as_draft, sent};
use crate::support::{Project, Reply, Server, cells, text};

fn log(project: &Project) -> Vec<String> {
    cells(&list(project, "failures"), &["kind", "stage", "cause", "count", "runs", "priority"])
}

#[test]
fn causes_are_counted_across_runs_and_ranked_by_the_product_of_their_scores() {
    let server = pages();
    let project = Project::calling(&server, HEADINGS).items(4);
    for run in ["monday", "tuesday"] {
        project.run(&format!("run task.toml --run-id {run}")).exits(3);
    }
    project.run("review accept 1 --set title=Teapot").exits(0);
    project.run("review reject 3").exits(0);
    assert_eq!(
        log(&project),
        [
            "escape null title 1 1 null",
            "false_success found no title 2 2 null",
            "escalation page HTTP 404 4 2 null",
            "escalation found no title 2 2 null"
        ]
    );

    let causes = list(&project, "failures");
    assert_eq!(cells(&[causes[2]["example"].clone()], &["run_id", "key"]), ["tuesday 3"]);
    for (place, scores) in [(3, "--effect 4 --improvement 4"), (2, "--effect 9 --improvement 1")] {
        project
            .run(&format!("failures score {} {scores}", &text(&causes[place]["id"])[..8]))
            .exits(0);
    }
    project.run("failures score xyz --effect 1 --improvement 1").exits(2).logs("no cause");
    project.run("gc --keep 1").exits(0);
    assert_eq!(
        log(&project)[..2],
        ["escalation found no title 1 1 16", "escalation page HTTP 404 2 1 9"]
    );
    project.run("failures").exits(0).prints("16 (4×4)");
    assert!(list(&project, "failures --task other").is_empty());
    project.run("fsck").exits(0);
}

#[test]
fn a_false_success_counts_though_a_later_attempt_passed() {
    let server =
        Server::start(|request| Reply::html(if request.nth == 1 { "" } else { "<h1>Late</h1>" }));
    let project = Project::calling(&server, HEADINGS);
    project.run("run task.toml").exits(0);
    assert_eq!(log(&project), ["false_success found no title 1 1 null"]);
}

#[test]
fn a_draft_and_a_slip_that_was_taken_back_are_no_failures() {
    let server = Server::start(|_| sent());
    let project = Project::calling(&server, &send_as_draft());
    project.run("run task.toml").exits(3);
    project.run("review approve 1").exits(0);
    project.run("resume").exits(0);
    project.run("review wrong 1").exits(0);
    project.run("review take-back 1").exits(0);
    project.run("failures").exits(0).prints("No run has");
}
