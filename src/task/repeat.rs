//! Reads that are made over a list or page after page, and inputs that come from such a read.

use super::toml_tree::{Parsed, TomlTable};
use super::vars::TaskVars;
use super::{Effect, Stage};
use crate::expr::{ContextVar, Expr, Names};

/// A read that is made more than once.
#[derive(Debug)]
pub struct Repeat {
    pub by: RepeatBy,
    pub limit: usize,
}

/// What drives a repeated read.
#[derive(Debug)]
pub enum RepeatBy {
    /// Once for each `element` of this list.
    Each(Expr),
    /// Again at the address that this gives, until it gives none.
    Next(Expr),
    /// Again with this as `cursor`, until it gives none.
    Cursor(Expr),
}

/// Inputs that come from a service or a command.
#[derive(Debug)]
pub struct Listing {
    pub read: Stage,
    /// With none, each reply is a table, read as a file would be.
    pub rows: Option<Expr>,
}

impl Repeat {
    pub(super) const KEYS: [&str; 4] = ["each", "next", "cursor", "limit"];

    /// Also adds to `names` what the repeated action's templates may read.
    pub(super) fn parse(
        table: &TomlTable,
        names: &mut Names,
        default_limit: usize,
    ) -> Parsed<Option<Self>> {
        let Some(entry) = table.one_of(&Self::KEYS[..3])? else {
            table.ensure_absent(&["limit"], "goes with `each`, `next` or `cursor`")?;
            return Ok(None);
        };
        let after_a_page = || entry.expr(&names.with(&[ContextVar::Reply]));
        let (by, given) = match entry.key {
            "each" => (RepeatBy::Each(entry.expr(names)?), Some(ContextVar::Element)),
            "next" if table.get("http").is_none() => {
                return Err(entry.key_error("`next` is for `http`; use `cursor`"));
            }
            "next" => (RepeatBy::Next(after_a_page()?), None),
            _ => (RepeatBy::Cursor(after_a_page()?), Some(ContextVar::Cursor)),
        };
        *names = names.with(given.as_slice());
        let limit = table.optional("limit", |limit| limit.number(1..=1_000_000))?;
        Ok(Some(Self { by, limit: limit.unwrap_or(default_limit) }))
    }

    pub fn expr(&self) -> &Expr {
        let (RepeatBy::Each(expr) | RepeatBy::Next(expr) | RepeatBy::Cursor(expr)) = &self.by;
        expr
    }
}

impl Listing {
    pub(super) const KEYS: [&str; 7] =
        ["http", "command", "rows", "next", "cursor", "limit", "timeout"];

    pub(super) fn parse(table: &TomlTable, vars: &TaskVars) -> Parsed<Option<Self>> {
        let source = table.one_of(&["file", "items", "http", "command"])?;
        if source.is_none_or(|source| matches!(source.key, "file" | "items")) {
            table.ensure_absent(&Self::KEYS, "goes with `http` or `command`")?;
            return Ok(None);
        }
        let rows = table.optional("rows", |it| it.expr(&vars.names.with(&[ContextVar::Reply])))?;
        let mut names = vars.names.with(&[ContextVar::Secrets]);
        let repeat = Repeat::parse(table, &mut names, 100_000)?;
        let read = Stage { repeat, ..Stage::auxiliary(table, "inputs", Effect::Read, &names)? };
        Ok(Some(Self { read, rows }))
    }
}
