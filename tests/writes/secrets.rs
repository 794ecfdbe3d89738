//! Secrets reach the service that they are for, and nothing else.

use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::fixtures::assert_kept_out;
use crate::support::service::{Service, reprice_with};
use crate::support::{
    ClosedPort, Gate, Project, Reply, Server, column, outcomes, text, url_encoded,
};

/// Its first word is the same in every spelling but base64.
const SECRET: &str = "Zq7xKp2m/\"a b+c&d\"9Wv";

fn spellings(secret: &str) -> String {
    let (url, json) = (url_encoded(secret), json!(secret));
    let [alone, basic] =
        ["", "user:"].map(|lead| BASE64_STANDARD.encode(format!("{lead}{secret}")));
    format!("{secret} {url} {json} {alone} {basic}")
}

const ECHO: &str = r#"
    constraints.secrets = ["KEY"]
    done_when.output.answered = "echo.status"
    [[stage]]
    name = "echo"
    effect = "idempotent"
    http.url = "{{ vars.api }}/echo/{{ item.id }}?key={{ secrets.KEY }}"
    http.headers.x-pass = "{{ secrets.KEY }}"
    http.json.key = "{{ secrets.KEY }}"
    [[stage]]
    name = "again"
    http.url = "{{ vars.api }}/again/{{ item.id }}?key={{ secrets.KEY }}"
    checks.quiet = "again.text.endsWith('quiet')"
"#;

fn echoing() -> Server {
    Server::start(|request| match request.path.split('?').next().unwrap() {
        "/echo/2" => Reply::text(&spellings(SECRET)).with_status(500),
        "/echo/3" => Reply::dropped(),
        "/again/1" => Reply::text(&format!("{} quiet", spellings(SECRET))),
        _ => Reply::text(&spellings(SECRET)).header("x-echo", &spellings(SECRET)),
    })
}

#[test]
fn a_secret_is_sent_whole_and_kept_nowhere_though_the_service_echoes_it() {
    let api = echoing();
    let project = Project::calling(&api, ECHO).items(4).env("KEY", SECRET);
    let rehearsal = project.run("run task.toml --dry-run").exits(0).prints("[secret KEY]");
    let run = project.run("run task.toml").exits(3);
    assert_eq!(column(&project.rows(), "status")[..2], ["VERIFIED", "NEEDS_HUMAN"]);
    let echoed = String::from_utf8(project.evidence("1", "response")).unwrap();
    assert_eq!(echoed.matches("secret KEY").count(), 5);
    let sent = &api.requests_under("/echo/1")[0];
    assert_eq!((sent.header("x-pass"), sent.json()), (SECRET, json!({ "key": SECRET })));
    let log = [rehearsal.stdout, rehearsal.stderr, run.stdout, run.stderr].concat();
    assert_kept_out(&project, &log, SECRET);
}

#[test]
fn a_secret_comes_from_a_file_and_a_run_without_it_does_not_begin() {
    let api = echoing();
    let named = ECHO.replace(r#"["KEY"]"#, r#"[{ name = "KEY", file = "key.txt" }]"#);
    let by_variable = Project::calling(&api, ECHO);
    by_variable.run("run task.toml").exits(2).logs("KEY_FILE");
    for project in [Project::calling(&api, &named), by_variable.env("KEY_FILE", "key.txt")] {
        project.run("run task.toml").exits(2).logs("key.txt");
        project.write("key.txt", format!("{SECRET}\n"));
        let run = project.run("run task.toml").exits(0);
        assert_kept_out(&project, &run.stderr, SECRET);
    }
    let sent = api.requests_under("/echo/");
    assert_eq!(Vec::from_iter(sent.iter().map(|request| request.header("x-pass"))), [SECRET; 2]);
}

#[test]
fn a_secret_is_not_in_the_error_of_a_command_or_a_closed_port() {
    let port = ClosedPort::reserve();
    let task = format!(
        r#"
        constraints = {{ secrets = ["KEY"], domains = "{0}" }}
        [[stage]]
        name = "tool"
        effect = "read"
        command.run = ["sh", "-c", 'echo "$0"; printf %s "$0" | base64 >&2; test $1 = 1', "{{{{ secrets.KEY }}}}", "{{{{ item.id }}}}"]
        [[stage]]
        name = "call"
        http.url = "{0}/?key={{{{ secrets.KEY }}}}"
        checks.ok = "call.status == 200""#,
        port.url("")
    );
    let project = Project::completing(&task).items(2).env("KEY", SECRET);
    let run = project.run("run task.toml --outage 0s").exits(3);
    assert_eq!(outcomes(&project.rows()), ["attempts_exhausted"; 2]);
    assert_kept_out(&project, &(run.stdout + run.stderr.as_str()), SECRET);
}

#[test]
fn a_secret_echoed_in_another_character_set_is_kept_out_too() {
    let api = Server::start(|_| {
        let wide: Vec<u8> = SECRET.encode_utf16().flat_map(u16::to_le_bytes).collect();
        Reply::of("text/plain; charset=utf-16le", wide)
    });
    let project = Project::calling(&api, ECHO).env("KEY", SECRET);
    let run = project.run("run task.toml");
    assert_kept_out(&project, &run.stderr, SECRET);
    // That search would not see the secret in UTF-16.
    let kept = String::from_utf8_lossy(&project.evidence("1", "response")).into_owned();
    assert!(kept.contains("secret KEY"), "{kept}");
}

/// Writes the secret to a service that keeps what `kept` makes of it.
fn outcome_of_storing(kept: fn(&str) -> String) -> Vec<String> {
    let service = Service::on_write(move |request, records| {
        records.apply(1, json!({ "price": kept(&text(&request.json()["price"])) }));
        Reply::status(200)
    });
    let task = reprice_with("vars.price = \"20\"", "constraints.secrets = ['KEY']");
    let task = task.replace(r#"price = "put.after.json.price", "#, "");
    let project = service.project(&task.replace("vars.price", "secrets.KEY")).env("KEY", SECRET);
    project.run("run task.toml");
    column(&project.rows(), "status")
}

#[test]
fn a_check_can_compare_with_a_secret() {
    assert_eq!(outcome_of_storing(str::to_owned), ["VERIFIED"]);
    assert_eq!(outcome_of_storing(str::to_uppercase), ["NEEDS_HUMAN"]);
}

#[test]
fn a_mangled_secret_is_not_equal_to_the_secret() {
    assert_eq!(outcome_of_storing(url_encoded), ["NEEDS_HUMAN"]);
    assert_eq!(outcome_of_storing(|key| key.replace('&', "&amp;")), ["NEEDS_HUMAN"]);
    assert_eq!(outcome_of_storing(|key| key.replace(' ', "+")), ["NEEDS_HUMAN"]);
    assert_eq!(outcome_of_storing(|_| "[secret KEY]".to_owned()), ["NEEDS_HUMAN"]);
}

#[test]
fn a_secret_does_not_follow_a_redirect_to_another_origin() {
    let other = Server::start(|_| Reply::text("hello"));
    let elsewhere = other.url("");
    let api = Server::start(move |request| match request.path.split('?').next().unwrap() {
        "/echo/1" => Reply::redirect(&format!("{elsewhere}/body")).with_status(307),
        "/echo/2" => Reply::redirect(&format!("{elsewhere}{}", request.path)),
        "/echo/3" => Reply::redirect(&format!("{elsewhere}/plain")),
        _ => Reply::text("quiet"),
    });
    let (ours, theirs) = (api.url(""), other.url(""));
    let task = format!("vars.api = '{ours}'\nconstraints.domains = ['{ours}', '{theirs}']{ECHO}");
    let project = Project::completing(&task).items(3).env("KEY", SECRET);
    let run = project.run("run task.toml").exits(3);
    assert_eq!(outcomes(&project.rows()), ["constraint", "constraint", "VERIFIED"]);
    assert!(
        other.count("/plain") == 1 && !format!("{:?}", other.requests()).contains(&SECRET[..8])
    );
    assert_kept_out(&project, &run.stdout, SECRET);
}

#[test]
fn a_secret_field_of_a_result_is_never_stored_and_is_read_again_after_a_kill() {
    let never = Gate::default();
    let api = Server::start(move |request| {
        if request.path == "/ticket" {
            let ticket = format!("Tk4nR8sLw3Hd-{}", request.nth);
            return Reply::json(json!({ "ticket": ticket, "visit": "/home;Vs7pQ2mXc9Bd41==" }))
                .header("set-cookie", "sid=\"s%3AVs7pQ2mXc9Bd41%3D%3D.signed\"; HttpOnly");
        } else if request.nth == 1 {
            never.wait();
        }
        Reply::json(json!({ "shown": request.header("x-pass") }))
    });
    let project = Project::calling(
        &api,
        r#"
        constraints.timeout = "2m"
        done_when.output.same = "door.json.shown == desk.json.ticket"
        [[stage]]
        name = "desk"
        http.url = "{{ vars.api }}/ticket"
        secret = ["json.ticket"]
        [[stage]]
        name = "door"
        http = { url = "{{ vars.api }}/door", headers.x-pass = "{{ desk.json.ticket }}" }
        checks.same = "door.json.shown == desk.json.ticket"
        "#,
    );
    let run = project.spawn("run task.toml");
    api.wait_for("/door");
    let log = run.kill().stderr + project.run("resume").exits(0).stderr.as_str();
    let doors = api.requests_under("/door");
    let passes = Vec::from_iter(doors.iter().map(|request| request.header("x-pass")));
    assert_eq!(passes, ["Tk4nR8sLw3Hd-1", "Tk4nR8sLw3Hd-2"]);
    assert_eq!(column(&project.rows(), "same"), ["true"]);
    assert_kept_out(&project, &log, "Tk4nR8sLw3Hd");
    assert_kept_out(&project, &log, "Vs7pQ2mXc9Bd41");
}

#[test]
fn the_store_is_private_to_its_owner_whatever_the_umask() {
    let api = echoing();
    let project = Project::calling(&api, ECHO).env("KEY", SECRET);
    project
        .shell(r#"umask 0; "$0" run task.toml && "$0" run task.toml && "$0" gc --keep 1"#)
        .exits(0);
    let store = project.path(".counterfoil");
    for path in project.entries(".counterfoil").into_iter().chain([store]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_secret_is_equal_to_itself_however_the_replys_json_escapes_it() {
    let api = Server::start(|_| {
        let escaped = json!({ "key": SECRET }).to_string().replace('&', r"\u0026");
        Reply::of("application/json", escaped.replace('/', r"\/"))
    });
    let task = r#"
        constraints.secrets = ["KEY"]
        stage = [{ name = "got", http.url = "{{ vars.api }}/", checks.same = "got.json.key == secrets.KEY" }]"#;
    Project::calling(&api, task).env("KEY", SECRET).run("run task.toml").exits(0);
}

#[test]
fn no_request_is_made_from_text_that_a_secret_was_taken_out_of() {
    for hole in ["db.json.engine", "base64(db.json.engine)", "db.json.engine.substring(9)"] {
        let service = Service::sound();
        let project = service.project(&format!(
            r#"
            constraints.secrets = ["DB_PASSWORD"]
            stage = [
              {{ name = "db", effect = "read", command.run = ["echo", '{{"engine": "postgresql-15"}}'] }},
              {{ name = "got", http.url = "{{{{ vars.api }}}}/r/1?q={{{{ {hole} }}}}", checks.ok = "got.status == 200" }},
            ]"#
        ));
        let project = project.env("DB_PASSWORD", "postgres");
        project.run("run task.toml").exits(3);
        assert_eq!(project.rows()[0]["reason"], "unclear", "{hole}");
        assert!(service.server.requests_under("/r/").is_empty(), "{hole}");
    }
}
