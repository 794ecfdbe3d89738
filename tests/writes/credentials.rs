//! Credentials that a task does not declare are kept out of the store and the log too.

use serde_json::json;

use super::fixtures::assert_kept_out;
use crate::support::{ClosedPort, Project, Reply, Server, cells, outcomes};

const TOKEN: &str = "Hq4vNz8cLw2TbX7m";
const PASSWORD: &str = "Rk5dWs9yPf3GjM6e";

fn running(script: &str, rest: &str) -> Project {
    Project::completing(&format!(
        "{rest}\n[[stage]]\nname = 'tool'\neffect = 'read'\n\
         command.run = ['sh', '-c', '''{script}''', '{{{{ item.id }}}}']\n\
         checks.said = \"tool.stdout != ''\"\n"
    ))
}

#[test]
fn what_a_command_prints_of_the_environment_is_redacted() {
    let script = r#"echo "$SHOP_TOKEN $DATABASE_URL" | tee /dev/stderr; echo "${DATABASE_URL##*:}"; test $0 = 1"#;
    let project = running(script, "on_end.run = ['sh', '-c', 'echo \"ended with $SHOP_TOKEN\"']")
        .items(2)
        .env("SHOP_TOKEN", TOKEN)
        .env("DATABASE_URL", &format!("postgres://shop:{PASSWORD}@db/shop"));
    let run = project.run("run task.toml").exits(3).logs("ended with [secret SHOP_TOKEN]");
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "attempts_exhausted"]);
    assert_eq!(
        String::from_utf8(project.evidence("1", "stderr")).unwrap(),
        "[secret SHOP_TOKEN] postgres://shop:[secret in DATABASE_URL]@db/shop\n"
    );
    let log = run.stdout + run.stderr.as_str();
    assert_kept_out(&project, &log, TOKEN);
    assert_kept_out(&project, &log, PASSWORD);
}

#[test]
fn a_credential_that_a_page_echoes_is_redacted() {
    let api = Server::start(|_| Reply::json(json!({ "debug": TOKEN })).header("x-seen", TOKEN));
    let task =
        "stage = [{ name = 'got', http.url = '{{ vars.api }}', checks.ok = 'got.status == 200' }]";
    let project = Project::calling(&api, task).env("STRIPE_KEY", TOKEN);
    let run = project.run("run task.toml").exits(0);
    assert_eq!(project.evidence("1", "response"), br#"{"debug":"[secret STRIPE_KEY]"}"#);
    assert_kept_out(&project, &run.stderr, TOKEN);
}

#[test]
fn ordinary_values_are_left_alone_whatever_their_names() {
    let script = r#"printf %s "$USE_TOKEN $TLS_KEY $SORT_KEY ${PGPASSWORD}ql""#;
    let project = running(script, "done_when.output.said = 'tool.stdout'")
        .env("USE_TOKEN", "true")
        .env("TLS_KEY", "/etc/ssl/private/shop.pem")
        .env("SORT_KEY", "created_at_descending")
        .env("PGPASSWORD", "postgres")
        .env("DATABASE_URL", "postgres://postgres:postgres@db/shop");
    project.run("run task.toml").exits(0);
    let said = "true /etc/ssl/private/shop.pem created_at_descending postgresql";
    assert_eq!(cells(&project.rows(), &["said"]), [said]);
}

#[test]
fn the_password_of_any_url_is_redacted_and_two_that_differ_stay_unequal() {
    let script = r#"printf '["x://u:%s@h", "x://u:%s@h", "x://u:%s@h"]' $A $A $B"#;
    let compare =
        "done_when.checks.apart = 'tool.json[0] == tool.json[1] && tool.json[0] != tool.json[2]'";
    let project = running(script, compare).env("A", PASSWORD).env("B", "pw");
    let run = project.run("run task.toml").exits(0);
    assert_kept_out(&project, &run.stderr, PASSWORD);
    assert!(!project.all_evidence("1").concat().contains(":pw@"));
}

#[test]
fn a_password_in_a_requests_url_is_sent_for_every_page_and_is_in_no_evidence_or_message() {
    let api = Server::start(|request| {
        let next = (request.path == "/1").then_some("/2");
        Reply::json(json!({ "next": next, "seen": request.header("authorization") }))
    });
    let closed = ClosedPort::reserve();
    let task = r#"
        constraints.domains = "127.0.0.1"
        [[stage]]
        name = "list"
        http.url = "http://ann:sesame@{{ item.id }}/1"
        next = "reply.json.next"
        checks.both = "size(list.results) == 2""#;
    let hosts = [api.host(), closed.url("").replace("http://", "")];
    let project =
        Project::completing(task).file("items.csv", format!("id\n{}\n", hosts.join("\n")));
    let run = project.run("run task.toml --outage 0s").exits(3);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "attempts_exhausted"]);
    let basic = "YW5uOnNlc2FtZQ";
    assert_eq!(api.requests_under("/2")[0].header("authorization"), format!("Basic {basic}=="));
    let preview = project.run("run task.toml --dry-run").exits(0).stdout;
    let evidence = project.all_evidence(&hosts[0]).concat();
    let shown = [run.stdout, run.stderr, preview, evidence, project.show(&hosts[1]).to_string()];
    for text in shown {
        assert!(!text.contains("sesame") && !text.contains(basic), "{text}");
    }
}

#[test]
fn a_variable_that_holds_a_credential_is_refused_without_being_shown() {
    let vars = "vars = { api_token = '', db = '', password = '', use_secret = 'false' }";
    let project = running("echo", vars);
    for (given, remedy) in [
        (format!("api_token={TOKEN}"), "{{ secrets.API_TOKEN }}"),
        (format!("db=postgres://u:{TOKEN}@h/db"), "{{ secrets.DB }}"),
        (format!("password={}", &TOKEN[..5]), "{{ secrets.PASSWORD }}"),
    ] {
        let refused = project.run(&format!("run task.toml --var {given}")).exits(2).logs(remedy);
        assert!(!refused.stderr.contains(&TOKEN[..5]), "{}", refused.stderr);
    }
    assert!(!project.has(".counterfoil"));
    project.run("run task.toml --var db=postgres://u@h/db --var api_token=none").exits(0);
    project.run(&format!("recheck --var api_token={TOKEN}")).exits(2).logs("secrets.API_TOKEN");

    project.edit("task.toml", "api_token = ''", &format!("api_token = '{TOKEN}'"));
    project.run("run task.toml").exits(2).logs("secrets.API_TOKEN");
}
