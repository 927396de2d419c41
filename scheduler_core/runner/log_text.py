"""Stored output as readable text, a page at a time, by byte offset."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from scheduler_core.store import output
from scheduler_core.store.database import Store
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction

PAGE = 256 * 1024

_COLOUR = r"\x1b\[[0-9;:]{0,64}m"
_OTHER_ESCAPE = r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|[()][0-B])"
_ESCAPES = re.compile(f"({_COLOUR})|{_OTHER_ESCAPE}|[\x07\x08]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f]|\x1b(?!\[[0-9;:]{0,64}m)")
_UNFINISHED = re.compile(rb"(?:\x1b(?:\[[0-?]{0,64})?|\r{1,8})\Z")


class LogPage(NamedTuple):
    # Colour codes are the only escapes left. A leading \r means: redraw the last line.
    text: str
    start: int
    next_offset: int
    is_last: bool


def read_page(tx: Transaction, run: Run, offset: int, limit: int = PAGE) -> LogPage:
    piece = output.read(tx, run.id, offset, limit) if offset < run.output_size else None
    if piece is None:
        return LogPage("", offset, offset, not run.is_live)
    is_last = not run.is_live and piece.stop >= run.output_size
    before_gap = len(piece.data) < limit and piece.stop < run.output_size
    final = is_last or before_gap
    data = piece.data
    # Half a character, half a colour code or the \r of a \r\n waits for the rest of it.
    if not final and (unfinished := _UNFINISHED.search(data, max(0, len(data) - 80))):
        data = data[: unfinished.start()]
    text, used = codecs.utf_8_decode(data, "replace", final)
    text = readable(text, continues=offset > 0 and piece.start == offset)
    if piece.start > offset:
        text = f"\n[… {piece.start - offset:,} bytes left out …]\n{text}"
    return LogPage(text, piece.start, piece.start + used, is_last)


def stored_pages(store: Store, run: Run, offset: int = 0) -> Iterator[LogPage]:
    """Every page that can be read now."""
    while offset < run.output_size:
        with store.read() as tx:
            page = read_page(tx, run, offset)
        if page.next_offset == offset:
            return
        offset = page.next_offset
        yield page


def plain_text(store: Store, run: Run) -> str:
    """The whole log, without colours."""
    joined = "".join(page.text for page in stored_pages(store, run))
    return without_colours(readable(joined))


def without_colours(text: str) -> str:
    return re.sub(_COLOUR, "", text)


def readable(text: str, *, continues: bool = False) -> str:
    """What a terminal would leave on the screen: of a redrawn line, only its last state."""
    text = _CONTROLS.sub("\ufffd", _ESCAPES.sub(lambda match: match[1] or "", text))
    if "\r" not in text:
        return text
    lines = [line.rstrip("\r") for line in text.split("\n")]
    redraws_earlier_page = continues and "\r" in lines[0]
    return "\r" * redraws_earlier_page + "\n".join(line.rpartition("\r")[2] for line in lines)
