//! `demo`: runs the price job on a built-in shop, kills it and resumes it.

use std::io::Write;
use std::process::Stdio;

use tokio::process::Command;

use super::args::Global;
use super::exit::{CliResult, Exit};
use super::{console, render};
use crate::browser::Installation;
use crate::demo::shop::{KILLED_AT, PRODUCTS, Shop};
use crate::error::Error;
use crate::process::Watchdog;
use crate::store::{RunId, Store};
use crate::time::Timestamp;

pub async fn show(global: &Global, browser: bool) -> CliResult {
    if browser {
        Installation::find().map_err(Error::usage)?;
    }
    let (shop, watchdog) = (Shop::open(browser).await?, Watchdog::default());
    let mut urls = tempfile::NamedTempFile::with_suffix(".txt")?;
    (1..=PRODUCTS).try_for_each(|product| writeln!(urls, "{}", shop.url(product)))?;
    let run = fresh_id(global)?;
    let counterfoil = |words: &[&str]| -> std::io::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(words).args(["--concurrency", "1", "--delay", "60ms"]);
        command.args(["--run-id", run.as_str()]);
        command.arg("--store").arg(&global.store).args(global.quiet.then_some("--quiet"));
        command.env("NO_PROXY", "127.0.0.1").stdin(Stdio::null()).stdout(Stdio::null());
        Ok(command)
    };

    console::print(&format!(
        "1. A shop with {PRODUCTS} products is open at {}. Running the price job on it.",
        shop.address
    ))?;
    let mut first = counterfoil(&["run", if browser { "prices-browser" } else { "prices" }])?;
    first.arg("--input").arg(urls.path());
    let mut runner = watchdog.spawn(first)?;
    tokio::select! {
        () = shop.kill_point_reached() => runner.child.kill().await?,
        status = runner.child.wait() => return Err(Error::Failed(format!("the demo's run ended early, with {}", status?)).into()),
    }
    let fetched = shop.fetches_before(KILLED_AT);
    let done = global.read_store()?.report(Some(&run))?.items.verified;
    console::print(&format!(
        "\n2. Killed the runner with kill -9 at product {KILLED_AT}. The store has {done} verified results. Resuming."
    ))?;

    let status = watchdog.spawn(counterfoil(&["resume"])?)?.child.wait().await?;
    if status.code() != Some(Exit::NeedsPerson as i32) {
        return Err(Error::Failed(format!("the demo's resume ended with {status}")).into());
    }
    let (again, last) = (shop.fetches_before(KILLED_AT) - fetched, KILLED_AT - 1);
    console::print(&format!(
        "\n3. By the shop's own count, products 1 to {last} were fetched {fetched} times before the kill, and {again} times after it."
    ))?;

    let store = global.read_store()?;
    console::print(&format!("\n{}", render::report(global, &store, &store.report(Some(&run))?)?))
}

fn fresh_id(global: &Global) -> Result<RunId, Error> {
    let (store, now) = (Store::open(&global.store)?, Timestamp::now());
    let snapshot = store.snapshot()?;
    let fresh = || (1..100).map(|tries| RunId::fresh("demo", now, tries)).collect();
    for id in global.run_id.clone().map_or_else(fresh, |id| vec![id]) {
        if snapshot.run(id.as_str())?.is_none() {
            return Ok(id);
        }
    }
    Err(Error::usage("the demo needs a run of its own; leave out --run-id, or give a new one"))
}
