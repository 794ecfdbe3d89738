"""The mock shop, and the price job on it."""

import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from decimal import Decimal

import harness
from harness import BENCHES, Counterfoil, Run


@dataclass(frozen=True)
class Shop:
    port: int

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def urls(self, kind: str, pages: int) -> str:
        return "".join(f"{self.address}/{kind}/{n}\n" for n in range(1, pages + 1))

    def read_prices(
        self,
        counterfoil: Counterfoil,
        task: str,
        pages: int,
        at_once: int,
        watch: Callable[[int], None] | None = None,
    ) -> Run:
        """Ends the benchmark if any price is wrong."""
        kind = "js" if task == "prices-browser" else "p"
        with harness.scratch() as folder:
            urls, store = folder / "urls.txt", folder / "store"
            urls.write_text(self.urls(kind, pages))
            pace = f"--concurrency {at_once} --per-host {at_once} --delay 0".split()
            run = counterfoil.run(store, [task, "--input", urls, *pace], watch)
            run.rate(pages)
            refuse_wrong_prices(counterfoil.rows(store))
        return run

    def ceiling(self, pages: int = 20_000, connections: int = 16) -> float:
        """Pages a second, for a client that only takes the bytes."""
        with ExitStack() as held:
            sockets = (
                socket.create_connection(("127.0.0.1", self.port)) for _ in range(connections)
            )
            streams = [held.enter_context(held.enter_context(it).makefile("rwb")) for it in sockets]
            started = time.perf_counter()
            for n in range(pages + connections):
                stream = streams[n % connections]
                if n >= connections:
                    head = b"".join(iter(stream.readline, b"\r\n"))
                    stream.read(int(re.findall(rb"content-length: (\d+)", head)[0]))
                if n < pages:
                    stream.write(f"GET /p/{n + 1} HTTP/1.1\r\nHost: shop\r\n\r\n".encode())
                    stream.flush()
            return pages / (time.perf_counter() - started)


def refuse_wrong_prices(rows: list[harness.Row]) -> None:
    for product, row in enumerate(rows, start=1):
        price = Decimal(1000 + product * 37 % 9000) / 100
        if row["status"] == "VERIFIED" and Decimal(str(row["price"])) != price:
            sys.exit(f"a wrong price was verified: {row}")


@contextmanager
def open_shop(delay_ms: int = 0, port: int = 0) -> Iterator[Shop]:
    command: harness.Words = ["node", BENCHES / "shop.js", str(delay_ms), str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield Shop(int(server.stdout.readline()))
        finally:
            server.terminate()
