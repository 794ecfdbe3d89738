//! The files that a command says it makes. Their hashes are evidence; their content is not kept.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::find;
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind};
use crate::hash::Hash;
use crate::value::Value;

/// A file as a command left it.
#[derive(Clone, Serialize, Deserialize)]
pub struct MadeFile {
    pub path: String,
    size: u64,
    hash: Hash,
}

/// The files that a command is about to make, each with how it stands now.
pub(super) struct ExpectedFiles(Vec<(PathBuf, Option<Version>)>);

/// What tells one writing of a file from another. Its ctime would move with a mere `chmod` too.
#[derive(PartialEq)]
struct Version {
    inode: u64,
    /// An inode's number is often used again at once.
    created: Option<SystemTime>,
    modified: Option<SystemTime>,
    size: u64,
}

impl Version {
    fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        let (created, modified) = (file.created().ok(), file.modified().ok());
        Some(Self { inode: file.ino(), created, modified, size: file.len() })
    }
}

impl ExpectedFiles {
    pub fn before(paths: impl Iterator<Item = PathBuf>) -> Self {
        Self(paths.map(|path| (Version::of(&path), path)).map(|(old, path)| (path, old)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Their evidence. A file that an earlier run left must not pass for this command's work.
    pub fn hash(self) -> Result<Blob, Fault> {
        let files = self.0.into_iter().map(|(path, old)| {
            let made = match Version::of(&path) {
                None => Err("does not exist".to_owned()),
                new if new == old => Err("was left as it was".to_owned()),
                _ => MadeFile::read(&path).map_err(|cause| format!("cannot be read: {cause}")),
            };
            made.map_err(|why| {
                let detail = format!("The command is to make {}, which {why}", path.display());
                Fault::new(FaultKind::Refuted, "makes", detail)
            })
        });
        Ok(Blob::json(EvidenceKind::Files, &files.collect::<Result<Vec<_>, _>>()?))
    }
}

impl MadeFile {
    /// The file is synced, since the record that names it will be.
    fn read(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        File::open(path)?.sync_all()?;
        let hash = Hash::of_file(path)?;
        Ok(Self { path: path.display().to_string(), size: metadata.len(), hash })
    }

    pub fn all_in(blob: &Blob) -> Vec<Self> {
        blob.read_json().unwrap_or_default()
    }

    pub fn is_intact(&self) -> bool {
        let path = Path::new(&self.path);
        path.is_file() && Hash::of_file(path).is_ok_and(|hash| hash == self.hash)
    }

    pub fn value(&self) -> Value {
        Value::from(&serde_json::to_value(self).unwrap_or_default())
    }
}

/// The `files` of a command's result, if it names any.
pub(super) fn result(blobs: &[Blob]) -> Option<Value> {
    let files = MadeFile::all_in(find(blobs, EvidenceKind::Files)?);
    Some(Value::List(files.iter().map(MadeFile::value).collect()))
}
