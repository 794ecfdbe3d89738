"""The commands, as functions."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal

from ._program import Refused, call
from ._results import DryRun, Item, Report, TaskInfo

PathLike = str | os.PathLike[str]
Items = PathLike | Iterable[Mapping[str, object] | str]
"""A file, or rows. A row is a mapping, or a single value such as a URL."""
Vars = Mapping[str, object]
DEFAULT_STORE = ".counterfoil"
# These change where the results are, or what the program prints.
OWN_FLAGS = {"--store": "store=", "--dry-run": "dry_run()"}


@dataclass(frozen=True)
class Run:
    """A run, with its report as it was when this object was made."""

    report: Report
    store: str

    @property
    def id(self) -> str:
        return self.report.run_id

    def results(self) -> list[Item]:
        """Every item as it stands now, in the order of the input."""
        report = call(["report", *self._names()])
        return [Item.of(row, report) for row in call(["export", *self._names()])]

    def resume(self, *, args: Sequence[str] = ()) -> "Run":
        """Goes on from each item's last good step."""
        return Run(Report.of(call(["resume", *self._names(), *listed(args)])), self.store)

    def retry(self, *, from_stage: str | None = None, args: Sequence[str] = ()) -> "Run":
        """Tries the items that need a person again."""
        words = ["retry", *self._names(), *flags({"from": from_stage}), *listed(args)]
        return Run(Report.of(call(words)), self.store)

    def _names(self) -> list[str]:
        return flags({"store": self.store, "run-id": self.id})


def run(
    task: PathLike,
    *,
    items: Items | None = None,
    vars: Vars | None = None,
    store: PathLike | None = None,
    run_id: str | None = None,
    from_run: Run | str | None = None,
    args: Sequence[str] = (),
) -> Run:
    """Runs a task file or a bundled task, or resumes the run that `run_id` names.

    `args` are further flags of `counterfoil run`, such as `["--limit", "10"]`.
    """
    if isinstance(from_run, Run):
        store, from_run = store or from_run.store, from_run.id
    named = flags({"store": store, "run-id": run_id, "from": from_run})
    report = call(["run", *named, *listed(args), *task_words(task, items, vars)], lines(items))
    return Run(Report.of(report), store_path(store))


def open_run(run_id: str | None = None, *, store: PathLike | None = None) -> Run:
    """A run that exists, by default the latest."""
    report = call(["report", *flags({"store": store, "run-id": run_id})])
    return Run(Report.of(report), store_path(store))


def check(task: PathLike, *, items: Items | None = None, vars: Vars | None = None) -> TaskInfo:
    """Validates a task and its input."""
    return TaskInfo.of(call(["check", *task_words(task, items, vars)], lines(items)))


def dry_run(
    task: PathLike,
    *,
    items: Items | None = None,
    vars: Vars | None = None,
    store: PathLike | None = None,
    args: Sequence[str] = (),
) -> DryRun:
    """Says what a run would do, and makes no write."""
    words = [
        "run",
        "--dry-run",
        *flags({"store": store}),
        *listed(args),
        *task_words(task, items, vars),
    ]
    return DryRun.of(call(words, lines(items)))


def flags(values: Mapping[str, PathLike | None]) -> list[str]:
    return [f"--{name}={os.fspath(it)}" for name, it in values.items() if it is not None]


def store_path(store: PathLike | None) -> str:
    """Absolute, so that a `Run` outlasts a change of folder."""
    return os.path.abspath(store or os.environ.get("COUNTERFOIL_STORE") or DEFAULT_STORE)


def task_words(task: PathLike, items: Items | None, vars: Vars | None) -> list[str]:
    source = items if items is None or isinstance(items, str | os.PathLike) else "-"
    given = [f"--var={name}={var_text(name, value)}" for name, value in (vars or {}).items()]
    return [*flags({"input": source}), *given, "--", os.fspath(task)]


def var_text(name: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, str | int | float | Decimal | os.PathLike):
        return str(value)
    raise Refused(f"the variable {name} must be a single value, not {type(value).__name__}")


def lines(items: Items | None) -> Iterator[str]:
    if items is None or isinstance(items, str | os.PathLike):
        return
    # Going over either would give the names of its columns as the rows.
    if isinstance(items, Mapping) or hasattr(items, "columns"):
        raise Refused('`items` is a list of rows; of a data frame, give to_dict("records")')
    # As lines of their own, texts could be read as CSV, and a single row as a wrapper of rows.
    yield "["
    for number, row in enumerate(items, 1):
        try:
            yield ("," if number > 1 else "") + json.dumps(row, default=cell, allow_nan=False)
        except (TypeError, ValueError) as cause:
            raise Refused(f"item {number} cannot be written as JSON: {cause}") from cause
    yield "]"


def cell(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    # To Python, pandas' missing date is a date.
    if isinstance(value, date | Decimal) and str(value) in ("NaT", "NaN"):
        raise ValueError(f"it has the value {value}; give None for a missing one")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | os.PathLike):
        return str(value)
    raise TypeError(f"it has a value of type {type(value).__name__}")


def listed(args: Sequence[str]) -> Sequence[str]:
    """A string is a sequence too, and would become one argument for each letter."""
    if isinstance(args, str):
        raise TypeError(f"args is a list of words, such as {args.split()!r}")
    words = [os.fspath(word) for word in args]
    for flag, instead in OWN_FLAGS.items():
        if any(word.split("=")[0] == flag for word in words):
            raise Refused(f"{flag} cannot be in args; use {instead}")
    return words
