"""What the benchmarks share: their flags, running counterfoil and a peer, and printing."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

BENCHES = Path(__file__).resolve().parent
ROOT = BENCHES.parent
PEERS = ROOT / "target" / "peers"
MEGABYTE = 1_000_000

Words = Sequence[str | Path]
Row = dict[str, object]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def parser(description: str | None) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument("--binary", type=Path, help="counterfoil (default: build a release)")
    flags.add_argument("--rounds", type=positive, default=3, help="default: %(default)s")
    return flags


def install_peer(kind: str, packages: str) -> None:
    command: Words = [ROOT / "scripts" / "install", kind, PEERS, BENCHES / "peers" / packages]
    subprocess.run(command, check=True, stdout=sys.stderr)


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder under target/, since the usual one may be in memory, where a sync is free."""
    (ROOT / "target").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ROOT / "target") as folder:
        yield Path(folder)


def peer_rate(command: Words, env: Mapping[str, str] | None = None) -> float:
    """Runs a peer, whose last line is a rate and its unit."""
    output = subprocess.check_output(command, text=True, env={**os.environ, **(env or {})})
    return float(output.splitlines()[-1].split()[0])


def numbers(count: int) -> str:
    return "".join(f"{n}\n" for n in range(count))


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def disk_used(folder: Path) -> int:
    """The journal's file grows in large steps, and takes no space until it is written."""
    return sum(file.stat().st_blocks * 512 for file in folder.rglob("*") if file.is_file())


def idle_seconds() -> float:
    """Since boot, for the average processor. Only Linux tells."""
    stat = Path("/proc/stat")
    if not stat.exists():
        return float("nan")
    idle, waiting = stat.read_text().split()[4:6]
    return (int(idle) + int(waiting)) / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)


@dataclass(frozen=True)
class Cost:
    """Of a process, from its start to its end."""

    seconds: float
    processor_seconds: float
    peak_resident_bytes: int
    busy: float
    """The share of the whole machine's processor time that was in use meanwhile."""

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s in {self.peak_resident_bytes / MEGABYTE:.0f} MB"


@dataclass(frozen=True)
class Run(Cost):
    verified: int
    stored_bytes: int

    def rate(self, items: int) -> float:
        if self.verified != items:
            sys.exit(f"only {self.verified} of {items} items were verified, so there is no rate")
        return items / self.seconds


class Counterfoil:
    def __init__(self, binary: Path | None, features: str = "") -> None:
        if binary is None:
            build = ["cargo", "build", "--release", "--locked", "--target-dir", "target"]
            subprocess.run([*build, f"--features={features}"], check=True, cwd=ROOT)
            binary = ROOT / "target" / "release" / "counterfoil"
        self.binary = shutil.which(binary) or sys.exit(f"{binary} is not a program")

    def ask(self, *words: str | Path) -> str:
        return subprocess.check_output([self.binary, *words], text=True)

    def spend(self, words: Words, watch: Callable[[int], None] | None = None) -> Cost:
        """`watch` is given the process's ID as soon as it has one."""
        env = {**os.environ, "NO_PROXY": "127.0.0.0/8"}
        started, idle = time.perf_counter(), idle_seconds()
        command: Words = [self.binary, *words, "--quiet"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env) as process:
            if watch:
                watch(process.pid)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
        if (code := os.waitstatus_to_exitcode(status)) not in (0, 3, 4):
            sys.exit(f"`{words[0]}` ended with exit code {code}")
        busy = 1 - (idle_seconds() - idle) / seconds
        unit = 1 if sys.platform == "darwin" else 1024
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit, busy)

    def verified(self, store: Path) -> int:
        report = json.loads(self.ask("report", "--store", store, "--format", "json"))
        return int(report["items"]["verified"])

    def run(self, store: Path, words: Words, watch: Callable[[int], None] | None = None) -> Run:
        cost = self.spend(["run", *words, "--store", store], watch)
        return Run(**asdict(cost), verified=self.verified(store), stored_bytes=disk_used(store))

    def run_numbers(self, task: Path, count: int) -> Run:
        """On items that have only a number, `n`."""
        with scratch() as folder:
            (folder / "items.csv").write_text(f"n\n{numbers(count)}")
            return self.run(folder / "store", [task, "--input", folder / "items.csv"])

    def rows(self, store: Path) -> list[Row]:
        rows: list[Row] = json.loads(self.ask("export", "--store", store, "--format", "json"))
        return rows


def compare(
    rounds: int,
    unit: str,
    items: int,
    ours: Callable[[], Run],
    peers: Mapping[str, Callable[[], float]],
) -> None:
    """Takes turns, so that a change in the machine's load falls on all."""
    runs: list[Run] = []
    rates: dict[str, list[float]] = {name: [] for name in ["counterfoil", *peers]}
    for number in range(1, rounds + 1):
        runs.append(ours())
        rates["counterfoil"].append(runs[-1].rate(items))
        for name, peer in peers.items():
            rates[name].append(peer())
        latest = ", ".join(f"{name} {all_rates[-1]:.1f}" for name, all_rates in rates.items())
        print(f"round {number}: {latest}", file=sys.stderr)
    medians = {name: statistics.median(all_rates) for name, all_rates in rates.items()}
    for name, median in medians.items():
        show(name, f"{median:.1f} {unit}")
    show("ratio", ", ".join(f"{medians['counterfoil'] / medians[it]:.2f} to {it}" for it in peers))
    show("processor", f"{statistics.median(run.busy for run in runs):.0%} busy")
    show("stored", f"{max(run.stored_bytes for run in runs) / items:.0f} bytes an item")
    show("peak memory", f"{max(run.peak_resident_bytes for run in runs) / MEGABYTE:.0f} MB")


def show(label: str, value: str) -> None:
    print(f"{label:<18}{value}", flush=True)
