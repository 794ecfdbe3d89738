//! A `judge` stage: who verifies, what they are asked, and what they are shown.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use super::action::parse_arguments;
use super::declarations::Declarations;
use super::model::ModelSpec;
use super::toml_tree::{Parsed, TomlEntry, TomlTable};
use super::{ActionSpec, Stage};
use crate::expr::{ContextVar, Expr, Names, Reads, StageId, Template};
use crate::text::hint;

/// A `judge` action.
#[derive(Debug)]
pub struct JudgeSpec {
    pub verifier: Verifier,
    pub ask: Ask,
    pub show: Vec<(String, Expr)>,
    /// The browser stage whose screenshot it sees.
    pub screenshot: Option<StageId>,
    /// The sources that may be missing without preventing approval.
    pub may_lack: Vec<String>,
    /// What its findings do not cover, in the task's words.
    pub limits: Vec<String>,
    /// Whether its model must differ from every earlier agent's.
    pub independent: bool,
}

/// Who or what gives the verdict.
#[derive(Debug)]
pub enum Verifier {
    Model(Arc<ModelSpec>),
    Program(Vec<Template>),
    Tesseract,
    Person,
    /// A variable names no model, so the stage's `when` must rule it out.
    Nobody,
}

/// What a judge is asked.
#[derive(Debug)]
pub enum Ask {
    /// Narrow questions, by name.
    Criteria(Vec<(String, Template)>),
    /// What to transcribe from the screenshot, without being shown any claim.
    Read(String),
}

impl JudgeSpec {
    pub(super) fn parse(
        entry: TomlEntry,
        stage: &str,
        names: &Names,
        earlier: &[Stage],
        declared: &Declarations,
    ) -> Parsed<Self> {
        let who_keys = ["model", "run", "person"];
        let what_keys = ["question", "criteria", "read"];
        let others = ["show", "screenshot", "may_lack", "limits", "independent"];
        let table = entry.table(&[&who_keys[..], &what_keys, &others].concat())?;
        let names = names.without(ContextVar::Secrets);
        let needs = |keys: &[&str]| {
            let missing = || entry.key_error(format!("`judge` needs one of {}", keys.join(", ")));
            table.one_of(keys)?.ok_or_else(missing)
        };
        let (who, what) = (needs(&who_keys)?, needs(&what_keys)?);
        let texts = |entry: TomlEntry| entry.one_or_each(TomlEntry::string);
        let judge = Self {
            verifier: parse_verifier(who, &names, declared)?,
            ask: match what.key {
                "question" => Ask::Criteria(vec![(stage.to_owned(), question(what, &names)?)]),
                "criteria" => Ask::Criteria(what.named(|entry| question(entry, &names))?),
                _ => Ask::Read(declared.vars.fill(what)?),
            },
            show: table
                .or_default("show", |all| all.named(|it| parse_shown(it, &names, earlier)))?,
            screenshot: table.optional("screenshot", |stage| find_screenshot(stage, earlier))?,
            may_lack: table.or_default("may_lack", texts)?,
            limits: table.or_default("limits", texts)?,
            independent: table.or_default("independent", TomlEntry::flag)?,
        };
        judge.ensure_keys_fit(&table, who, what)?;
        match judge.shares_a_model(earlier) {
            Some(why) if judge.independent => Err(table.required("independent")?.key_error(why)),
            _ => Ok(judge),
        }
    }

    /// Why it cannot be shown to use another model than the agents before it, if so.
    pub fn shares_a_model(&self, earlier: &[Stage]) -> Option<String> {
        let Verifier::Model(model) = &self.verifier else { return None };
        earlier.iter().find_map(|stage @ Stage { name, .. }| match stage.agent()?.model_name() {
            None => Some(format!(
                "the task does not say which model `{name}` works with; give it agent.uses = \"NAME\""
            )),
            Some(used) => (used.eq_ignore_ascii_case(&model.name))
                .then(|| format!("this judge and the agent `{name}` both use the model {used}")),
        })
    }

    /// The names of all that it is shown.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        let texts = self.show.iter().map(|(name, _)| name.as_str());
        texts.chain(self.screenshot.map(|_| "screenshot"))
    }

    /// Its questions, by name. A judge that only reads has none.
    pub fn criteria(&self) -> &[(String, Template)] {
        match &self.ask {
            Ask::Criteria(criteria) => criteria,
            Ask::Read(_) => &[],
        }
    }

    /// The columns that its questions are filled from.
    pub fn asked_columns(&self) -> impl Iterator<Item = String> {
        self.criteria().iter().flat_map(|(_, question)| question.reads().columns.iter().cloned())
    }

    pub(super) fn result_fields(&self) -> Vec<&'static str> {
        match self.ask {
            Ask::Criteria(_) => vec!["answer", "quote", "findings", "lacked"],
            Ask::Read(_) => vec!["text", "amounts"],
        }
    }

    pub(super) fn add_reads(&self, reads: &mut Reads) {
        self.show.iter().for_each(|(_, expr)| reads.add(expr.reads()));
        reads.stages.extend(self.screenshot);
        self.criteria().iter().for_each(|(_, question)| reads.add(question.reads()));
        if let Verifier::Program(run) = &self.verifier {
            run.iter().for_each(|argument| reads.add(argument.reads()));
        }
    }

    fn ensure_keys_fit(&self, table: &TomlTable, who: TomlEntry, what: TomlEntry) -> Parsed<()> {
        let unknown = self.may_lack.iter().find(|name| self.sources().all(|known| known != *name));
        if let Some(name) = unknown {
            let diagnostic = table.required("may_lack")?.error(format!("`{name}` is not shown"));
            return Err(diagnostic.help(hint(name, self.sources())));
        }
        table.one_of(&["read", "show"])?;
        match (&self.ask, &self.verifier) {
            (Ask::Read(_), Verifier::Program(_) | Verifier::Person) => {
                Err(who.key_error("only a model or tesseract reads a screenshot blind"))
            }
            (Ask::Read(_), _) => table.required("screenshot").map(drop),
            (Ask::Criteria(_), Verifier::Tesseract) => {
                Err(who.error("tesseract answers no question; it can only `read`"))
            }
            (Ask::Criteria(criteria), _) if criteria.is_empty() => {
                Err(what.error("`criteria` is empty"))
            }
            (Ask::Criteria(_), _) if self.sources().next().is_none() => Err(what
                .key_error("the judge is shown nothing")
                .help("add show = { NAME = \"expression\" }, or screenshot = \"STAGE\"")),
            (Ask::Criteria(_), _) => Ok(()),
        }
    }
}

fn parse_verifier(entry: TomlEntry, names: &Names, declared: &Declarations) -> Parsed<Verifier> {
    Ok(match entry.key {
        "run" => Verifier::Program(parse_arguments(entry, names)?),
        "person" if entry.flag()? => Verifier::Person,
        "person" => return Err(entry.error("write person = true, or name another verifier")),
        _ => match declared.vars.fill(entry)?.as_str() {
            "" => Verifier::Nobody,
            "tesseract" => Verifier::Tesseract,
            word => Verifier::Model(ModelSpec::find(word, entry, &declared.models)?),
        },
    })
}

fn question(entry: TomlEntry, names: &Names) -> Parsed<Template> {
    let question = entry.template(names)?;
    if question.reads().stages.is_empty() {
        return Ok(question);
    }
    Err(entry
        .error("a question cannot hold a stage's result, which a page or an agent could word")
        .help("give that value to the judge in `show`"))
}

/// A judge sees the work, and never the agent's own summary of it.
fn parse_shown(entry: TomlEntry, names: &Names, earlier: &[Stage]) -> Parsed<Expr> {
    let expr = entry.expr(names)?;
    let Some(agent) = summary_read_by(expr.reads(), earlier) else { return Ok(expr) };
    Err(entry
        .error("a judge is never shown the worker's own account")
        .help(format!("show {agent}.diff, {agent}.output or a later stage's result")))
}

/// The agent whose summary is read, directly or by way of `set` stages.
fn summary_read_by<'a>(reads: &Reads, earlier: &'a [Stage]) -> Option<&'a str> {
    let (mut unread, mut seen) = (vec![reads], BTreeSet::new());
    while let Some(reads) = unread.pop() {
        for (id, stage) in reads.stages.iter().map(|&id| (id, &earlier[id])) {
            let fields = || reads.stage_fields.iter().filter(|(stage, _)| *stage == id);
            let has = |name: &str| fields().next().is_none() || fields().any(|it| it.1 == name);
            match &stage.action {
                ActionSpec::Agent(_) if has("summary") => return Some(&stage.name),
                ActionSpec::Set(values) => {
                    let new =
                        values.iter().filter(|(name, _)| has(name) && seen.insert((id, name)));
                    unread.extend(new.map(|(_, expr)| expr.reads()));
                }
                _ => {}
            }
        }
    }
    None
}

fn find_screenshot(entry: TomlEntry, earlier: &[Stage]) -> Parsed<StageId> {
    let name = entry.text()?;
    let found = earlier.iter().position(|stage| {
        stage.name == name
            && matches!(&stage.action, ActionSpec::Browser(browser) if browser.screenshot.is_some())
    });
    found.ok_or_else(|| entry.error(format!("no earlier stage `{name}` takes a screenshot")))
}

impl fmt::Display for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Model(model) => model.fmt(f),
            Self::Program(_) => f.write_str("a program"),
            Self::Tesseract => f.write_str("tesseract"),
            Self::Person => f.write_str("a person"),
            Self::Nobody => f.write_str("nobody"),
        }
    }
}
