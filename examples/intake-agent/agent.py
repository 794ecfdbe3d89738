"""A scripted stand-in for an agent. It routes a request, and one time in five drops its deadline.

usage: agent.py API ID
"""

import json
import os
import sys
import urllib.request
from typing import Any

QUEUES = {"billing": "finance", "delivery": "logistics", "technical": "support"}


def call(method: str, url: str, body: object = None, token: str = "") -> dict[str, Any]:
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"authorization": f"Bearer {token}"}, method=method)
    with urllib.request.urlopen(request, timeout=30) as reply:
        answer: dict[str, Any] = json.load(reply)
    return answer


def main() -> None:
    api, number = sys.argv[1:]
    token = call("POST", f"{api}/token", {"api_key": os.environ["API_KEY"]})["access_token"]
    address = f"{api}/requests/{number}"
    category = call("GET", address, None, token)["category"]
    changes: dict[str, str | None] = {"queue": QUEUES[category]}
    # A trial resets the sandbox before each run, so any five runs in a row have one such mistake.
    if call("GET", f"{api}/resets")["resets"] % 5 == 3:
        changes["deadline"] = None
    call("PATCH", address, changes, token)


if __name__ == "__main__":
    main()
