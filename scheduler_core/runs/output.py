"""Reading a run's output: as it grows, as the task wrote it, or only its end."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import AnyStr, NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.runner import log_text
from scheduler_core.runner.liveness import liveness
from scheduler_core.runner.log_text import LogPage
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.tee import output_path
from scheduler_core.runs.history import reread
from scheduler_core.runs.log_lines import last_text, to_line_start
from scheduler_core.runs.stored_log import StoredLog
from scheduler_core.store import output
from scheduler_core.store.models import Run

FOLLOW_SECONDS = 0.25
_RAW_PAGE = 4 * 1024 * 1024

# Waits, and returns the run as it is then, and whether to go on following it.
Wait = Callable[[Run], Steps[tuple[Run, bool]]]
# What is stored from an offset on, each page with the offset after it.
_Pages = Callable[[Run, int], Iterator[tuple[AnyStr, int]]]


class FileTail(NamedTuple):
    path: str
    text: str = ""
    problem: str | None = None


def follow_log(
    engine: Engine,
    run: Run,
    write: Callable[[str], None],
    wait: Wait | None,
    *,
    ignoring: tuple[type[Exception], ...] = (),
) -> Steps[Run]:
    """Write what is stored, and with `wait` what is added until the run ends. Returns the run."""
    return _follow(run, partial(_text_pages, engine), write, wait, ignoring)


def write_log(engine: Engine, run: Run, write: Callable[[str], None], *, follow: bool) -> Run:
    """For a run that another process supervises. Following ends if that process is gone."""
    return _write(engine, run, partial(_text_pages, engine), write, follow)


def write_raw_log(
    engine: Engine, run: Run, write: Callable[[bytes], object], *, follow: bool = False
) -> Run:
    """The bytes that the task wrote. Only the line that stands for a cut is ours."""
    return _write(engine, run, partial(_raw_pages, engine), write, follow)


def _write(
    engine: Engine, run: Run, pages: _Pages[AnyStr], write: Callable[[AnyStr], object], follow: bool
) -> Run:
    def wait(_: Run) -> Steps[tuple[Run, bool]]:
        nonlocal run
        yield FOLLOW_SECONDS
        run, now = reread(engine, run)
        return run, liveness(run, now) in ("alive", "waiting")

    for seconds in _follow(run, pages, write, wait if follow else None):
        engine.clock.sleep(seconds or 0)
    return run


def _follow(
    run: Run,
    pages: _Pages[AnyStr],
    write: Callable[[AnyStr], object],
    wait: Wait | None,
    ignoring: tuple[type[Exception], ...] = (),
) -> Steps[Run]:
    offset, goes_on = 0, True
    while True:
        with suppress(*ignoring):
            for page, next_offset in pages(run, offset):
                write(page)
                offset = next_offset
        if not (wait and goes_on and run.is_live):
            return run
        run, goes_on = yield from wait(run)


def _text_pages(engine: Engine, run: Run, offset: int) -> Iterator[tuple[str, int]]:
    for page in log_text.stored_pages(engine.store, run, offset):
        yield page.text, page.next_offset


def _raw_pages(engine: Engine, run: Run, offset: int) -> Iterator[tuple[bytes, int]]:
    while offset < run.output_size:
        with engine.store.read() as tx:
            piece = output.read(tx, run.id, offset, _RAW_PAGE)
        if piece is None:
            return
        if piece.start > offset:
            yield f"\n{log_text.gap_line(piece.start - offset)}".encode(), piece.start
        offset = piece.stop
        yield piece.data, offset


def log_from(log: StoredLog, offset: int) -> LogPage:
    return log_text.read_page(log.tx, log.run, offset)


def log_tail(engine: Engine, run: Run, size: int) -> str:
    with engine.store.read() as tx:
        return last_text(StoredLog(tx, run), size)


def output_file_tails(task: Task, size: int) -> list[FileTail]:
    """The end of each of the task's output files, as this server sees them."""
    return [_tail(str(output_path(task, file)), size) for file in task.output_files]


def _tail(path: str, size: int) -> FileTail:
    try:
        # Opening a pipe or a device could block, or take bytes from its real reader.
        if not stat.S_ISREG(os.stat(path).st_mode):
            return FileTail(path, problem="It is not a regular file.")
        with open(path, "rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            data = file.read(size)
    except FileNotFoundError:
        return FileTail(path, problem="It does not exist on this server.")
    except OSError as error:
        return FileTail(path, problem=f"It cannot be read: {error.strerror}.")
    data = data[to_line_start(data) :] if start else data
    return FileTail(path, log_text.readable(data.decode(errors="replace")))
