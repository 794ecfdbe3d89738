//! A system of record that does not deduplicate, and a task that changes its prices.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{Project, Reply, Request, Server};

/// Ends inside the stage, so that a test can add keys to it.
pub const REPRICE: &str = r#"
    vars.price = "20"
    constraints.timeout = "2m"
    done_when.rung = "ground-truth"
    done_when.output = { was = "put.before.json.price", price = "put.after.json.price", written = "put.written" }

    [[stage]]
    name = "put"
    effect = "check-first"
    http = { method = "POST", url = "{{ vars.api }}/r/{{ item.id }}", json.price = "{{ vars.price }}" }
    read_back.http.url = "{{ vars.api }}/r/{{ item.id }}"
    applied = "after.json.price == vars.price"
    unchanged = ["json.deadline"]
    settle = "200ms"
    undo.http = { method = "POST", url = "{{ vars.api }}/r/{{ item.id }}", json.price = "{{ before.json.price }}" }
"#;

/// The records at `/r/NUMBER`. Each begins with the price 10 and a deadline.
#[derive(Default)]
pub struct Records {
    changed: Mutex<HashMap<usize, Value>>,
    /// The number of the record, for each write that took effect.
    applied: Mutex<Vec<usize>>,
}

impl Records {
    fn fresh() -> Value {
        json!({ "price": "10", "deadline": "2030-01-31", "version": 1 })
    }

    /// Null if there is no such record.
    pub fn get(&self, number: usize) -> Value {
        self.changed.lock().unwrap().get(&number).cloned().unwrap_or_else(Self::fresh)
    }

    /// Merges fields into a record, or with null deletes it, as somebody else would.
    pub fn change(&self, number: usize, fields: Value) {
        let mut changed = self.changed.lock().unwrap();
        let record = changed.entry(number).or_insert_with(Self::fresh);
        let Value::Object(fields) = fields else { return *record = Value::Null };
        record["version"] = json!(record["version"].as_u64().unwrap_or(0) + 1);
        fields.into_iter().for_each(|(name, value)| record[name] = value);
    }

    pub fn apply(&self, number: usize, fields: Value) {
        self.change(number, fields);
        self.applied.lock().unwrap().push(number);
    }

    pub fn applied(&self) -> Vec<usize> {
        self.applied.lock().unwrap().clone()
    }

    /// What a sound service would do.
    pub fn answer(&self, request: &Request) -> Reply {
        let number = request.number();
        let tag = |record: &Value| format!("\"{}\"", record["version"]);
        match (request.method.as_str(), request.header("if-match")) {
            ("GET", _) => {}
            (_, wanted) if !wanted.is_empty() && wanted != tag(&self.get(number)) => {
                return Reply::status(412);
            }
            ("DELETE", _) => {
                self.apply(number, Value::Null);
                return Reply::status(200);
            }
            _ => self.apply(number, request.json()),
        }
        match self.get(number) {
            Value::Null => Reply::status(404),
            record => Reply::json(record.clone()).header("etag", &tag(&record)),
        }
    }

    /// The write takes effect, and its reply is lost.
    pub fn answer_unheard(&self, request: &Request) -> Reply {
        self.answer(request);
        Reply::dropped()
    }
}

pub struct Service {
    pub server: Server,
    pub records: Arc<Records>,
}

impl Service {
    pub fn sound() -> Self {
        Self::start(|request, records| records.answer(request))
    }

    pub fn start(script: impl Fn(&Request, &Records) -> Reply + Send + Sync + 'static) -> Self {
        let records = Arc::new(Records::default());
        let served = records.clone();
        Self { server: Server::start(move |request| script(request, &served)), records }
    }

    /// Reads are sound, and writes go by the script.
    pub fn on_write(script: impl Fn(&Request, &Records) -> Reply + Send + Sync + 'static) -> Self {
        Self::start(move |request, records| match request.method.as_str() {
            "GET" => records.answer(request),
            _ => script(request, records),
        })
    }

    pub fn project(&self, task: &str) -> Project {
        Project::calling(&self.server, task)
    }

    /// Every write that arrived, whether or not it took effect.
    pub fn writes(&self) -> Vec<Request> {
        let requests = self.server.requests_under("/r/").into_iter();
        requests.filter(|request| request.method != "GET").collect()
    }

    pub fn keys(&self) -> Vec<String> {
        self.writes().iter().map(|write| write.header("idempotency-key").to_owned()).collect()
    }

    /// The prices of the records from 1 to `count`.
    pub fn prices(&self, count: usize) -> Vec<Value> {
        (1..=count).map(|number| self.records.get(number)["price"].clone()).collect()
    }
}

/// `REPRICE` for a test that waits out an unanswered write, which takes 3.2 s.
pub fn impatient() -> String {
    format!("{REPRICE}timeout = '3s'\nundo.timeout = '3s'\n")
}

/// The same, and after that wait the write counts as absent.
pub fn hasty() -> String {
    format!("{}resend_after = '3s'\n", impatient())
}

/// `REPRICE` with one piece of its text replaced.
#[track_caller]
pub fn reprice_with(from: &str, to: &str) -> String {
    assert!(REPRICE.contains(from), "no {from:?} in the task");
    REPRICE.replacen(from, to, 1)
}

#[track_caller]
pub fn assert_detail(row: &Value, parts: &[&str]) {
    let detail = row["detail"].as_str().unwrap_or_default();
    parts.iter().for_each(|part| assert!(detail.contains(part), "no {part:?} in {row}"));
}
