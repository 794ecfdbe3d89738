//! A Temporal server and an S3 server of the test's own, and projects that use them.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Project, Running, text, wait_until};

/// Where Temporal only warns, these servers refuse.
const LIMITS: [&str; 4] = [
    "limit.historyCount.error=10240",
    "limit.historySize.error=10485760",
    "limit.blobSize.error=524288",
    "limit.numPendingActivities.error=500",
];

/// As `scripts/cluster install` leaves it, or else from PATH.
fn program(name: &str) -> Command {
    let installed = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/cluster/env/bin").join(name);
    let mut command = Command::new(if installed.exists() { installed } else { name.into() });
    command.env("NO_PROXY", "127.0.0.1,localhost");
    // Both servers are written in Go, and spend less time collecting garbage with more memory.
    command.env("GOGC", "400");
    command
}

/// Below the ports that the system gives out, so that it stays free across a restart.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 100) as u16 * 100;
    let mut ports = std::iter::repeat_with(|| first + NEXT.fetch_add(1, SeqCst));
    ports.find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()).unwrap()
}

pub struct Temporal {
    server: Option<Running>,
    pub port: u16,
    folder: TempDir,
}

impl Temporal {
    pub fn start() -> Self {
        let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
        let mut temporal = Self { server: None, port, folder };
        temporal.restart();
        temporal
    }

    pub fn kill(&mut self) {
        self.server.take().unwrap().kill();
    }

    pub fn restart(&mut self) {
        let mut command = program("temporal");
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1"]);
        command.args(["--namespace", "other", "--port", &self.port.to_string()]);
        command.arg("--db-filename").arg(self.folder.path().join("temporal.db"));
        command.args(LIMITS.iter().flat_map(|limit| ["--dynamic-config-value", limit]));
        // The server is killed but the machine is not, so its database loses nothing without syncs.
        command.args(["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"]);
        let mut server = Running::start(&mut command);
        let address = (Ipv4Addr::LOCALHOST, self.port);
        server.wait_until("Temporal listens", || TcpStream::connect(address).is_ok());
        let describe = ["operator", "namespace", "describe", "--namespace", "other"];
        server.wait_until("Temporal answers", || self.ask(&describe).is_some());
        self.server = Some(server);
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn evidence(&self) -> PathBuf {
        self.folder.path().join("evidence")
    }

    /// Makes `--temporal` mean this server, with evidence in a folder.
    pub fn adopt(&self, project: Project) -> Project {
        let evidence = format!("file://{}", self.evidence().display());
        project.env("TEMPORAL_ADDRESS", &self.address()).env("COUNTERFOIL_EVIDENCE", &evidence)
    }

    /// Every execution of this type, once none of them is listed as running.
    pub fn ended(&self, kind: &str) -> Vec<Value> {
        let mut listed = Vec::new();
        wait_until("the workflows are listed", || {
            listed = self.listed(kind);
            !listed.is_empty() && listed.iter().all(|it| it["closeTime"].is_string())
        });
        listed
    }

    pub fn listed(&self, kind: &str) -> Vec<Value> {
        let listed = self.ask(&["workflow", "list", "--query", &format!("WorkflowType='{kind}'")]);
        listed.and_then(|it| it.as_array().cloned()).unwrap_or_default()
    }

    pub fn history(&self, listed: &Value) -> Value {
        let [workflow, run] = ["workflowId", "runId"].map(|id| listed["execution"][id].as_str());
        self.ask(&["workflow", "show", "-w", workflow.unwrap(), "-r", run.unwrap()]).unwrap()
    }

    /// The ID of the first shard of the run with this ID.
    pub fn shard_of(&self, run: &str) -> String {
        let (prefix, mut found) = (format!("counterfoil/{run}/"), None);
        wait_until("the shard is listed", || {
            let listed = self.listed("counterfoil.shard").into_iter();
            let mut ids = listed.map(|it| text(&it["execution"]["workflowId"]));
            found = ids.find(|id| id.starts_with(&prefix));
            found.is_some()
        });
        found.unwrap()
    }

    /// Runs Temporal's own command, as an operator would.
    #[track_caller]
    pub fn operate(&self, line: &str) {
        let mut command = program("temporal");
        command.args(line.split(' ')).args(["--address", &self.address()]);
        Running::start(&mut command).feed("y\n").wait().exits(0);
    }

    /// What Temporal's own command prints, or null if it fails.
    pub fn json(&self, line: &str) -> Value {
        self.ask(&Vec::from_iter(line.split(' '))).unwrap_or_default()
    }

    fn ask(&self, words: &[&str]) -> Option<Value> {
        let mut command = program("temporal");
        command.args(words).args(["--address", &self.address(), "--output", "json"]);
        serde_json::from_slice(&command.output().unwrap().stdout).ok()
    }
}

/// A worker that is ready.
pub fn worker(project: &Project, flags: &str) -> Running {
    let mut worker = project.spawn(&format!("worker {flags}"));
    worker.wait_for_log("ready for work");
    worker
}

pub struct S3 {
    _server: Running,
    port: u16,
    _folder: TempDir,
}

impl S3 {
    const KEYS: [(&str, &str); 2] =
        [("AWS_ACCESS_KEY_ID", "test-key"), ("AWS_SECRET_ACCESS_KEY", "test-secret")];

    pub fn start() -> Self {
        let (port, master, folder) = (free_port(), free_port(), tempfile::tempdir().unwrap());
        let (master_grpc, mut command) = (free_port(), program("weed"));
        command.args(["server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]);
        command.args(["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.minFreeSpace=0"]);
        command.args(["-volume.max=16", "-master.volumeSizeLimitMB=64"]);
        command.args([format!("-s3.port={port}"), format!("-master.port={master}")]);
        command.arg(format!("-master.port.grpc={master_grpc}"));
        let rest = "volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc";
        command.args(rest.split(' ').map(|name| format!("-{name}={}", free_port())));
        let mut server = Running::start(command.current_dir(folder.path()).envs(Self::KEYS));
        server.wait_until("S3 answers", || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
        let mut shell = program("weed");
        shell.args(["shell", &format!("-master=127.0.0.1:{master}.{master_grpc}")]);
        let shell = Running::start(shell.current_dir(folder.path()));
        shell.feed("s3.bucket.create -name evidence\n").wait().exits(0);
        Self { _server: server, port, _folder: folder }
    }

    pub fn adopt(&self, project: Project) -> Project {
        Self::adopt_at(self.port, project)
    }

    /// Makes `--evidence` mean a bucket at this port of loopback.
    pub fn adopt_at(port: u16, project: Project) -> Project {
        let project = Self::KEYS.iter().fold(project, |it, (name, key)| it.env(name, key));
        let project = project.env("AWS_ENDPOINT_URL", &format!("http://127.0.0.1:{port}"));
        project.env("COUNTERFOIL_EVIDENCE", "s3://evidence/nightly")
    }
}
