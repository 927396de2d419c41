"""Searching all that is kept of a log.

It is counted in blocks of whole lines, with no Python code run for a line or for a match. Only
the blocks that are shown are taken apart.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from scheduler_core.runner.log_text import ESCAPE, finished, searchable
from scheduler_core.runs.log_lines import Line, column_after, cut_line, split_lines
from scheduler_core.runs.log_query import Query
from scheduler_core.runs.stored_log import StoredLog
from scheduler_core.store.output import Piece

_BLOCK = 32 * 1024
_ESCAPE = re.compile(ESCAPE.encode())


class Listed(NamedTuple):
    line: Line
    is_match: bool


class Search:
    """Matches are numbered from 1. It needs no database once it is made."""

    def __init__(self, log: StoredLog, query: Query) -> None:
        self._query = query
        # One enormous line is one block, which would be read three times.
        self._text_of = lru_cache(maxsize=1)(query.haystack)
        self._blocks = list(_blocks(log.rows(0, log.size)))
        if self._blocks and log.run.is_live:
            start, data = self._blocks.pop()
            self._blocks.append(Piece(start, finished(data)))
        self._counts = [self._text_of(data).count(query.needle) for _, data in self._blocks]
        self.total = sum(self._counts)
        self._so_far = " so far" * log.run.is_live

    @property
    def in_words(self) -> str:
        """Such as "1,204 matches"."""
        count = f"{self.total:,}" if self.total else "No"
        return f"{count} match{'es' * (self.total > 1)}{self._so_far}"

    def position_in_words(self, number: int) -> str:
        return f"Match {number:,} of {self.total:,}{self._so_far}"

    def count_to(self, at: int) -> tuple[int, int]:
        """How many matches begin before this address, and how many up to and including it."""
        passed, needle = 0, self._query.needle
        for block, count in zip(self._blocks, self._counts, strict=True):
            if at < block.start:
                break
            if count and at < block.stop:
                text = self._text_of(block.data)
                end = self._index_of(block.data[: at - block.start], text) + len(needle)
                before = text.count(needle, 0, end - 1)
                return passed + before, passed + text.count(needle, 0, end)
            passed += count
        return passed, passed

    def address_of(self, number: int) -> int:
        """The offset of that match's first byte."""
        needle = self._query.needle
        for block, count in zip(self._blocks, self._counts, strict=True):
            if number <= count:
                text = self._text_of(block.data)
                index = _nth_match(text, needle, number)
                return block.start + _offset_of(block.data, text, index)
            number -= count
        raise IndexError(number)

    def lines(self, context: int, offset: int = 0) -> Iterator[Listed | None]:
        """The matching lines from `offset` on, in their context. None is for lines in between."""
        before: deque[Line] = deque(maxlen=context)
        to_follow, has_begun, has_skipped = 0, False, False
        for listed in self._lines_near_matches(context, offset):
            if listed and listed.is_match:
                if has_begun and has_skipped:
                    yield None
                yield from (Listed(line, False) for line in before)
                yield listed
                before.clear()
                to_follow, has_begun, has_skipped = context, True, False
            elif listed and to_follow:
                to_follow -= 1
                yield listed
            elif listed:
                has_skipped |= len(before) == context
                before.append(listed.line)
            else:
                has_skipped = True

    def page(self, context: int, offset: int, limit: int) -> tuple[list[Listed], int | None]:
        """`limit` of those matching lines, and the offset at which the next page begins."""
        page: list[Listed] = []
        last_match = 0
        for listed in filter(None, self.lines(context, offset)):
            if listed.is_match and not limit:
                return page[: last_match + context + 1], listed.line.at
            if listed.is_match:
                limit, last_match = limit - 1, len(page)
            page.append(listed)
        return page, None

    def _lines_near_matches(self, context: int, offset: int) -> Iterator[Listed | None]:
        """Every line of the blocks that are needed, and None for each other block."""
        number: int | None = 1
        reached, numbered = 0, 0
        for index, block in enumerate(self._blocks):
            is_needed = self._is_near_a_match(index, context, offset)
            if block.start > reached:
                number = None
                yield Listed(cut_line(block.start - reached), False)
            reached = block.stop
            if not is_needed:
                yield None
                continue
            if number:
                number += sum(data.count(b"\n") for _, data in self._blocks[numbered:index])
                numbered = index
            texts = self._text_of(block.data).split("\n")
            for line, text in zip(split_lines(block, number), texts, strict=False):
                yield Listed(line, self._query.needle in text and (line.at or 0) >= offset)

    def _is_near_a_match(self, index: int, context: int, offset: int) -> bool:
        def has_matches(other: int) -> bool:
            return bool(self._counts[other]) and self._blocks[other].stop > offset

        if has_matches(index):
            return True
        # A block has at least one line, so a match that is further off cannot need this one.
        for step, end in ((-1, -1), (1, len(self._blocks))):
            others = range(index + step, end, step)[:context]
            if (nearest := next(filter(has_matches, others), None)) is not None:
                lines = 0
                for between in range(index + step, nearest, step):
                    if (lines := lines + self._blocks[between].data.count(b"\n")) >= context:
                        break
                if lines < context:
                    return True
        return False

    @staticmethod
    def _index_of(before: bytes, text: str) -> int:
        """Where in a block's text the byte is that follows `before`."""
        line_start = before.rfind(b"\n") + 1
        index = len(text) - len(text.split("\n", before.count(b"\n"))[-1]) if line_start else 0
        return index + column_after(before[line_start:])


def _blocks(rows: Iterable[Piece]) -> Iterator[Piece]:
    """Each ends with a line, or at a cut."""
    parts: list[bytes | memoryview] = []
    start = reached = 0
    for first, data in rows:
        if first != reached:
            if reached > start:
                yield Piece(start, b"".join(parts))
            parts, start = [], first
        reached, view, taken = first + len(data), memoryview(data), 0
        while end := data.find(b"\n", max(0, start + _BLOCK - first)) + 1:
            yield Piece(start, b"".join([*parts, view[taken:end]]))
            parts, start, taken = [], first + end, end
        parts.append(view[taken:])
    if reached > start:
        yield Piece(start, b"".join(parts))


def _nth_match(text: str, needle: str, number: int) -> int:
    """A slice at a time, as one line can have millions of matches."""
    start = 0
    while True:
        stop = start + _BLOCK + len(needle)
        parts = text[start:stop].split(needle, number)
        end = min(stop, len(text)) - len(parts[-1])
        if len(parts) > number:
            return end - len(needle)
        # A match may reach over the end of the slice.
        start, number = max(end, stop - len(needle) + 1), number - len(parts) + 1


def _offset_of(data: bytes, text: str, index: int) -> int:
    """Which byte of a block the character at `index` of its text came from."""
    column = index - text.rfind("\n", 0, index) - 1
    line = data.split(b"\n", text.count("\n", 0, index - column))[-1]
    offset = len(data) - len(line)
    line = line.partition(b"\n")[0]
    if line.isascii() and not any(byte in line for byte in b"\x1b\r\x07\x08"):
        return offset + column
    position = _last_state_start(line)
    # In ever smaller steps, as a line can be as long as the log.
    for step in (_BLOCK, 1024, 32):
        while part := finished(line[position : position + step]):
            if (seen := len(searchable(part))) > column:
                break
            position, column = position + len(part), column - seen
    while position < len(line):
        if escape := _ESCAPE.match(line, position):
            position = escape.end()
            continue
        if line[position] not in b"\x07\x08" and (column := column - 1) < 0:
            break
        position += _character_size(line[position : position + 4])
    return offset + position


def _last_state_start(line: bytes) -> int:
    end = len(line.rstrip(b"\r"))
    while (start := line.rfind(b"\r", 0, end) + 1) and not searchable(line[start:end]):
        end = start - 1
    return start


def _character_size(data: bytes) -> int:
    """Of the first character, or of the invalid bytes that one U+FFFD stands for."""
    try:
        return len(data.decode()[0].encode())
    except UnicodeDecodeError as error:
        return _character_size(data[: error.start]) if error.start else error.end
