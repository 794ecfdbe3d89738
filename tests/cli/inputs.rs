//! What is in an input reaches the task as it was: its types, its rows and its letters.

use serde_json::json;

use crate::support::{Project, Reply, Server, cells, column, outcomes, text};

/// Appends each item's `v` to the file `seen`.
const NOTE: &str = r#"
    constraints.concurrency = 1
    [[stage]]
    name = "note"
    effect = "idempotent"
    command = { run = ["sh", "-c", "cat >>seen"], stdin = "{{ item.v }}\n" }
    [[stage]]
    name = "look"
    effect = "read"
    command.run = ["cat", "seen"]
    checks.is_there = "look.stdout.contains(string(item.v))"
"#;

const RECORD: &str =
    r#"{"id":7,"gone":null,"n":5,"on":false,"price":12.50,"big":[0.12345678901234567891]}"#;

#[test]
fn json_cells_keep_their_types_from_every_source() {
    let listed = "inputs = { key = 'id', command.run = ['cat', 'in.json']";
    for (inputs, arguments, price) in [
        ("inputs.key = 'id'".to_owned(), "--input in.json", "12.50"),
        ("inputs.key = 'id'".to_owned(), "--input - <in.json", "12.50"),
        (format!("{listed} }}"), "", "12.50"),
        (format!("{listed}, rows = '[reply.json]' }}"), "", "12.5"),
    ] {
        let server = Server::start(|request| Reply::text(&request.body));
        let task = format!(
            r#"{inputs}
            [[stage]]
            name = "whole"
            effect = "read"
            http = {{ method = "POST", url = "{{{{ vars.api }}}}", json = "{{{{ item }}}}" }}
            [[stage]]
            name = "as_text"
            effect = "read"
            http = {{ method = "POST", url = "{{{{ vars.api }}}}", body = "{{{{ item }}}}" }}
            checks.typed = "item.id == 7 && item.gone == null && !item.on && item.price == 12.5""#
        );
        let project = Project::calling(&server, &task).file("in.json", RECORD);
        project.shell(&format!("\"$0\" run task.toml {arguments}")).exits(0);
        let record = RECORD.replace("12.50", price);
        let bodies: Vec<_> = server.requests().into_iter().map(|it| it.body).collect();
        assert_eq!(bodies, [&*record, &*record], "{inputs} {arguments}");
        let cells = &record[1..record.len() - 1];
        project.run("export --format jsonl").exits(0).prints(r#"{"key":"7","#).prints(cells);
    }
}

#[test]
fn inline_cells_keep_their_types() {
    let project = Project::completing(
        r#"inputs = { key = "id", items = [{ id = 7, on = false, price = 1.50, code = "007" }] }
        done_when.checks.typed = "item.id == 7 && !item.on && item.price > 1 && item.code == '007'""#,
    );
    project.run("run task.toml").exits(0);
    assert_eq!(project.rows()[0]["key"], "7");
}

#[test]
fn a_null_cell_is_not_written_as_empty_text() {
    let project = Project::completing(NOTE).file("in.json", r#"{"id": 1, "v": null}"#);
    project.run("run task.toml --input in.json").exits(3);
    assert_eq!(outcomes(&project.rows()), ["unclear"]);
    assert!(!project.has("seen"));
}

#[test]
fn a_doubtful_row_waits_for_a_person_whose_retry_works_it() {
    let project =
        Project::completing(NOTE).file("items.csv", "id,v\n,kg\nShell,1\nBP,2\nTotal,3\n");
    project.run("run task.toml --dry-run").prints("would go to a person: The input's line 5");
    project.run("run task.toml -q").exits(3);
    let rows = project.rows();
    assert_eq!(column(&rows, "key"), ["row 2", "Shell", "BP", "Total"]);
    assert_eq!(outcomes(&rows), ["doubtful_row", "VERIFIED", "VERIFIED", "doubtful_row"]);
    assert_eq!(project.read("seen"), "1\n2\n");
    project.run("fsck").exits(0);

    let held = project.rows();
    project.run("retry").exits(3);
    assert_eq!(project.rows(), held);
    project.run("retry --reason doubtful_row").exits(3);
    assert_eq!(outcomes(&project.rows()), ["doubtful_row", "VERIFIED", "VERIFIED", "VERIFIED"]);
    assert_eq!(project.read("seen"), "1\n2\n3\n");
    project.run_args(&["review", "reject", "row 2"]).exits(0);
    project.run("fsck").exits(0);
}

#[test]
fn only_a_person_lets_a_doubtful_row_through() {
    let project = Project::completing("done_when.checks.positive = 'int(item.v) > 0'")
        .file("items.csv", "id,v\nA,1\nB,2\nTotal,3\n");
    project.run("run task.toml --dry-run").exits(0).prints("looks like a row of totals");
    project.run("run task.toml").exits(3);
    project.run("resume").exits(3);
    assert_eq!(project.run("recheck --format json").exits(3).json()["not_checked"], 1);
    assert_eq!(outcomes(&project.rows()), ["VERIFIED", "VERIFIED", "doubtful_row"]);
}

const MAC_ROMAN: &[u8] = b"id,v\r1,Caf\x8e\r";

#[test]
fn an_encoding_is_named_and_never_guessed() {
    let project = Project::completing(&format!("done_when.output.name = 'item.v'\n{NOTE}"))
        .file("items.csv", MAC_ROMAN)
        .file("answers.csv", b"id,name\n1,Caf\xe9\n");
    for command in ["check task.toml", "run task.toml --dry-run", "run task.toml"] {
        project.run(command).exits(2).logs("line 2 is not valid UTF-8").logs("CSV UTF-8");
        project.run(&format!("{command} --encoding klingon")).exits(2).logs("no encoding");
        assert!(!project.has("seen"));
        project.run(&format!("{command} --encoding macintosh")).exits(0);
    }
    assert_eq!(project.read("seen"), "Café\n");
    project.run("score --answers answers.csv").exits(2).logs("--encoding windows-1252");
    assert_eq!(project.json("score --answers answers.csv --encoding windows-1252")["right"], 1);
}

#[test]
fn a_task_names_the_encoding_of_its_file_or_its_listing() {
    let server = Server::start(|_| Reply::of("text/csv", MAC_ROMAN));
    for (source, refusal) in [
        ("file = 'items.csv'", 2),
        ("command.run = ['cat', 'items.csv']", 4),
        ("http.url = '{{ vars.api }}'", 4),
    ] {
        let project =
            Project::calling(&server, &format!("inputs = {{ key = 'id', {source} }}{NOTE}"))
                .file("items.csv", MAC_ROMAN);
        let ended = project.run("run task.toml").exits(refusal);
        assert!(
            format!("{}{}", ended.stdout, ended.stderr).contains("not valid UTF-8"),
            "{source}"
        );
        project.edit("task.toml", "key = 'id'", "key = 'id', encoding = 'macintosh'");
        project.run("run task.toml").exits(0);
        assert_eq!(project.read("seen"), "Café\n", "{source}");
    }
}

#[test]
fn a_task_or_a_secret_that_is_not_utf8_is_refused() {
    let project = Project::new().file("task.toml", b"name = 'x'\ngoal = 'Caf\xe9'\n");
    project.run("check task.toml").exits(2).logs("line 2 is not valid UTF-8");
    let project = Project::completing(&format!("constraints.secrets = ['WORD']\n{NOTE}"))
        .file("items.csv", "id,v\n1,1\n")
        .file("word", b"mot de passe \xe9gar\xe9")
        .env("WORD_FILE", "word");
    project.run("run task.toml").exits(2).logs("line 1 is not valid UTF-8");
}

const FETCH: &str = r#"
    [[stage]]
    name = "page"
    http.url = "{{ vars.api }}"
    checks.answers = "page.status == 200"
"#;

#[test]
fn garbled_text_in_a_reply_proves_nothing() {
    let page = b"<h1>Caf\xe9</h1><b>12</b><i>\xe9puis\xe9</i>";
    let extract = |selector: &str| {
        format!(
            "done_when.output.found = 'got.it'\n{FETCH}[[stage]]\nname = 'got'\n\
            extract = {{ from = 'page', fields.it = '{selector}' }}"
        )
    };
    let latin = "text/html; charset=iso-8859-1";
    for (content_type, task, expected) in [
        ("text/html", format!("done_when.output.found = 'page.text'{FETCH}"), None),
        ("text/html", format!("{FETCH}checks.in_stock = \"!page.text.contains('épuisé')\""), None),
        ("text/html; charset=utf-8", extract("h1"), None),
        ("text/html; charset=utf-8", extract("b"), Some(json!("12"))),
        (latin, extract("h1"), Some(json!("Café"))),
        ("text/html", format!("done_when.output.found = 'page.status'{FETCH}"), Some(json!(200))),
        (
            "image/png",
            format!("done_when.output.found = 'size(page.text) > 0'{FETCH}"),
            Some(json!(true)),
        ),
    ] {
        let server = Server::start(move |_| Reply::of(content_type, page));
        let project = Project::calling(&server, &task);
        project.run("run task.toml").exits(if expected.is_some() { 0 } else { 3 });
        let row = &project.rows()[0];
        match expected {
            Some(found) => assert_eq!(row["found"], found, "{task}"),
            None => assert!(text(&row["detail"]).contains("not valid UTF-8"), "{row}"),
        }
    }
}

#[test]
fn a_price_is_read_only_where_the_words_around_it_are_whole() {
    let server = Server::start(|request| {
        let stray: &[u8] = match request.number() {
            1 => b"<!-- Caf\xe9 -->",
            _ => b"<p>\xc9puis\xe9</p>",
        };
        let page = crate::support::product_page(request.number(), "19.99");
        Reply::of("text/html; charset=utf-8", [page.as_bytes(), stray].concat())
    });
    let project = Project::with_urls(&server.products(2));
    project.run("run prices --input urls.csv --delay 0").exits(3);
    assert_eq!(cells(&project.rows(), &["reason", "price"]), ["null 19.99", "unclear null"]);
}
