//! Finds Chromium and its driver on this machine.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::process::Watchdog;

const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

struct Search {
    title: &'static str,
    variable: &'static str,
    names: &'static [&'static str],
    paths: &'static [&'static str],
}

const CHROMIUM: Search = Search {
    title: "Chromium",
    variable: "COUNTERFOIL_CHROMIUM",
    // The headless shells have no windows or toolbars to keep up, and are much the quicker.
    names: &[
        "chromium-headless-shell",
        "chrome-headless-shell",
        "chromium",
        "chromium-browser",
        "google-chrome",
        "google-chrome-stable",
        "chrome",
    ],
    paths: &[
        "/Applications/Chromium.app/Contents/MacOS/Chromium",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ],
};

const DRIVER: Search = Search {
    title: "chromedriver",
    variable: "COUNTERFOIL_CHROMEDRIVER",
    names: &["chromedriver", "chromium.chromedriver"],
    paths: &["/opt/homebrew/bin/chromedriver", "/usr/local/bin/chromedriver"],
};

impl Search {
    fn find(&self) -> Result<PathBuf, Missing> {
        let Self { title, variable, names, paths } = self;
        if let Some(path) = env::var_os(variable).filter(|path| !path.is_empty()) {
            return match std::path::absolute(&path) {
                Ok(path) if which::which(&path).is_ok() => Ok(path),
                _ => Err(Missing(format!("{variable} is {path:?}, which is not a program"))),
            };
        }
        // A relative folder on the `PATH` is not searched.
        let mut found = names.iter().chain(*paths).flat_map(which::which_all_global).flatten();
        found.find(|it| it.is_absolute()).ok_or_else(|| Missing(format!("{title} was not found")))
    }
}

/// Chromium or its driver is not installed.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "{0}. Browser stages need Chromium and chromedriver: on Debian, run `sudo apt-get install \
     chromium-headless-shell chromium-driver`; on macOS, `brew install --cask google-chrome chromedriver`. To \
     use copies that are not on PATH, set COUNTERFOIL_CHROMIUM and COUNTERFOIL_CHROMEDRIVER"
)]
pub struct Missing(String);

/// The paths of Chromium and its driver.
#[derive(Clone, Debug)]
pub struct Installation {
    pub(super) chromium: PathBuf,
    pub(super) driver: PathBuf,
}

impl Installation {
    pub fn find() -> Result<Self, Missing> {
        match (CHROMIUM.find(), DRIVER.find()) {
            (Ok(chromium), Ok(driver)) => Ok(Self { chromium, driver }),
            (Err(one), Err(other)) => Err(Missing(format!("{}, and {}", one.0, other.0))),
            (Err(missing), _) | (_, Err(missing)) => Err(missing),
        }
    }

    /// The same driver, with the browser of this name.
    #[cfg(test)]
    pub fn of(browser: &str) -> Self {
        let chromium = which::which(browser).expect("scripts/setup installs each browser");
        Self { chromium, ..Self::find().unwrap() }
    }

    /// The driver must be told which kind of browser it starts.
    pub(super) fn browser_name(&self) -> &'static str {
        let name = self.chromium.file_name().unwrap_or_default().to_string_lossy();
        if name.replace('_', "-").contains("headless-shell") {
            "chrome-headless-shell"
        } else {
            "chrome"
        }
    }

    /// Runs each program that is installed, to learn its version.
    pub async fn survey(watchdog: &Watchdog) -> Survey {
        let describe = async |search: &Search| {
            let path = search.find()?;
            Ok(InstalledProgram { version: version_of(&path, watchdog).await, path })
        };
        Survey { chromium: describe(&CHROMIUM).await, driver: describe(&DRIVER).await }
    }
}

/// What is installed of Chromium and its driver.
#[derive(Debug)]
pub struct Survey {
    pub chromium: Result<InstalledProgram, Missing>,
    pub driver: Result<InstalledProgram, Missing>,
}

impl Survey {
    /// The major versions of Chromium and of its driver, if they differ.
    pub fn mismatch(&self) -> Option<(u32, u32)> {
        let major = |program: &Result<InstalledProgram, Missing>| {
            program.as_ref().ok()?.version.as_ref()?.split('.').next()?.parse().ok()
        };
        Some((major(&self.chromium)?, major(&self.driver)?)).filter(|(one, other)| one != other)
    }
}

/// An installed program.
#[derive(Debug)]
pub struct InstalledProgram {
    pub path: PathBuf,
    /// `None` if the program did not say.
    pub version: Option<String>,
}

async fn version_of(path: &Path, watchdog: &Watchdog) -> Option<String> {
    let mut command = Command::new(path);
    command.arg("--version").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut process = watchdog.spawn(command).ok()?;
    let mut output = process.child.stdout.take()?.take(4096);
    let mut text = String::new();
    tokio::time::timeout(VERSION_TIMEOUT, output.read_to_string(&mut text)).await.ok()?.ok()?;
    text.split_whitespace()
        .find(|word| word.contains('.') && word.starts_with(|first: char| first.is_ascii_digit()))
        .map(str::to_owned)
}
