"""Copying a run's output to its spool and its output files, even if the supervisor dies.

The run writes to a pipe that `tee` reads. Were it to write to the spool itself, a script's
`echo > /dev/stderr` would truncate the file, and a full disk would fail the task.
"""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from scheduler_core.definition.task import OutputFile, Task
from scheduler_core.runner import without_shell
from scheduler_core.system.closing import close_now

# As output files these mean the scheduler's own, which is how containers log.
_OWN_STREAMS = {
    "/dev/stdout": 1,
    "/dev/stderr": 2,
    **{f"{folder}/fd/{fd}": fd for folder in ("/dev", "/proc/self") for fd in (1, 2)},
}


class Tee:
    def __init__(self, source: int, paths: list[str]) -> None:
        self._source = source
        self._paths = paths
        self._tee = self._start(paths)

    def _start(self, paths: list[str]) -> "subprocess.Popen[bytes]":
        streams = (_OWN_STREAMS[path] for path in paths if path in _OWN_STREAMS)
        return subprocess.Popen(
            [*_tee(), *(path for path in paths if path not in _OWN_STREAMS)],
            stdin=self._source,
            stdout=next(streams, subprocess.DEVNULL),
            # SIGPIPE stays ignored, so that it goes on when nobody reads that stream any more.
            restore_signals=False,
            stderr=subprocess.DEVNULL,
            # Some builds of Python find their own library by it.
            env={key: os.environ[key] for key in ("LD_LIBRARY_PATH",) if key in os.environ},
            start_new_session=True,
        )

    def is_drained(self) -> bool:
        code = self._tee.poll()
        if code is not None and code < 0:
            # Somebody killed it, and the run would block on a full pipe.
            self._tee = self._start(self._paths)
            return False
        return code is not None

    def close(self) -> bool:
        """Returns whether everything was written."""
        code = self._tee.poll()
        if code is None:
            # A daemon that the run started still holds the pipe, and must not die of it.
            self._tee.terminate()
            self._start([])
        close_now(self._source)
        return not code


@cache
def _tee() -> list[str]:
    found = shutil.which("tee")
    return [found, "-a"] if found else without_shell.command("tee")


def output_path(task: Task, file: OutputFile) -> Path:
    return Path(task.cwd or "", file.path).absolute()


def open_output_files(task: Task, note: Callable[[str], None], *, keeps: bool) -> Iterator[str]:
    """Create or empty the task's output files, and yield the paths of those that can be written.

    With `keeps`, none is emptied, since it holds the run's earlier attempts.
    """
    for file in task.output_files:
        path = output_path(task, file)
        if str(path) in _OWN_STREAMS:
            yield str(path)
            continue
        flags = os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK
        flags |= 0 if file.append or keeps else os.O_TRUNC
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(path, flags, 0o666))
        except OSError as error:
            note(f"The output file {path} cannot be written: {error.strerror}")
        else:
            yield str(path)
