//! What is repeated after a failure, and what never is.

use serde_json::json;

use crate::support::{
    ClosedPort, Gate, Project, Reply, Request, Server, cells, findings, outcomes, rates,
};

fn write_and_read(effect: &str) -> String {
    format!(
        r#"
        constraints.timeout = "5m"
        done_when.output.receipt = "send.text"

        [[stage]]
        name = "send"
        effect = "{effect}"
        http = {{ url = "{{{{ vars.api }}}}/send/{{{{ item.id }}}}", json.to = "{{{{ item.id }}}}" }}

        [[stage]]
        name = "sent"
        http.url = "{{{{ vars.api }}}}/sent/{{{{ item.id }}}}"
        checks.arrived = "sent.json.arrived"
        "#
    )
}

/// Answers writes by the script, and says of every one that it arrived.
fn post_office(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Server {
    Server::start(move |request| match request.method.as_str() {
        "POST" => script(request),
        _ => Reply::json(json!({ "arrived": true })),
    })
}

fn keys(api: &Server, path: &str) -> Vec<String> {
    let requests = api.requests_under(path).into_iter();
    requests.map(|request| request.header("idempotency-key").to_owned()).collect()
}

#[test]
fn a_later_run_does_not_repeat_a_finished_once_write() {
    let api = post_office(|request| Reply::text(&format!("receipt-{}", request.nth)));
    let project = Project::calling(&api, &write_and_read("once"));
    project.run("run task.toml").exits(0);
    let project = project.items(2);
    project.run("run task.toml").exits(0);
    assert_eq!(cells(&project.rows(), &["key", "receipt"]), ["1 receipt-1", "2 receipt-1"]);
    assert_eq!([api.count("/send/1"), api.count("/send/2"), api.count("/sent/1")], [1, 1, 2]);
}

#[test]
fn a_once_write_with_an_unknown_outcome_is_repeated_by_nothing() {
    let api = post_office(|request| match request.number() {
        1 => Reply::dropped(),
        2 => Reply::status(500),
        3 => Reply::status(503),
        _ => Reply::status(429).header("retry-after", "0"),
    });
    let project = Project::calling(&api, &write_and_read("once")).items(4);
    for command in ["run task.toml", "retry", "retry --reason effect_unknown", "run task.toml"] {
        project.run(command).exits(3);
        assert_eq!(outcomes(&project.rows()), ["effect_unknown"; 4], "{command}");
        assert_eq!(api.requests_under("/send/").len(), 4, "{command}");
    }
}

#[test]
fn a_later_run_does_not_repeat_a_once_write_that_a_killed_run_began() {
    let never = Gate::default();
    let api = post_office(move |_| {
        never.wait();
        Reply::status(200)
    });
    let project = Project::calling(&api, &write_and_read("once"));
    let run = project.spawn("run task.toml --run-id monday");
    api.wait_for("/send/1");
    run.kill();

    for command in ["run task.toml --run-id tuesday", "resume --run-id monday"] {
        project.run(command).exits(3).prints("effect_unknown");
    }
    assert_eq!(api.count("/send/1"), 1);
}

#[test]
fn two_runs_at_once_make_each_once_write_one_time() {
    let api = post_office(|_| Reply::text("sent"));
    let project = Project::calling(&api, &write_and_read("once")).items(40);
    let runs = ["one", "two"].map(|id| project.spawn(&format!("run task.toml --run-id {id}")));
    runs.into_iter().for_each(|run| drop(run.wait().exits(0)));
    let writes: Vec<_> = (1..=40).map(|id| api.count(&format!("/send/{id}"))).collect();
    assert_eq!(writes, [1; 40]);
}

#[test]
fn a_once_write_that_never_left_is_made_by_a_retry() {
    let port = ClosedPort::reserve();
    let place = format!("vars.api = '{0}'\nconstraints.domains = '{0}'", port.url(""));
    let project = Project::completing(&format!("{place}{}", write_and_read("once")));
    project.run("run task.toml --outage 0s").exits(3);
    assert_eq!(outcomes(&project.rows()), ["attempts_exhausted"]);

    let api = port.open(|_| Reply::json(json!({ "arrived": true })));
    project.run("retry").exits(0);
    assert_eq!(api.count("/send/1"), 1);
}

#[test]
fn a_failed_read_back_is_read_again_and_the_write_is_left_alone() {
    for effect in ["once", "idempotent"] {
        let api = Server::start(|request| Reply::json(json!({ "arrived": request.nth > 3 })));
        let project = Project::calling(&api, &write_and_read(effect));
        project.run("run task.toml").exits(3);
        assert_eq!(cells(&project.rows(), &["reason", "receipt"]), ["attempts_exhausted null"]);
        assert_eq!(rates(&project.report()), [0, 0, 1, 1]);

        project.run("retry").exits(0);
        assert_eq!([api.count("/send/1"), api.count("/sent/1")], [1, 4]);
    }
}

#[test]
fn an_idempotent_write_keeps_its_key_through_failures_a_kill_and_a_retry() {
    let never = Gate::default();
    let api = post_office(move |request| match (request.number(), request.nth) {
        (1, 1) => Reply::dropped(),
        (1, 2) => {
            never.wait();
            Reply::dropped()
        }
        (1, 3 | 4) => Reply::status(500),
        _ => Reply::text("sent"),
    });
    let project = Project::calling(&api, &write_and_read("idempotent")).items(2);
    let mut run = project.spawn("run task.toml");
    run.wait_until("the second try", || api.count("/send/1") == 2 && api.count("/sent/2") == 1);
    run.kill();
    project.run("resume").exits(3);
    project.run("retry").exits(0);

    let (first, second) = (keys(&api, "/send/1"), keys(&api, "/send/2"));
    assert_eq!(first, [first[0].as_str(); 5]);
    assert_ne!(first[0], second[0]);
}

#[test]
fn a_later_run_takes_the_key_of_an_unsettled_write_and_not_of_a_finished_one() {
    let api = post_office(|request| Reply::status(if request.nth <= 3 { 500 } else { 200 }));
    let project = Project::calling(&api, &write_and_read("idempotent"));
    for code in [3, 0, 0] {
        project.run("run task.toml").exits(code);
    }
    let keys = keys(&api, "/send/1");
    assert_eq!(keys[..4], [keys[0].as_str(); 4]);
    assert_ne!(keys[4], keys[0]);
}

const APPEND_AND_TEST: &str = r#"
    [[stage]]
    name = "append"
    effect = "once"
    command.run = ["sh", "-c", 'echo "$COUNTERFOIL_IDEMPOTENCY_KEY" >> "$0.log"; test "$0" != 3', "{{ item.id }}"]

    [[stage]]
    name = "test"
    effect = "read"
    command.run = ["test", "{{ item.id }}", "=", "1"]
"#;

#[test]
fn after_a_write_the_exit_code_of_a_reading_command_is_a_check() {
    let project = Project::completing(APPEND_AND_TEST).items(3);
    project.run("run task.toml").exits(3);
    project.run("retry").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "attempts_exhausted", "effect_unknown"]);
    assert_eq!(findings(&project.show("1")), ["exit_code pass assertion"]);
    assert_eq!(rates(&project.report()), [1, 1, 1, 2]);
    assert_eq!(["1.log", "2.log", "3.log"].map(|log| project.read(log).len()), [37; 3]);
}

#[test]
fn a_later_run_does_not_repeat_a_once_write_because_its_token_is_new() {
    let api = Server::start(|request| Reply::text(&format!("token-{}", request.nth)));
    let project = Project::calling(
        &api,
        r#"
        stage = [
          { name = "form", http.url = "{{ vars.api }}/form" },
          { name = "pay", effect = "once", http = { url = "{{ vars.api }}/pay", form.token = "{{ form.text }}" } },
          { name = "paid", http.url = "{{ vars.api }}/paid", checks.ok = "paid.status == 200" },
        ]
        "#,
    );
    project.run("run task.toml").exits(0);
    project.run("run task.toml").exits(3);
    assert_eq!(api.count("/pay"), 1);
}

#[test]
fn a_once_write_waits_for_a_host_that_refuses_connections() {
    let port = ClosedPort::reserve();
    let place = format!("vars.api = '{0}'\nconstraints.domains = '{0}'", port.url(""));
    let project = Project::completing(&format!("{place}{}", write_and_read("once"))).items(6);
    let mut run = project.spawn("run task.toml");
    run.wait_for_log("is not answering");
    let api = port.open(|_| Reply::json(json!({ "arrived": true })));
    run.wait().exits(0);
    assert_eq!((api.requests_under("/send/").len(), rates(&project.report())), (6, [6, 6, 0, 0]));
}
