"""The program's JSON as Python objects."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from enum import Enum
from typing import Any

Json = dict[str, Any]
STATUS_COLUMNS = ("key", "status", "reason", "detail", "attempts")


class Status(str, Enum):
    """Where an item stands."""

    PENDING = "PENDING"
    VERIFIED = "VERIFIED"
    NEEDS_HUMAN = "NEEDS_HUMAN"
    ACCEPTED = "ACCEPTED"
    REJECTED = "REJECTED"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Item:
    """One item's result. Its outputs are None unless it is verified or accepted."""

    key: str
    status: Status
    reason: str | None
    detail: str | None
    attempts: int
    output: Json
    carried_from: str | None
    row: Json = field(repr=False)
    """Its whole row of the export, with the input's columns."""

    @staticmethod
    def of(row: Json, report: Json) -> "Item":
        key, status, reason, detail, attempts = (row[name] for name in STATUS_COLUMNS)
        output = {name: row[name] for name in report["outputs"]}
        # In other runs, that can be a column of the input.
        carried_from = row.get("carried_from") if report["carried"] else None
        return Item(key, Status(status), reason, detail, attempts, output, carried_from, row)


@dataclass(frozen=True)
class Counts:
    """A run's items, by status."""

    total: int
    pending: int
    verified: int
    needs_human: int
    accepted: int
    rejected: int


@dataclass(frozen=True)
class Finally:
    """How a run's `[[finally]]` stands."""

    state: str
    run_id: str | None
    detail: str | None
    output: Json


@dataclass(frozen=True)
class Report:
    """How a run stands."""

    run_id: str
    task: str
    state: str
    success: bool
    """Whether it is finished, and all of it is verified or accepted."""
    started: datetime
    items: Counts
    carried: int
    inputs: "Report | None"
    finally_: Finally | None
    json: Json = field(repr=False)
    """All of it as the program prints it, with the rates, causes and cost."""

    @staticmethod
    def of(json: Json) -> "Report":
        return Report(
            run_id=json["run_id"],
            task=json["task"],
            state=json["state"],
            success=json["success"],
            started=datetime.fromisoformat(json["started"].replace("Z", "+00:00")),
            items=Counts(**known(Counts, json["items"])),
            carried=json["carried"],
            inputs=json["inputs"] and Report.of(json["inputs"]),
            finally_=json["finally"] and Finally(**known(Finally, json["finally"])),
            json=json,
        )


@dataclass(frozen=True)
class TaskInfo:
    """A valid task, and what is known of its input."""

    task: str
    goal: str
    stages: list[str]
    finally_: list[str]
    outputs: list[str]
    items: int | None
    hosts: dict[str, int]

    @staticmethod
    def of(json: Json) -> "TaskInfo":
        return TaskInfo(**known(TaskInfo, json))


@dataclass(frozen=True)
class DryRun:
    """What a run would do."""

    task: TaskInfo
    actions: dict[str, list[str]]
    """By key: an item's writes or, in a task that makes none, its first action."""
    writes: int
    stopped: str | None

    @staticmethod
    def of(json: Json) -> "DryRun":
        actions = {item["key"]: item["actions"] for item in json["actions"]}
        return DryRun(TaskInfo.of(json), actions, json["writes"], json["stopped"])


def known(kind: type[Counts | Finally | TaskInfo], json: Json) -> Json:
    """The values for a class's fields. A later version of the program may print more."""
    return {it.name: json[it.name.removesuffix("_")] for it in fields(kind)}
