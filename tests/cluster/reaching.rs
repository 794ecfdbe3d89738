//! Naming a cluster, and what is refused.

use std::process::Command;

use super::servers::{Temporal, free_port, worker};
use crate::support::{ClosedPort, Project, Running};

const TRIVIAL: &str = "done_when.checks.ok = 'item.id == \"1\"'";

#[test]
fn namespaces_and_task_queues_keep_workers_apart() {
    let temporal = Temporal::start();
    let project = temporal.adopt(Project::completing(TRIVIAL));
    let _wrong = [worker(&project, "--task-queue night"), worker(&project, "--namespace other")];
    let mut run = project.spawn("run task.toml --temporal --namespace other --task-queue night");
    run.wait_for_log("waiting for a worker on the task queue night");
    let elsewhere = temporal.adopt(Project::new()).env("TEMPORAL_NAMESPACE", "other");
    let _right = worker(&elsewhere.env("TEMPORAL_TASK_QUEUE", "night"), "");
    run.wait().exits(0);
}

#[test]
fn tls_and_an_api_key_come_from_the_usual_variables() {
    let (temporal, port) = (Temporal::start(), free_port());
    let files = Project::new();
    let request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem \
        -subj /CN=localhost -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
    files.shell(request).exits(0);
    let mut command = Command::new("node");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/tls_proxy.js"));
    command.args([&port.to_string(), &temporal.address(), "right"]).current_dir(files.path(""));
    let mut tls_proxy = Running::start(&mut command);
    tls_proxy.wait_for_log("listening");

    let with_key = |key| {
        let project = temporal.adopt(Project::completing(TRIVIAL)).env("TEMPORAL_API_KEY", key);
        project.env("TEMPORAL_ADDRESS", &format!("localhost:{port}"))
    };
    let trusting = |project: Project| {
        project.env("TEMPORAL_TLS_SERVER_CA_CERT_PATH", files.path("cert.pem").to_str().unwrap())
    };
    with_key("right").run("run task.toml --temporal").exits(2).logs("certificate");
    trusting(with_key("wrong")).run("run task.toml --temporal").exits(2).logs("unknown key");
    let project = trusting(with_key("right"));
    let _worker = worker(&project, "");
    project.run("run task.toml --temporal").exits(0);
}

#[test]
fn a_cluster_that_cannot_be_used_is_refused_before_a_run_is_made() {
    let (temporal, closed) = (Temporal::start(), ClosedPort::reserve());
    let project = temporal.adopt(Project::completing(TRIVIAL)).file("plain", "");
    let absent = format!("--temporal {}", closed.url("").trim_start_matches("http://"));
    for (flags, cause) in [
        (absent.as_str(), "cannot be used"),
        ("--temporal --namespace nowhere", "nowhere"),
        ("--temporal --evidence ftp://127.0.0.1/x", "only file:// and s3://"),
        ("--temporal --evidence plain/below", "evidence cannot be kept"),
    ] {
        project.run(&format!("run task.toml {flags}")).exits(2).logs(cause);
        project.run(&format!("worker {flags}")).exits(2).logs(cause);
    }
    project.run("report").exits(2);
    Project::completing(TRIVIAL).run("run task.toml --temporal").exits(2).logs("--evidence");
}

#[test]
fn a_worker_with_other_evidence_halts_the_run_and_loses_nothing() {
    let temporal = Temporal::start();
    let project = temporal.adopt(Project::completing(TRIVIAL));
    let astray = worker(&project, "--evidence elsewhere");
    project.run("run task.toml --temporal").exits(4).prints("the same --evidence");
    astray.kill();
    let _worker = worker(&project, "");
    project.run("resume").exits(0);
}

#[test]
fn an_agent_is_refused_with_the_reason() {
    let task = "[[stage]]\nname = 'fix'\neffect = 'idempotent'\n\
        agent = { run = ['true'], instructions = 'Fix it.' }\n\
        [[stage]]\nname = 'test'\neffect = 'read'\ncommand.run = ['true']\nchecks.ok = 'test.exit == 0'";
    let temporal = Temporal::start();
    let refused = temporal.adopt(Project::completing(task)).run("run task.toml --temporal");
    refused.exits(2).logs("the stage fix has an agent");
}
