"""usage: practice.py [PORT]

Serves what the examples of jobs, listings and models need, on 127.0.0.1, by default at port 8718.
"""

import json
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

PAGES, BOOKS_A_PAGE, JOB_SECONDS = 3, 4, 2
jobs: dict[str, tuple[str, float]] = {}


def shelf(page: int) -> str:
    numbers = range((page - 1) * BOOKS_A_PAGE + 1, page * BOOKS_A_PAGE + 1)
    links = "".join(f'<li><a class="book" href="/books/{it}">Book {it}</a>' for it in numbers)
    more = f'<a rel="next" href="/shelves/{page + 1}">Next</a>' if page < PAGES else ""
    return f"<!doctype html><ul>{links}</ul>{more}"


def book(number: int) -> str:
    price = f"{number + 5}.50"
    data = json.dumps({"@type": "Book", "name": f"Book {number}", "offers": {"price": price}})
    return f"""<!doctype html><script type="application/ld+json">{data}</script>
        <h1>Book {number}</h1><p class="price">€{price}</p><p>Published {number:02}/03/2024</p>"""


def model_answer(request: dict[str, Any]) -> str:
    """A stand-in for a model. It takes a subtotal for the total, unless it is warned of those."""
    texts = [message["content"] for message in request["messages"]]
    label = r"\bTotal" if "subtotal" in texts[0] else "(?i:total)"
    total = re.search(rf"{label}: ([0-9.]*[0-9])", texts[-1])
    vendor = texts[-1].partition(".")[0]
    return json.dumps({"vendor": vendor, "total": total[1] if total else ""})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        match self.path.split("/")[1:]:
            case ["shelves", page] if page.isdigit():
                self.reply("text/html", shelf(int(page)))
            case ["books", number] if number.isdigit():
                self.reply("text/html", book(int(number)))
            case ["jobs", name] if name in jobs:
                region, began = jobs[name]
                is_done = time.monotonic() - began > JOB_SECONDS
                result = {"state": "done", "region": region, "rows": 100 * len(region)}
                self.reply("application/json", json.dumps(result if is_done else {"state": "busy"}))
            case _:
                self.send_error(404)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/jobs":
            name = self.headers["Idempotency-Key"].strip('"')
            jobs.setdefault(name, (request["region"], time.monotonic()))
            self.reply("application/json", json.dumps({"id": name}))
        else:
            choice = {"message": {"content": model_answer(request)}, "finish_reason": "stop"}
            usage = {"prompt_tokens": 60, "completion_tokens": 15}
            self.reply("application/json", json.dumps({"choices": [choice], "usage": usage}))

    def reply(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 128


with Server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8718), Handler) as server:
    print(f"Serving at http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
