"""Runs google/cel-spec's conformance cases as tasks, and lists those that come out differently.

The cases come from the npm package @bufbuild/cel-spec. Those that need declared variables or
protocol buffers are left out.
"""

import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import harness
from harness import ROOT, Counterfoil, show

SUITES = (
    "basic comparisons conversions fields fp_math integer_math lists logic macros parse string "
    "string_ext timestamps"
)
PRINT_CASES = "console.log(JSON.stringify(require('@bufbuild/cel-spec/testdata/conformance.js')))"
TASK = """goal = "Evaluate one expression."
inputs.items = [{ n = 1 }]
constraints = {}
escalation = {}
done_when.checks.runs = "item.n == 1"
done_when.output.value = %s
"""
Case = dict[str, Any]


def cases(suite: Case) -> Iterator[Case]:
    yield from (test["original"] for test in suite.get("tests", []))
    for inner in suite.get("suites", []):
        yield from cases(inner)


def agrees(expected: Case, found: Any) -> bool:
    ((kind, value),) = expected.items()
    if kind == "listValue":
        values = value.get("values", [])
        is_list = isinstance(found, list) and len(found) == len(values)
        return is_list and all(map(agrees, values, found))
    if kind == "mapValue":
        entries = {it["key"].get("stringValue"): it["value"] for it in value.get("entries", [])}
        is_map = isinstance(found, dict) and found.keys() == entries.keys()
        return is_map and all(agrees(entries[key], found[key]) for key in entries)
    if kind in ("int64Value", "uint64Value", "doubleValue"):
        try:
            return Decimal(str(found)) == Decimal(str(value))
        except InvalidOperation:
            return False
    return type(found) is type(value) and bool(found == value)


def outcome(counterfoil: Counterfoil, case: Case, folder: Path) -> tuple[str, str]:
    """How it compares with CEL, and what counterfoil said."""
    task, store = folder / "task.toml", f"--store={folder / 'store'}"
    task.write_text(TASK % json.dumps(case["expr"], ensure_ascii=False))
    command = [str(counterfoil.binary), "run", str(task), store, "-q"]
    run = subprocess.run(command, capture_output=True, check=False)
    is_error = "evalError" in case or "anyEvalErrors" in case
    if run.returncode == 2:
        return "the same" if is_error else "refused", run.stderr.decode().partition("\n")[0]
    (row,) = counterfoil.rows(folder / "store")
    if row["status"] != "VERIFIED":
        return "the same" if is_error else "unclear", str(row["detail"])
    if is_error:
        return "a value, for an error", json.dumps(row["value"])
    is_same = agrees(case.get("value", {"boolValue": True}), row["value"])
    return "the same" if is_same else "another value", json.dumps(row["value"])


def main() -> None:
    counterfoil = Counterfoil(harness.parser(__doc__).parse_args().binary)
    harness.install_peer("node", "packages.txt")
    printed = subprocess.check_output(["node", "-e", PRINT_CASES], cwd=ROOT / "target" / "peers")
    suites = [it for it in json.loads(printed)["tests"]["suites"] if it["name"] in SUITES.split()]
    counts: Counter[str] = Counter()
    with harness.scratch() as folder:
        for case in (case for suite in suites for case in cases(suite)):
            if "bindings" in case or "container" in case or "google.protobuf" in case["expr"]:
                continue
            kind, said = outcome(counterfoil, case, folder)
            counts[kind] += 1
            if kind != "the same":
                print(f"{kind}\t{case['expr']!r}\t{said}")
    for kind, count in counts.most_common():
        show(str(count), kind)


if __name__ == "__main__":
    main()
