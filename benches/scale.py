"""A million items, a year of nightly runs and ten thousand hosts, each beside its small case."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

import harness
from harness import BENCHES, MEGABYTE, Counterfoil, show
from shop import open_shop

NIGHTS, PAGES_A_NIGHT = 365, 100


def kill_at_work(counterfoil: Counterfoil, store: Path) -> None:
    command: harness.Words = [counterfoil.binary, "resume", "--store", store, "--log-format=json"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as runner:
        assert runner.stderr
        next(line for line in runner.stderr if b"VERIFIED" in line)
        runner.kill()
    if runner.returncode >= 0:
        sys.exit("the run ended before it could be killed")


def many_items(counterfoil: Counterfoil, items: int) -> tuple[float, int]:
    """Stops at 99% to be resumed. Gives the seconds and the bytes of the whole run."""
    with harness.scratch() as folder:
        source, store, most = folder / "items.csv", folder / "store", items * 99 // 100
        with source.open("w") as file:
            file.writelines(f"{n}\n" for part in (["n"], range(items)) for n in part)
        task: harness.Words = [BENCHES / "steps.toml", "--input", source]
        run = counterfoil.run(store, [*task, "--limit", str(most)])
        show(f"{most} items", f"{run}, {run.rate(most):.0f} items/s")

        def spend(*words: str | Path) -> harness.Cost:
            return counterfoil.spend([*words, "--store", store])

        show("resume one", str(spend("resume", "--limit", "1")))
        kill_at_work(counterfoil, store)
        show("the same, killed", str(spend("resume", "--limit", "1")))
        rest = spend("resume")
        if counterfoil.verified(store) != items:
            sys.exit("not every item was verified")
        show("report", str(spend("report")))
        show("export", str(spend("export", "--output", folder / "all.csv")))
        show("store", f"{harness.disk_used(store) / MEGABYTE:.0f} MB")
        return run.seconds + rest.seconds, harness.disk_used(store)


def items(counterfoil: Counterfoil, _rounds: int) -> None:
    small, large = many_items(counterfoil, 100_000), many_items(counterfoil, 1_000_000)
    show("ratios", f"{large[0] / small[0]:.1f} in time, {large[1] / small[1]:.1f} in size")


def nights(counterfoil: Counterfoil, rounds: int) -> None:
    with open_shop() as shop, harness.scratch() as folder:
        urls, new, old = folder / "urls.txt", folder / "new", folder / "old"
        urls.write_text(shop.urls("p", PAGES_A_NIGHT))
        task: harness.Words = ["prices", "--input", urls, "--delay", "0", "--per-host", "16"]
        for store in [new] + [old] * NIGHTS:
            counterfoil.run(store, task).rate(PAGES_A_NIGHT)
        first, year = (harness.size_of(store / "evidence") for store in (new, old))
        later = (year - first) / (NIGHTS - 1)
        show("evidence", f"{first} bytes on the first night, {later:.0f} on each later one")
        for command in ["resume", "report"]:
            turns = [
                [counterfoil.spend([command, "--store", store]).seconds for store in (new, old)]
                for _ in range(10 * rounds)
            ]
            one, all_ = (statistics.median(times) * 1000 for times in zip(*turns, strict=True))
            show(command, f"{one:.1f} ms with one run, {all_:.1f} ms with {NIGHTS}")


def visit(counterfoil: Counterfoil, count: int, kind: str, pages: int = 100_000) -> float:
    """Processor seconds for an item, with its share of its host's robots.txt and connection."""
    names = [f"shop-{n}.test" for n in range(count)]
    rules = "".join(f'"{name}".delay = "{100 + n % 900}us"\n' for n, name in enumerate(names))
    with harness.scratch() as folder:
        task, urls = folder / "task.toml", folder / "urls.txt"
        task.write_text(f"{(BENCHES / 'ping.toml').read_text()}\n[constraints.hosts]\n{rules}")
        urls.write_text("".join(f"http://{names[n % count]}/{kind}/{n}\n" for n in range(pages)))
        run = counterfoil.run(folder / "store", [task, "--input", urls])
    each = f"{run.processor_seconds / pages * 1e6:.0f} µs of processor for an item"
    print(f"{count} hosts: {run}, {run.rate(pages):.0f} items/s, {each}", file=sys.stderr)
    return run.processor_seconds / pages


def hosts(counterfoil: Counterfoil, rounds: int) -> None:
    with open_shop() as shop:
        os.environ["http_proxy"] = os.environ["HTTP_PROXY"] = shop.address
        for kind, label in [("bye", "new connections"), ("ping", "kept connections")]:
            turns = [[visit(counterfoil, n, kind) for n in (10, 10_000)] for _ in range(rounds)]
            few, many = (statistics.median(costs) * 1e6 for costs in zip(*turns, strict=True))
            show(label, f"{few:.0f} µs of processor an item with 10 hosts, {many:.0f} with 10,000")


def main() -> None:
    parts = {part.__name__: part for part in (items, nights, hosts)}
    flags = harness.parser(__doc__)
    flags.add_argument("--only", choices=parts)
    args = flags.parse_args()
    counterfoil = Counterfoil(args.binary)
    for name in [args.only] if args.only else parts:
        print(f"\n{name}", flush=True)
        parts[name](counterfoil, args.rounds)


if __name__ == "__main__":
    main()
