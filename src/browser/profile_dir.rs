//! The temporary folder of one browser.
//!
//! A runner that is killed cannot remove its folder, so each is held by a file lock, and the next
//! browser to start removes those that nobody holds.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

const PREFIX: &str = "counterfoil-";
const LOCK: &str = "browser.lock";

/// A browser's temporary folder, locked for as long as it is in use.
pub struct ProfileDir {
    folder: TempDir,
    _lock: File,
}

impl ProfileDir {
    pub fn create_in(parent: &Path) -> io::Result<Self> {
        remove_abandoned(parent);
        let folder = TempDir::with_prefix_in(PREFIX, parent)?;
        // The lock gets its name only once it is held, or another runner could find it free.
        let unnamed = folder.path().join("new.lock");
        let lock = File::create(&unnamed)?;
        lock.lock()?;
        fs::rename(unnamed, folder.path().join(LOCK))?;
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// This blocks.
    pub fn remove(self) {
        // A process that is still dying can add a file to a folder as it is being emptied.
        for _ in 0..20 {
            if fs::remove_dir_all(self.path()).is_ok() {
                break;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let lock = entry.path().join(LOCK);
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && lock.is_file()
            && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_abandoned_folders_are_removed() {
        let parent = TempDir::new().unwrap();
        let held = ProfileDir::create_in(parent.path()).unwrap();
        let [abandoned, foreign] =
            ["counterfoil-a", "counterfoil-b"].map(|it| parent.path().join(it));
        fs::create_dir(&foreign).unwrap();
        fs::create_dir(&abandoned).unwrap();
        fs::write(abandoned.join(LOCK), "").unwrap();

        ProfileDir::create_in(parent.path()).unwrap();
        assert_eq!([held.path(), &foreign, &abandoned].map(Path::exists), [true, true, false]);
    }
}
