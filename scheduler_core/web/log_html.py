"""Lines of a log as HTML, with their addresses, their numbers and the matches of a search."""

import re
from collections import deque
from itertools import islice
from typing import NamedTuple

from markupsafe import Markup

from scheduler_core.runner.log_text import COLOUR, without_colours
from scheduler_core.runs.log_lines import Line
from scheduler_core.runs.log_query import Query
from scheduler_core.web import ansi

# On each side of the current match. A long line can have more matches than a browser can draw.
_MOST_MARKS_IN_A_LINE = 100
_COLOURS = re.compile(f"({COLOUR})")


class Pick(NamedTuple):
    """The line that an address names, and the column of the current match if it has that."""

    line: Line
    column: int | None = None


def lines_html(
    lines: list[Line], style: str = "", query: Query | None = None, pick: Pick | None = None
) -> tuple[Markup, str]:
    """One element for each line. The styles are those of `ansi.to_html`."""
    # The code that ended a colour may be lost in a cut.
    texts = [("\x1b[0m" if at is None else "") + text.removesuffix("\n") for at, _, text in lines]
    if query:
        for index, line in enumerate(lines):
            if line.at is not None:
                column = pick.column if pick and line is pick.line else None
                texts[index] = _marked(texts[index], query, column)
    html, style = ansi.to_html("\n".join(texts), style)
    rows = []
    for (at, number, text), content in zip(lines, str(html).split("\n"), strict=False):
        end = "\n" if text[-1:] == "\n" else ""
        if at is None:
            rows.append(f'<span class="cut-line">{content}{end}</span>')
        elif number is None:
            rows.append(f'<span data-at="{at}">{content}{end}</span>')
        else:
            rows.append(f'<span data-at="{at}" data-n="{number}">{content}{end}</span>')
    if pick:
        index, target = lines.index(pick.line), ' id="found"' if pick.column is None else ""
        rows[index] = rows[index].replace(">", f' aria-current="true"{target}>', 1)
    return Markup("".join(rows)), style


def _marked(text: str, query: Query, current: int | None) -> str:
    plain, size, middle = without_colours(text), len(query.needle), current or 0
    starts = [
        *deque(query.starts(plain[:middle]), _MOST_MARKS_IN_A_LINE),
        *islice((middle + n for n in query.starts(plain[middle:])), _MOST_MARKS_IN_A_LINE),
    ]
    marks: deque[tuple[int, str]] = deque()
    for start in starts:
        marks.append((start, ansi.CURRENT_MARK if start == current else ansi.MARK))
        marks.append((start + size, ansi.END_MARK))
    return _insert(text, marks) if marks else text


def _insert(text: str, marks: deque[tuple[int, str]]) -> str:
    """Their columns do not count colour codes."""
    result, column = [], 0
    for position, part in enumerate(_COLOURS.split(text)):
        taken = 0
        if position % 2 == 0:
            while marks and (index := marks[0][0] - column) <= len(part):
                result += [part[taken:index], marks.popleft()[1]]
                taken = index
            column += len(part)
        result.append(part[taken:])
    return "".join(result)
