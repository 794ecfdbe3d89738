"""Saved product pages: how many prices are right, wrong or handed over, and the reader's time."""

import json
import statistics
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import corpus
import harness
from corpus import Page, Score
from harness import Counterfoil, Row


@contextmanager
def serve(pages: list[Page]) -> Iterator[str]:
    bodies = {f"/{page.name}": page.html for page in pages}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = bodies.get(self.path, b"")
            self.send_response(HTTPStatus.OK if body else HTTPStatus.NOT_FOUND)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def run_prices(counterfoil: Counterfoil, pages: list[Page]) -> list[Row]:
    with serve(pages) as address, harness.scratch() as folder:
        urls, store = folder / "urls.txt", folder / "store"
        urls.write_text("".join(f"{address}/{page.name}\n" for page in pages))
        counterfoil.run(store, ["prices", "--input", urls, "--delay", "0"])
        return counterfoil.rows(store)


def extract(counterfoil: Counterfoil, html: bytes, url: str, rounds: int) -> tuple[Row, float]:
    """What the reader makes of a page, and the median milliseconds that the process took."""
    times = []
    with harness.scratch() as folder:
        (folder / "page.html").write_bytes(html)
        for _ in range(rounds):
            started = time.perf_counter()
            output = counterfoil.ask("extract", folder / "page.html", "--url", url)
            times.append(1000 * (time.perf_counter() - started))
    return json.loads(output), statistics.median(times)


def tally(label: str, pages: list[Page], results: list[Row]) -> int:
    """Prints the scores, and returns how many were wrong."""
    counts: Counter[Score] = Counter()
    for page, result in zip(pages, results, strict=True):
        score = page.score(result)
        counts[score] += 1
        if score is Score.WRONG:
            print(f"wrong: {result['price']} {result['currency']} for {page.url}", file=sys.stderr)
    harness.show(label, "; ".join(f"{counts[score]} {score.value}" for score in Score))
    return counts[Score.WRONG]


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("folder", type=Path, help="holds truth.json and a NAME.html.gz for each")
    args = flags.parse_args()
    pages, counterfoil = corpus.load(args.folder), Counterfoil(args.binary)

    harness.show("pages", f"{len(pages)}, {sum(bool(page.prices) for page in pages)} with a price")
    wrong = tally("run prices", pages, run_prices(counterfoil, pages))
    readings = [extract(counterfoil, page.html, page.url, args.rounds) for page in pages]
    wrong += tally("extract", pages, [result for result, _ in readings])

    _, start_up = extract(counterfoil, b"", "https://shop.example/", 10 * args.rounds)
    times = [milliseconds - start_up for _, milliseconds in readings]
    harness.show("reader", f"median {statistics.median(times):.1f} ms, most {max(times):.1f} ms")
    harness.show("start-up", f"{start_up:.1f} ms, not counted above")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
