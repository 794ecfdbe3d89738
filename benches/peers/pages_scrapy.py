"""usage: pages_scrapy.py BASE N DIR

Fetches BASE/p/1 to BASE/p/N with Scrapy and a job folder, and reads each page's JSON-LD.
Prints pages/s, without start-up.
"""

import json
import sys
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response

BASE, COUNT, FOLDER = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]).resolve()


class Products(scrapy.Spider):
    name = "products"

    async def start(self) -> AsyncIterator[scrapy.Request]:
        for n in range(1, COUNT + 1):
            yield scrapy.Request(f"{BASE}/p/{n}")

    def parse(self, response: Response, **_: Any) -> Iterator[dict[str, str]]:
        data = json.loads(response.xpath('//script[@type="application/ld+json"]/text()').get(""))
        price, currency = data["offers"]["price"], data["offers"]["priceCurrency"]
        yield {"url": response.url, "name": data["name"], "price": price, "currency": currency}


process = CrawlerProcess(
    {
        "JOBDIR": str(FOLDER / "job"),
        "FEEDS": {FOLDER / "results.jsonl": {"format": "jsonlines", "overwrite": False}},
        "CONCURRENT_REQUESTS": 16,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
        "COOKIES_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "LOG_LEVEL": "WARNING",
    }
)
crawler = process.create_crawler(Products)
process.crawl(crawler)
process.start()
assert crawler.stats
stats = crawler.stats.get_stats()
print(f"{stats['item_scraped_count'] / stats['elapsed_time_seconds']:.1f} pages/s")
