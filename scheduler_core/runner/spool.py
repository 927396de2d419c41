"""The spool: the private file that holds a run's output until it is in the database."""

import ctypes
import fcntl
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from scheduler_core.runner.error_file import error_path
from scheduler_core.runner.progress import ProgressFile
from scheduler_core.settings import Settings
from scheduler_core.store import output, runs
from scheduler_core.store.models import Run
from scheduler_core.store.output import CHUNK, Cap, Piece
from scheduler_core.store.transaction import Transaction

_BLOCK = 1024 * 1024
_LINUX_PUNCH_HOLE_KEEP_SIZE = 0x03
_MACOS_F_PUNCHHOLE = 99


def spool_folder(settings: Settings) -> Path:
    return settings.state_dir / f"spool-{quote(settings.environment, safe='')}"


class Spool:
    def __init__(self, path: str, settings: Settings) -> None:
        self.path = path
        self.fd = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        self._progress: list[Any] | None = None
        self._cap = Cap.of(settings.max_output)
        self._freed_to = -(-self._cap.head // _BLOCK) * _BLOCK

    @classmethod
    def for_run(cls, run: Run, settings: Settings) -> "Spool":
        path = run.spool or f"{spool_folder(settings)}/{run.id}-{os.urandom(4).hex()}.log"
        try:
            spool = cls(path, settings)
        except FileNotFoundError:
            # Making the folder first for every run would cost a busy tick 3%.
            settings.make_state_dir(spool_folder(settings).name)
            spool = cls(path, settings)
        if run.output_size > spool.size:
            # Another supervisor stored the earlier attempts, and offsets go on from there.
            os.ftruncate(spool.fd, run.output_size)
        return spool

    @property
    def size(self) -> int:
        return os.fstat(self.fd).st_size

    def write_line(self, text: str) -> None:
        size = self.size
        lead = "" if size == 0 or os.pread(self.fd, 1, size - 1) == b"\n" else "\n"
        with suppress(OSError):
            os.write(self.fd, f"{lead}{text}\n".encode(errors="replace"))

    def read_progress(self) -> None:
        """The next `collect` stores it."""
        if found := ProgressFile(self.path).read():
            self._progress = list(found)

    def forget_progress(self) -> None:
        self._progress = None
        ProgressFile(self.path).remove()

    def has_news(self, stored: Run) -> bool:
        return self.size > stored.output_size or self._progress not in (None, stored.progress)

    def collect(self, tx: Transaction, stored: Run) -> Run:
        """Copy what is new into the store. Returns the run's row as it is then."""
        if self._progress not in (None, stored.progress):
            runs.change(tx, {stored.id: {"progress": self._progress}})
            stored = stored._replace(progress=self._progress)
        size = self.size
        if size <= stored.output_size:
            return stored
        sizes = output.append(tx, stored.id, self._pieces(stored.output_size, size), self._cap)
        runs.change(tx, {stored.id: sizes})
        return stored._replace(output_size=sizes.get("output_size", stored.output_size))

    def _pieces(self, start: int, size: int) -> Iterator[Piece]:
        for first, stop in self._cap.kept_ranges(start, size):
            for offset in range(first, stop, CHUNK):
                yield Piece(offset, os.pread(self.fd, min(CHUNK, stop - offset), offset))

    def free_dropped_output(self) -> None:
        """Free the disk space of what SCHEDULE_MAX_OUTPUT drops. Offsets stay as they are."""
        stop = (self.size - self._cap.tail) // _BLOCK * _BLOCK
        if stop > self._freed_to:
            _punch_hole(self.fd, self._freed_to, stop - self._freed_to)
            self._freed_to = stop

    def close(self) -> None:
        os.close(self.fd)

    def discard(self) -> None:
        self.close()
        remove_spool(self.path)


def remove_spool(path: str | Path) -> None:
    with suppress(OSError):
        os.unlink(path)
        ProgressFile(str(path)).remove()
        os.unlink(error_path(str(path)))


def _punch_hole(fd: int, start: int, length: int) -> None:
    if sys.platform == "linux":
        span = ctypes.c_int64(start), ctypes.c_int64(length)
        ctypes.CDLL(None).fallocate(fd, _LINUX_PUNCH_HOLE_KEEP_SIZE, *span)
    else:
        with suppress(OSError):
            fcntl.fcntl(fd, _MACOS_F_PUNCHHOLE, struct.pack("IIqq", 0, 0, start, length))
