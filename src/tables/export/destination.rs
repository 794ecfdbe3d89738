//! Where an export goes. A file is replaced only by a complete one.

use std::fs::{self, File, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::atomic_file;

/// An open output for an export.
pub enum Destination {
    Stdout(io::Stdout),
    /// A pipe, a device or an inherited descriptor, which a rename would not reach.
    Stream(File),
    Replacement {
        draft: NamedTempFile,
        path: PathBuf,
    },
}

impl Destination {
    pub fn open(path: Option<&Path>) -> io::Result<Self> {
        let path = match path.map(follow_links).transpose()? {
            Some(path) if path != Path::new("/dev/stdout") => path,
            _ => return Ok(Self::Stdout(io::stdout())),
        };
        // Opening the old file also refuses one that is read-only, which a rename would not.
        let permissions = match OpenOptions::new().append(true).open(&path) {
            Ok(old) if is_descriptor(&path) || !old.metadata()?.is_file() => {
                return Ok(Self::Stream(old));
            }
            Ok(old) => Some(old.metadata()?.permissions()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        // `atomic_file::draft` would make a file that only its owner can read.
        let draft = (tempfile::Builder::new().prefix(".export-").suffix(".tmp"))
            .make_in(directory(&path), |path| File::create_new(path))?;
        if let Some(permissions) = permissions {
            draft.as_file().set_permissions(permissions)?;
        }
        Ok(Self::Replacement { draft, path })
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::Stdout(stdout) if stdout.is_terminal())
    }

    pub fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Stdout(stdout) => stdout,
            Self::Stream(file) => file,
            Self::Replacement { draft, .. } => draft.as_file_mut(),
        }
    }

    /// Puts the new file in place. Dropping the destination instead removes it.
    pub fn commit(self) -> io::Result<()> {
        match self {
            Self::Replacement { draft, path } => atomic_file::replace(draft, &path),
            Self::Stdout(_) | Self::Stream(_) => Ok(()),
        }
    }
}

/// The file that a path leads to, which need not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if is_descriptor(&path) || !path.is_symlink() {
            return Ok(path);
        }
        path = directory(&path).join(fs::read_link(&path)?);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn is_descriptor(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start))
}

fn directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
