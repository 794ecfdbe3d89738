//! Rows that may be no items are held on a cluster as they are on one machine.

use super::reads::FETCH;
use super::servers::{Temporal, worker};
use crate::support::{Project, Reply, Server, outcomes};

#[test]
fn a_doubtful_row_is_worked_only_after_a_retry() {
    let server = Server::start(|request| Reply::text(&request.path));
    let temporal = Temporal::start();
    let project = Project::calling(&server, FETCH).file("items.csv", "id,n\nA,1\nB,2\nTotal,3\n");
    let project = temporal.adopt(project);
    let _worker = worker(&project, "");
    project.run("run task.toml --temporal").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "VERIFIED", "doubtful_row"]);
    assert_eq!(server.requests_under("/p/").len(), 2);
    project.run("retry --reason doubtful_row").exits(0);
    assert_eq!(project.rows()[2]["said"], "/p/Total");
    project.run("fsck").exits(0);
}
