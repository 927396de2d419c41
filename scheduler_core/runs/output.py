"""Reading a run's output: following it as it grows, or from its end backwards."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.runner import log_text
from scheduler_core.runner.liveness import liveness
from scheduler_core.runner.log_text import LogPage
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.tee import output_path
from scheduler_core.runs.history import find_run, require_run, reread
from scheduler_core.store import output
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction

FOLLOW_SECONDS = 0.25
_LONGEST_SKIPPED_LINE = 4096

# Waits, and returns the run as it is then, and whether to go on following it.
Wait = Callable[[Run], Steps[tuple[Run, bool]]]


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
    offset, goes_on = 0, True
    while True:
        with suppress(*ignoring):
            for page in log_text.stored_pages(engine.store, run, offset):
                write(page.text)
                offset = page.next_offset
        if not (wait and goes_on and run.is_live):
            return run
        run, goes_on = yield from wait(run)


def write_log(engine: Engine, run: Run, write: Callable[[str], None], *, follow: bool) -> None:
    """For a run that another process supervises. Following ends if that process is gone."""

    def wait(run: Run) -> Steps[tuple[Run, bool]]:
        yield FOLLOW_SECONDS
        run, now = reread(engine, run)
        return run, liveness(run, now) in ("alive", "waiting")

    for seconds in follow_log(engine, run, write, wait if follow else None):
        engine.clock.sleep(seconds or 0)


def whole_log(engine: Engine, run_id: int) -> str:
    return log_text.plain_text(engine.store, find_run(engine, run_id))


def log_from(
    engine: Engine, run_id: int, offset: int, size: int = log_text.PAGE
) -> tuple[Run, LogPage]:
    with engine.store.read() as tx:
        run = require_run(tx, run_id)
        return run, log_text.read_page(tx, run, offset, size)


def log_before(engine: Engine, run_id: int, end: int | None, size: int) -> tuple[Run, LogPage]:
    """About `size` bytes up to `end`, or up to the last. The page before it ends at its `start`."""
    with engine.store.read() as tx:
        run = require_run(tx, run_id)
        return run, _page_before(tx, run, run.output_size if end is None else end, size)


def log_tail(engine: Engine, run: Run, size: int) -> str:
    with engine.store.read() as tx:
        return _page_before(tx, run, run.output_size, size).text


def _page_before(tx: Transaction, run: Run, end: int, size: int) -> LogPage:
    end = output.stored_before(tx, run.id, min(end, run.output_size))
    start = max(0, end - size)
    piece = output.read(tx, run.id, start, size) if end else None
    # The cap left a gap inside the page: show what follows it.
    if piece and piece.stop < end:
        start = piece.stop
        piece = output.read(tx, run.id, start, size)
    if piece is None:
        return LogPage("", 0, end, not run.is_live)
    if piece.start > start or output.stored_before(tx, run.id, start) < start:
        # From the gap's near side, so that the page says how much was left out.
        start, first = output.stored_before(tx, run.id, piece.start), piece.start
    else:
        start = first = start + (_to_line_start(piece.data[: end - start]) if start else 0)
    page = log_text.read_page(tx, run, start, end - first)
    return page._replace(text=page.text.removeprefix("\r"), start=start)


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
    data = data[_to_line_start(data) :] if start else data
    return FileTail(path, log_text.readable(data.decode(errors="replace")))


def _to_line_start(data: bytes) -> int:
    """How many bytes to drop so as to begin at a line, or failing that at a character."""
    newline = data.find(b"\n", 0, min(_LONGEST_SKIPPED_LINE, len(data) - 1))
    if newline >= 0:
        return newline + 1
    return next((n for n, byte in enumerate(data[:4]) if byte & 0xC0 != 0x80), 0)
