"""Items of three empty durable steps: counterfoil against DBOS, and counterfoil's peak memory."""

import harness
from harness import BENCHES, MEGABYTE, PEERS


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("--items", type=harness.positive, default=20_000, help="default: 20000")
    flags.add_argument("--peer-items", type=harness.positive, help="default: as --items")
    args = flags.parse_args()
    counterfoil = harness.Counterfoil(args.binary)
    harness.install_peer("python", "requirements.txt")
    peaks: list[int] = []

    def ours() -> float:
        with harness.scratch() as folder:
            items = folder / "items.csv"
            items.write_text("n\n" + "".join(f"{n}\n" for n in range(args.items)))
            run = counterfoil.run(folder / "store", [BENCHES / "steps.toml", "--input", items])
        peaks.append(run.peak_resident_bytes)
        return run.rate(args.items)

    def dbos() -> float:
        python, script = PEERS / "venv" / "bin" / "python", BENCHES / "peers" / "steps_dbos.py"
        with harness.scratch() as folder:
            return harness.peer_rate([python, script, str(args.peer_items or args.items), folder])

    harness.compare(args.rounds, "items/s", ours, "DBOS", dbos)
    harness.show("peak memory", f"{max(peaks) / MEGABYTE:.0f} MB resident")


if __name__ == "__main__":
    main()
