"""usage: pages_aiohttp.py BASE N DIR

Fetches BASE/p/1 to BASE/p/N with aiohttp on uvloop, and reads each page's JSON-LD with selectolax.
It keeps no page, checks nothing and cannot resume. Prints pages/s, without start-up.
"""

import asyncio
import json
import sys
import time
from pathlib import Path

import aiohttp
import uvloop
from selectolax.lexbor import LexborHTMLParser

AT_ONCE = 16


async def crawl(base: str, count: int, folder: Path) -> None:
    numbers = iter(range(1, count + 1))

    async def fetch_until_done() -> None:
        for number in numbers:
            url = f"{base}/p/{number}"
            async with session.get(url, raise_for_status=True) as response:
                tree = LexborHTMLParser(await response.read())
            product = json.loads(tree.css('script[type="application/ld+json"]')[0].text())
            price, currency = product["offers"]["price"], product["offers"]["priceCurrency"]
            row = {"url": url, "name": product["name"], "price": price, "currency": currency}
            results.write(json.dumps(row) + "\n")

    with (folder / "results.jsonl").open("w") as results:
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(fetch_until_done() for _ in range(AT_ONCE)))


def main() -> None:
    base, count, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    started = time.perf_counter()
    uvloop.run(crawl(base, count, folder))
    print(f"{count / (time.perf_counter() - started):.1f} pages/s")


if __name__ == "__main__":
    main()
