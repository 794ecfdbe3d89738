"""Script-rendered pages: prices-browser against Playwright, and the peak memory of a long run."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal

import harness
import memory
from harness import BENCHES, MEGABYTE, PEERS

WORKERS = "4"


@contextmanager
def open_shop() -> Iterator[str]:
    with subprocess.Popen(["node", BENCHES / "shop.js"], stdout=subprocess.PIPE) as shop:
        try:
            assert shop.stdout
            yield f"http://127.0.0.1:{int(shop.stdout.readline())}"
        finally:
            shop.terminate()


def shop_price(product: int) -> Decimal:
    return Decimal(1000 + product * 37 % 9000) / 100


def read_prices(
    counterfoil: harness.Counterfoil,
    shop: str,
    pages: int,
    watch: Callable[[int], None] | None = None,
) -> float:
    with harness.scratch() as folder:
        urls, store = folder / "urls.txt", folder / "store"
        urls.write_text("".join(f"{shop}/js/{n}\n" for n in range(1, pages + 1)))
        pace = ["--concurrency", WORKERS, "--per-host", WORKERS, "--delay", "0"]
        rate = counterfoil.run(store, ["prices-browser", "--input", urls, *pace], watch).rate(pages)
        for product, row in enumerate(counterfoil.rows(store), start=1):
            if Decimal(str(row["price"])) != shop_price(product):
                sys.exit(f"a wrong price was verified: {row}")
    return rate


def playwright(shop: str, pages: int) -> float:
    script = BENCHES / "peers" / "pages_playwright.js"
    with harness.scratch() as folder:
        command: harness.Words = ["node", script, shop, str(pages), WORKERS, folder]
        return harness.peer_rate(command, {"NODE_PATH": str(PEERS / "node_modules")})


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
            lambda: read_prices(counterfoil, shop, args.pages),
            "Playwright",
            lambda: playwright(shop, args.pages),
        )
        # A run of its own, because sampling takes processor time.
        if args.memory_pages:
            peak = memory.PeakPss()
            read_prices(counterfoil, shop, args.memory_pages, peak.watch)
            megabytes = peak.stop() / MEGABYTE
            harness.show("peak memory", f"{megabytes:.0f} MB PSS over {args.memory_pages} pages")


if __name__ == "__main__":
    main()
