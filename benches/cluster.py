"""On Temporal: three workers against one on a slow shop, and what a page and a write cost."""

import json
import os
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import harness
from harness import ROOT, Counterfoil, show
from shop import Shop, open_shop, refuse_wrong_prices

SLOW_MS, AT_ONCE = 1000, 8
WRITE_ONCE = """
goal = "Write each record once."
inputs = { file = "items.csv", key = "n" }
vars.api = "API"
constraints.domains = "API"
escalation = {}
done_when = {}

[[stage]]
name = "send"
effect = "once"
http = { method = "POST", url = "{{ vars.api }}/{{ item.n }}", json.n = "{{ item.n }}" }

[[stage]]
name = "got"
http.url = "{{ vars.api }}/{{ item.n }}"
checks.is_there = "got.status == 200"
"""


@contextmanager
def running(command: harness.Words) -> Iterator[int]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.kill()


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Cluster:
    counterfoil: Counterfoil
    folder: Path
    address: str
    server: int
    workers: list[int]

    def read_prices(self, shop: Shop, pages: int) -> harness.Run:
        urls, store = self.folder / "urls.txt", self.folder / "store"
        urls.write_text(shop.urls("p", pages))
        pace = ["--concurrency", "250", "--per-host", "250", "--delay", "0"]
        place: harness.Words = ["--temporal", self.address, "--evidence", self.folder / "shelf"]
        run = self.counterfoil.run(store, ["prices", "--input", urls, *pace, *place])
        refuse_wrong_prices(self.counterfoil.rows(store))
        return run

    def write_once(self, api: str, writes: int) -> harness.Run:
        task = self.folder / "write.toml"
        task.write_text(WRITE_ONCE.replace("API", api))
        (self.folder / "items.csv").write_text(f"n\n{harness.numbers(writes)}")
        place: harness.Words = ["--temporal", self.address, "--evidence", self.folder / "shelf"]
        pace = ["--concurrency", "250", "--per-host", "250", "--delay", "0"]
        return self.counterfoil.run(self.folder / "store", [task, *pace, *place])


@contextmanager
def open_service() -> Iterator[str]:
    """Has a record at each path that was posted to."""
    written: set[str] = set()

    class Records(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            written.add(self.path)
            self.do_GET()

        def do_GET(self) -> None:
            self.send_response_only(200 if self.path in written else 404)
            self.send_header("content-length", "0")
            self.end_headers()

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Records) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def ask_temporal(address: str, *words: str) -> subprocess.CompletedProcess[bytes]:
    command = ["temporal", *words, "--address", address, "--output", "json"]
    return subprocess.run(command, capture_output=True, check=False)


@contextmanager
def open_cluster(counterfoil: Counterfoil, workers: int, at_once: int) -> Iterator[Cluster]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"127.0.0.1:{port}"
    with harness.scratch() as folder, ExitStack() as held:
        start = f"temporal server start-dev --headless --ip 127.0.0.1 --port {port}".split()
        server = held.enter_context(running([*start, "--db-filename", folder / "temporal.db"]))
        for _ in range(300):
            if ask_temporal(address, "workflow", "list").returncode == 0:
                break
            time.sleep(0.2)
        worker: harness.Words = [
            *(counterfoil.binary, "worker", "--temporal", address),
            *("--evidence", folder / "shelf", "--concurrency", str(at_once)),
        ]
        started = [held.enter_context(running(worker)) for _ in range(workers)]
        yield Cluster(counterfoil, folder, address, server, started)


def scaling(counterfoil: Counterfoil, rounds: int, pages: int) -> None:
    def rate(shop: Shop, workers: int) -> float:
        with open_cluster(counterfoil, workers, AT_ONCE) as cluster:
            return cluster.read_prices(shop, pages).rate(pages)

    with open_shop(SLOW_MS) as shop:
        turns = [(rate(shop, 1), rate(shop, 3)) for _ in range(rounds)]
    print(turns, file=sys.stderr)
    one, three = map(statistics.median, zip(*turns, strict=True))
    show("one worker", f"{one:.1f} pages/s")
    show("three workers", f"{three:.1f} pages/s")
    show("ratio", f"{three / one:.2f}")


def show_costs(cluster: Cluster, run: harness.Run, items: int) -> None:
    for name, seconds in [
        ("worker", processor_seconds(cluster.workers[0])),
        ("server", processor_seconds(cluster.server)),
        ("starter", run.processor_seconds),
    ]:
        show(name, f"{seconds / items * 1000:.1f} ms of processor")
    time.sleep(3)  # The list of workflows lags behind them.
    listed = json.loads(ask_temporal(cluster.address, "workflow", "list").stdout)
    events, size = (
        sum(int(it.get(name, 0)) for it in listed) for name in ("historyLength", "historySizeBytes")
    )
    show("history", f"{events / items:.1f} events, {size / items:.0f} bytes")
    shelf = cluster.folder / "shelf"
    for name, folder in [("evidence", shelf), ("its ledger", shelf / "ledger")]:
        objects, size = sum(it.is_file() for it in folder.rglob("*")), harness.size_of(folder)
        show(name, f"{objects / items:.1f} objects, {size / items:.0f} bytes")
    show("local store", f"{harness.size_of(cluster.folder / 'store') / items:.0f} bytes")


def page_costs(counterfoil: Counterfoil, pages: int) -> None:
    with open_shop() as shop, open_cluster(counterfoil, 1, 64) as cluster:
        run = cluster.read_prices(shop, pages)
        show("a quick shop", f"{run.rate(pages):.0f} pages/s, {run.busy:.0%} busy; for each page:")
        show_costs(cluster, run, pages)


def write_costs(counterfoil: Counterfoil, writes: int) -> None:
    with open_service() as api, open_cluster(counterfoil, 1, 64) as cluster:
        run = cluster.write_once(api, writes)
        show("a quick service", f"{run.rate(writes):.0f} writes/s; for each write:")
        show_costs(cluster, run, writes)


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("--pages", type=harness.positive, default=800, help="default: 800")
    flags.add_argument("--only-writes", action="store_true", help="measure only a write's cost")
    args = flags.parse_args()
    subprocess.run([ROOT / "scripts" / "cluster", "install"], check=True)
    os.environ["PATH"] = f"{ROOT}/target/cluster/env/bin:{os.environ['PATH']}"
    os.environ["NO_PROXY"] = "127.0.0.1"
    counterfoil = Counterfoil(args.binary, "temporal")
    if not args.only_writes:
        scaling(counterfoil, args.rounds, args.pages)
        page_costs(counterfoil, 5000)
    write_costs(counterfoil, 1000)


if __name__ == "__main__":
    main()
