//! Notifying someone that a run has ended. A failure to do so changes no result.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use tokio::process::Command;
use url::Url;

use super::Options;
use crate::actions::{ActionEnv, ProcessOutput};
use crate::credentials::without_url_passwords;
use crate::error::Error;
use crate::net::describe;
use crate::report::{Report, RunState};
use crate::task::{OnEnd, Task};

pub const TIMEOUT: Duration = Duration::from_secs(60);
/// An environment variable cannot hold many more.
const MAX_ROW_ALERTS: usize = 40;

/// The task's own settings, with the options' in their place where given.
pub fn resolve(task: &Task, options: &Options) -> Result<OnEnd, Error> {
    Ok(OnEnd {
        run: options.on_end.clone().or_else(|| task.on_end.run.clone()),
        webhook: options.webhook()?.or_else(|| task.on_end.webhook.clone()),
    })
}

/// `of_rows` are the texts of the alerts that have just been raised.
pub async fn notify(on_end: &OnEnd, env: &ActionEnv, report: &Report, of_rows: &[String]) {
    let alerts = report.monitors.iter().filter(|reading| reading.alert);
    let alerts: Vec<String> = alerts.map(ToString::to_string).chain(first_of(of_rows)).collect();
    let is_news = !alerts.is_empty() || report.state != RunState::Finished;
    if env.task.assurance.tell_only_alerts && !is_news {
        return;
    }
    let mut json = serde_json::to_value(report).unwrap_or_default();
    // Chat services show the field `text`.
    json["text"] = [&[report.headline()], &alerts[..]].concat().join("\n").into();
    // An item's key may be a URL, and the report may go to a chat service.
    let json = without_url_passwords(&format!("{json}\n"));
    let variables = [
        ("COUNTERFOIL_RUN_ID", report.run_id.to_string()),
        ("COUNTERFOIL_SUMMARY", report.headline()),
        ("COUNTERFOIL_ALERTS", alerts.join("\n")),
    ];
    if let Some(arguments) = &on_end.run
        && let Err(cause) = run(arguments, env, &variables, &json).await
    {
        tracing::warn!("the command for the run's end failed: {cause}");
    }
    if let Some(url) = &on_end.webhook
        && let Err(cause) = post(url, env, json).await
    {
        tracing::warn!("the webhook for the run's end failed: {cause}");
    }
}

fn first_of(alerts: &[String]) -> impl Iterator<Item = String> {
    let more = alerts.len().checked_sub(MAX_ROW_ALERTS).filter(|more| *more > 0);
    let more = more.map(|more| format!("And {more} more: counterfoil alerts"));
    alerts.iter().take(MAX_ROW_ALERTS).cloned().chain(more)
}

/// Runs a command of the user's, with `input` on its standard input.
pub async fn run(
    arguments: &[String],
    env: &ActionEnv,
    variables: &[(&str, String)],
    input: &str,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let (program, arguments) = arguments.split_first().ok_or("it is empty")?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(&env.task.definition.folder)
        .envs(variables.iter().cloned())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let output = ProcessOutput::with(env.watchdog.spawn(command)?, input, TIMEOUT).await;
    // The log may be mailed or kept, and the command has this process's credentials.
    for printed in [&output.stdout, &output.stderr] {
        std::io::stderr().write_all(&env.secrets.redact(printed))?;
    }
    match output.fault(program, |said| env.secrets.redact(said).into_owned()) {
        Some(fault) => Err(fault.detail.into()),
        None => Ok(()),
    }
}

async fn post(url: &Url, env: &ActionEnv, json: String) -> Result<(), String> {
    let request =
        env.network.clients.writing()?.post(url.clone()).header(CONTENT_TYPE, "application/json");
    let response = request.body(json).timeout(TIMEOUT).send().await;
    let status = response.map_err(|error| describe(&error))?.status();
    if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
}
