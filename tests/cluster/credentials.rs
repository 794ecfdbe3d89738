//! A worker keeps its own credentials out of the evidence that it ships.

use super::reads::FETCH;
use super::servers::{Temporal, worker};
use crate::support::{Project, Reply, Server};

#[test]
fn a_credential_that_only_the_worker_has_is_redacted_undeclared() {
    let token = "Hq4vNz8cLw2TbX7m";
    let server = Server::start(move |_| Reply::text(&format!("seen {token}")));
    let task = FETCH.replace(r#"done_when.output.said = "page.text""#, "");
    let temporal = Temporal::start();
    let project = temporal.adopt(Project::calling(&server, &task));
    let elsewhere = temporal.adopt(Project::new()).env("SHOP_TOKEN", token);
    let _worker = worker(&elsewhere, "");
    project.run("run task.toml --temporal").exits(0);
    assert_eq!(project.evidence("1", "response"), b"seen [secret SHOP_TOKEN]");
}
