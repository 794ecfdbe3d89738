"""One command for each item: counterfoil against GNU parallel with a job log, and against xargs."""

import shutil
import subprocess
import time

import harness
from harness import BENCHES


def jobs_a_second(command: harness.Words, count: int) -> float:
    started = time.perf_counter()
    subprocess.run(command, input=harness.numbers(count), text=True, check=True)
    return count / (time.perf_counter() - started)


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("--items", type=harness.positive, default=5000, help="default: 5000")
    args = flags.parse_args()
    if not shutil.which("parallel"):
        subprocess.run([harness.ROOT / "scripts" / "setup", "parallel"], check=True)
    counterfoil = harness.Counterfoil(args.binary)

    def parallel() -> float:
        with harness.scratch() as folder:
            logged: harness.Words = ["--joblog", folder / "log", "--resume"]
            return jobs_a_second(["parallel", "-j4", *logged, "true"], args.items)

    harness.compare(
        args.rounds,
        "jobs/s",
        args.items,
        lambda: counterfoil.run_numbers(BENCHES / "commands.toml", args.items),
        {"GNU parallel": parallel},
    )
    xargs = jobs_a_second(["xargs", "-P4", "-n1", "true"], args.items)
    harness.show("xargs", f"{xargs:.0f} jobs/s")


if __name__ == "__main__":
    main()
