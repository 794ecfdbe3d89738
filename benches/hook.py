"""How long `hook pre-tool` takes to let a read through, from the process's start to its end."""

import json
import statistics
import subprocess
import sys
import time

import harness

READS: dict[str, tuple[str, dict[str, str]]] = {
    "one command": ("Bash", {"command": "git status"}),
    "compound": (
        "Bash",
        {"command": """cd src && sh -c 'grep -rn "git push" $(git ls-files)' | xargs -0 echo"""},
    ),
    "another tool": ("Read", {"file_path": "README.md"}),
}


def main() -> None:
    flags = harness.parser(__doc__)
    flags.add_argument("--calls", type=harness.positive, default=100, help="a round; default: 100")
    args = flags.parse_args()
    counterfoil = harness.Counterfoil(args.binary)

    with harness.scratch() as project:
        subprocess.run(["git", "init", "--quiet", project], check=True)
        install = [counterfoil.binary, "hook", "install"]
        subprocess.run(install, check=True, cwd=project, stdout=subprocess.DEVNULL)
        settings = json.loads((project / ".claude" / "settings.json").read_text())
        # The line that was installed, through a shell, as Claude Code runs it.
        hook = ["sh", "-c", settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]]

        def milliseconds(tool: str, given: dict[str, str], expected: int) -> float:
            event = json.dumps({"cwd": str(project), "tool_name": tool, "tool_input": given})
            started = time.perf_counter()
            ended = subprocess.run(
                hook, input=event, text=True, capture_output=True, cwd=project, check=False
            )
            elapsed = time.perf_counter() - started
            if ended.returncode != expected:
                sys.exit(f"{given} gave {ended.returncode}, not {expected}: {ended.stderr}")
            return elapsed * 1000

        milliseconds("Bash", {"command": "git push"}, expected=2)
        for name, (tool, given) in READS.items():
            times = sorted(milliseconds(tool, given, 0) for _ in range(args.calls * args.rounds))
            median, slow = statistics.median(times), times[len(times) * 95 // 100]
            harness.show(name, f"{median:.1f} ms median, {slow:.1f} ms at the 95th percentile")


if __name__ == "__main__":
    main()
