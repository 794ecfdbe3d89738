"""A folder of saved product pages with their labels, and how a result is scored against them."""

import gzip
import json
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from pathlib import Path
from urllib.parse import urlsplit

from harness import Row

# Labels give a currency as the page prints it.
CURRENCIES = {
    "£": "GBP",
    "€": "EUR",
    "₹": "INR",
    "₽": "RUB",
    "zł": "PLN",
    "Lei": "RON",
    "ر.س": "SAR",
}
# A sign that several countries use is settled by the end of the shop's host name.
SHARED_SIGNS = {
    "$": {
        ".ar": "ARS",
        ".au": "AUD",
        ".ca": "CAD",
        ".tw": "TWD",
        ".usedvictoria.com": "CAD",
        "": "USD",
    },
    "Rs": {".pk": "PKR", "": "INR"},
}


class Score(Enum):
    RIGHT = "right"
    WRONG = "wrong"
    HANDED_OVER = "handed over"
    RIGHTLY_NONE = "no price, none given"


@dataclass(frozen=True)
class Page:
    name: str
    url: str
    shop: str
    html: bytes
    prices: frozenset[Decimal]
    currency: str | None

    def score(self, result: Row) -> Score:
        if result["status"] not in ("VERIFIED", "ACCEPTED"):
            return Score.HANDED_OVER if self.prices else Score.RIGHTLY_NONE
        right_price = Decimal(str(result["price"])) in self.prices
        right_currency = self.currency in (None, result["currency"])
        return Score.RIGHT if right_price and right_currency else Score.WRONG


def iso_code(label: str, url: str) -> str:
    host = urlsplit(url).hostname or ""
    codes = (code for end, code in SHARED_SIGNS.get(label, {}).items() if host.endswith(end))
    return next(codes, CURRENCIES.get(label, label))


def load(folder: Path) -> list[Page]:
    truth = json.loads((folder / "truth.json").read_bytes())
    if (errata := folder / "errata.json").exists():
        for name, correction in json.loads(errata.read_bytes()).items():
            truth[name].update(correction)
    return [
        Page(
            name=name,
            url=label["url"],
            shop=label["shop"],
            html=gzip.decompress((folder / f"{name}.html.gz").read_bytes()),
            prices=frozenset(map(Decimal, label["price"])),
            currency=label["currency"] and iso_code(label["currency"], label["url"]),
        )
        for name, label in truth.items()
    ]
