//! Adds an action that a stage can name: `cargo run --example custom_action`.

use std::error::Error;

use counterfoil::{Call, Options, Runner, Store, Task, Value};

const TASK: &str = r#"
goal = "Confirm that the warehouse has enough for each order."

[inputs]
key = "sku"
items = [{ sku = "kettle", wanted = 2 }, { sku = "teapot", wanted = 5 }, { sku = "urn", wanted = 1 }]

[constraints]

[[stage]]
name = "stock"
effect = "read"
custom = { name = "warehouse", with = { sku = "{{ item.sku }}" } }
checks.enough = "stock.count >= int(item.wanted)"

[done_when]
output.count = "stock.count"

[escalation]
attempts = 1
"#;

/// Stands in for a query to a database. Its result is saved as evidence.
async fn warehouse(call: Call) -> Result<Value, Box<dyn Error + Send + Sync>> {
    let count = match call.with.get("sku").and_then(Value::as_str) {
        Some("kettle") => 12,
        Some("teapot") => 3,
        _ => return Err("the warehouse does not list it".into()),
    };
    Ok(Value::map([("count", Value::Int(count))]))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let store = Store::open(folder.path())?;
    let runner = Runner::new(store.clone(), Options::default()).with_action("warehouse", warehouse);
    runner.run(Task::parse(TASK, &[])?).await?;

    for item in store.results(None)? {
        let item = item?;
        let outcome = item.detail.unwrap_or_else(|| format!("{} in stock", item.output["count"]));
        println!("{}: {}. {outcome}", item.key, item.status);
    }
    Ok(())
}
