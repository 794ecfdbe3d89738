//! One function for each parser. Beside what it asserts, nothing may panic, hang or eat memory.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::json;
use url::Url;

use super::samples::JOURNAL_TASK;
use crate::engine::{self, ItemState, Record, Tick};
use crate::expr::{Expr, Names, Scope, StageSet, Template};
use crate::gate::{Patterns, Statement};
use crate::product::{self, Selectors};
use crate::store::{decode, encode};
use crate::tables::{Input, InputSchema, Source, decode_text};
use crate::task::Task;
use crate::time::Timestamp;
use crate::value::Value;
use crate::{html, money};

/// A task that loads can be stored and loaded again, and a mistake can be shown.
pub fn task(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    // These would have it read whatever path the fuzzer comes up with.
    if text.contains("\"/") || text.contains("'/") || text.contains("../") {
        return false;
    }
    match Task::parse(&text, &[]) {
        Ok(task) => {
            let stored = decode(&encode(&task.definition).unwrap()).unwrap();
            assert_eq!(Task::from_definition(stored).unwrap().stages.len(), task.stages.len());
            true
        }
        Err(error) => {
            assert!(!error.to_string().is_empty());
            false
        }
    }
}

/// `page` gave a reply, and `spare` was skipped.
fn names_and_scope(cell: &str) -> (Names, Scope) {
    let stages = ["page", "spare"].map(|name| (name.to_owned(), None)).into();
    let page = json!({ "json": { "price": 19.9, "tags": ["a", "b"] } });
    let scope = Scope {
        item: Some(Value::map([("cell", cell.into()), ("price", "1.299,00 €".into())])),
        vars: Value::map([("api", "https://shop.example/v1".into())]),
        stages: vec![Value::from(&page), Value::Null],
        ..Scope::default()
    };
    (Names { vars: vec!["api".to_owned()], stages, ..Names::default() }, scope)
}

/// A mistake's place is in the text.
pub fn expression(bytes: &[u8]) -> bool {
    let (text, (names, scope)) = (String::from_utf8_lossy(bytes), names_and_scope("é"));
    if let Ok(address) = Template::compile(&format!("http://a/{{{{{text}}}}}"), &names) {
        drop(address.url(&scope));
    }
    Expr::compile(&text, &names)
        .inspect_err(|error| assert!(text.get(error.span.clone()).is_some()))
        .is_ok_and(|expr| expr.eval(&scope, &mut StageSet::new()).is_ok())
}

/// A mistake's place is in the text, and nothing in a hole can leave the path of an address.
pub fn template(bytes: &[u8]) -> bool {
    expression(bytes);
    let text = String::from_utf8_lossy(bytes);
    let (names, scope) = names_and_scope(&text);
    let address = Template::compile("{{ vars.api }}/p/{{ item.cell }}/x", &names).unwrap();
    if let Ok(url) = address.url(&scope) {
        let steps: Vec<_> = url.path_segments().unwrap().collect();
        assert!(matches!(steps[..], ["v1", "p", _, "x"]) && url.query().is_none(), "{url}");
    }
    match Template::compile(&text, &names) {
        Ok(template) => {
            drop((template.url(&scope), template.css(&scope)));
            template.value(&scope).is_ok()
        }
        Err(error) => {
            assert!(text.get(error.span).is_some());
            false
        }
    }
}

/// An amount that was read is read the same when it is written plainly.
pub fn money(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let spans = money::mentions(&text).into_iter().map(|mention| mention.span);
    spans.fold(0, |end, span| {
        assert!(end <= span.start && text.get(span.clone()).is_some());
        span.end
    });
    drop(money::read_with_separator(&text, ','));
    let Ok(money) = money::read(&text) else { return false };
    let plain = money::read_with_separator(&money.amount.to_string(), '.');
    assert_eq!(plain.map(|plain| plain.amount), Ok(money.amount));
    true
}

/// A page gives a positive price with its currency, or a doubt, and never both.
pub fn product(bytes: &[u8]) -> bool {
    let url = Url::parse("https://shop.example/p/kettle?variant=2").unwrap();
    // The length picks a variant, so that the fuzzer's bytes are all page.
    let price = bytes.len().is_multiple_of(8).then(|| ".price".into());
    let selectors = Selectors { price, ..Selectors::default() };
    html::decode(bytes, None);
    let reading =
        product::read(&String::from_utf8_lossy(bytes), &url, &selectors, crate::time::today());
    match (&reading.doubt, reading.price, &reading.currency) {
        (Some(doubt), None, None) => assert!(!doubt.detail.is_empty()),
        (None, Some(price), Some(code)) => assert!(price > 0.into() && code.len() == 3),
        _ => panic!("{reading:?}"),
    }
    reading.doubt.is_none()
}

/// Rows have distinct keys, and none follows an error.
pub fn table(bytes: &[u8]) -> bool {
    let suffix = if bytes.len().is_multiple_of(3) { ".json" } else { ".csv" };
    let file = tempfile::NamedTempFile::with_suffix(suffix).unwrap();
    std::fs::write(&file, bytes).unwrap();
    rows(file.path(), None);
    rows(file.path(), Some("url".to_owned()))
}

fn rows(path: &Path, key: Option<String>) -> bool {
    let wanted = InputSchema { key, ..InputSchema::default() };
    let Ok(mut input) = Input::open(&Source::File(path.into()), &wanted) else { return false };
    let mut keys = HashSet::new();
    while let Some(row) = input.next() {
        let Ok(row) = row else { return input.next().map(|row| panic!("{row:?}")).is_some() };
        assert!(!row.key.is_empty() && keys.insert(row.key));
    }
    true
}

/// A record that is refused changes nothing, and any state has a next step and can be stored.
pub fn journal(bytes: &[u8]) -> bool {
    static TASK: LazyLock<Task> = LazyLock::new(|| Task::parse(JOURNAL_TASK, &[]).unwrap());
    let Ok(records) = decode::<Vec<Record>>(bytes) else { return false };
    let mut state = ItemState::default();
    for record in &records {
        let before = encode(&state).unwrap();
        if state.apply(&TASK, &record.event).is_err() {
            assert_eq!(encode(&state).unwrap(), before);
        }
        engine::next(&TASK, &state, Tick { now: Timestamp(0), chance: 0.5 });
    }
    let stored = encode(&state).unwrap();
    assert_eq!(encode(&decode::<ItemState>(&stored).unwrap()).unwrap(), stored);
    true
}

/// Exactly the JSON objects are read.
pub fn statement(bytes: &[u8]) -> bool {
    let text = decode_text(bytes).unwrap_or_default();
    let json = serde_json::from_str::<serde_json::Value>(&text);
    let is_object = json.is_ok_and(|json| json.is_object());
    assert_eq!(Statement::parse(bytes).is_ok(), is_object);
    is_object
}

/// No text hides the gated line before it.
pub fn command(bytes: &[u8]) -> bool {
    let (text, patterns) = (String::from_utf8_lossy(bytes), Patterns::default());
    let is_gated =
        |script: &str| patterns.script(script).steps.iter().any(|it| it.kind().is_some());
    patterns.tool(&text);
    assert!(is_gated(&format!("git push\n{text}")));
    !is_gated(&text)
}
