//! The public Rust API.

use std::sync::{Arc, Mutex};

use counterfoil::{
    Call, Ending, Error, ItemResult, Options, Progress, Reason, Runner, Status, Store, Task, Value,
};

const TASK: &str = r#"
    goal = "Store each word, and look it up."
    inputs = { items = [{ word = "tea" }, { word = "lost" }, { word = "pot" }], key = "word" }
    constraints.concurrency = 1
    escalation = { attempts = 2, backoff = "1ms" }
    done_when.output.word = "item.word"

    [[stage]]
    name = "put"
    effect = "idempotent"
    custom = { name = "put", with.word = "{{ item.word }}" }

    [[stage]]
    name = "get"
    effect = "read"
    custom.name = "list"
    checks.stored = "item.word in get.words"
"#;

type Calls = Arc<Mutex<Vec<Call>>>;

/// A runner whose `put` fails the first time, and claims to store the word "lost".
fn runner(store: &Store, calls: &Calls) -> Runner {
    let (written, read) = (calls.clone(), calls.clone());
    Runner::new(store.clone(), Options::default())
        .with_action("put", move |call: Call| {
            let mut calls = written.lock().unwrap();
            calls.push(call);
            std::future::ready(if calls.len() == 1 { Err("busy".into()) } else { Ok(Value::Null) })
        })
        .with_action("list", move |_| {
            let calls = read.lock().unwrap();
            let words = calls.iter().filter_map(|call| call.with.get("word").cloned());
            let words = Value::List(words.filter(|word| word.as_str() != Some("lost")).collect());
            std::future::ready(Ok(Value::map([("words", words)])))
        })
}

fn results(store: &Store) -> Vec<ItemResult> {
    store.results(None).unwrap().map(Result::unwrap).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_custom_action_is_retried_with_its_key_and_checked_like_any_other() {
    let (folder, calls) = (tempfile::tempdir().unwrap(), Calls::default());
    let store = Store::open(folder.path()).unwrap();
    let outcome = runner(&store, &calls).run(Task::parse(TASK, &[]).unwrap()).await.unwrap();

    assert_eq!(outcome.ending, Ending::Finished);
    let rates = outcome.report.rates;
    assert_eq!(
        [rates.first_pass.count, rates.verified.count, rates.false_success.count],
        [1, 2, 1]
    );
    let results = results(&store);
    assert_eq!(results[0].output["word"], "tea".into());
    assert_eq!(
        (results[1].reason, &results[1].output["word"]),
        (Some(Reason::AttemptsExhausted), &Value::Null)
    );
    let calls = calls.lock().unwrap();
    let tea = calls.iter().filter(|call| call.with.get("word") == Some(&"tea".into()));
    let keys: Vec<_> = tea.map(|call| call.idempotency_key.as_deref().unwrap()).collect();
    assert_eq!(keys, [keys[0]; 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_runner_is_resumed_by_another_and_each_result_is_reported_once() {
    let (folder, calls) = (tempfile::tempdir().unwrap(), Calls::default());
    let (store, reported) = (Store::open(folder.path()).unwrap(), Arc::new(Mutex::new(Vec::new())));
    let observed = |stops: bool| {
        let (runner, store, reported) = (runner(&store, &calls), store.clone(), reported.clone());
        let stopper = runner.stopper();
        runner.with_progress(move |progress| {
            if let Progress::Finished { key, status, .. } = progress {
                let stored = results(&store).into_iter().find(|result| result.key == key);
                assert_eq!(stored.unwrap().status, status);
                reported.lock().unwrap().push(key.to_owned());
                stops.then(|| stopper.stop());
            }
        })
    };
    let first = observed(true).run(Task::parse(TASK, &[]).unwrap()).await.unwrap();
    assert_eq!(first.ending, Ending::Stopped);
    assert_eq!(observed(false).resume().await.unwrap().ending, Ending::Finished);

    reported.lock().unwrap().sort();
    assert_eq!(*reported.lock().unwrap(), ["lost", "pot", "tea"]);
    let statuses: Vec<_> = results(&store).iter().map(|result| result.status).collect();
    assert_eq!(statuses, [Status::Verified, Status::NeedsHuman, Status::Verified]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_whose_action_is_missing_is_refused_before_a_run_is_made() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let run =
        Runner::new(store.clone(), Options::default()).run(Task::parse(TASK, &[]).unwrap()).await;
    assert!(matches!(&run, Err(Error::Usage(message)) if message.contains("`put`")), "{run:?}");
    assert_eq!(store.runs().unwrap().len(), 0);
}
