//! A write that is answered with a redirect, and one that has no body.

use crate::support::service::{REPRICE, Service};
use crate::support::{Project, Reply, Server, cells, outcomes, text};

fn posting(effect: &str) -> String {
    format!(
        r#"
        [[stage]]
        name = "send"
        effect = "{effect}"
        http = {{ url = "{{{{ vars.api }}}}/orders", json.id = "{{{{ item.id }}}}" }}
        [[stage]]
        name = "got"
        http.url = "{{{{ vars.api }}}}/state"
        checks.ok = "got.status == 200""#
    )
}

/// Answers the first POST to `/orders` with this redirect, and all else with 200.
fn redirecting(status: u16, to: &'static str) -> Server {
    Server::start(move |request| match (request.method.as_str(), request.path.as_str()) {
        ("POST", "/orders") if request.nth == 1 => Reply::redirect(to).with_status(status),
        _ => Reply::status(200),
    })
}

fn asked(api: &Server) -> Vec<String> {
    let requests = api.requests_under("/orders").into_iter();
    requests.map(|request| format!("{} {}", request.method, request.path)).collect()
}

#[test]
fn a_post_to_a_moved_address_goes_to_a_person_and_is_recorded_as_not_made() {
    for (effect, status, to) in
        [("once", 301, "/orders-v2"), ("once", 302, "/orders/"), ("idempotent", 301, "/orders-v2")]
    {
        let api = redirecting(status, to);
        let project = Project::calling(&api, &posting(effect));
        project.run("run task.toml").exits(3);
        let rows = project.rows();
        assert_eq!(cells(&rows, &["reason", "attempts"]), ["constraint 1"]);
        assert!(text(&rows[0]["detail"]).contains(&api.url(to)), "{rows:?}");
        project.run("resume").exits(3);
        assert_eq!(asked(&api), ["POST /orders"]);

        project.run("run task.toml").exits(0);
        assert_eq!(asked(&api), ["POST /orders"; 2]);
        project.run("fsck").exits(0);
    }
}

#[test]
fn a_move_after_a_redirect_that_keeps_the_method_made_nothing_either() {
    let api = Server::start(|request| match request.path.as_str() {
        "/orders" => Reply::redirect("/orders-v2").with_status(307),
        _ => Reply::redirect("/orders-v3").with_status(301),
    });
    let project = Project::calling(&api, &posting("once"));
    project.run("run task.toml").exits(3).prints("/orders-v3");
    assert_eq!(outcomes(&project.rows()), ["constraint"]);
    assert_eq!(asked(&api), ["POST /orders", "POST /orders-v2"]);
}

#[test]
fn a_check_first_write_to_a_moved_address_is_not_sent_again() {
    let service = Service::on_write(|_, _| Reply::redirect("/elsewhere").with_status(301));
    let project = service.project(REPRICE);
    project.run("run task.toml").exits(3).prints("/elsewhere");
    assert_eq!(outcomes(&project.rows()), ["constraint"]);
    assert_eq!(service.writes().len(), 1);
}

#[test]
fn the_usual_answer_to_a_form_that_was_taken_is_followed_and_counts_as_made() {
    for (status, to) in [(303, "/orders/"), (302, "/orders/7"), (302, "/orders")] {
        let api = redirecting(status, to);
        let project = Project::calling(&api, &posting("once"));
        project.run("run task.toml").exits(0);
        project.run("run task.toml").exits(0);
        assert_eq!(asked(&api), ["POST /orders".to_owned(), format!("GET {to}")]);
    }
}

#[test]
fn a_redirect_that_could_mean_either_leaves_the_write_in_doubt() {
    let api = Server::start(|_| Reply::redirect("/orders"));
    let project = Project::calling(&api, &posting("once").replace("/orders", "/orders/"));
    for _ in 0..2 {
        project.run("run task.toml").exits(3);
        assert_eq!(outcomes(&project.rows()), ["effect_unknown"]);
    }
    assert_eq!(asked(&api), ["POST /orders/"]);
}

#[test]
fn a_form_in_the_browser_that_is_posted_to_a_moved_address_goes_to_a_person() {
    let task = posting("idempotent").replace(
        r#"http = { url = "{{ vars.api }}/orders", json.id = "{{ item.id }}" }"#,
        r#"browser = { open = "{{ vars.api }}/form", steps = [{ click = "button" }] }"#,
    );
    for (status, outcome) in [(301, "constraint"), (303, "VERIFIED")] {
        let shop = Server::start(move |request| match request.method.as_str() {
            "POST" => Reply::redirect("/orders-v2").with_status(status),
            _ => Reply::html("<form method=post action=/orders><button>Order</button></form>"),
        });
        let project = Project::calling(&shop, &format!("constraints.timeout = '2m'{task}"));
        project.run("run task.toml");
        assert_eq!(outcomes(&project.rows()), [outcome]);
        assert_eq!(shop.count("/orders"), 1);
    }
}

#[test]
fn a_request_whose_method_expects_a_body_says_that_it_has_none() {
    for (method, length) in [("POST", "0"), ("PUT", "0"), ("PATCH", "0"), ("DELETE", "")] {
        let api = Server::start(|_| Reply::status(200));
        let bare = format!("method = '{method}'");
        let task = posting("idempotent").replace(r#"json.id = "{{ item.id }}""#, &bare);
        Project::calling(&api, &task).run("run task.toml").exits(0);
        assert_eq!(api.requests_under("/orders")[0].header("content-length"), length, "{method}");
    }
}
