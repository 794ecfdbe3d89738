//! Replies that are empty, broken or odd, on which a check would pass and prove nothing.

use crate::support::{Project, column, outcomes};

const READ: &str = r#"
    [[stage]]
    name = "a"
    effect = "read"
    command.run = ["cat", "reply"]
"#;

fn run(top: &str, stages: &str, reply: &str) -> Project {
    let task = format!("escalation.attempts = 1\n{top}\n{stages}");
    let project = Project::completing(&task).file("reply", reply);
    project.run("run task.toml");
    project
}

fn outcome(top: &str, stages: &str, reply: &str) -> String {
    outcomes(&run(top, stages, reply).rows()).remove(0)
}

#[test]
fn a_check_that_no_result_helped_proves_nothing_in_a_task_that_only_reads() {
    for (check, reply, expected) in [
        ("a.json.all(row, row.id == item.id)", "[]", "unproven"),
        ("a.json.all(row, row.id == item.id)", r#"[{"id":"1"}]"#, "VERIFIED"),
        ("!a.json.exists(row, row.bad)", "[]", "VERIFIED"),
        ("a.json.all(row, row.ok) && item.id == '1'", "[]", "VERIFIED"),
    ] {
        let top = format!("done_when.checks.holds = \"{check}\"");
        assert_eq!(outcome(&top, READ, reply), expected, "{check} on {reply}");
    }
    let failing = READ.replace(r#""cat", "reply""#, r#""false""#) + "optional = true";
    for top in [
        r#"done_when.checks.is_done = "a == null || a.json.done""#,
        r#"done_when = { output.n = "a == null ? null : a.json.n", schema.required = ["n"] }"#,
    ] {
        assert_eq!(outcome(top, &failing, ""), "unproven", "{top}");
    }
}

#[test]
fn an_optional_field_is_not_absent_from_what_cannot_be_read() {
    let extract = |field: &str| {
        format!(
            "[[stage]]\nname = 'f'\nchecks.is_clean = 'size(f.bad) == 0'\n\
            extract = {{ from = 'a', fields.bad = {{ {field}, pick = 'all', optional = true }} }}"
        )
    };
    let by_path = READ.to_owned() + extract("jsonpath = '$.bad[*]'").as_str();
    assert_eq!(outcome("", &by_path, "{}"), "VERIFIED");
    for reply in ["", "<h1>Down</h1>", r#"{"bad":[1,"#] {
        assert_eq!(outcome("", &by_path, reply), "attempts_exhausted", "{reply}");
    }
    let repeated = format!("{READ}each = '[1, 2]'\n{}", extract("css = '.bad'"));
    assert_eq!(outcome("", &repeated, "<p class=bad>x"), "unclear");
}

#[test]
fn an_error_in_place_of_a_page_is_not_the_end_of_the_list() {
    let stage = r#"
        [[stage]]
        name = "a"
        effect = "read"
        command.run = ["cat", "reply{{ cursor }}"]
        cursor = "reply.stdout.contains('next') ? '2' : null"
        checks.has_pages = "size(a.results) == 2""#;
    for (second, expected) in [
        (r#"{"rows":[]}"#, "VERIFIED"),
        ("{}", "VERIFIED"),
        (r#"{"error":"slow down"}"#, "attempts_exhausted"),
        (r#"{"ok":true,"total":1,"errors":[]}"#, "VERIFIED"),
        (r#"{"rows":null,"errors":["slow down"]}"#, "attempts_exhausted"),
        (r#"{"rows":[],"status":"error"}"#, "attempts_exhausted"),
        (r#"{"message":"slow down"}"#, "attempts_exhausted"),
        (r#"{"ok":false,"error":"slow down"}"#, "attempts_exhausted"),
        ("<h1>Down</h1>", "attempts_exhausted"),
    ] {
        let project = run("", stage, r#"{"ok":true,"rows":[1],"next":2}"#).file("reply2", second);
        project.run("run task.toml");
        assert_eq!(outcomes(&project.rows()), [expected], "{second}");
    }
}

#[test]
fn an_error_with_no_rows_does_not_end_a_list_of_inputs() {
    for (field, exit) in [(r#""ok":false"#, 4), (r#""code":429"#, 4), (r#""error":{"code":0}"#, 0)]
    {
        let task = r#"goal = "List."
            inputs.command.run = ["cat", "reply{{ cursor }}"]
            inputs.rows = "reply.json.rows"
            inputs.cursor = "reply.json.next"
            constraints = {}
            escalation = {}
            done_when.checks.has_id = "item.id > 0""#;
        let first = r#"{"rows":[{"id":1}],"next":2}"#;
        let project = Project::new().file("task.toml", task).file("reply", first);
        let second = format!(r#"{{{field},"rows":[],"next":null}}"#);
        let ended = project.file("reply2", second).run("run task.toml").exits(exit);
        assert_eq!(ended.stdout.contains("reports an error"), exit == 4);
    }
}

#[test]
fn a_schemas_limits_hold_for_a_decimal() {
    for schema in [
        "properties.price = { type = 'string', maximum = 100 }",
        "properties.price.anyOf = [{ type = 'string', maximum = 100 }, { type = 'null' }]",
        "properties.price.oneOf = [{ maximum = 100 }, { minimum = 10000 }]",
        "properties.price.not.minimum = 100",
        "'$schema' = 'http://json-schema.org/draft-04/schema#'
        done_when.schema.properties.price = { maximum = 9999, exclusiveMaximum = true }",
    ] {
        let top =
            format!("done_when.output.price = 'money(a.stdout).amount'\ndone_when.schema.{schema}");
        assert_eq!(outcome(&top, READ, "£99.00"), "VERIFIED", "{schema}");
        assert_eq!(outcome(&top, READ, "£9999.00"), "attempts_exhausted", "{schema}");
    }
}

#[test]
fn raised_cents_and_a_replys_fractions_give_no_other_amount() {
    let stages =
        format!("{READ}[[stage]]\nname = 'f'\nextract = {{ from = 'a', fields.price = 'p' }}");
    let top = r#"done_when.output.price = "money(f.price).amount"
        done_when.checks.has_price = "f.price != ''""#;
    assert_eq!(outcome(top, &stages, "<p>£12<sup>99</sup>"), "unclear");
    let top = r#"done_when.output.cents = "int(a.json.price * 100)"
        done_when.checks.sums = "a.json.price + 0.01 == 20 && 1 / 3 * 3 == 1 && a.json.price % 0.01 == 0""#;
    assert_eq!(column(&run(top, READ, r#"{"price":19.99}"#).rows(), "cents"), ["1999"]);
}

#[test]
fn a_secret_field_is_not_stored_from_json_that_is_cut_short() {
    let stage =
        format!("{READ}secret = ['json.code']\nchecks.is_ok = \"!a.stdout.contains('ERROR')\"");
    for reply in [
        r#"{"code":"zz1234567890","ERROR""#,
        "{'other': 'zz1234567890', ERROR",
        "[ERROR] quota exceeded",
    ] {
        let project = run("", &stage, reply);
        assert_eq!(column(&project.rows(), "status"), ["NEEDS_HUMAN"], "{reply}");
        let evidence = project.all_evidence("1").concat();
        assert!(!evidence.contains("zz123"), "{evidence}");
    }
}
