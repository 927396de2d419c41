"""The file in which a task tells its supervisor how far it is.

The task maps it into memory. So a report costs no system call, and needs no thread to make sure
that the last one before a long pause is seen.
"""

import math
import mmap
import os
import struct
from contextlib import suppress

from scheduler_core.store.models import Progress

# Done, total (0 if there is none) and the text, padded with NULs.
_RECORD = struct.Struct("dd200s")
_NO_REPORT = _RECORD.pack(math.nan, 0, b"")


def progress_path(spool: str) -> str:
    return f"{spool}.progress"


class ProgressFile:
    """A run that reports nothing does not pay for it, as it is made by the first report."""

    def __init__(self, spool: str) -> None:
        self._path = progress_path(spool)
        self._memory: mmap.mmap | bytearray | None = None

    def open(self) -> mmap.mmap | bytearray:
        """Call this before a change of user, who could not make the file."""
        try:
            with open(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", 0) as file:
                # On a full disk this raises, where a write to the mapping would kill the task.
                file.write(_NO_REPORT)
                self._memory = mmap.mmap(file.fileno(), _RECORD.size)
        except (OSError, ValueError):
            self._memory = bytearray(_RECORD.size)
        return self._memory

    def report(self, done: float, total: float | None, text: str) -> None:
        memory = self._memory or self.open()
        try:
            # Not pack_into, which first clears what a reader may be looking at.
            memory[:] = _RECORD.pack(done, total or 0, str(text or "").encode(errors="replace"))
        except struct.error:
            raise TypeError(f"progress() takes numbers, not {done!r} and {total!r}") from None

    def read(self) -> Progress | None:
        """In the supervisor."""
        try:
            with open(self._path, "rb", 0) as file:
                done, total, text = _RECORD.unpack(file.read(_RECORD.size))
        except (OSError, struct.error):
            return None
        if not math.isfinite(done):
            return None
        words = " ".join(text.partition(b"\0")[0].decode(errors="ignore").split())
        shown = "".join(each for each in words if each >= " " and not "\x7f" <= each <= "\x9f")
        return Progress(_whole(done), _whole(total) if 0 < total < math.inf else None, shown)

    def remove(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)


def _whole(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
