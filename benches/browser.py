"""Script-rendered pages: prices-browser against Playwright, and the peak memory of a long run."""

import harness
import memory
from harness import BENCHES, MEGABYTE, PEERS
from shop import Shop, open_shop

WORKERS = 4


def playwright(shop: Shop, pages: int) -> float:
    script = BENCHES / "peers" / "pages_playwright.js"
    with harness.scratch() as folder:
        command: harness.Words = ["node", script, shop.address, str(pages), str(WORKERS), folder]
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
            args.pages,
            lambda: shop.read_prices(counterfoil, "prices-browser", args.pages, WORKERS),
            {"Playwright": lambda: playwright(shop, args.pages)},
        )
        # A run of its own, because sampling takes processor time.
        if args.memory_pages:
            peak = memory.PeakPss()
            shop.read_prices(counterfoil, "prices-browser", args.memory_pages, WORKERS, peak.watch)
            megabytes = peak.stop() / MEGABYTE
            harness.show("with browser", f"{megabytes:.0f} MB PSS over {args.memory_pages} pages")


if __name__ == "__main__":
    main()
