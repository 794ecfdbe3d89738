//! `[sessions.NAME]`: one login, for all of a run's requests to some hosts.

use super::action::parse_headers;
use super::constraints::parse_hosts;
use super::toml_tree::{Parsed, TomlEntry};
use super::vars::TaskVars;
use super::{ActionSpec, Effect, Stage};
use crate::domains::Domains;
use crate::expr::{ContextVar, Template};

/// How to log in to some hosts, and what to send with later requests.
#[derive(Debug)]
pub struct SessionSpec {
    pub hosts: Domains,
    pub login: Stage,
    pub headers: Vec<(String, Template)>,
    /// The statuses by which a host says that the session is over, and that it did nothing.
    pub expired: Vec<i32>,
}

impl SessionSpec {
    pub(super) fn parse(entry: TomlEntry, vars: &TaskVars) -> Parsed<Self> {
        let table = entry.table(&["hosts", "login", "headers", "expired"])?;
        let login = Stage::auxiliary_table(table.required("login")?, &["timeout"])?;
        let names = vars.names.with(&[ContextVar::Secrets]);
        let mut login = Stage::auxiliary(&login, entry.key, Effect::Read, &names)?;
        // Logging in through a page means submitting its form.
        if matches!(login.action, ActionSpec::Browser(_)) {
            login.effect = Some(Effect::Idempotent);
        }
        let names = names.with(&[ContextVar::Login]);
        Ok(Self {
            hosts: parse_hosts(table.required("hosts")?, "", vars)?.0.into_iter().collect(),
            headers: table.or_default("headers", |headers| parse_headers(headers, &names))?,
            expired: table.optional("expired", TomlEntry::codes)?.unwrap_or_else(|| vec![401]),
            login,
        })
    }
}
