//! `protect` and `protect_existing`: the files that an agent must leave as they are.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::load::Constants;
use super::toml_tree::{Entry, Parsed};

/// Globs relative to a workspace. One that matches a folder covers all that is in it.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    /// As the task gives them.
    pub written: Vec<String>,
    covering: Vec<GlobMatcher>,
    /// Those written with `!`.
    excepted: Vec<GlobMatcher>,
}

#[derive(Clone, Debug, Default)]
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

    /// The folders and files beneath which anything protected lies.
    pub fn roots(&self) -> impl Iterator<Item = PathBuf> {
        let globs = self.closed.covering.iter().chain(&self.existing.covering);
        globs.map(|glob| literal_start(glob.glob().glob()))
    }
}

impl Globs {
    pub fn cover(&self, path: &Path) -> bool {
        let matches = |globs: &[GlobMatcher]| {
            let mut places = path.ancestors().filter(|place| !place.as_os_str().is_empty());
            places.any(|place| globs.iter().any(|glob| glob.is_match(place)))
        };
        matches(&self.covering) && !matches(&self.excepted)
    }

    /// A variable may hold several, with commas between them, or none.
    pub(super) fn parse(entry: Entry, constants: &Constants) -> Parsed<Self> {
        let mut globs = Self::default();
        for entry in entry.one_or_more()? {
            for written in split(&constants.fill(entry)?) {
                let (list, text) = match written.strip_prefix('!') {
                    Some(text) => (&mut globs.excepted, text),
                    None => (&mut globs.covering, written),
                };
                list.push(compile(text).map_err(|cause| entry.mistake(cause))?);
                globs.written.push(written.to_owned());
            }
        }
        Ok(globs)
    }
}

/// At the commas that are not inside braces.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = text.split(move |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty())
}

fn compile(text: &str) -> Result<GlobMatcher, String> {
    let text = text.trim_start_matches("./").trim_end_matches('/');
    let inside = Path::new(text).components().all(|part| matches!(part, Component::Normal(_)));
    if text.is_empty() || !inside {
        return Err(format!("`{text}` must be relative to the workspace, and inside it"));
    }
    let glob = GlobBuilder::new(text).literal_separator(true).build();
    Ok(glob.map_err(|error| error.to_string())?.compile_matcher())
}

fn literal_start(glob: &str) -> PathBuf {
    glob.split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect()
}
