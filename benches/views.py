"""Each view of `serve`, on two runs of a large catalogue: prices move, and a tenth are unread."""

import json
import statistics
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import harness
from harness import BENCHES

TARGET_MS = 300
RIVALS = 4


class Page:
    def __init__(self, link: str) -> None:
        parts = urllib.parse.urlsplit(link)
        self.address = f"http://{parts.netloc}"
        self.token = urllib.parse.parse_qs(parts.query)["token"][0]
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(self, path: str, body: object = None) -> bytes:
        """Any status but 200 raises."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        with self.opener.open(urllib.request.Request(self.address + path, data, headers)) as reply:
            answer: bytes = reply.read()
        return answer

    def milliseconds(self, path: str, body: object = None) -> float:
        started = time.perf_counter()
        self.ask(path, body)
        return (time.perf_counter() - started) * 1000


@contextmanager
def serve(binary: str | Path, store: Path) -> Iterator[Page]:
    command = [binary, "serve", "--port", "0", "--store", store]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            links = (line.strip() for line in server.stdout or [] if "token=" in line)
            yield Page(next(links, None) or sys.exit("serve did not start"))
        finally:
            server.terminate()


def url(number: int) -> str:
    return f"https://shop-{number % 50}.example/products/kettle-{number}"


def catalogue(items: int) -> str:
    """A column for each rival."""
    lines = ["SKU,Product,Our price,Cost," + ",".join(f"Rival {n}" for n in range(RIVALS))]
    for first in range(0, items, RIVALS):
        urls = ",".join(url(n) if n < items else "" for n in range(first, first + RIVALS))
        lines.append(f"K-{first},Théière {first},{first + first % 7 + 1}.00,1.00,{urls}")
    return "\n".join(lines) + "\n"


def command_milliseconds(counterfoil: harness.Counterfoil, store: Path, *words: str) -> float:
    return counterfoil.spend([*words, "--store", store]).seconds * 1000


def views(items: int) -> dict[str, str]:
    return {
        "runs": "/",
        "overview": "/run",
        "comparison": "/compare",
        "its end": f"/compare?offset={max(items // RIVALS - 50, 0)}",
        "its search": "/compare?search=theiere+76",
        "queue": "/review",
        "queue's end": f"/review?offset={max(items // 10 - 1, 0)}",
        "spot-check": "/spot-check",
        "items": "/items",
        "last items": f"/items?offset={max(items - 50, 0)}",
        "filter": "/items?status=VERIFIED",
        "search": "/items?search=stoneware+kettle+77",
        "search by SKU": "/items?search=k-76",
        "one shop": "/items?shop=shop-7.example",
        "item": "/item?" + urllib.parse.urlencode({"key": url(items - 1)}),
        "changes": "/changes",
        "some changes": "/changes?direction=up&min_percent=1&search=kettle+7",
        "between runs": "/changes?from=rise-0",
        "failures": "/failures",
        "metrics": "/metrics",
    }


def decisions(page: Page, count: int) -> list[float]:
    waiting = json.loads(page.ask(f"/api/items?status=NEEDS_HUMAN&limit={count}"))["items"]
    seen = [{"key": item["key"], "seq": item["seq"]} for item in waiting]
    return [page.milliseconds("/api/decide", {"items": [it], "choice": "reject"}) for it in seen]


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("--items", type=harness.positive, default=100_000, help="default: 100000")
    flags.set_defaults(rounds=9)
    args = flags.parse_args()
    counterfoil = harness.Counterfoil(args.binary)

    with harness.scratch() as folder:
        items, store = folder / "items.csv", folder / "store"
        items.write_text(catalogue(args.items))
        for rise in (0, 1):
            night = ["--var", f"rise={rise}", "--run-id", f"rise-{rise}"]
            counterfoil.run(store, [BENCHES / "views.toml", "--input", items, *night])
        with serve(counterfoil.binary, store) as page:
            page.ask("/api/sample", {})
            # The first answer counts too, with nothing warmed for it.
            times = {
                name: [page.milliseconds(path) for _ in range(args.rounds)]
                for name, path in views(args.items).items()
            }
            times["a decision"] = decisions(page, args.rounds)
        times["`compare`"] = [
            command_milliseconds(counterfoil, store, "compare") for _ in range(args.rounds)
        ]

    harness.show("", "median   worst")
    for name, taken in times.items():
        harness.show(name, f"{statistics.median(taken):3.0f} ms  {max(taken):3.0f} ms")
    slow = [name for name, taken in times.items() if max(taken) > TARGET_MS]
    harness.show(f"over {TARGET_MS} ms", ", ".join(slow) or "none")


if __name__ == "__main__":
    main()
