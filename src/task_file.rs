//! Finding a task: a file, or one that is bundled in the binary.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::spec::{Definition, LONGEST_FILE, Task};
use crate::suggest::hint;
use crate::{Error, tables};

pub const BUNDLED: [(&str, &str); 4] = [
    ("prices", include_str!("../tasks/prices.toml")),
    ("prices-browser", include_str!("../tasks/prices-browser.toml")),
    ("reprice", include_str!("../tasks/reprice.toml")),
    ("intake", include_str!("../tasks/intake.toml")),
];

pub fn bundled(name: &str) -> Result<&'static str, String> {
    let found = BUNDLED.iter().find(|(known, _)| *known == name);
    found.map(|(_, text)| *text).ok_or_else(|| hint(name, BUNDLED.map(|(name, _)| name)))
}

impl Task {
    /// Loads a task file or, if there is no such file, the bundled task of that name.
    /// `vars` replace the defaults in its `[vars]`.
    pub fn load(task: impl AsRef<Path>, vars: &[(&str, &str)]) -> Result<Self, Error> {
        let (path, label) = (task.as_ref(), task.as_ref().display().to_string());
        if !path.exists() || path.is_dir() {
            let text = bundled(&label).map_err(|hint| {
                Error::Usage(format!(
                    "there is no task file {label}, and no bundled task of that name; {hint}"
                ))
            })?;
            return compile(label, std::env::current_dir()?, text.to_owned(), vars);
        }
        let text = read_text(path)
            .map_err(|cause| Error::Usage(format!("cannot read {label}: {cause}")))?;
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        compile(label, folder, text, vars)
    }

    /// Reads a task from its text. Its relative paths start from the current folder.
    pub fn parse(text: &str, vars: &[(&str, &str)]) -> Result<Self, Error> {
        compile("task".to_owned(), std::env::current_dir()?, text.to_owned(), vars)
    }

    /// The task as a run froze it, which needs no file.
    pub(crate) fn thaw(definition: Definition) -> Result<Self, Error> {
        Ok(Self::compile(definition, &|_| Err("the run did not keep it".to_owned()))?)
    }
}

fn compile(
    label: String,
    folder: PathBuf,
    text: String,
    vars: &[(&str, &str)],
) -> Result<Task, Error> {
    let vars = vars.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    let definition = Definition { label, folder, text, vars, ..Definition::default() };
    Ok(Task::compile(definition, &|path| read_text(path).map_err(|cause| cause.to_string()))?)
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LONGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > LONGEST_FILE {
        return Err(io::Error::other("it is over the limit of 1 MiB"));
    }
    Ok(tables::decode_text(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}
