"""A window on a log: some of its lines, each with its address and, if that is known, its number."""

from itertools import accumulate, count, repeat
from typing import NamedTuple

from scheduler_core.runner.log_text import LONGEST_ESCAPE, finished, gap_line, readable, searchable
from scheduler_core.runs.stored_log import StoredLog
from scheduler_core.store.output import Piece

MOST_CONTEXT = 1000
_LONGEST_SKIPPED_LINE = 4096


class Line(NamedTuple):
    # None for the line that stands for a cut.
    at: int | None
    number: int | None
    # Readable, with its colours and its \n.
    text: str


class Window(NamedTuple):
    lines: list[Line]
    start: int
    stop: int
    # The number of the line in which the next window begins.
    next_number: int | None
    # Whether its first line is drawn over the part of that line that lies before the window.
    redraws: bool
    # Whether it has the last of what can be read now.
    is_last: bool

    def line_at(self, offset: int) -> Line | None:
        begun = (line for line in reversed(self.lines) if line.at is not None and line.at <= offset)
        return next(begun, None) if offset < self.stop else None


def last_lines(log: StoredLog, lines: int, size: int) -> Window:
    return lines_before(log, log.size, lines, size)


def last_text(log: StoredLog, size: int) -> str:
    """About so many bytes. It saves counting all the lines before them."""
    lines = _window(log, _start_before(log, log.size, size, size), log.size, None).lines
    return "".join(f"\n{text}" if at is None else text for at, _, text in lines)


def lines_before(log: StoredLog, stop: int, lines: int, size: int) -> Window:
    """At most so many lines and about so many bytes, as with the functions below."""
    stop = min(stop, log.size)
    start = _start_before(log, stop, lines, size)
    return _window(log, start, stop, log.number_at(start))


def lines_from(log: StoredLog, start: int, lines: int, size: int, number: int | None) -> Window:
    """`number` is that of the first line."""
    start = min(start, log.size)
    return _window(log, start, _stop_after(log, start, lines, size), number)


def lines_around(log: StoredLog, at: int, context: int, size: int | None = None) -> Window:
    """The line at that address and `context` lines on each side. `size` may shorten each side."""
    size = size or log.size
    start, stop = _start_before(log, at, context, size), _stop_after(log, at, context + 1, size)
    return _window(log, start, stop, log.number_at(start))


def split_lines(piece: Piece, number: int | None) -> list[Line]:
    starts = accumulate((len(raw) + 1 for raw in piece.data.split(b"\n")), initial=piece.start)
    *ended, rest = readable(piece.data.decode(errors="replace")).split("\n")
    texts = [f"{text}\n" for text in ended]
    if piece.data and not piece.data.endswith(b"\n"):
        texts.append(rest)
    return list(map(Line, starts, count(number) if number else repeat(None), texts))


def cut_line(size: int) -> Line:
    return Line(None, None, gap_line(size))


def column_after(data: bytes) -> int:
    """How many characters a reader sees before whatever follows these bytes."""
    return len(searchable(data + b".")) - 1


def to_line_start(data: bytes) -> int:
    """How many bytes to drop so as to begin at a line, or failing that between two characters."""
    newline = data.find(b"\n", 0, min(_LONGEST_SKIPPED_LINE, len(data) - 1))
    if newline >= 0:
        return newline + 1
    # Only what comes before a place shows whether it is inside an escape.
    return len(finished(data[: min(LONGEST_ESCAPE, len(data) // 2)]))


def _start_before(log: StoredLog, offset: int, lines: int, size: int) -> int:
    start = log.back(offset, size)
    stretches = log.stretches(start, offset)
    if log.gap_at(offset - 1):
        # The line at `offset` has nothing before it.
        stretches.append(Piece(offset, b""))
    for first, data in reversed(stretches):
        parts = data.rsplit(b"\n", lines + 1)
        if len(parts) > lines + 1:
            return first + len(parts[0]) + 1
        if (lines := lines - len(parts)) < 0 and first > start:
            start = first
            break
    if gap := log.gap_at(start - 1):
        # From the cut's near side, so that the window says why its first line has no beginning.
        return gap.start
    return start + to_line_start(stretches[0].data) if start and stretches else start


def _stop_after(log: StoredLog, offset: int, lines: int, size: int) -> int:
    stop = log.ahead(offset, size)
    for first, data in log.stretches(offset, stop):
        if lines == 0:
            return first
        parts = data.split(b"\n", lines)
        if len(parts) > lines or (first + len(data) == stop < log.size and len(parts) > 1):
            return first + len(data) - len(parts[-1])
        lines -= len(parts)
        if first + len(data) == stop < log.size and not log.gap_at(stop):
            return first + len(finished(data))
    return stop


def _window(log: StoredLog, start: int, stop: int, number: int | None) -> Window:
    lines: list[Line] = []
    reached, redraws, is_last = start, False, stop == log.size
    for piece in log.stretches(start, stop):
        if piece.start > reached:
            lines.append(cut_line(piece.start - reached))
            number = None
        if piece.stop == log.size and log.run.is_live:
            piece = Piece(piece.start, finished(piece.data))
            stop = piece.stop
        if piece.start == start:
            first_line = piece.data.partition(b"\n")[0].decode(errors="replace")
            redraws = "\r" in first_line and readable(first_line, continues=True).startswith("\r")
        lines += split_lines(piece, number)
        reached, number = piece.stop, number and number + piece.data.count(b"\n")
    if reached < stop:
        lines.append(cut_line(stop - reached))
        number = None
    return Window(lines, start, stop, number, redraws, is_last)
