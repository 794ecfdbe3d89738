//! Finding a task: a file, or one that is bundled in the binary.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::load::MAX_TASK_FILE_BYTES;
use super::{Definition, Task};
use crate::credentials::ensure_no_credential;
use crate::error::Error;
use crate::tables;
use crate::text::hint;
use crate::value::Value;

type Vars = BTreeMap<String, String>;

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
        let (path, label) = (folder.join(task), task.display().to_string());
        if !path.exists() || path.is_dir() {
            let why = format!("there is no task file {label}, and no bundled task of that name");
            let text = bundled(&label).map_err(|hint| Error::Usage(format!("{why}; {hint}")))?;
            let here = std::env::current_dir()?.join(folder).components().collect();
            return compile(label, here, text.to_owned(), vars);
        }
        let text = read_text(&path)
            .map_err(|cause| Error::Usage(format!("cannot read {label}: {cause}")))?;
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        compile(label, folder, text, vars)
    }

    /// Reads a task from its text. Its relative paths start from the current folder.
    pub fn parse(text: &str, vars: &[(&str, &str)]) -> Result<Self, Error> {
        compile("task".to_owned(), std::env::current_dir()?, text.to_owned(), owned(vars))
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

fn compile(label: String, folder: PathBuf, text: String, vars: Vars) -> Result<Task, Error> {
    // The given ones come first, because an error in the task could quote them.
    vars.iter().try_for_each(|(name, value)| ensure_no_credential(name, value))?;
    let definition = Definition { label, folder, text, vars, ..Definition::default() };
    let task = Task::compile(definition, &|path| read_text(path).map_err(|it| it.to_string()))?;
    if let Value::Map(vars) = &task.vars {
        vars.iter().try_for_each(|(name, value)| ensure_no_credential(name, &value.to_string()))?;
    }
    Ok(task)
}

pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_TASK_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_TASK_FILE_BYTES {
        return Err(io::Error::other("it is over the limit of 1 MiB"));
    }
    Ok(tables::decode_text(&bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}
