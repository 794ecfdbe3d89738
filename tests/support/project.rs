//! A temporary folder, and the real program run in it.

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::{Ended, Running, Server, column, listed};

const PROGRAM: &str = env!("CARGO_BIN_EXE_counterfoil");
/// Inherited by all that a project's commands start, so that leftovers can be found.
const MARK: &str = "COUNTERFOIL_TEST_PROJECT";

pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
}

impl Project {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), env: Vec::new() }
    }

    /// A project with this text as `task.toml`.
    pub fn with_task(text: &str) -> Self {
        Self::new().file("task.toml", text)
    }

    /// As [`Self::with_task`], with a default for each part that the text does not mention. The
    /// default input is one item with the `id` 1. Write the other parts with dotted keys.
    pub fn completing(text: &str) -> Self {
        let defaults = [
            ("goal", r#"goal = "Serve as a test.""#),
            ("inputs", r#"inputs = { file = "items.csv", key = "id" }"#),
            ("constraints", "constraints = {}"),
            ("done_when", "done_when = {}"),
            ("backoff", r#"escalation.backoff = "1ms""#),
        ];
        let missing = defaults.iter().filter(|(word, _)| !text.contains(word));
        let missing: String = missing.map(|(_, line)| format!("{line}\n")).collect();
        Self::with_task(&format!("{missing}{text}")).items(1)
    }

    /// As [`Self::completing`], with the server as `vars.api` and as the only allowed domain.
    pub fn calling(server: &Server, text: &str) -> Self {
        let api = server.url("");
        Self::completing(&format!("vars.api = '{api}'\nconstraints.domains = '{api}'\n{text}"))
    }

    /// Makes the default input the `id`s from 1 to `count`.
    pub fn items(self, count: usize) -> Self {
        let ids: String = (1..=count).map(|id| format!("{id}\n")).collect();
        self.file("items.csv", format!("id\n{ids}"))
    }

    /// A project with these addresses in the column `url` of `urls.csv`.
    pub fn with_urls(urls: &[String]) -> Self {
        Self::new().urls(urls)
    }

    pub fn urls(self, urls: &[String]) -> Self {
        self.file("urls.csv", format!("url\n{}\n", urls.join("\n")))
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(name, content);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn append(&self, name: &str, text: &str) {
        self.write(name, self.read(name) + text);
    }

    /// Replaces the first `from`, which must be there.
    #[track_caller]
    pub fn edit(&self, name: &str, from: &str, to: &str) {
        assert!(self.read(name).contains(from), "no {from:?} in {name}");
        self.write(name, self.read(name).replacen(from, to, 1));
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// Every file and folder below this one, at any depth.
    pub fn entries(&self, folder: &str) -> Vec<PathBuf> {
        let below = walkdir::WalkDir::new(self.path(folder)).min_depth(1).into_iter();
        below.map(|entry| entry.unwrap().into_path()).collect()
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs `counterfoil` to its end. The line is split at spaces.
    #[track_caller]
    pub fn run(&self, line: &str) -> Ended {
        self.spawn(line).wait()
    }

    #[track_caller]
    pub fn run_args(&self, arguments: &[&str]) -> Ended {
        self.start(PROGRAM, arguments).wait()
    }

    pub fn spawn(&self, line: &str) -> Running {
        self.start(PROGRAM, &line.split_whitespace().collect::<Vec<_>>())
    }

    /// Runs a shell script, in which `"$0"` is `counterfoil`.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Ended {
        self.start("/bin/sh", &["-c", script, PROGRAM]).wait()
    }

    /// What a command that must succeed prints with `--format json`.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --format json")).exits(0).json()
    }

    /// The latest run's export.
    #[track_caller]
    pub fn rows(&self) -> Vec<Value> {
        serde_json::from_value(self.json("export")).unwrap()
    }

    #[track_caller]
    pub fn rows_of(&self, run: &str) -> Vec<Value> {
        serde_json::from_value(self.json(&format!("export --run-id {run}"))).unwrap()
    }

    #[track_caller]
    pub fn report(&self) -> Value {
        self.json("report")
    }

    #[track_caller]
    pub fn show(&self, key: &str) -> Value {
        self.run_args(&["show", key, "--format", "json"]).exits(0).json()
    }

    /// The content of an item's latest evidence of this kind.
    #[track_caller]
    pub fn evidence(&self, key: &str, kind: &str) -> Vec<u8> {
        let shown = self.show(key);
        let piece = listed(&shown, "evidence").into_iter().rfind(|piece| piece["kind"] == kind);
        let piece = piece.unwrap_or_else(|| panic!("no {kind} in {shown:#}"));
        self.run(&format!("evidence {}", piece["hash"].as_str().unwrap())).exits(0).bytes
    }

    /// The text of every piece of an item's evidence.
    #[track_caller]
    pub fn all_evidence(&self, key: &str) -> Vec<String> {
        let hashes = column(&listed(&self.show(key), "evidence"), "hash");
        hashes.iter().map(|hash| self.run(&format!("evidence {hash}")).exits(0).stdout).collect()
    }

    /// The content of each of the store's files, and of every compressed record in its journal.
    pub fn stored_bytes(&self) -> Vec<(String, Vec<u8>)> {
        let files = self.entries(".counterfoil").into_iter().filter(|path| path.is_file());
        let files = files.map(|path| (path.display().to_string(), fs::read(path).unwrap()));
        let journal = fs::read(self.path(".counterfoil/journal.redb")).unwrap();
        let content: Vec<&[u8]> = journal.chunks(4100).map(|block| &block[4..]).collect();
        let content = content.concat();
        let samples = include_str!("../../src/store/dictionary.json");
        let dictionary =
            rmp_serde::to_vec(&serde_json::from_str::<Value>(samples).unwrap()).unwrap();
        let mut records = Vec::new();
        for at in memchr::memmem::find_iter(&content, &zstd::zstd_safe::MAGICNUMBER.to_le_bytes()) {
            let frame = zstd::Decoder::with_dictionary(&content[at..], &dictionary).unwrap();
            // A free page may hold a part of one.
            let _ = frame.single_frame().read_to_end(&mut records);
        }
        assert!(memchr::memmem::find(&records, b"definition").is_some(), "no task was found");
        files.chain([("the journal's records".to_owned(), records)]).collect()
    }

    /// The command lines of the live processes that came from this project.
    pub fn processes(&self) -> Vec<String> {
        let mark = format!("{MARK}={}", self.folder.path().display());
        let processes = fs::read_dir("/proc").unwrap().flatten().filter_map(|process| {
            let read = |name| fs::read(process.path().join(name)).ok();
            let marked = read("environ")?.split(|byte| *byte == 0).any(|v| v == mark.as_bytes());
            let line = String::from_utf8_lossy(&read("cmdline")?).replace('\0', " ");
            marked.then_some(line)
        });
        processes.collect()
    }

    fn start(&self, program: &str, arguments: &[&str]) -> Running {
        let mut command = Command::new(program);
        for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy", "counterfoil_store"] {
            command.env_remove(name).env_remove(name.to_uppercase());
        }
        command.args(arguments).current_dir(self.folder.path());
        // What a killed process leaves in its temporary folder goes when the project does.
        command.env(MARK, self.folder.path()).env("TMPDIR", self.folder.path());
        command.env("XDG_STATE_HOME", self.path(".state"));
        Running::start(command.envs(self.env.iter().cloned()))
    }
}
