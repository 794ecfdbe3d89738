//! Raises the alerts of single rows when they become true, and delivers them.

mod deliver;
mod digest;
mod raise;
mod withdrawn;

use url::Url;

use super::Runner;
use crate::actions::ActionEnv;
use crate::error::Error;
use crate::store::{Channel, RunHeader};
use crate::task::{Task, WEBHOOK_VARIABLE};

/// The address is a secret, so no message quotes it.
pub(super) fn webhook(task: &Task) -> Result<Option<Url>, Error> {
    let address = std::env::var(WEBHOOK_VARIABLE).unwrap_or_default();
    match Url::parse(address.trim()) {
        _ if address.trim().is_empty() || task.alerts.rules.is_empty() => Ok(None),
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
        _ => Err(Error::Usage(format!(
            "{WEBHOOK_VARIABLE} is not an address that begins with https"
        ))),
    }
}

impl Runner {
    /// Gives the texts of the new alerts. They are stored before any is sent.
    pub(super) async fn alert(
        &self,
        run: &RunHeader,
        env: &ActionEnv,
    ) -> Result<Vec<String>, Error> {
        let task = &env.task;
        if task.alerts.rules.is_empty() {
            return Ok(Vec::new());
        }
        // Two runs of a task must not both raise or send one alert.
        let _lock = loop {
            match self.store.lock_run(&format!("alerts of {}", task.name)) {
                Err(crate::error::StoreError::Locked(_)) => tokio::task::yield_now().await,
                lock => break lock?,
            }
        };
        let webhook = webhook(task)?;
        let channels = webhook.as_ref().map(|_| Channel::Webhook).into_iter();
        let channels: Vec<_> =
            channels.chain(task.alerts.command.as_ref().map(|_| Channel::Command)).collect();
        withdrawn::drop_alerts(&self.store, &task.name)?;
        let raised = raise::raise(&self.store, run, task, &channels)?;
        let report = self.store.report(Some(&run.id))?;
        deliver::deliver(&self.store, env, webhook.as_ref(), &report).await?;
        Ok(raised)
    }
}
