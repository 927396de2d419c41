"""What a Python run raised, in one line, and the file that takes it to the supervisor."""

import os
from contextlib import suppress
from subprocess import CalledProcessError, TimeoutExpired
from unicodedata import category

from click import ClickException, unstyle

from scheduler_core.definition.masking import program_of
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.text import message_of

_LONGEST_ERROR = 500
_LARGEST_FILE = 4096


def summarise(engine: Engine, task: Task, error: BaseException) -> str:
    """Such as "ConnectionError: gateway said 503". The log has the whole of it."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    message = error.format_message() if isinstance(error, ClickException) else message_of(error)
    if isinstance(error, CalledProcessError | TimeoutExpired):
        message = message.replace(str(error.cmd), program_of(error.cmd))
    # SQLAlchemy appends the statement and its parameters, which are the app's data.
    message = message[: 20 * _LONGEST_ERROR].partition("\n[SQL: ")[0]
    masked = engine.mask(unstyle(message), task)
    line = " ".join("".join(" " if category(c) == "Cc" else c for c in masked).split())
    cut = line if len(line) <= _LONGEST_ERROR else f"{line[:_LONGEST_ERROR]}…"
    return f"{type(error).__name__}: {cut}" if cut else type(error).__name__


def error_path(spool: str) -> str:
    return f"{spool}.error"


class ErrorFile:
    """A run that succeeds does not pay for it, as it is made only when there is an error."""

    def __init__(self, spool: str) -> None:
        self._path = error_path(spool)
        self._fd: int | None = None

    def open(self) -> None:
        """Call this before a change of user, who could not make the file."""
        with suppress(OSError):
            self._fd = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)

    def write(self, error: str) -> None:
        if self._fd is None:
            self.open()
        if self._fd is not None:
            with suppress(OSError):
                os.write(self._fd, error.encode(errors="replace"))

    def take(self) -> str | None:
        """In the supervisor. It removes the file, so that the next attempt starts without one."""
        try:
            with open(self._path, encoding="utf-8", errors="replace") as file:
                os.unlink(self._path)
                return file.read(_LARGEST_FILE) or None
        except OSError:
            return None
