"""On Temporal: three workers against one on a slow shop, and what an item costs."""

import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import ROOT, Counterfoil, show
from shop import Shop, open_shop, refuse_wrong_prices

SLOW_MS, AT_ONCE = 1000, 8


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


def costs(counterfoil: Counterfoil, pages: int) -> None:
    with open_shop() as shop, open_cluster(counterfoil, 1, 64) as cluster:
        run = cluster.read_prices(shop, pages)
        show("a quick shop", f"{run.rate(pages):.0f} pages/s, {run.busy:.0%} busy; for each page:")
        for name, seconds in [
            ("worker", processor_seconds(cluster.workers[0])),
            ("server", processor_seconds(cluster.server)),
            ("starter", run.processor_seconds),
        ]:
            show(name, f"{seconds / pages * 1000:.1f} ms of processor")
        time.sleep(3)  # The list of workflows lags behind them.
        listed = json.loads(ask_temporal(cluster.address, "workflow", "list").stdout)
        events, size = (
            sum(int(it[name]) for it in listed) for name in ("historyLength", "historySizeBytes")
        )
        show("history", f"{events / pages:.1f} events, {size / pages:.0f} bytes")
        shelf = cluster.folder / "shelf"
        objects, size = sum(it.is_file() for it in shelf.rglob("*")), harness.size_of(shelf)
        show("evidence", f"{objects / pages:.1f} objects, {size / pages:.0f} bytes")
        show("local store", f"{harness.size_of(cluster.folder / 'store') / pages:.0f} bytes")


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("--pages", type=harness.positive, default=800, help="default: 800")
    args = flags.parse_args()
    subprocess.run([ROOT / "scripts" / "cluster", "install"], check=True)
    os.environ["PATH"] = f"{ROOT}/target/cluster/env/bin:{os.environ['PATH']}"
    os.environ["NO_PROXY"] = "127.0.0.1"
    counterfoil = Counterfoil(args.binary, "temporal")
    scaling(counterfoil, args.rounds, args.pages)
    costs(counterfoil, 5000)


if __name__ == "__main__":
    main()
