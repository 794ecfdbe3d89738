"""Saved product pages: how many prices are right, wrong or handed over."""

import json
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import corpus
import harness
from corpus import Page, Score
from harness import Counterfoil, Row


def serve(pages: list[Page], host: str = "127.0.0.1") -> AbstractContextManager[str]:
    return serve_bodies({f"/{page.name}": page.html for page in pages}, host)


@contextmanager
def serve_bodies(bodies: Mapping[str, bytes], host: str = "127.0.0.1") -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            body = bodies.get(self.path, b"")
            self.send_response(HTTPStatus.OK if body else HTTPStatus.NOT_FOUND)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server((host, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://{host}:{server.server_port}"
        finally:
            server.shutdown()


def run_prices(counterfoil: Counterfoil, pages: list[Page]) -> list[Row]:
    with serve(pages) as address, harness.scratch() as folder:
        urls, store = folder / "urls.txt", folder / "store"
        urls.write_text("".join(f"{address}/{page.name}\n" for page in pages))
        counterfoil.run(store, ["prices", "--input", urls, "--delay", "0"])
        return counterfoil.rows(store)


def extract(counterfoil: Counterfoil, page: Page) -> Row:
    with harness.scratch() as folder:
        (folder / "page.html").write_bytes(page.html)
        flags = ["--url", page.url, "--encoding", "utf-8"]
        row: Row = json.loads(counterfoil.ask("extract", folder / "page.html", *flags))
    return row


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
    wrong += tally("extract", pages, [extract(counterfoil, page) for page in pages])
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
