//! `[[finally]]`.

use crate::support::{Project, text};

const TOTAL: &str = r#"
    done_when.output.amount = "read.amount"
    [[stage]]
    name = "read"
    set.amount = "decimal(item.amount)"
    checks.positive = "read.amount > 0"
    [[finally]]
    name = "all"
    set = { total = "sum(items.map(it, it.amount))", rejected = "counts.rejected" }
    [[finally]]
    name = "load"
    effect = "idempotent"
    command = { run = ["sh", "load.sh", "{{ all.total }}"], stdin = "{{ items }}" }
"#;

fn project(task: &str, amounts: &[&str]) -> Project {
    let rows: String = (1..).zip(amounts).map(|(id, it)| format!("{id},{it}\n")).collect();
    Project::completing(task)
        .file("items.csv", format!("id,amount\n{rows}"))
        .file("load.sh", "echo $1 >> loaded; cat > items.json")
}

fn state(project: &Project) -> String {
    text(&project.report()["finally"]["state"])
}

#[test]
fn it_runs_once_and_with_no_check_is_accepted_and_never_verified() {
    let project = project(TOTAL, &["0.10", "0.20"]);
    project.run("run task.toml -r one").exits(0).prints("total 0.30");
    project.run("resume").exits(0);
    assert_eq!((project.read("loaded"), state(&project)), ("0.30\n".into(), "accepted".into()));
    assert!(
        project
            .read("items.json")
            .starts_with(r#"[{"key":"1","status":"VERIFIED","amount":0.10,"id":"1"}"#)
    );
    assert_eq!(project.rows().len(), 2);
    project.run("review sample").exits(0);
    assert_eq!(state(&project), "accepted");
    project.run("report --format html").exits(0).prints("Total: 0.30");
    project.run("fsck").exits(0);
}

#[test]
fn it_waits_for_a_person_and_for_pending_items_and_leaves_out_the_rejected() {
    let project = project(TOTAL, &["1", "ask us", "4"]);
    project.run("run task.toml --limit 1").exits(4).prints("are pending: 2");
    project.run("resume").exits(3).prints("need a person: 1");
    assert!(!project.has("loaded"));
    project.run("review reject 2").exits(0);
    assert_eq!(project.report()["state"], "interrupted");
    project.run("resume").exits(3).prints("total 5, rejected 1");
    assert_eq!(project.read("loaded"), "5\n");
}

#[test]
fn only_a_when_about_the_missing_items_ends_the_wait() {
    for (when, loads) in [
        ("counts.needs_human < 2", true),
        ("true", true),
        ("counts.needs_human < 1", false),
        ("counts.rejected == 0", false),
        ("run.task != ''", false),
    ] {
        let project = project(&format!("{TOTAL}when = \"{when}\""), &["1", "ask us"]);
        project.run("run task.toml").exits(3);
        assert_eq!(project.has("loaded"), loads, "{when}");
    }
}

#[test]
fn a_later_change_makes_it_stale_until_a_resume() {
    let project = project(TOTAL, &["1", "2"]);
    project.run("run task.toml -r one").exits(0);
    project.run("review correct 2 --set amount=5").exits(0);
    assert_eq!(state(&project), "stale");
    project.run("report --format junit").prints("name=\"finally\"><failure");
    let own = project.json("report -r one.finally");
    assert!(own["success"] == false && own["items"]["needs_human"] == 1, "{own}");
    project.run("resume -r one.finally").exits(0);
    assert_eq!((project.read("loaded"), state(&project)), ("3\n6\n".into(), "accepted".into()));
    project.run("run task.toml -r two").exits(3);
    assert_eq!((project.read("loaded"), state(&project)), ("3\n6\n".into(), "waiting".into()));
    project.run("gc --keep 1").exits(0);
    assert_eq!(project.json("runs").as_array().unwrap().len(), 1);
}

#[test]
fn going_on_keeps_a_typed_value_in_the_total() {
    let project = project(TOTAL, &["1", "2"]);
    project.run("run task.toml -r one").exits(0);
    project.run("review correct 2 --set amount=5").exits(0);
    project.run("run task.toml --from one").exits(0);
    assert_eq!(project.read("loaded"), "3\n6\n");
}

#[test]
fn going_on_checks_it_again_and_items_that_wrote_again_give_it_new_keys() {
    let task = r#"vars.word = "one"
        [[stage]]
        name = "put"
        effect = "idempotent"
        command.run = ["sh", "-c", "echo $0 > part", "{{ vars.word }}"]
        [[stage]]
        name = "is_there"
        effect = "read"
        command.run = ["test", "-s", "part"]
        [[finally]]
        name = "load"
        effect = "idempotent"
        command.run = ["sh", "-c", "mkdir $COUNTERFOIL_IDEMPOTENCY_KEY && cp part total; true"]
        [[finally]]
        name = "agrees"
        effect = "read"
        command.run = ["cmp", "part", "total"]"#;
    let project = project(task, &["1"]);
    project.run("run task.toml -r one").exits(0);
    project.run("run task.toml -r two --from one --var word=two").exits(0);
    assert_eq!(project.read("total"), "two\n");
    project.write("total", "spoilt");
    project.run("run task.toml --from two").exits(3);
    assert_eq!(state(&project), "needs_human");
}

#[test]
fn a_once_write_over_other_items_is_a_conflict_even_with_the_same_request() {
    let task = TOTAL
        .replace("idempotent", "once")
        .replace(", \"{{ all.total }}\"], stdin = \"{{ items }}\"", "]");
    let project = project(&task, &["1", "2"]);
    project.run("run task.toml -r one").exits(0);
    project.run("run task.toml --from one -r two").exits(0);
    project.run("review correct 2 --set amount=5").exits(0);
    project.run("resume").exits(3).prints("made this write");
    assert_eq!(project.read("loaded"), "\n");
    project.run("retry --repeat-once").exits(0);
    assert_eq!(project.read("loaded"), "\n\n");
}

#[test]
fn its_failure_shows_in_the_exit_code_and_a_retry_mends_it() {
    let check = r#"[[finally]]
        name = "stored"
        effect = "read"
        command.run = ["tail", "-1", "loaded"]
        checks.agrees = "decimal(stored.stdout) == all.total""#;
    let project =
        project(&format!("{TOTAL}{check}"), &["1", "2"]).file("load.sh", "echo 0 >> loaded");
    project.run("run task.toml -r one").exits(3).prints("The check agrees failed");
    project.run("review list").prints("review list -r one.finally");
    project.write("load.sh", "echo $1 >> loaded");
    project.run("retry --from load").exits(0);
    assert_eq!(state(&project), "verified");
    project.run("fsck").exits(0);
}

#[test]
fn a_draft_waits_for_approval_and_a_dry_run_makes_nothing() {
    let project = project(&format!("{TOTAL}autonomy = 'draft'"), &["1"]);
    let shown = project.json("run task.toml --dry-run");
    assert_eq!(shown["finally"], serde_json::json!(["all", "load"]));
    project.run("run task.toml -r one").exits(3);
    assert!(!project.has("loaded"));
    project.run("review approve finally -r one.finally").exits(0);
    project.run("resume").exits(0);
    assert_eq!(project.read("loaded"), "1\n");
}

#[test]
fn an_empty_list_is_refused_unless_the_task_allows_it() {
    for source in
        ["file = 'items.csv'", "items = []", "command.run = ['echo', '[]'], rows = 'reply.json'"]
    {
        let project = project(&format!("inputs = {{ key = 'id', {source} }}\n{TOTAL}"), &[]);
        project.run("run task.toml").exits(2).logs("no rows");
        project.edit("task.toml", "key = 'id'", "key = 'id', allow_empty = true");
        project.run("run task.toml").exits(0).prints("0 of 0 verified");
        assert_eq!(project.read("loaded"), "0\n");
    }
}

#[test]
fn what_it_cannot_read_is_refused() {
    for (from, to, message) in [
        ("counts.rejected", "counts.rejcted", "has no field `rejcted`"),
        ("counts.rejected", "item.amount", "no stage defines the name `item`"),
        ("counts.rejected", "read.amount", "no stage defines the name `read`"),
        ("name = \"all\"", "name = 'all'\nwhen = 'true'", "`all` may run with items missing"),
    ] {
        project(&TOTAL.replace(from, to), &["1"]).run("check task.toml").exits(2).logs(message);
    }
}
