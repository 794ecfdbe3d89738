//! A bucket or shared folder that hides objects, goes away, is another one, or refuses to list.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};

use super::servers::{S3, Temporal, worker};
use super::writes::SEND_ONCE;
use crate::support::service::{REPRICE, Service};
use crate::support::{Gate, Project, Reply, cells};

#[test]
fn a_page_of_results_that_is_not_yet_visible_is_waited_for() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let project = temporal.adopt(service.project(REPRICE));
    let mut starter = project.spawn("run task.toml --temporal");
    starter.wait_for_log("waiting for a worker");
    starter.kill();
    let _worker = worker(&project, "");
    temporal.ended("counterfoil.shard");
    let (pages, hidden) = (temporal.evidence().join("results"), project.path("hidden"));
    fs::rename(&pages, &hidden).unwrap();

    let mut starter = project.spawn("resume");
    starter.wait_for_log("waiting for the page of results");
    fs::rename(&hidden, &pages).unwrap();
    starter.wait().exits(0);
    assert_eq!(cells(&project.rows(), &["was", "price", "written"]), ["10 20 true"]);
    project.run("undo").exits(0);
    assert_eq!((service.prices(1), service.writes().len()), (vec!["10".into()], 2));
}

#[test]
fn a_folder_that_is_unmounted_is_not_taken_for_an_empty_ledger() {
    let (gate, held) = Gate::pair();
    let service = Service::start(move |request, records| match request.path.as_str() {
        "/first" if request.nth == 2 => {
            held.wait();
            Reply::text("")
        }
        _ => records.answer(request),
    });
    let first = "[[stage]]\nname = 'first'\nhttp.url = '{{ vars.api }}/first'\n[[stage]]";
    let temporal = Temporal::start();
    let project = temporal.adopt(service.project(&SEND_ONCE.replacen("[[stage]]", first, 1)));
    let mut worker = worker(&project, "");
    project.run("run task.toml --temporal").exits(0);

    let mut run = project.spawn("run task.toml --temporal");
    run.wait_until("the second run reads", || service.server.count("/first") == 2);
    let (folder, away) = (temporal.evidence(), project.path("away"));
    fs::rename(&folder, &away).unwrap();
    fs::create_dir(&folder).unwrap();
    gate.open();
    run.wait().exits(1).logs("Mount or restore it");
    worker.wait_for_log("Mount or restore it");
    project.run("resume").exits(2).logs("Mount or restore it");

    fs::remove_dir_all(&folder).unwrap();
    fs::rename(&away, &folder).unwrap();
    project.run("resume").exits(4).prints("Mount or restore it");
    project.run("resume").exits(0);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn another_evidence_is_named_as_the_cause_and_never_begins_a_second_ledger() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let [one, other] = [(); 2].map(|()| temporal.adopt(service.project(SEND_ONCE)));
    let _worker = worker(&one, "");
    let astray = one.run("run task.toml --temporal --evidence elsewhere").exits(4);
    assert!(!astray.prints("the same --evidence").stdout.contains("damaged"));
    one.run("resume --temporal").exits(0);

    for store in [&one, &other] {
        let refused = store.run("run task.toml --temporal --evidence elsewhere").exits(2);
        refused.logs(&format!("ledger of writes in file://{}", temporal.evidence().display()));
    }
    assert_eq!(service.writes().len(), 1);
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    IgnoresConditions,
    /// Says of each ledger record that there is none, as a cache of misses may.
    HidesLedger,
}

/// Answers 403 for a missing object, as S3 does to a user without `s3:ListBucket`.
fn unlisted_bucket(flaw: Option<Flaw>) -> (tokio::runtime::Runtime, u16) {
    let objects = Arc::new(Mutex::new(HashMap::<String, Bytes>::new()));
    let answer = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let mut objects = objects.lock().unwrap();
        let is_conditional =
            flaw != Some(Flaw::IgnoresConditions) && headers.contains_key("if-none-match");
        let is_hidden = flaw == Some(Flaw::HidesLedger) && uri.path().contains("/ledger/");
        let (status, body) = match (method, objects.get(uri.path())) {
            (Method::PUT, Some(_)) if is_conditional => (StatusCode::PRECONDITION_FAILED, None),
            (Method::PUT, _) => {
                objects.insert(uri.path().to_owned(), body);
                (StatusCode::OK, None)
            }
            (Method::HEAD, _) if is_hidden => (StatusCode::NOT_FOUND, None),
            (_, Some(object)) => (StatusCode::OK, Some(object.clone())),
            (_, None) => (StatusCode::FORBIDDEN, None),
        };
        let headers = [("etag", "\"1\""), ("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT")];
        (status, headers, body.unwrap_or_default())
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    (runtime, port)
}

#[test]
fn a_bucket_need_not_allow_listing_but_must_honour_conditions() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let project =
        |port| -> Project { S3::adopt_at(port, temporal.adopt(service.project(SEND_ONCE))) };
    let (_careless, port) = unlisted_bucket(Some(Flaw::IgnoresConditions));
    project(port).run("run task.toml --temporal").exits(2).logs("If-None-Match");

    let (_bucket, port) = unlisted_bucket(None);
    let project = project(port);
    let _worker = worker(&project, "");
    for _ in 0..2 {
        project.run("run task.toml --temporal").exits(0);
    }
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn a_finished_write_whose_records_seem_absent_is_not_sent_again() {
    let (temporal, service) = (Temporal::start(), Service::sound());
    let (_bucket, port) = unlisted_bucket(Some(Flaw::HidesLedger));
    let project = S3::adopt_at(port, temporal.adopt(service.project(SEND_ONCE)));
    let _worker = worker(&project, "");
    for _ in 0..2 {
        project.run("run task.toml --temporal").exits(0);
    }
    assert_eq!(service.writes().len(), 1);
}
