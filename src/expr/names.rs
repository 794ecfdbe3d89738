//! What an expression may name when it is loaded, and what those names hold when it runs.

use std::collections::{BTreeMap, BTreeSet};

use super::{FieldPath, SecretLookup, Shape};
use crate::value::Value;

/// A stage's position in its task.
pub type StageId = usize;

/// Some stages of a task, in order.
pub type StageSet = BTreeSet<StageId>;

/// What the first name of a path such as `page.json.id` refers to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Root {
    Item,
    Vars,
    Run,
    Previous,
    Stage(StageId),
    Context(ContextVar),
}

/// A name that exists only in some places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum ContextVar {
    Secrets,
    Before,
    After,
    Login,
    Reply,
    Cursor,
    Element,
    Args,
    #[strum(serialize = "browser_hosts")]
    BrowserHosts,
}

const BUILT_IN: [(&str, Root); 4] =
    [("item", Root::Item), ("vars", Root::Vars), ("run", Root::Run), ("previous", Root::Previous)];

/// The names in scope at one place in a task.
#[derive(Clone, Debug, Default)]
pub struct Names {
    pub vars: Vec<String>,
    pub outputs: Vec<String>,
    pub secrets: Vec<String>,
    /// The parameters of the tool that is being read.
    pub args: Vec<String>,
    pub specials: Vec<ContextVar>,
    /// Each earlier stage, with its result's fields where those are known.
    pub stages: Vec<(String, Option<Vec<String>>)>,
    /// Stages that exist but have not run by this place.
    pub later: Vec<String>,
    /// What is known of the results of `set` stages, below their own fields.
    pub shapes: BTreeMap<StageId, Shape>,
    /// In `[[finally]]`: the cells of its one row, which are names of their own in place of `item`.
    pub row: Option<Shape>,
    /// Whether this is a stored run's task. It must load even with a mistake that was not refused
    /// when the run began, and which is then unclear when it is met.
    pub frozen: bool,
}

impl Names {
    pub fn with(&self, specials: &[ContextVar]) -> Self {
        Self { specials: [&self.specials[..], specials].concat(), ..self.clone() }
    }

    pub fn without(&self, var: ContextVar) -> Self {
        let mut names = self.clone();
        names.specials.retain(|other| *other != var);
        names
    }

    pub(super) fn root(&self, name: &str) -> Option<Root> {
        if let Some(var) = self.specials.iter().find(|var| <&str>::from(*var) == name) {
            return Some(Root::Context(*var));
        }
        let built_in = self.built_in().find(|(known, _)| *known == name).map(|(_, root)| root);
        built_in
            .or_else(|| self.stages.iter().position(|(stage, _)| stage == name).map(Root::Stage))
    }

    pub(super) fn roots(&self) -> impl Iterator<Item = &str> {
        let stages = self.stages.iter().map(|(name, _)| name.as_str());
        let vars = self.specials.iter().map(|var| -> &str { var.into() });
        stages.chain(vars).chain(self.cells()).chain(self.built_in().map(|(name, _)| name))
    }

    /// The cells that are read without `item`.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        let cells = if let Some(Shape::Map(cells)) = &self.row { Some(cells.keys()) } else { None };
        cells.into_iter().flatten().map(String::as_str)
    }

    fn built_in<'a>(&self) -> impl Iterator<Item = (&'a str, Root)> {
        let is_of_an_item = |root: &Root| matches!(root, Root::Item | Root::Previous);
        BUILT_IN.into_iter().filter(move |(_, root)| self.row.is_none() || !is_of_an_item(root))
    }

    pub(super) fn shape(&self, root: Root) -> Shape {
        if let Root::Stage(stage) = root
            && let Some(shape) = self.shapes.get(&stage)
        {
            return shape.clone();
        }
        if let (Root::Item, Some(row)) = (root, &self.row) {
            return row.clone();
        }
        self.fields(root).map(Shape::with_fields).unwrap_or_default()
    }

    pub(super) fn fields(&self, root: Root) -> Option<Vec<String>> {
        match root {
            Root::Context(ContextVar::Secrets) => Some(self.secrets.clone()),
            Root::Context(ContextVar::Args) => Some(self.args.clone()),
            Root::Item | Root::Context(_) => None,
            Root::Vars => Some(self.vars.clone()),
            Root::Run => Some(["id", "task", "started"].map(String::from).into()),
            Root::Previous => Some(self.outputs.clone()),
            Root::Stage(stage) => self.stages.get(stage)?.1.clone(),
        }
    }
}

/// What some expressions could read.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    pub stages: StageSet,
    pub stage_fields: BTreeSet<(StageId, String)>,
    /// As far as each is written out.
    pub stage_paths: BTreeSet<(StageId, FieldPath)>,
    /// The fields that are read of a value which is not written out, as in `list[at].price`.
    pub computed_fields: BTreeSet<String>,
    /// Stages whose results are taken whole, so that any field of them may be read.
    pub whole_stages: StageSet,
    /// Those of them that are not merely compared with null.
    pub opened_stages: StageSet,
    pub columns: BTreeSet<String>,
    /// Columns that are tested with `has`, and so may be absent.
    pub tested_columns: BTreeSet<String>,
    pub specials: BTreeSet<ContextVar>,
    pub before_fields: BTreeSet<FieldPath>,
    pub after_fields: BTreeSet<FieldPath>,
    pub item: bool,
    /// Whether the row is taken whole, so that any column of it may be read.
    pub whole_item: bool,
    pub run: bool,
    /// Whether it reads a part of `run` that differs from one run to the next.
    pub run_identity: bool,
    pub previous: bool,
}

impl Reads {
    pub fn add(&mut self, other: &Self) {
        self.stages.extend(&other.stages);
        self.stage_fields.extend(other.stage_fields.iter().cloned());
        self.stage_paths.extend(other.stage_paths.iter().cloned());
        self.computed_fields.extend(other.computed_fields.iter().cloned());
        self.whole_stages.extend(&other.whole_stages);
        self.opened_stages.extend(&other.opened_stages);
        self.columns.extend(other.columns.iter().cloned());
        self.tested_columns.extend(other.tested_columns.iter().cloned());
        self.specials.extend(&other.specials);
        self.before_fields.extend(other.before_fields.iter().cloned());
        self.after_fields.extend(other.after_fields.iter().cloned());
        self.item |= other.item;
        self.whole_item |= other.whole_item;
        self.run |= other.run;
        self.run_identity |= other.run_identity;
        self.previous |= other.previous;
    }

    /// Whether anything of a command's result is read, other than its exit code.
    pub fn uses_output_of(&self, stage: StageId) -> bool {
        let mut fields = self.stage_fields.iter().filter(|(id, _)| *id == stage);
        self.whole_stages.contains(&stage) || fields.any(|(_, field)| field != "exit")
    }

    pub fn uses_json_of(&self, stage: StageId) -> bool {
        self.opened_stages.contains(&stage) || self.stage_fields.contains(&(stage, "json".into()))
    }

    /// Whether the value is the same for every item of every run with these variables.
    pub fn is_constant(&self) -> bool {
        self.stages.is_empty()
            && self.specials.is_empty()
            && !self.item
            && !self.run
            && !self.previous
    }
}

/// The values behind the names. Reading one that is `None`, or a stage that is not there yet,
/// is unclear; a stage that gave no result is null.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub item: Option<Value>,
    pub vars: Value,
    pub run: Option<Value>,
    pub previous: Option<Value>,
    pub stages: Vec<Value>,
    pub specials: BTreeMap<ContextVar, Value>,
    /// A template's holes that read this name get a dummy value, so that its others can be tried.
    pub not_known_yet: Option<ContextVar>,
    /// Whether what templates make of it is sent, and so may not depend on a secret's placeholder.
    pub is_sent: bool,
    /// Lets a test be answered where that depends on a secret that was taken out.
    pub secret_lookup: Option<SecretLookup>,
}

impl Scope {
    pub fn with(&self, var: ContextVar, value: Value) -> Self {
        let mut scope = self.clone();
        scope.specials.insert(var, value);
        scope
    }

    pub(super) fn get(&self, root: Root) -> Option<&Value> {
        match root {
            Root::Item => self.item.as_ref(),
            Root::Vars => Some(&self.vars),
            Root::Run => self.run.as_ref(),
            Root::Previous => self.previous.as_ref(),
            Root::Stage(stage) => self.stages.get(stage),
            Root::Context(var) => self.specials.get(&var),
        }
    }
}
