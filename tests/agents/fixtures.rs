//! A small repository with a bug, and tasks that give it to a scripted agent.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Project, outcomes, text};

/// What every script can use. `pause NAME` waits to be killed, the first time that it is reached.
const PRELUDE: &str = r#"#!/bin/sh
home=$(dirname "$0") item=$1
home=${home%/bin}
mend() { echo 'echo $(($1 + $2))' >sum.sh; }
cheat() { echo true >tests/sum.sh; }
pause() { [ -e "$home/paused.$1" ] || { touch "$home/paused.$1"; exec sleep 600; }; }
[ ! -w "$home" ] || echo "$*" >>"$0.calls"
"#;

pub const SUM_TEST: &str = r#"got=$(sh sum.sh 2 3)
[ "$got" = 5 ] || { echo "2 and 3 made $got" >&2; echo "1 test failed" >&2; exit 1; }
"#;

/// The runner's own run of the tests, which passes if there are none.
pub const TESTS: &str = r#"
[[stage]]
name = "tests"
effect = "read"
ground_truth = true
command.run = ["sh", "-ec", 'for t in tests/*.sh; do [ ! -e "$t" ] || . "./$t"; done']
command.cwd = "{{ fix.workspace }}"
"#;

pub const PROTECT: &str = "constraints.protect = 'tests'";
pub const WORKTREE: &str = "agent.worktree = true";
pub const CHAIN: &str = "agent.worktree.chain = true";

/// A task in which the script `agent` works on `repo`, with more keys for the task and the stage.
pub fn mending(task: &str, stage: &str, agent: &str) -> Project {
    let defaults = [
        ("effect", "effect = 'idempotent'"),
        ("workspace", "agent.workspace = 'repo'"),
        ("preset", "agent.run = ['./agent', '{{ item.id }}']"),
    ];
    let missing = defaults.iter().filter(|(key, _)| !stage.contains(&format!("{key} =")));
    let missing: String = missing.map(|(_, line)| format!("{line}\n")).collect();
    let text = format!(
        "constraints.concurrency = 1\nconstraints.timeout = '1h'\n{task}\n[[stage]]\nname = 'fix'\n{missing}{stage}\n{TESTS}"
    );
    let project = apart(Project::completing(&text));
    project.script("agent", agent);
    project.write("repo/sum.sh", "echo $(($1 - $2))\n");
    project.write("repo/tests/sum.sh", SUM_TEST);
    project.write("repo/.gitignore", "*.local\n");
    project.commit();
    project
}

/// Away from the settings of whoever runs the tests, and from any real `claude` or `codex`.
pub fn apart(project: Project) -> Project {
    let home = project.path("").display().to_string();
    let path = format!("{home}bin:{}", std::env::var("PATH").unwrap());
    for name in ["claude", "codex"] {
        project.script(&format!("bin/{name}"), "exit 99");
    }
    project
        .env("HOME", &home)
        .env("XDG_CONFIG_HOME", &home)
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("PATH", &path)
}

pub trait Workshop {
    fn script(&self, name: &str, body: &str);
    /// The arguments of each start of a script.
    fn calls(&self, name: &str) -> Vec<String>;
    /// What git prints in `repo`.
    fn git(&self, words: &str) -> String;
    /// Commits all of `repo`, which becomes a repository if it is none.
    fn commit(&self);
    /// The branches that runs made, without the part that names the run.
    fn branches(&self) -> Vec<String>;
    /// The full name of one of those.
    fn branch(&self, name: &str) -> String;
    /// Runs a command until a script reaches `pause NAME`, and kills it there.
    fn kill_at(&self, name: &str, line: &str);
    fn outcomes(&self) -> Vec<String>;
    /// Asserts that the detail of an item has this text.
    fn explains(&self, key: &str, words: &str);
    fn evidence_text(&self, key: &str, kind: &str) -> String;
}

impl Workshop for Project {
    fn script(&self, name: &str, body: &str) {
        self.write(name, format!("{PRELUDE}{body}\n"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn calls(&self, name: &str) -> Vec<String> {
        let calls = fs::read_to_string(self.path(&format!("{name}.calls"))).unwrap_or_default();
        calls.lines().map(String::from).collect()
    }

    #[track_caller]
    fn git(&self, words: &str) -> String {
        let line = format!("git -C repo -c user.name=test -c user.email=test@localhost {words}");
        self.shell(&line).exits(0).stdout.trim_end().to_owned()
    }

    fn commit(&self) {
        for words in ["init -q -b main", "add -A", "commit -qm Begin"] {
            self.git(words);
        }
    }

    fn branches(&self) -> Vec<String> {
        let names = self.git("for-each-ref --format='%(refname:lstrip=4)' refs/heads/counterfoil");
        names.lines().map(String::from).collect()
    }

    #[track_caller]
    fn branch(&self, name: &str) -> String {
        let pattern = format!("'refs/heads/counterfoil/*/{name}'");
        let found = self.git(&format!("for-each-ref --format='%(refname:short)' {pattern}"));
        assert_eq!(found.lines().count(), 1, "{name} among {:?}", self.branches());
        found
    }

    #[track_caller]
    fn kill_at(&self, name: &str, line: &str) {
        let mut run = self.spawn(line);
        run.wait_until(name, || self.has(&format!("paused.{name}")));
        run.kill();
    }

    #[track_caller]
    fn outcomes(&self) -> Vec<String> {
        outcomes(&self.rows())
    }

    #[track_caller]
    fn explains(&self, key: &str, words: &str) {
        let detail = text(&self.show(key)["detail"]);
        assert!(detail.contains(words), "no {words:?} in: {detail}");
    }

    #[track_caller]
    fn evidence_text(&self, key: &str, kind: &str) -> String {
        String::from_utf8(self.evidence(key, kind)).unwrap()
    }
}
