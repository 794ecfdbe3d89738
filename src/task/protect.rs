//! `protect` and `protect_existing`: the files that an agent must leave as they are.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

use super::toml_tree::{Parsed, TomlEntry};
use super::vars::TaskVars;

/// Globs relative to a workspace. One that matches a folder covers all that is in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "Vec<String>", try_from = "Vec<String>")]
pub struct Globs {
    /// As the task gives them.
    pub written: Vec<String>,
    covering: Vec<GlobMatcher>,
    /// Those written with `!`.
    excepted: Vec<GlobMatcher>,
}

/// The files in a workspace that an agent must not change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Protection {
    /// Nothing here may be changed, removed or added.
    pub closed: Globs,
    /// Here, new files are allowed.
    pub existing: Globs,
}

impl Protection {
    pub fn is_empty(&self) -> bool {
        self.closed.covering.is_empty() && self.existing.covering.is_empty()
    }

    pub fn covers(&self, path: &Path) -> bool {
        self.closed.cover(path) || self.existing.cover(path)
    }

    /// Whether nothing at or beneath `path` is protected, because of an exception.
    pub fn excepts(&self, path: &Path) -> bool {
        let lists = [&self.closed, &self.existing];
        lists.iter().all(|globs| globs.covering.is_empty() || any_matches(&globs.excepted, path))
    }

    /// The folders and files beneath which anything protected lies.
    pub fn roots(&self) -> impl Iterator<Item = PathBuf> {
        let globs = self.closed.covering.iter().chain(&self.existing.covering);
        globs.map(|glob| literal_start(glob.glob().glob()))
    }
}

impl Globs {
    pub fn cover(&self, path: &Path) -> bool {
        any_matches(&self.covering, path) && !any_matches(&self.excepted, path)
    }

    /// Whether they cover anything that could be made in `folder`, and name no exception there.
    pub fn cover_all_of(&self, folder: &Path) -> bool {
        let mut exceptions = self.excepted.iter().map(|glob| literal_start(glob.glob().glob()));
        ["a", "b.c/d"].iter().all(|name| self.cover(&folder.join(name)))
            && !exceptions.any(|start| start.starts_with(folder))
    }

    /// A variable may hold several, with commas between them, or none.
    pub(super) fn parse(entry: TomlEntry, vars: &TaskVars) -> Parsed<Self> {
        let mut globs = Self::default();
        for entry in entry.one_or_more()? {
            for written in split(&vars.fill(entry)?) {
                globs.add(written).map_err(|cause| entry.error(cause))?;
            }
        }
        Ok(globs)
    }

    fn add(&mut self, written: &str) -> Result<(), String> {
        match written.strip_prefix('!') {
            Some(text) => self.excepted.push(compile(text)?),
            None => self.covering.push(compile(written)?),
        }
        self.written.push(written.to_owned());
        Ok(())
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.written
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Self, String> {
        let mut globs = Self::default();
        written.iter().try_for_each(|glob| globs.add(glob)).map(|()| globs)
    }
}

/// Whether one matches the path, or a folder above it.
fn any_matches(globs: &[GlobMatcher], path: &Path) -> bool {
    let mut places = path.ancestors().filter(|place| !place.as_os_str().is_empty());
    places.any(|place| globs.iter().any(|glob| glob.is_match(place)))
}

/// Splits at the commas that are not inside braces.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = text.split(move |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

fn compile(text: &str) -> Result<GlobMatcher, String> {
    // A path drops the doubled slashes and inner dots that would keep a glob from ever matching.
    let parts = Path::new(text).components().filter(|part| *part != Component::CurDir);
    let path: PathBuf = parts.collect();
    let inside = path.components().all(|part| matches!(part, Component::Normal(_)));
    if path.as_os_str().is_empty() || !inside {
        return Err(format!("`{text}` must be relative to the workspace, and inside it"));
    }
    let glob = GlobBuilder::new(&path.to_string_lossy()).literal_separator(true).build();
    Ok(glob.map_err(|error| error.to_string())?.compile_matcher())
}

fn literal_start(glob: &str) -> PathBuf {
    glob.split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect()
}
