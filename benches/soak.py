"""The price job under kills, a filling disk and a flapping network. Linux only."""

import json
import os
import random
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import harness
from harness import MEGABYTE, Counterfoil, show
from shop import Shop, open_shop, refuse_wrong_prices

PAGES_A_SECOND = 40
INSIDE = "COUNTERFOIL_SOAK"
PACE = ["--per-host", "16", "--outage", "1h", "--log-format", "json"]


@dataclass
class Soak:
    counterfoil: Counterfoil
    disk: Path
    log: Path
    events: Counter[str] = field(default_factory=Counter)

    def resume(self) -> subprocess.Popen[bytes]:
        delay = f"{1000 // PAGES_A_SECOND}ms"
        words: harness.Words = ["resume", "--store", self.disk / "store", "--delay", delay, *PACE]
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [self.counterfoil.binary, *words], stdout=subprocess.DEVNULL, stderr=log
            )

    def fill_the_disk(self, runner: subprocess.Popen[bytes]) -> None:
        """The runner must stop by itself, and say that it failed."""
        with (self.disk / "ballast").open("wb", buffering=0) as ballast:
            # The runner takes room too, and an allocation that no longer fits takes none.
            while not os.fstat(ballast.fileno()).st_size:
                room, spare = os.statvfs(self.disk), random.randrange(200_000)
                with suppress(OSError):
                    os.posix_fallocate(ballast.fileno(), 0, room.f_bavail * room.f_frsize - spare)
            if runner.wait(timeout=120) != 1:
                sys.exit(f"on a full disk, the runner ended with exit code {runner.returncode}")
        (self.disk / "ballast").unlink()

    def batter(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            with self.resume() as runner:
                time.sleep(random.uniform(0.01, 12))
                if random.random() < 0.25:
                    self.fill_the_disk(runner)
                    self.events["full disks"] += 1
                else:
                    runner.kill()
                    self.events["kills"] += 1

    def watch(self, seconds: int) -> list[tuple[int, int]]:
        """One process's resident bytes and open files, each second."""
        samples = []
        with self.resume() as runner:
            process = Path(f"/proc/{runner.pid}")
            for _ in range(seconds):
                time.sleep(1)
                if runner.poll() is not None:
                    sys.exit(f"the runner ended early, with exit code {runner.returncode}")
                resident = int((process / "statm").read_text().split()[1])
                files = len(list((process / "fd").iterdir()))
                samples.append((resident * os.sysconf("SC_PAGE_SIZE"), files))
            runner.kill()
        return samples

    def flap(self, port: int, calm: threading.Event) -> None:
        while not calm.is_set():
            with open_shop(port=port):
                calm.wait(random.uniform(5, 30))
            self.events["outages"] += 1
            calm.wait(random.uniform(0.1, 3))


def soak(counterfoil: Counterfoil, folder: Path, disk: Path, seconds: int) -> None:
    store, urls, pages = disk / "store", folder / "urls.txt", seconds * PAGES_A_SECOND
    with open_shop() as shop:
        urls.write_text(shop.urls("p", pages))
        counterfoil.run(store, ["prices", "--input", urls, "--limit", "1"])
    trial, calm = Soak(counterfoil, disk, folder / "log"), threading.Event()
    network = threading.Thread(target=trial.flap, args=(shop.port, calm))
    network.start()
    try:
        trial.batter(seconds / 2)
        samples = trial.watch(seconds // 2)
    finally:
        calm.set()
        network.join()

    show("endured", ", ".join(f"{count} {what}" for what, count in trial.events.items()))
    fifths = [samples[len(samples) * n // 5 : len(samples) * (n + 1) // 5] for n in range(5)]
    resident = (statistics.median(it[0] for it in fifth) / MEGABYTE for fifth in fifths)
    show("memory, by fifths", " ".join(f"{megabytes:.0f}" for megabytes in resident) + " MB")
    show("most open files", " ".join(str(max(it[1] for it in fifth)) for fifth in fifths))
    account(trial, shop, pages)


def account(trial: Soak, shop: Shop, pages: int) -> None:
    counterfoil, store = trial.counterfoil, trial.disk / "store"
    with trial.log.open() as log:
        ends = [json.loads(line) for line in log if '"message":"item"' in line]
    said = [end["key"] for end in ends if end["status"] == "VERIFIED"]
    kept = {row["key"] for row in counterfoil.rows(store) if row["status"] == "VERIFIED"}
    lost = len(said) - len(kept.intersection(said))
    show("results", f"{len(said)} reported, {lost} of them lost or done twice")
    with open_shop(port=shop.port):
        counterfoil.spend(["resume", "--store", store, "--delay", "0", *PACE])
    rows = counterfoil.rows(store)
    refuse_wrong_prices(rows)
    show("in the end", str(dict(Counter(row["reason"] or row["status"] for row in rows))))
    show("fsck", counterfoil.ask("fsck", "--store", store).strip())
    if lost or not said or len(rows) != pages:
        sys.exit("something was lost")


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("--minutes", type=harness.positive, default=20, help="default: 20")
    args = flags.parse_args()
    counterfoil = Counterfoil(args.binary)
    if INSIDE not in os.environ:
        # A mount namespace gives it a small disk of its own to fill.
        again = [sys.executable, *sys.argv, "--binary", counterfoil.binary]
        os.environ.update({INSIDE: "1", "NO_PROXY": "127.0.0.1"})
        os.execvp("unshare", ["unshare", "--map-root-user", "--mount", *again])
    with harness.scratch() as folder:
        disk = folder / "disk"
        disk.mkdir()
        size = f"size={100 + 60 * args.minutes}m"
        subprocess.run(["mount", "-t", "tmpfs", "-o", size, "soak", disk], check=True)
        try:
            soak(counterfoil, folder, disk, args.minutes * 60)
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


if __name__ == "__main__":
    main()
