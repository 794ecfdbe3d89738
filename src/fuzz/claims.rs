//! One function for each parser. Beside what it asserts, nothing may panic, hang or eat memory.

use std::collections::HashSet;
use std::sync::LazyLock;

use url::Url;

use super::samples::JOURNAL_TASK;
use crate::engine::{self, ItemState, Record, Tick};
use crate::expr::{Names, Scope, Template};
use crate::gate::{Patterns, Statement};
use crate::product::Selectors;
use crate::store::{decode, encode};
use crate::tables::{Input, InputSchema, Source};
use crate::task::Task;
use crate::time::Timestamp;
use crate::value::Value;

/// A task that loads can be frozen and thawed, and a mistake can be shown.
pub fn task(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    // These would have it read whatever path the fuzzer comes up with.
    if text.contains("\"/") || text.contains("'/") || text.contains("../") {
        return false;
    }
    match Task::parse(&text, &[]) {
        Ok(task) => {
            let frozen = decode(&encode(&task.definition).unwrap()).unwrap();
            assert_eq!(Task::from_definition(frozen).unwrap().stages.len(), task.stages.len());
            true
        }
        Err(error) => {
            assert!(!error.to_string().is_empty());
            false
        }
    }
}

/// A mistake's place is in the text, and nothing in a hole can leave the path of an address.
pub fn template(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let names = Names { vars: vec!["api".to_owned()], ..Names::default() };
    let cells = [("cell", Value::from(&*text)), ("price", "1.299,00 €".into())];
    let scope = Scope {
        item: Some(Value::map(cells)),
        vars: Value::map([("api", "https://shop.example/v1".into())]),
        ..Scope::default()
    };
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
    let spans = crate::money::mentions(&text).into_iter().map(|mention| mention.span);
    spans.fold(0, |end, span| {
        assert!(end <= span.start && text.get(span.clone()).is_some());
        span.end
    });
    drop(crate::money::read_with_separator(&text, ','));
    let Ok(money) = crate::money::read(&text) else { return false };
    let plain = crate::money::read_with_separator(&money.amount.to_string(), '.');
    assert_eq!(plain.map(|plain| plain.amount), Ok(money.amount));
    true
}

/// A page gives a positive price with its currency, or a doubt, and never both.
pub fn product(bytes: &[u8]) -> bool {
    let url = Url::parse("https://shop.example/p/kettle?variant=2").unwrap();
    let reading =
        crate::product::read(&String::from_utf8_lossy(bytes), &url, &Selectors::default());
    match (&reading.doubt, reading.price, &reading.currency) {
        (Some(doubt), None, _) => assert!(!doubt.detail.is_empty()),
        (None, Some(price), Some(code)) => assert!(price > 0.into() && code.len() == 3),
        _ => panic!("{reading:?}"),
    }
    reading.doubt.is_none()
}

/// Rows have distinct keys, and none follows an error.
pub fn table(bytes: &[u8]) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let wanted = InputSchema { key: Some("url".to_owned()), ..InputSchema::default() };
    let Ok(mut input) = Input::open(&Source::File(file.path().into()), &wanted) else {
        return false;
    };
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
    let text = crate::tables::decode_text(bytes).unwrap_or_default();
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
