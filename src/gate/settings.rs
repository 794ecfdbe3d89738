//! A project's settings for the gate.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobMatcher};

use super::calls::{Kind, Patterns};
use crate::error::Error;
use crate::tables;
use crate::task::toml_tree::{self, Parsed, TomlEntry};
use crate::value::Value;

pub const FILE: &str = ".counterfoil-gate.toml";

/// The contents of [`FILE`].
#[derive(Debug, Default)]
pub struct GateSettings {
    /// The task that says whether the work is done.
    pub task: Option<PathBuf>,
    pub require_signature: bool,
    /// Commands that must have succeeded, whatever `.verify.json` lists.
    pub require_commands: Vec<String>,
    /// Files in which what looks like a secret is not one.
    pub not_secret: Vec<GlobMatcher>,
    /// More words that claim completion.
    pub claims: Vec<String>,
    /// More commands that build, and that run what was built.
    pub builds: Vec<String>,
    pub runs: Vec<String>,
    pub patterns: Patterns,
    /// A model, as a task's `[models.NAME]` describes one.
    pub judge: Option<Value>,
}

impl GateSettings {
    pub fn may_hold_secrets(&self, file: &Path) -> bool {
        !self.not_secret.iter().any(|glob| glob.is_match(file))
    }

    pub fn load(root: &Path) -> Result<Self, Error> {
        let read = std::fs::read(root.join(FILE)).and_then(|bytes| tables::decode_text(&bytes));
        let text = match read {
            Ok(text) => text.replace("\r\n", "\n").replace('\r', "\n"),
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            Err(cause) => return Err(Error::Usage(format!("cannot read {FILE}: {cause}"))),
        };
        let parsed = toml_tree::parse(&text).and_then(|tree| parse(TomlEntry::root(&tree, &text)));
        Ok(parsed.map_err(|diagnostic| diagnostic.in_file(FILE, &text))?)
    }
}

fn parse(root: TomlEntry) -> Parsed<GateSettings> {
    let table = root.table(&[
        "task",
        "require_signature",
        "require_commands",
        "not_secret",
        "claims",
        "builds",
        "runs",
        "patterns",
        "judge",
    ])?;
    let glob = |entry: TomlEntry| {
        let glob = Glob::new(entry.text()?).map_err(|cause| entry.error(cause.to_string()))?;
        Ok(glob.compile_matcher())
    };
    Ok(GateSettings {
        task: table.optional("task", TomlEntry::text)?.map(PathBuf::from),
        require_signature: table.or_default("require_signature", TomlEntry::flag)?,
        require_commands: table.or_default("require_commands", texts)?,
        not_secret: table.or_default("not_secret", |globs| globs.each(glob))?,
        claims: table.or_default("claims", texts)?,
        builds: table.or_default("builds", texts)?,
        runs: table.or_default("runs", texts)?,
        patterns: table.or_default("patterns", parse_patterns)?,
        judge: table.optional("judge", |judge| {
            let table = judge.table(&["api", "name", "url", "key_env"])?;
            table.required("api")?.choice(&[("anthropic", ()), ("openai", ())])?;
            table.required("name")?;
            judge.named(|entry| entry.text().map(Value::from)).map(Value::map)
        })?,
    })
}

fn parse_patterns(entry: TomlEntry) -> Parsed<Patterns> {
    let table = entry
        .table(&[&Kind::SETTABLE.map(|(name, _)| name)[..], &["allow", "builtin"]].concat())?;
    let mut gated = Vec::new();
    for (name, kind) in Kind::SETTABLE {
        gated.extend(table.or_default(name, texts)?.into_iter().map(|pattern| (kind, pattern)));
    }
    Ok(Patterns {
        builtin: table.optional("builtin", TomlEntry::flag)?.unwrap_or(true),
        allowed: table.or_default("allow", texts)?,
        gated,
    })
}

fn texts(list: TomlEntry) -> Parsed<Vec<String>> {
    list.each(|entry| match entry.text()?.trim() {
        "" => Err(entry.error("this is empty")),
        text => Ok(text.to_owned()),
    })
}
