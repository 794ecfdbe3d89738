"""Items of three empty durable steps: counterfoil against DBOS."""

import os
import statistics
import time

import harness
from harness import BENCHES, PEERS


def syncs_a_second(count: int = 500) -> float:
    """After an append of 4 KiB."""
    times = []
    with harness.scratch() as folder, (folder / "appends").open("ab", buffering=0) as file:
        for _ in range(count):
            file.write(bytes(4096))
            started = time.perf_counter()
            os.fsync(file.fileno())
            times.append(time.perf_counter() - started)
    return 1 / statistics.median(times)


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("--items", type=harness.positive, default=20_000, help="default: 20000")
    flags.add_argument("--peer-items", type=harness.positive, default=2000, help="default: 2000")
    args = flags.parse_args()
    counterfoil = harness.Counterfoil(args.binary)
    harness.install_peer("python", "requirements.txt")

    def dbos() -> float:
        python, script = PEERS / "venv" / "bin" / "python", BENCHES / "peers" / "steps_dbos.py"
        with harness.scratch() as folder:
            return harness.peer_rate([python, script, str(args.peer_items), folder])

    harness.compare(
        args.rounds,
        "items/s",
        args.items,
        lambda: counterfoil.run_numbers(BENCHES / "steps.toml", args.items),
        {"DBOS": dbos},
    )
    harness.show("disk's limit", f"{syncs_a_second():.0f} syncs/s")


if __name__ == "__main__":
    main()
