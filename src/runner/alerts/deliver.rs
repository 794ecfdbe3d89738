//! Sends each channel the alerts that it has not got. A send is recorded before it begins.

use reqwest::header::CONTENT_TYPE;
use url::Url;

use super::digest::{Digest, format_for};
use crate::actions::ActionEnv;
use crate::error::Error;
use crate::net::describe;
use crate::report::Report;
use crate::runner::on_end::{self, TIMEOUT};
use crate::store::{Alert, Channel, Delivery, Store};
use crate::task::WEBHOOK_VARIABLE;

/// Why a digest was not delivered.
struct Failure {
    cause: String,
    /// Whether it certainly did not arrive.
    is_certain: bool,
}

pub async fn deliver(
    store: &Store,
    env: &ActionEnv,
    webhook: Option<&Url>,
    report: &Report,
) -> Result<(), Error> {
    let task = &env.task;
    for channel in [Channel::Webhook, Channel::Command] {
        let mut due = store.snapshot()?.alerts(&task.name)?;
        due.retain(|(_, alert)| alert.delivery.get(&channel).is_some_and(|it| it.is_due()));
        if due.is_empty() {
            continue;
        }
        let digest =
            Digest { alerts: due.iter().map(|(_, alert)| alert).collect(), channel, report };
        let mark = |delivery| store.record_alerts(&task.name, &marked(&due, channel, delivery));
        let sent = match (channel, webhook, &task.alerts.command) {
            (Channel::Webhook, Some(url), _) => {
                mark(Delivery::InDoubt)?;
                post(url, env, &digest).await
            }
            (Channel::Command, _, Some(command)) => {
                mark(Delivery::InDoubt)?;
                pipe(command, env, &digest).await
            }
            (Channel::Webhook, ..) => {
                Err(Failure::certain(format!("{WEBHOOK_VARIABLE} is not set")))
            }
            (Channel::Command, ..) => Err(Failure::certain("this run has none".to_owned())),
        };
        match sent {
            Ok(()) => mark(Delivery::Sent)?,
            Err(Failure { cause, is_certain }) => {
                if is_certain {
                    store.record_alerts(&task.name, &due)?;
                }
                let (title, cause) = (digest.title(), env.secrets.redact(cause.as_bytes()));
                let cause = String::from_utf8_lossy(&cause);
                tracing::warn!(
                    "could not deliver {title} to the {channel}: {cause}. The next run or resume tries again."
                );
            }
        }
    }
    Ok(())
}

fn marked(alerts: &[(u64, Alert)], channel: Channel, delivery: Delivery) -> Vec<(u64, Alert)> {
    let mut alerts = alerts.to_vec();
    for (_, alert) in &mut alerts {
        alert.delivery.insert(channel, delivery);
    }
    alerts
}

impl Failure {
    fn certain(cause: String) -> Self {
        Self { cause, is_certain: true }
    }
}

async fn post(url: &Url, env: &ActionEnv, digest: &Digest<'_>) -> Result<(), Failure> {
    let (content_type, body) =
        digest.request(env.task.alerts.format.unwrap_or_else(|| format_for(url)));
    let request = env.network.clients.writing().map_err(Failure::certain)?.post(url.clone());
    match request.header(CONTENT_TYPE, content_type).body(body).timeout(TIMEOUT).send().await {
        Ok(reply) if reply.status().is_success() => Ok(()),
        Ok(reply) => {
            let is_certain = !reply.status().is_server_error();
            Err(Failure { cause: format!("it answered {}", reply.status()), is_certain })
        }
        Err(error) => {
            Err(Failure { is_certain: error.is_connect(), cause: describe(&error.without_url()) })
        }
    }
}

async fn pipe(command: &str, env: &ActionEnv, digest: &Digest<'_>) -> Result<(), Failure> {
    let arguments = ["/bin/sh", "-c", command].map(String::from);
    let variables = [
        ("COUNTERFOIL_RUN_ID", digest.report.run_id.to_string()),
        ("COUNTERFOIL_SUMMARY", digest.title()),
    ];
    let ran = on_end::run(&arguments, env, &variables, &digest.text()).await;
    ran.map_err(|cause| Failure { cause: cause.to_string(), is_certain: false })
}
