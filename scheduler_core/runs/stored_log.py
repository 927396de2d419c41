"""What is kept of one run's output: its bytes, where it was cut, and where its lines are.

A line's address is the offset of one of its bytes in all that the task wrote. Unlike the line's
number, that is still known after a cut.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from scheduler_core.engine import Engine
from scheduler_core.errors import NotFoundError
from scheduler_core.runs.history import shown_run
from scheduler_core.store import output
from scheduler_core.store.models import Run
from scheduler_core.store.output import Gap, Piece
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import counted


class NoSuchLineError(NotFoundError):
    def __init__(self, message: str, near: int) -> None:
        super().__init__(message)
        # The offset of what comes closest: the cut, or the end.
        self.near = near


class StoredLog:
    def __init__(self, tx: Transaction, run: Run) -> None:
        self.tx, self.run, self.size = tx, run, run.output_size
        self._rows: list[Piece] = []
        self._rows_cover = (0, 0)

    @cached_property
    def gaps(self) -> list[Gap]:
        return output.gaps(self.tx, self.run.id) if self.size else []

    def gap_at(self, offset: int) -> Gap | None:
        return next((gap for gap in self.gaps if gap.start <= offset < gap.stop), None)

    def cut_notice(self, *, searched: bool = False) -> str:
        if not self.gaps:
            return ""
        lost = counted(sum(gap.size for gap in self.gaps), "byte")
        also = " and were not searched" if searched else ""
        return f"The log was cut: {lost} in its middle were not kept{also}."

    def rows(self, start: int, stop: int) -> list[Piece]:
        """What is kept of these bytes, in the pieces in which it is stored."""
        stop = min(stop, self.size)
        if start < stop and not (self._rows_cover[0] <= start and stop <= self._rows_cover[1]):
            self._rows = output.rows_over(self.tx, self.run.id, start, stop)
            self._rows_cover = start, stop
        return output.clipped(self._rows, start, stop)

    def stretches(self, start: int, stop: int) -> list[Piece]:
        """The same, in one piece for each side of a cut."""
        return output.joined(self.rows(start, stop))

    def ahead(self, offset: int, size: int) -> int:
        """The offset that lies `size` kept bytes further on."""
        stop = offset + size
        for gap in self.gaps:
            if offset < gap.stop and gap.start < stop:
                stop += gap.stop - max(offset, gap.start)
        return min(stop, self.size)

    def back(self, offset: int, size: int) -> int:
        start = offset - size
        for gap in reversed(self.gaps):
            if gap.start < offset and start < gap.stop:
                start -= min(offset, gap.stop) - gap.start
        return max(start, 0)

    def number_at(self, offset: int) -> int | None:
        """The number of the line there. Nobody counted the lines that a cut dropped."""
        if self.gaps and offset > self.gaps[0].start:
            return None
        rows = self.rows(0, offset)
        # A live log may have been cut since `gaps` was read.
        is_whole = sum(len(data) for _, data in rows) == offset
        return 1 + sum(data.count(b"\n") for _, data in rows) if is_whole else None

    def find_line(self, number: int | None, at: int | None) -> int:
        """The address of the line that has this number, or else `at` if that is kept."""
        if number is not None:
            return self._start_of(number)
        if at is None or at >= self.size:
            raise self._past_the_end("that line")
        if gap := self.gap_at(at):
            raise NoSuchLineError("That line was dropped.", gap.start)
        return at

    def _start_of(self, number: int) -> int:
        stop, to_pass = 0, number - 1
        for start, data in self.rows(0, self.gaps[0].start if self.gaps else self.size):
            if start != stop:
                break
            stop, newlines = start + len(data), data.count(b"\n")
            if to_pass <= newlines and (rest := data.split(b"\n", to_pass)[-1]):
                return stop - len(rest)
            to_pass -= newlines
        if stop < self.size:
            message = f"Line {number:,} is past the cut, where lines have no numbers."
            raise NoSuchLineError(message, stop)
        raise self._past_the_end(f"line {number:,}")

    def _past_the_end(self, line: str) -> NoSuchLineError:
        verb = "has not reached" if self.run.is_live else "ends before"
        return NoSuchLineError(f"The log {verb} {line}.", self.size)


@contextmanager
def open_log(engine: Engine, run_id: int) -> Iterator[StoredLog]:
    with engine.store.read() as tx:
        yield StoredLog(tx, shown_run(tx, run_id))
