"""Script-rendered pages: prices-browser against Playwright, and the peak memory of a long run."""

import sys
from dataclasses import replace
from functools import partial

import harness
import memory
from harness import BENCHES, MEGABYTE, PEERS
from shop import Shop, open_shop

WORKERS = 4
BROWSERS = {"Playwright": "chromium", "Playwright, shell": "chromium-headless-shell"}


def playwright(browser: str, shop: Shop, pages: int) -> float:
    script = BENCHES / "peers" / "pages_playwright.js"
    env = {"NODE_PATH": str(PEERS / "node_modules"), "BROWSER": browser}
    with harness.scratch() as folder:
        command: harness.Words = ["node", script, shop.address, str(pages), str(WORKERS), folder]
        return harness.peer_rate(command, env)


def without_start_up(counterfoil: harness.Counterfoil, shop: Shop, pages: int) -> harness.Run:
    """The peer leaves out its browser's start and end, which is what a run of one page takes."""
    alone = shop.read_prices(counterfoil, "prices-browser", 1, WORKERS)
    run = shop.read_prices(counterfoil, "prices-browser", pages + 1, WORKERS)
    print(f"with start-up: {run.rate(pages + 1):.2f} pages/s", file=sys.stderr)
    return replace(run, seconds=run.seconds - alone.seconds, verified=pages)


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("--pages", type=harness.positive, default=200, help="default: 200")
    flags.add_argument("--memory-pages", type=int, default=500, help="default: 500; 0 for none")
    args = flags.parse_args()
    if args.memory_pages and not memory.PROC.is_dir():
        flags.error("memory is measured on Linux only; give --memory-pages 0")
    counterfoil = harness.Counterfoil(args.binary)
    harness.install_peer("node", "packages.txt")

    with open_shop() as shop:
        harness.compare(
            args.rounds,
            "pages/s",
            args.pages,
            lambda: without_start_up(counterfoil, shop, args.pages),
            {name: partial(playwright, it, shop, args.pages) for name, it in BROWSERS.items()},
        )
        # A run of its own, because sampling takes processor time.
        if args.memory_pages:
            peak = memory.PeakPss()
            shop.read_prices(counterfoil, "prices-browser", args.memory_pages, WORKERS, peak.watch)
            megabytes = peak.stop() / MEGABYTE
            harness.show("with browser", f"{megabytes:.0f} MB PSS over {args.memory_pages} pages")


if __name__ == "__main__":
    main()
