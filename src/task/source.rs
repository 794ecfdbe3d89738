//! Finding a task: a file, or one that is bundled in the binary.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::load::MAX_TASK_FILE_BYTES;
use super::{Definition, Task};
use crate::credentials::ensure_no_credential;
use crate::error::Error;
use crate::tables;
use crate::text::hint;
use crate::value::Value;

type Vars = BTreeMap<String, String>;

const MAX_PARENTS: usize = 8;

const BUNDLED: [(&str, &str); 8] = [
    ("prices", include_str!("../../tasks/prices.toml")),
    ("prices-browser", include_str!("../../tasks/prices-browser.toml")),
    ("reprice", include_str!("../../tasks/reprice.toml")),
    ("match-cheapest", include_str!("../../tasks/match-cheapest.toml")),
    ("intake", include_str!("../../tasks/intake.toml")),
    ("deploy-smoke", include_str!("../../tasks/deploy-smoke.toml")),
    ("fix-tests", include_str!("../../tasks/fix-tests.toml")),
    ("publish", include_str!("../../tasks/publish.toml")),
];

pub fn bundled(name: &str) -> Result<&'static str, String> {
    let found = BUNDLED.iter().find(|(known, _)| *known == name);
    found.map(|(_, text)| *text).ok_or_else(|| hint(name, BUNDLED.map(|(name, _)| name)))
}

impl Task {
    /// Loads a task file or, if there is no such file, the bundled task of that name.
    /// `vars` replace the defaults in its `[vars]`.
    pub fn load(task: impl AsRef<Path>, vars: &[(&str, &str)]) -> Result<Self, Error> {
        Self::load_from(Path::new(""), task.as_ref(), owned(vars))
    }

    /// As [`Self::load`], with `folder` in place of the current one.
    pub(crate) fn load_from(folder: &Path, task: &Path, vars: Vars) -> Result<Self, Error> {
        compile(Definition { vars, ..find(folder, task)? }, 0)
    }

    /// Reads a task from its text. Its relative paths start from the current folder.
    pub fn parse(text: &str, vars: &[(&str, &str)]) -> Result<Self, Error> {
        let (label, text) = ("task".to_owned(), text.to_owned());
        let folder = std::env::current_dir()?;
        compile(Definition { label, folder, text, vars: owned(vars), ..Definition::default() }, 0)
    }

    /// The task with those variables of an earlier run that it has and was not given itself.
    pub(crate) fn with_vars_of(self, earlier: &Definition) -> Result<Self, Error> {
        let mut definition = self.definition.clone();
        for (name, value) in earlier.vars.iter().filter(|(name, _)| self.definition.declares(name))
        {
            definition.vars.entry(name.clone()).or_insert_with(|| value.clone());
        }
        if definition.vars == self.definition.vars { Ok(self) } else { compile(definition, 0) }
    }

    /// The task that gives its inputs, if one does.
    pub(crate) fn parent(&self) -> Result<Option<Self>, Error> {
        let parent = self.definition.parent.as_deref().filter(|_| self.inputs.parent.is_some());
        parent.cloned().map(Self::from_definition).transpose()
    }

    /// Its `[[finally]]` as a task, if it has one.
    pub(crate) fn finally_task(&self) -> Result<Option<Self>, Error> {
        let definition = Definition { is_finally: true, parent: None, ..self.definition.clone() };
        self.finally.as_ref().map(|_| Self::from_definition(definition)).transpose()
    }

    /// The tasks that run with it: its `[[finally]]`, and its parents unless an input replaces them.
    pub(crate) fn parts(&self, with_parents: bool) -> Result<Vec<Self>, Error> {
        let mut parts = Vec::from_iter(self.finally_task()?);
        if with_parents && let Some(parent) = self.parent()? {
            parts.extend(parent.parts(true)?);
            parts.push(parent);
        }
        Ok(parts)
    }

    /// The task as a run stored it, which needs no file.
    pub(crate) fn from_definition(definition: Definition) -> Result<Self, Error> {
        let definition = Definition { frozen: true, ..definition };
        Ok(Self::compile(definition, &|_| Err("the run did not keep it".to_owned()))?)
    }
}

fn owned(vars: &[(&str, &str)]) -> Vars {
    vars.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

fn find(folder: &Path, task: &Path) -> Result<Definition, Error> {
    let (path, label) = (folder.join(task), task.display().to_string());
    let (folder, text) = if !path.exists() || path.is_dir() {
        let why = format!("there is no task file {label}, and no bundled task of that name");
        let text = bundled(&label).map_err(|hint| Error::Usage(format!("{why}; {hint}")))?;
        (std::env::current_dir()?.join(folder).components().collect(), text.to_owned())
    } else {
        let text = read_text(&path)
            .map_err(|cause| Error::Usage(format!("cannot read {label}: {cause}")))?;
        (std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default(), text)
    };
    Ok(Definition { label, folder, text, ..Definition::default() })
}

/// `children` is the number of tasks that take their inputs from this one, directly or not.
fn compile(definition: Definition, children: usize) -> Result<Task, Error> {
    // The given ones come first, because an error in the task could quote them.
    definition.vars.iter().try_for_each(|(name, value)| ensure_no_credential(name, value))?;
    let read_file = |path: &Path| read_text(path).map_err(|it| it.to_string());
    let mut task = Task::compile(definition, &read_file)?;
    task.definition.parent = load_parent(&task, children)?.map(|it| Box::new(it.definition));
    if let Value::Map(vars) = &task.vars {
        vars.iter().try_for_each(|(name, value)| ensure_no_credential(name, &value.to_string()))?;
    }
    Ok(task)
}

/// A variable that was given to the task goes to its parent too, if that has one of the name.
fn load_parent(task: &Task, children: usize) -> Result<Option<Task>, Error> {
    let Some(spec) = &task.inputs.parent else { return Ok(None) };
    let refusal = |why: &str| Error::Usage(format!("{}: {why}", task.definition.label));
    if children >= MAX_PARENTS {
        let why = format!("`inputs.task` leads in a circle, or through over {MAX_PARENTS} tasks");
        return Err(refusal(&why));
    }
    let mut definition = find(&task.definition.folder, &spec.path)?;
    let mut vars = task.definition.vars.clone();
    vars.retain(|name, _| definition.declares(name));
    definition.vars = vars.into_iter().chain(spec.vars.clone()).collect();
    let parent = compile(definition, children + 1)?;
    if parent.name == task.name {
        return Err(refusal("the task that gives its inputs needs a `name` of its own"));
    }
    let outputs = || parent.done_when.output.iter().map(|(name, _)| name);
    let mut read = spec.rows.reads().stage_fields.iter().map(|(_, name)| name);
    if let Some(name) = read.find(|name| outputs().all(|known| known != *name)) {
        let (label, hint) = (&parent.definition.label, hint(name, outputs()));
        return Err(refusal(&format!(
            "`rows` reads `{name}`, which is no output of {label}; {hint}"
        )));
    }
    Ok(Some(parent))
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_TASK_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_TASK_FILE_BYTES {
        return Err(io::Error::other("it is over the limit of 1 MiB"));
    }
    Ok(tables::decode_text(&bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}
