"""Finds the program, runs it, and turns its failures into exceptions."""

import json
import logging
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from importlib import metadata
from typing import Any

LOG = logging.getLogger("counterfoil")
LEVELS = {"warn": logging.WARNING, "info": logging.INFO}
# The exit codes with which a command still prints its result.
SUCCESS, NEEDS_PERSON, STOPPED_EARLY = 0, 3, 4
REFUSED = 2


class Error(Exception):
    """The command gave no result. An item that needs a person is no error."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Refused(Error):
    """The task, the input or the request was refused."""


class Failed(Error):
    """The runner or its store failed, or a signal stopped it. Reported results are safe."""


def find() -> str:
    """The program in COUNTERFOIL_BIN, or else the one that came with this module, or on PATH."""
    if named := os.environ.get("COUNTERFOIL_BIN"):
        return named
    for distribution in metadata.distributions(name="counterfoil"):
        for file in distribution.files or []:
            if file.parts[-2:] == ("bin", "counterfoil"):
                return str(distribution.locate_file(file))
    if on_path := shutil.which("counterfoil"):
        return on_path
    raise Failed("the program counterfoil is not installed; COUNTERFOIL_BIN can name it")


def call(words: Sequence[str], lines: Iterable[str] = ()) -> Any:
    """Gives what the command prints as JSON. `lines` are its standard input."""
    command = [find(), words[0], "--log-format=json", "--format=json", *words[1:]]
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout:
        stdin.writelines(f"{line}\n".encode() for line in lines)
        stdin.seek(0)
        try:
            process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
        except OSError as cause:
            raise Failed(f"cannot start {command[0]}: {cause}") from cause
        with process:
            try:
                errors = [error for line in process.stderr or [] if (error := log(line))]
            except BaseException:
                # A notebook interrupts only Python. The run stops too, and can be resumed.
                process.terminate()
                process.communicate()
                raise
        code = process.returncode
        if code not in (SUCCESS, NEEDS_PERSON, STOPPED_EARLY):
            message = "\n".join(errors) or f"counterfoil ended with exit code {code}"
            raise (Refused if code == REFUSED else Failed)(message, code)
        stdout.seek(0)
        return json.load(stdout)


def log(line: bytes) -> str | None:
    """Passes a line of the program's log to Python's, unless it may be part of an error."""
    try:
        record = json.loads(line)
        level, message = record["level"], str(record["message"])
    except (ValueError, KeyError, TypeError):
        return line.decode(errors="replace").rstrip()
    if level == "error":
        return message
    LOG.log(LEVELS.get(level, logging.DEBUG), "%s", message)
    return None
