//! `[alerts]` and `[notify]`: what to say about single rows, and how it is delivered.

use super::STATUS_COLUMNS;
use super::toml_tree::{Parsed, TomlEntry, TomlTable};
use super::vars::TaskVars;
use crate::expr::{Expr, Names, StageSet, Template};

/// The environment variable that holds the webhook's address, which is a secret.
pub const WEBHOOK_VARIABLE: &str = "ALERT_WEBHOOK";

/// A task's alerts that are turned on, and where they go.
#[derive(Debug, Default)]
pub struct Alerts {
    pub rules: Vec<AlertRule>,
    /// `None` leaves it to the webhook's host.
    pub format: Option<WebhookFormat>,
    /// A shell command, which gets the digest on standard input.
    pub command: Option<String>,
}

/// A condition on one row, which is reported when it becomes true.
#[derive(Debug)]
pub struct AlertRule {
    pub name: String,
    pub when: Expr,
    pub say: Template,
    /// It is reported again when this changes.
    pub about: Option<Expr>,
}

/// The kind of service behind a webhook.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum WebhookFormat {
    Json,
    Slack,
    Teams,
    Ntfy,
}

impl Alerts {
    pub(super) fn parse(root: &TomlTable, outputs: &[String], vars: &TaskVars) -> Parsed<Self> {
        let stages = vec![
            ("result".to_owned(), Some(STATUS_COLUMNS.map(String::from).into())),
            ("output".to_owned(), Some(outputs.to_vec())),
        ];
        let names = Names { stages, outputs: outputs.to_vec(), ..vars.names.clone() };
        let rules =
            root.or_default("alerts", |all| all.each_entry(|it| parse_rule(it, &names, vars)))?;
        let mut alerts = Self { rules: rules.into_iter().flatten().collect(), ..Self::default() };
        let Some(notify) = root.optional("notify", |it| it.table(&["format", "command"]))? else {
            return Ok(alerts);
        };
        alerts.format = notify.or_default("format", |entry| match vars.fill(entry)?.as_str() {
            "auto" => Ok(None),
            word => word.parse().map(Some).map_err(|_| {
                entry.error(format!("`format` is auto, json, slack, teams or ntfy, not `{word}`"))
            }),
        })?;
        alerts.command =
            notify.optional("command", |it| vars.fill(it))?.filter(|it| !it.is_empty());
        Ok(alerts)
    }
}

/// `None` if it is turned off.
fn parse_rule(entry: TomlEntry, names: &Names, vars: &TaskVars) -> Parsed<Option<AlertRule>> {
    let table = entry.table(&["enabled", "when", "say", "about"])?;
    let rule = AlertRule {
        name: entry.key.to_owned(),
        when: table.required("when")?.expr(names)?,
        say: table.required("say")?.template(names)?,
        about: table.optional("about", |about| about.expr(names))?,
    };
    let enabled = table.optional("enabled", |enabled| {
        let answer = enabled.expr(&vars.names)?.test(&vars.scope, &mut StageSet::new());
        answer.map_err(|cause| enabled.error(cause.0))
    })?;
    Ok(enabled.unwrap_or(true).then_some(rule))
}
