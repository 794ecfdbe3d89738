//! `demo`: two nights of the price job on built-in shops, with a kill and a resume, and then the page.

use std::io::IsTerminal;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use super::args::Global;
use super::exit::{CliResult, Exit};
use super::serve::{self, ServeArgs};
use super::{compare, console, render};
use crate::browser::Installation;
use crate::demo::catalogue;
use crate::demo::shop::{PRODUCTS, SHOPS, Shops};
use crate::engine::Status;
use crate::error::Error;
use crate::process::Watchdog;
use crate::report::{self, ChangeQuery, ComparisonQuery, Filter};
use crate::store::{RunId, Store};
use crate::task::WEBHOOK_VARIABLE;
use crate::time::Timestamp;

/// Runs this program on the demo's catalogue.
struct Demo<'a> {
    global: &'a Global,
    task: &'a str,
    catalogue: &'a Path,
    watchdog: Watchdog,
}

pub async fn show(global: &Global, browser: bool) -> CliResult {
    if browser {
        Installation::find().map_err(Error::usage)?;
    }
    let (shops, folder) = (Shops::open(browser).await?, tempfile::tempdir()?);
    let path = folder.path().join("catalogue.xlsx");
    catalogue::write(&path, PRODUCTS, SHOPS, |shop, product| shops.url(shop, product))
        .map_err(Error::failed)?;
    let task = if browser { "prices-browser" } else { "prices" };
    let demo = Demo { global, task, catalogue: &path, watchdog: Watchdog::default() };
    let (first, second) = fresh_ids(global)?;

    console::print(&format!(
        "1. A workbook has {PRODUCTS} products, each at {SHOPS} rival shops on this machine. The first night begins."
    ))?;
    demo.first_night(&shops, &first).await?;

    console::print(
        "\n4. On the second night some prices have moved, one page has no price, and one is gone.",
    )?;
    shops.begin_second_night();
    demo.finish(&second, Exit::NeedsPerson).await?;
    let (store, run) = (global.read_store()?, Some(&second));
    let comparison =
        report::comparison(&store, run, &ComparisonQuery { by_gap: true, ..Default::default() })?;
    let changes = report::changes(
        &store,
        run,
        &ChangeQuery { min_percent: Some(0.into()), ..Default::default() },
    )?;
    console::print(&format!(
        "\n{}",
        render::paragraphs([
            compare::comparison_text(global, &comparison),
            compare::diff_text(&changes),
            render::report(global, &store, &store.report(run)?, "")?,
        ])
    ))?;

    // A script that runs the demo must get its end.
    if !(std::io::stdin().is_terminal() && std::io::stdout().is_terminal()) {
        let command = render::command(global, "serve", &second);
        return console::print(&format!("\n5. To see it all on the page: {command}"));
    }
    console::print("\n5. All of it is on the page, with the evidence for each price.")?;
    serve::serve(global, ServeArgs::on_any_port()).await
}

impl Demo<'_> {
    fn night(&self, run: &RunId) -> std::io::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["run", self.task, "--concurrency", "1", "--delay", "60ms", "--quiet"]);
        command.args(["--var", "alert_undercut=true", "--var", "alert_move=10"]);
        command.args(["--run-id", run.as_str()]).arg("--input").arg(self.catalogue);
        command.arg("--store").arg(&self.global.store);
        command.env("NO_PROXY", "127.0.0.1").env_remove(WEBHOOK_VARIABLE);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        Ok(command)
    }

    async fn finish(&self, run: &RunId, expected: Exit) -> Result<(), Error> {
        let status = self.watchdog.spawn(self.night(run)?)?.child.wait().await?;
        match status.code() == Some(expected as i32) {
            true => Ok(()),
            false => Err(Error::Failed(format!("the demo's run {run} ended with {status}"))),
        }
    }

    async fn first_night(&self, shops: &Shops, run: &RunId) -> CliResult {
        let mut runner = self.watchdog.spawn(self.night(run)?)?;
        tokio::select! {
            () = shops.kill_point_reached() => runner.child.kill().await?,
            status = runner.child.wait() => return Err(Error::Failed(format!("the demo's run ended early, with {}", status?)).into()),
        }
        let verified = Filter::with_status(Status::Verified);
        let done = report::page(&self.global.read_store()?, Some(run), &verified, 0, usize::MAX)?;
        let urls: Vec<String> = done.items.into_iter().map(|item| item.key).collect();
        let (count, fetched) = (urls.len(), shops.fetches_of(&urls));
        console::print(&format!(
            "\n2. Killed the runner with kill -9. The store has {count} verified prices. Resuming."
        ))?;
        self.finish(run, Exit::Success).await?;
        let again = shops.fetches_of(&urls) - fetched;
        console::print(&format!(
            "\n3. By the shops' own count, those {count} pages were fetched {fetched} times before the kill, and {again} times after it."
        ))
    }
}

/// Those of the first night and of the second.
fn fresh_ids(global: &Global) -> Result<(RunId, RunId), Error> {
    let (store, now) = (Store::open(&global.store)?, Timestamp::now());
    let snapshot = store.snapshot()?;
    let fresh = || (1..100).map(|tries| RunId::fresh("demo", now, tries)).collect();
    for second in global.run_id.clone().map_or_else(fresh, |id| vec![id]) {
        let first: RunId = format!("{second}-first").parse()?;
        if snapshot.run(first.as_str())?.is_none() && snapshot.run(second.as_str())?.is_none() {
            return Ok((first, second));
        }
    }
    Err(Error::usage("the demo needs a run of its own; leave out --run-id, or give a new one"))
}
