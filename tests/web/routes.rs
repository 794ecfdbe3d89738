//! The JSON routes and the metrics, as docs/serve.md describes them.

use serde_json::{Value, json};

use super::fixtures::{drafts, posts, prices};
use super::served::{Served, assert_says};
use crate::support::{
    Project, RUN_PRICES, Reply, Server, column, outcomes, url_encoded, wait_until,
};

fn keys(list: &Value) -> Vec<String> {
    column(list.as_array().unwrap(), "key")
}

#[test]
fn the_routes_answer_as_the_commands_do() {
    let (shop, project) = prices();
    let (served, urls) = (Served::start(&project, ""), shop.products(6));
    assert_eq!(served.json("/api/report"), project.report());
    assert_eq!(served.json("/api/runs"), project.json("runs"));
    assert_eq!(
        served.json(&format!("/api/item?key={}", url_encoded(&urls[0]))),
        project.show(&urls[0])
    );
    assert_eq!(served.get("/api/export").bytes, project.run("export").bytes);

    let page = served.json("/api/items?status=needs_human&offset=1&limit=2");
    assert_eq!((keys(&page["items"]), &page["total"]), (urls[2..4].to_vec(), &json!(4)));
    assert_eq!(keys(&served.json("/api/export?format=json&reason=unclear")), urls[1..2]);
    assert_eq!(keys(&served.json("/api/items?search=TEAPOT+6")["items"]), urls[5..]);
    assert_eq!(keys(&served.json("/api/items?search=11.50")["items"]), urls[..1]);
    let workbook = served.get("/api/export?format=xlsx").is(200);
    assert!(
        workbook.bytes.starts_with(b"PK")
            && workbook.header("content-disposition").ends_with(".xlsx")
    );
}

#[test]
fn a_bad_request_is_told_what_is_wrong() {
    let (shop, project) = prices();
    let (served, key) = (Served::start(&project, ""), &shop.products(2)[1]);
    for (path, status, why) in [
        ("items?status=fine", 400, "NEEDS_HUMAN"),
        ("items?offset=-1", 400, "`offset`"),
        ("items?limit=10001", 400, "10000 at most"),
        ("item", 400, "`key`"),
        ("item?key=none", 404, "no item"),
        ("report?run=none", 404, "no run none"),
        ("evidence?hash=../format", 404, "not a hash"),
        ("nothing", 404, "no such page"),
    ] {
        assert_says(
            served.get(&format!("/api/{path}")).is(status).json()["error"].as_str().unwrap(),
            &[why],
        );
    }
    let seen = json!({ "key": key, "seq": served.json(&format!("/api/card?key={}", url_encoded(key)))["seq"] });
    for (body, status, why) in [
        (json!({ "items": [{ "key": key }], "choice": "accept" }), 422, "`seq`"),
        (json!({ "items": [{ "key": key, "seq": 1 }], "choice": "accept" }), 409, "has changed"),
        (json!({ "items": [seen], "choice": "verify" }), 422, "unknown variant"),
        (json!({ "items": [seen], "choice": "approve" }), 422, "only a draft"),
        (json!({ "items": [seen, seen], "alike": true, "choice": "reject" }), 422, "exactly one"),
    ] {
        assert_says(&served.post("/api/decide", body).is(status).text(), &[why]);
    }
    assert_eq!(outcomes(&project.rows())[1], "unclear");
}

#[test]
fn a_resume_that_cannot_start_says_why_on_the_page() {
    let (service, project) = drafts("constraints.secrets = ['SHOP_KEY']");
    project.shell(r#"SHOP_KEY=a-long-secret-value "$0" run task.toml"#).exits(3);
    project.run("review approve --all").exits(0);
    let served = Served::start(&project, "");
    served.post("/api/resume", json!({})).is(200);
    wait_until("the page says so", || served.words("/review").contains("could not go on"));
    assert_says(&served.words("/run"), &["SHOP_KEY", "2 items wait"]);
    assert_eq!(posts(&service), [""; 0]);
}

#[test]
fn metrics_are_those_of_each_tasks_latest_run() {
    let (_shop, project) = prices();
    project.run(&format!("{RUN_PRICES} -r second")).exits(3);
    let metrics = Served::start(&project, "").get("/metrics").is(200);
    assert!(metrics.header("content-type").contains("version=0.0.4"));
    let (text, run) = (metrics.text(), r#"task="prices",run_id="second""#);
    for line in [
        "# TYPE counterfoil_items gauge".to_owned(),
        format!(r#"counterfoil_items{{{run},status="verified"}} 3"#),
        format!(r#"counterfoil_rate{{{run},rate="escalation"}} 0.5"#),
        format!(r#"counterfoil_needs_human{{{run},reason="gone"}} 2"#),
        format!(r#"counterfoil_run_state{{{run},state="finished"}} 1"#),
    ] {
        assert!(text.lines().any(|known| known == line), "no {line} in:\n{text}");
    }
    assert!(text.lines().all(|line| line.starts_with('#') || line.contains(run)));
    assert!(!text.contains(r#"rate="escaped""#), "nobody has looked yet");
}

#[test]
fn outputs_of_every_shape_are_compared_by_their_value() {
    let long = "x".repeat(3000);
    let pairs = [
        ("zeros", json!({ "price": "1.50" }), json!({ "price": "1.5" })),
        ("order", json!({ "more": { "a": 1, "b": 2 } }), json!({ "more": { "b": 2, "a": 1 } })),
        ("note", json!({ "note": "old" }), json!({ "note": "new" })),
        ("long", json!({ "more": long }), json!({ "more": long })),
        ("saved", json!({ "note": long }), json!({})),
        ("tens", json!({ "price": "10" }), json!({ "price": "100" })),
        ("type", json!({ "more": 1 }), json!({ "more": "1" })),
        ("nested", json!({ "more": [[1], []] }), json!({ "more": [[], [1]] })),
        ("longer", json!({ "more": long }), json!({ "more": format!("{long}y") })),
    ];
    let names = pairs.each_ref().map(|pair| pair.0);
    let service = Server::start(move |request| {
        let (_, old, new) = &pairs[request.number()];
        let mut record = json!({ "price": "1", "more": null, "note": "" });
        let given = if request.nth == 1 { old } else { new };
        record.as_object_mut().unwrap().extend(given.as_object().unwrap().clone());
        Reply::json(record)
    });
    let task = r#"
        done_when.output = { price = "decimal(it.json.price)", more = "it.json.more", a_note = "it.json.note" }
        stage = [{ name = "it", http.url = "{{ vars.api }}/{{ item.n }}", checks.ok = "it.status == 200" }]"#;
    let rows: String = names.iter().zip(0..).map(|(name, n)| format!("{name},{n}\n")).collect();
    let project = Project::calling(&service, task).file("items.csv", format!("id,n\n{rows}"));
    project.run("run task.toml").exits(0);
    project.run("run task.toml").exits(0);

    let served = Served::start(&project, "");
    let all = served.json("/api/changes");
    assert_eq!(
        (keys(&all["changed"]), &all["unchanged"]),
        (names[5..].iter().map(|it| it.to_string()).collect(), &json!(5))
    );
    let page = served.json("/api/changes?offset=1&limit=1");
    assert_eq!(
        (keys(&page["changed"]), &page["totals"]["changed"]),
        (vec!["type".into()], &json!(4))
    );
}
