"""Saved product pages, each shop on its own address: the night after one answer a shop."""

import json
import re
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import corpus
import harness
from corpus import Page, Score
from harness import Counterfoil, Row
from pages import serve, tally


def answer(counterfoil: Counterfoil, store: Path, key: str, page: Page, card: Row) -> None:
    """Types the label's price, as a person would who looked at the page."""
    words = ["review", "accept", key, "--teach", "--set", f"price={min(page.prices)}"]
    candidates = json.dumps(card["candidates"])
    guessed = re.findall(r'"currency": "([A-Z]{3})"', candidates)
    if currency := page.currency or next(iter(guessed), None):
        words += ["--set", f"currency={currency}"]
    command = [counterfoil.binary, *words, "--store", str(store)]
    taught = subprocess.run(command, capture_output=True, text=True, check=False)
    if taught.returncode:
        print(f"not taught on {page.name}: {taught.stderr.strip()}", file=sys.stderr)
        command.remove("--teach")
        subprocess.run(command, capture_output=True, check=False)


def answer_each_shop(counterfoil: Counterfoil, store: Path, pages: dict[str, Page]) -> set[str]:
    """Answers each shop's first question that has a price. Returns the keys of those."""
    asked: dict[str, str] = {}
    for card in json.loads(counterfoil.ask("review", "list", "--store", store, "--format", "json")):
        page = pages[card["key"]]
        if page.prices and page.shop not in asked:
            asked[page.shop] = card["key"]
            answer(counterfoil, store, card["key"], page, card)
    return set(asked.values())


def how_read(row: Row, answered: set[str]) -> str:
    if row["status"] == "ACCEPTED":
        return "by a carried answer"
    if "lesson" not in str(row["evidence_note"]):
        return "without help"
    return "by their own lesson" if row["key"] in answered else "by another page's lesson"


def measure(counterfoil: Counterfoil, pages: dict[str, Page], folder: Path) -> int:
    """Returns how many were wrong on the second night."""
    urls, store = folder / "urls.txt", folder / "store"
    urls.write_text("".join(f"{url}\n" for url in pages))

    def night(label: str) -> tuple[list[Row], int]:
        counterfoil.run(store, ["prices", "--input", urls, "--delay", "0"])
        rows = counterfoil.rows(store)
        return rows, tally(label, [pages[str(row["key"])] for row in rows], rows)

    night("first night")
    answered = answer_each_shop(counterfoil, store, pages)
    harness.show("answers", str(len(answered)))
    rows, wrong = night("second night")
    right = [row for row in rows if pages[str(row["key"])].score(row) is Score.RIGHT]
    counts = Counter(how_read(row, answered) for row in right)
    harness.show("read", "; ".join(f"{count} {how}" for how, count in counts.most_common()))
    for row in rows:
        if pages[str(row["key"])].score(row) is Score.HANDED_OVER:
            print(f"still handed over: {row['key']}: {row['detail']}", file=sys.stderr)
    return wrong


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("folder", type=Path, help="holds truth.json and a NAME.html.gz for each")
    args = flags.parse_args()
    everything, counterfoil = corpus.load(args.folder), Counterfoil(args.binary)
    shops = sorted({page.shop for page in everything})
    priced = sum(bool(page.prices) for page in everything)
    harness.show("pages", f"{len(everything)} of {len(shops)} shops, {priced} with a price")

    with ExitStack() as stack:
        pages: dict[str, Page] = {}
        for number, shop in enumerate(shops):
            own = [page for page in everything if page.shop == shop]
            address = stack.enter_context(serve(own, f"127.1.{number // 250}.{number % 250 + 1}"))
            pages.update({f"{address}/{page.name}": page for page in own})
        wrong = measure(counterfoil, pages, stack.enter_context(harness.scratch()))
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
