//! Runs a task and reads its results: `cargo run --example run_task`.

use std::error::Error;

use counterfoil::{Options, Runner, Status, Store, Task};

const TASK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/quotes.toml");

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let task = Task::load(TASK, &[("ceiling", "2000")])?;
    let folder = tempfile::tempdir()?;
    let store = Store::open(folder.path())?;

    // In a store that lasts, running again under this name would resume the run.
    let mut options = Options::default();
    options.run_id = Some("monday".parse()?);
    let report = Runner::new(store.clone(), options).run(task).await?.report;

    for item in store.results(Some(&report.run_id))? {
        let item = item?;
        if item.status == Status::Verified {
            println!("{}: {} {}", item.key, item.output["total"], item.output["currency"]);
        } else {
            println!("{}: needs a person. {}", item.key, item.detail.unwrap_or_default());
        }
    }
    println!("{} of {} verified", report.items.verified, report.items.total);
    Ok(())
}
