"""Run counterfoil's tasks from Python, and read their results.

Each call runs the `counterfoil` program, so a run is as durable as one from a terminal.
"""

from ._commands import Run, check, dry_run, open_run, run
from ._program import Error, Failed, Refused
from ._results import Counts, DryRun, Finally, Item, Report, Status, TaskInfo

__all__ = [
    "Counts",
    "DryRun",
    "Error",
    "Failed",
    "Finally",
    "Item",
    "Refused",
    "Report",
    "Run",
    "Status",
    "TaskInfo",
    "check",
    "dry_run",
    "open_run",
    "run",
]
