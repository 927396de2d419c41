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

# No escape, with what may follow it, is longer.
LONGEST_ESCAPE = 2200
_USUAL_ESCAPES = 8

COLOUR = r"\x1b\[[0-9;:]{0,64}m"
_SEQUENCE = r"\[[0-?]{0,64}[ -/]?[@-~]"
_TITLE = r"\][^\x07\x08\x1b\r\n]{0,2048}"
ESCAPE = rf"\x1b(?:{_SEQUENCE}|{_TITLE}(?:\x07|\x1b\\)|[()][0-B])"
_ESCAPE = re.compile(ESCAPE)
_ESCAPES = re.compile(f"({COLOUR})|{ESCAPE}|[\x07\x08]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f-\x9f]|\x1b(?!\[[0-9;:]{0,64}m)")
_HALF_AN_ESCAPE = rf"\x1b(?:\[[0-?]{{0,64}}[ -/]?|{_TITLE}\x1b?|[()])?"
_UNFINISHED = re.compile(
    rf"(?:\r(?:\r|\x1b{_SEQUENCE}){{0,8}}(?:{_HALF_AN_ESCAPE})?|{_HALF_AN_ESCAPE})\Z".encode()
)
# A line, up to the last \r after which something is drawn over it.
_REDRAWN = re.compile(rf"\n.*\r(?!(?:{COLOUR})*(?:[\r\n]|\Z))")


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
    data = piece.data if is_last or before_gap else finished(piece.data)
    text = readable(data.decode(errors="replace"), continues=offset > 0 and piece.start == offset)
    if piece.start > offset:
        text = f"\n{gap_line(piece.start - offset)}{text}"
    return LogPage(text, piece.start, piece.start + len(data), is_last)


def finished(data: bytes) -> bytes:
    """Half a character, half an escape or the \\r of a \\r\\n waits for the rest of it."""
    end = data[-LONGEST_ESCAPE:]
    if (b"\x1b" in end or b"\r" in end) and (unfinished := _UNFINISHED.search(end)):
        return data[: len(data) - len(unfinished[0])]
    last = data[-3:]
    return data[: len(data) - len(last) + codecs.utf_8_decode(last, "replace", False)[1]]


def gap_line(size: int) -> str:
    return f"[… {size:,} bytes left out …]\n"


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
    return re.sub(COLOUR, "", text)


def readable(text: str, *, continues: bool = False) -> str:
    """What a terminal would leave on the screen: of a redrawn line, only its last state."""
    text = replace_controls(_ESCAPES.sub(lambda match: match[1] or "", text))
    if "\r" not in text:
        return text
    redraws_earlier_page = continues and bool(_REDRAWN.match(f"\n{text}"))
    return "\r" * redraws_earlier_page + _last_states(text).replace("\r", "")


def searchable(data: bytes) -> str:
    """`readable` without colours, at a fraction of its cost.

    It leaves control characters, and perhaps a \\r at a line's end. Neither moves any text.
    """
    text = data.decode(errors="replace")
    # Most logs repeat a few codes, which `replace` finds faster than a pattern does. What stands
    # in for them keeps their neighbours from forming a new escape.
    for _ in range(_USUAL_ESCAPES):
        if "\x1b" not in text or not (escape := _ESCAPE.search(text)):
            break
        text = text.replace(escape[0], "\x08")
    else:
        text = _ESCAPE.sub("", text)
    for silent in "\x07\x08":
        if silent in text:
            text = text.replace(silent, "")
    return _last_states(text) if b"\r" in data and re.search(r"\r[^\n]", text) else text


def replace_controls(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


def _last_states(text: str) -> str:
    return _REDRAWN.sub("\n", f"\n{text}")[1:]
