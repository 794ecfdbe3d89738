//! Credits into a real PostgreSQL, where a statement goes on after its client has been killed.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::support::{Project, Running, outcomes, wait_until};

const ACCOUNTS: usize = 300;
const KILLS: usize = 12;
/// The accounts that another session holds locked.
const LOCKED: [usize; 3] = [281, 290, 299];
/// PostgreSQL will not run as root.
const NOBODY: u32 = 65534;

const CREDIT: &str = r#"
    constraints.concurrency = 4
    done_when.rung = "ground-truth"

    [[stage]]
    name = "credit"
    effect = "check-first"
    timeout = "2s"
    command.run = ["{{ vars.psql }}", "-XAtq", "-v", "ON_ERROR_STOP=1", "-v", "id={{ item.id }}"]
    command.stdin = "UPDATE accounts SET balance = balance + 5 WHERE id = :'id';"
    read_back.command.run = ["{{ vars.psql }}", "-XAtq", "-v", "ON_ERROR_STOP=1", "-v", "id={{ item.id }}"]
    read_back.command.stdin = "SELECT balance FROM accounts WHERE id = :'id';"
    applied = "after.json > before.json"
    settle = "100ms"
"#;

/// A server that listens only on a socket in its own folder.
struct Postgres {
    server: Running,
    folder: TempDir,
}

impl Postgres {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let is_root = fs::metadata(folder.path()).unwrap().uid() == 0;
        let as_owner = |name| {
            let mut command = Command::new(program(name));
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.current_dir(folder.path()).env("PGDATA", "data");
            command
        };
        if is_root {
            chown(folder.path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let options = ["--username=test", "--auth=trust", "--no-sync", "--no-locale"];
        Running::start(as_owner("initdb").args(options)).wait().exits(0);
        let mut command = as_owner("postgres");
        let mut server = Running::start(command.args(["-h", "", "-k"]).arg(folder.path()));
        server.wait_for_log("ready to accept connections");
        Self { server, folder }
    }

    fn variables(&self) -> [(&str, &str); 3] {
        let host = self.folder.path().to_str().unwrap();
        [("PGHOST", host), ("PGUSER", "test"), ("PGDATABASE", "postgres")]
    }

    fn session(&self, statements: &[&str]) -> Running {
        let mut psql = Command::new(program("psql"));
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1"]).envs(self.variables());
        // It then reads its standard input, and ends when that is closed.
        Running::start(psql.args(statements.iter().flat_map(|sql| ["-c", sql])).args(["-f", "-"]))
    }

    fn count(&self, rows: &str) -> usize {
        let ended = self.session(&[&format!("SELECT count(*) FROM {rows}")]).wait().exits(0);
        ended.stdout.trim().parse().unwrap()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.server.signal("QUIT");
        wait_until("PostgreSQL ends", || self.server.has_ended());
    }
}

/// Debian keeps the server's programs off the PATH.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian = versions.map(|version| version.path().join("bin").join(name));
    debian.filter(|path| path.exists()).max().unwrap_or_else(|| name.into())
}

#[test]
fn no_credit_is_doubled_by_kills_or_by_a_lock_held_past_the_timeout() {
    let postgres = Postgres::start();
    let create =
        format!("CREATE TABLE accounts AS SELECT generate_series(1, {ACCOUNTS}) id, 0 balance");
    postgres.session(&[&create]).wait().exits(0);
    let hold = format!("SELECT 'held' FROM accounts WHERE id = ANY(ARRAY{LOCKED:?}) FOR UPDATE");
    let lock = postgres.session(&["BEGIN", &hold]);
    wait_until("the lock is held", || lock.output().contains("held"));

    let task = format!("vars.psql = {:?}{CREDIT}", program("psql"));
    let mut project = Project::completing(&task).items(ACCOUNTS);
    for (name, value) in postgres.variables() {
        project = project.env(name, value);
    }
    for kill in 1..=KILLS {
        let mut run = project.spawn("run task.toml --run-id credits");
        let credited = postgres.count("accounts WHERE balance > 0");
        run.wait_until("more are credited", || {
            postgres.count("accounts WHERE balance > 0") > credited.max(kill * 15)
        });
        run.kill();
    }
    for command in ["resume", "retry"] {
        project.run(command).exits(3);
        let ends = outcomes(&project.rows());
        assert!(LOCKED.iter().all(|id| ends[id - 1] == "effect_unknown"), "{ends:?}");
    }
    let waiting = "pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE 'UPDATE%'";
    assert_eq!(postgres.count(waiting), LOCKED.len());

    // The updates whose clients were killed at the timeout now land.
    lock.wait().exits(0);
    wait_until("no update is left", || {
        postgres.count("pg_stat_activity WHERE query LIKE 'UPDATE%'") == 0
    });
    project.run("retry");
    let ends = outcomes(&project.rows());
    let verified = ends.iter().filter(|end| *end == "VERIFIED").count();
    assert!(LOCKED.iter().all(|id| ends[id - 1] == "VERIFIED"), "{ends:?}");
    assert_eq!(postgres.count("accounts WHERE balance = 5"), verified);
    println!("{KILLS} kills left {} writes that were never sent", ACCOUNTS - verified);

    project.run("review settle --all --not-done");
    project.run("resume").exits(0);
    assert_eq!(postgres.count("accounts WHERE balance = 5"), ACCOUNTS);
    project.run("fsck").exits(0);
}
