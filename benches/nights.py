"""Real pages, night after night: the rate, the disk used, and the time to read a page back."""

import itertools
import json
import random
import re
import statistics
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import corpus
import harness
from corpus import Page
from harness import MEGABYTE, Counterfoil, disk_used
from pages import run_prices, serve_bodies

# A value that a shop makes afresh for each request, after its name.
TOKEN = re.compile(
    rb"""((?:csrf|token|nonce|session|request_?id|timestamp|form_key)[\w-]*["']?"""
    rb"""\s*(?:[:=]|content=|value=)\s*["']?)([\w+/=-]{8,200})""",
    re.IGNORECASE,
)
ADDED_TOKENS = 20


class Template:
    """A page, split at its own tokens, and at further places spread over it."""

    def __init__(self, page: Page) -> None:
        self.price = min(page.prices)
        spans = [found.span(2) for found in TOKEN.finditer(page.html)]
        tags = [found.start() for found in re.finditer(rb"<div[ >]", page.html)]
        spans += [(at + 4, at + 4) for at in tags[:: len(tags) // ADDED_TOKENS + 1]]
        self.parts: list[tuple[bytes, int]] = []
        done = 0
        for start, end in sorted(spans):
            self.parts.append((page.html[done:start], end - start))
            done = end
        self.rest = page.html[done:]

    def on(self, night: int) -> bytes:
        def token(length: int) -> bytes:
            fresh = random.randbytes(length or 32).hex()[: length or 32].encode()
            return fresh if length else b" data-request=" + fresh

        html = b"".join(text + token(length) for text, length in self.parts) + self.rest
        old, new = f"{self.price:.2f}", f"{self.price + Decimal(night) / 100:.2f}"
        for mark in ".,":
            html = html.replace(old.replace(".", mark).encode(), new.replace(".", mark).encode())
        return html


def milliseconds_to_read(counterfoil: Counterfoil, store: Path, run: str, urls: list[str]) -> float:
    """The median time of the whole `evidence` command."""
    times = []
    for url in urls:
        shown = counterfoil.ask("show", url, "--store", store, "-r", run, "--format", "json")
        page = re.search(r'"kind": "response",\s*"hash": "(\w+)"', json.dumps(json.loads(shown)))
        assert page
        times.append(counterfoil.spend(["evidence", page[1], "--store", store]).seconds)
    return statistics.median(times) * 1000


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("folder", type=Path, help="holds truth.json and a NAME.html.gz for each")
    flags.add_argument("--pages", type=harness.positive, default=500, help="default: 500")
    flags.add_argument("--nights", type=harness.positive, default=30, help="default: 30")
    args = flags.parse_args()
    if args.nights < 2:
        flags.error("--nights must be 2 or more")
    counterfoil, pages = Counterfoil(args.binary), corpus.load(args.folder)
    # A page that is not verified is fetched again after a wait, which would hide the rate.
    priced = [(page, Template(page)) for page in pages if page.prices]
    trial = run_prices(counterfoil, [replace(page, html=it.on(37)) for page, it in priced])
    results = zip(priced, trial, strict=True)
    templates = [template for (_, template), row in results if row["status"] == "VERIFIED"]
    harness.show("pages", f"{args.pages}, from {len(templates)} real ones")

    bodies: dict[str, bytes] = {}
    with serve_bodies(bodies) as address, harness.scratch() as folder:
        store, urls = folder / "store", [f"{address}/{n}" for n in range(args.pages)]
        (folder / "urls.txt").write_text("\n".join(urls))
        pace = ["--concurrency", "16", "--per-host", "16", "--delay", "0"]
        evidence, rates, verified = [0], [], []
        for night in range(args.nights):
            bodies |= {f"/{n}": templates[n % len(templates)].on(night) for n in range(args.pages)}
            task: harness.Words = ["prices", "--input", folder / "urls.txt", "-r", f"night-{night}"]
            run = counterfoil.run(store, [*task, *pace])
            evidence.append(harness.size_of(store / "evidence"))
            rates.append(args.pages / run.seconds)
            verified.append(run.verified)
        added = [(b - a) / args.pages / 1000 for a, b in itertools.pairwise(evidence)]
        harness.show("page size", f"{statistics.mean(map(len, bodies.values())) / 1000:.0f} KB")
        harness.show("verified", f"{verified[0]} at first, and never under {min(verified)}")
        harness.show("first night", f"{rates[0]:.0f} pages/s, {added[0]:.1f} KB of evidence each")
        harness.show("second night", f"{rates[1]:.0f} pages/s, {added[1]:.1f} KB each")
        later = (
            f"{statistics.mean(rates[1:]):.0f} pages/s, {statistics.mean(added[1:]):.1f} KB each"
        )
        harness.show("later nights", later)
        journal = (disk_used(store) - disk_used(store / "evidence")) / MEGABYTE
        harness.show("disk", f"{evidence[-1] / MEGABYTE:.0f} MB of evidence, {journal:.0f} MB more")
        for label, night in [("oldest page", 0), ("newest page", args.nights - 1)]:
            read = milliseconds_to_read(
                counterfoil, store, f"night-{night}", urls[: len(templates)]
            )
            harness.show(label, f"{read:.1f} ms")


if __name__ == "__main__":
    main()
