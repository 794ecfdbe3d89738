"""The memory and the time of 10,000 items that each poll a job for a minute."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import harness
from harness import BENCHES, MEGABYTE, Counterfoil, show

ITEMS, JOB_SECONDS = 10_000, 60
first_asked: dict[str, float] = {}


class Jobs(BaseHTTPRequestHandler):
    """A job begins when it is first asked about. Each reply sets a cookie, as many services do."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self) -> None:
        began = first_asked.setdefault(self.path, time.monotonic())
        body = json.dumps({"done": time.monotonic() - began >= JOB_SECONDS, "log": "." * 2000})
        self.send_response(404 if self.path == "/robots.txt" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Set-Cookie", f"route={self.path.strip('/')}")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def main() -> None:
    counterfoil = Counterfoil(harness.parser(__doc__).parse_args().binary)
    with Server(("127.0.0.1", 0), Jobs) as server, harness.scratch() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (folder / "items.csv").write_text(f"n\n{harness.numbers(ITEMS)}")
        task: harness.Words = [BENCHES / "waiting.toml", "--input", folder / "items.csv"]
        api = f"api=http://127.0.0.1:{server.server_port}"
        run = counterfoil.run(folder / "store", [*task, "--var", api])
        run.rate(ITEMS)
        show(f"{ITEMS} waits", str(run))
        show("all had begun in", f"{max(first_asked.values()) - min(first_asked.values()):.1f} s")
        show("store", f"{harness.size_of(folder / 'store') / MEGABYTE:.0f} MB")
        server.shutdown()


if __name__ == "__main__":
    main()
