"""The peak proportional set size (PSS) of a process and its descendants, on Linux."""

import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

PROC = Path("/proc")
SECONDS_BETWEEN_SAMPLES = 0.5


def family(root: int) -> list[int]:
    children = defaultdict(list)
    for stat in PROC.glob("[0-9]*/stat"):
        with suppress(OSError):
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            children[parent].append(int(stat.parent.name))
    members = [root]
    for member in members:
        members.extend(children[member])
    return members


def pss_bytes(pid: int) -> int:
    try:
        lines = (PROC / str(pid) / "smaps_rollup").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith("Pss:"))


class PeakPss:
    def __init__(self) -> None:
        self._peak = 0
        self._failure: OSError | None = None
        self._stopped = threading.Event()

    def watch(self, root: int) -> None:
        threading.Thread(target=self._sample, args=(root,), daemon=True).start()

    def stop(self) -> int:
        """Raises if a process could not be measured, since the peak would then be too low."""
        self._stopped.set()
        if self._failure:
            raise self._failure
        return self._peak

    def _sample(self, root: int) -> None:
        try:
            while not self._stopped.wait(SECONDS_BETWEEN_SAMPLES):
                self._peak = max(self._peak, sum(map(pss_bytes, family(root))))
        except OSError as failure:
            self._failure = failure
