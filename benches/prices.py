"""Plain pages: prices against a bare script and two crawlers, and on a slow shop."""

from functools import partial

import harness
from harness import BENCHES, PEERS
from shop import Shop, open_shop

SLOW_MS, IN_FLIGHT = 200, 500


def peer(name: str, shop: Shop, pages: int) -> float:
    python, script = PEERS / "venv" / "bin" / "python", BENCHES / "peers" / f"pages_{name}.py"
    with harness.scratch() as folder:
        return harness.peer_rate([python, script, shop.address, str(pages), folder])


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("--pages", type=harness.positive, default=10_000, help="default: 10000")
    flags.add_argument("--peer-pages", type=harness.positive, default=1000, help="default: 1000")
    args = flags.parse_args()
    counterfoil = harness.Counterfoil(args.binary)
    harness.install_peer("python", "requirements.txt")

    with open_shop() as shop:
        harness.compare(
            args.rounds,
            "pages/s",
            args.pages,
            lambda: shop.read_prices(counterfoil, "prices", args.pages, 16),
            {
                "aiohttp": partial(peer, "aiohttp", shop, args.pages),
                "Scrapy": partial(peer, "scrapy", shop, args.peer_pages),
                "Crawlee": partial(peer, "crawlee", shop, args.peer_pages),
            },
        )
        harness.show("shop's limit", f"{shop.ceiling():.0f} pages/s")
    with open_shop(SLOW_MS) as shop:
        run = shop.read_prices(counterfoil, "prices", args.pages, IN_FLIGHT)
    rate, ideal = run.rate(args.pages), IN_FLIGHT * 1000 / SLOW_MS
    shares = f"{rate / ideal:.0%} of the ideal, with the processor {run.busy:.0%} busy"
    harness.show("slow shop", f"{rate:.0f} pages/s, {shares}")


if __name__ == "__main__":
    main()
