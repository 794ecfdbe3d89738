"""usage: pages_crawlee.py BASE N DIR

Fetches BASE/p/1 to BASE/p/N with Crawlee's file storage, and reads each page's JSON-LD.
Prints pages/s, without start-up.
"""

import asyncio
import json
import sys
import time

from crawlee import ConcurrencySettings, service_locator
from crawlee.configuration import Configuration
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext


async def main(base: str, count: int, folder: str) -> None:
    settings = Configuration(storage_dir=folder, purge_on_start=False, log_level="WARNING")
    service_locator.set_configuration(settings)
    sixteen = ConcurrencySettings(min_concurrency=16, desired_concurrency=16, max_concurrency=16)
    crawler = ParselCrawler(concurrency_settings=sixteen)
    saved = 0

    @crawler.router.default_handler
    async def parse(context: ParselCrawlingContext) -> None:
        nonlocal saved
        script = context.selector.xpath('//script[@type="application/ld+json"]/text()')
        data, url = json.loads(script.get("")), context.request.url
        price, currency = data["offers"]["price"], data["offers"]["priceCurrency"]
        row = {"url": url, "name": data["name"], "price": price, "currency": currency}
        await context.push_data(row)
        saved += 1

    started = time.perf_counter()
    # In one batch, since Crawlee pauses for a second after each.
    await crawler.add_requests([f"{base}/p/{n}" for n in range(1, count + 1)], batch_size=count)
    await crawler.run(purge_request_queue=False)
    print(f"{saved / (time.perf_counter() - started):.1f} pages/s")


asyncio.run(main(sys.argv[1], int(sys.argv[2]), sys.argv[3]))
