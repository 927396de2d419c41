"""How a Python run tells its supervisor what it raised: a file beside its spool."""

import os
from contextlib import suppress

_LARGEST = 4096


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
                return file.read(_LARGEST) or None
        except OSError:
            return None
