//! The real programs that these tests run, pinned and installed on first use.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

pub const FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/agents");

/// A PATH that begins with pytest, jest, `claude` and `codex`.
pub static PATH: LazyLock<String> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for (kind, list) in [("python", "requirements.txt"), ("node", "packages.txt")] {
        let mut install = Command::new(root.join("scripts/install"));
        install.args([kind, FOLDER]).arg(root.join("tests/agents").join(list));
        assert!(install.status().unwrap().success(), "cannot install {list}");
    }
    format!("{FOLDER}/venv/bin:{FOLDER}/node_modules/.bin:{}", std::env::var("PATH").unwrap())
});
