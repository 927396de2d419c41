"""A run's log: the panel on its page, the pieces that the panel fetches, and the download."""

from typing import Any, NamedTuple

from flask import request
from werkzeug.wrappers import Response

from scheduler_core.runs.history import find_run
from scheduler_core.runs.log_lines import (
    MOST_CONTEXT,
    Window,
    column_after,
    last_lines,
    lines_around,
    lines_before,
    lines_from,
)
from scheduler_core.runs.log_query import LONGEST_QUERY, Query
from scheduler_core.runs.log_search import Search
from scheduler_core.runs.output import write_raw_log
from scheduler_core.runs.stored_log import NoSuchLineError, StoredLog, open_log
from scheduler_core.store.models import NOT_STARTED, Run
from scheduler_core.web import params
from scheduler_core.web.context import current, htmx
from scheduler_core.web.log_html import Pick, lines_html
from scheduler_core.web.log_params import search_query

_WINDOW_LINES, _WINDOW_BYTES = 2000, 128 * 1024
_CONTEXT = 20
# With long lines, the context has fewer of them.
_BYTES_FOR_A_LINE, _LEAST_CONTEXT_BYTES = 400, 4096


class _Place(NamedTuple):
    """Where a search or an address leads."""

    at: int | None = None
    is_match: bool = False
    # Whether `at` only lies near a line that is not there.
    is_missing: bool = False
    words: str = ""


def run_and_panel(run_id: int) -> tuple[Run, dict[str, Any] | None]:
    """The run, and what parts/log.html shows of its log. None if the page has no panel."""
    # A refresh leaves the log to the script that tails it.
    if htmx and htmx.target == "page":
        run = find_run(current.engine, run_id)
        # A panel stays under the reader's hand if its run is skipped after all.
        has_panel = _has_panel(run) or "X-Log-Panel" in request.headers
        return run, {} if has_panel else None
    with open_log(current.engine, run_id) as stored:
        shown = _shown(stored) | {"longest_query": LONGEST_QUERY}
        return stored.run, shown if _has_panel(stored.run) else None


def search(run_id: int) -> dict[str, Any]:
    """What the run's page would show in its panel for the same parameters."""
    with open_log(current.engine, run_id) as stored:
        return _shown(stored)


def log(run_id: int) -> dict[str, Any]:
    """The lines from `offset` on, or those that end at `before`."""
    query, size = search_query(), (_WINDOW_LINES, _WINDOW_BYTES)
    with open_log(current.engine, run_id) as stored:
        if (before := params.number("before")) is not None:
            window = lines_before(stored, before, *size)
        else:
            # The panel knows the number, which saves counting at each poll and outlasts a cut.
            offset = params.number("offset") or 0
            window = lines_from(stored, offset, *size, params.number("number") if offset else 1)
        return _piece(stored, window, query, style=params.text("style"))


def download(run_id: int) -> Response:
    pages: list[bytes] = []
    write_raw_log(current.engine, find_run(current.engine, run_id), pages.append)
    return Response(
        pages, headers={"Content-Disposition": f"attachment; filename=run-{run_id}.log"}
    )


def _has_panel(run: Run) -> bool:
    return run.status not in NOT_STARTED or bool(run.output_size)


def _shown(stored: StoredLog) -> dict[str, Any]:
    query, context = search_query(), params.number("context", most=MOST_CONTEXT)
    place = _searched(stored, query) if query else _addressed(stored)
    if context is None and (query or place.at is not None):
        context = _CONTEXT
    window = _window(stored, place, context)
    can_widen = context is not None and context < MOST_CONTEXT and not _is_paging()
    return _piece(stored, window, query, _pick(stored, window, place)) | {
        "q": query.text if query else "",
        "case": bool(query and query.match_case),
        "at": params.number("at") if place.is_missing else place.at,
        "line": params.number("line") if place.is_missing else None,
        "words": place.words,
        "wider": min(5 * (context or _CONTEXT), MOST_CONTEXT) if can_widen else None,
    }


def _addressed(stored: StoredLog) -> _Place:
    number, at = params.number("line", least=1), params.number("at")
    if number is None and at is None:
        return _Place()
    try:
        return _Place(stored.find_line(number, at))
    except NoSuchLineError as error:
        return _Place(error.near, is_missing=True, words=str(error))


def _searched(stored: StoredLog, query: Query) -> _Place:
    """With no `go`, it leads to the line that the address names, or else to the first match."""
    go = params.choice("go", ("first", "next", "previous", "stay"), "")
    found = Search(stored, query)
    place = _Place() if go == "first" else _addressed(stored)
    before, through = (0, 0) if place.at is None else found.count_to(place.at)
    stays = go == "stay" or (not go and place.at is not None)
    if not found.total or (stays and before == through):
        return place._replace(words=f"{place.words} {found.in_words}.".lstrip())
    if go == "previous":
        number = before or found.total
    else:
        number = through if stays else through % found.total + 1
    words = f"{found.position_in_words(number)}."
    return _Place(found.address_of(number), is_match=True, words=words)


def _is_paging() -> bool:
    return params.number("before") is not None or params.number("offset") is not None


def _window(stored: StoredLog, place: _Place, context: int | None) -> Window:
    size = _WINDOW_LINES, _WINDOW_BYTES
    if (before := params.number("before")) is not None:
        return lines_before(stored, before, *size)
    if (offset := params.number("offset")) is not None:
        return lines_from(stored, offset, *size, stored.number_at(offset))
    if context is None:
        return last_lines(stored, *size)
    reach = min(max(context * _BYTES_FOR_A_LINE, _LEAST_CONTEXT_BYTES), _WINDOW_BYTES)
    if place.at is None:
        return last_lines(stored, 2 * context, reach)
    return lines_around(stored, place.at, context, reach)


def _pick(stored: StoredLog, window: Window, place: _Place) -> Pick | None:
    if place.at is None:
        return None
    if place.is_missing:
        cuts = (line for line in window.lines if line.at is None and place.at < stored.size)
        return next(map(Pick, cuts), None)
    if (line := window.line_at(place.at)) is None or line.at is None:
        return None
    before = b"".join(data for _, data in stored.rows(line.at, place.at))
    return Pick(line, column_after(before) if place.is_match else None)


def _piece(
    stored: StoredLog,
    window: Window,
    query: Query | None,
    pick: Pick | None = None,
    style: str = "",
) -> dict[str, Any]:
    html, style = lines_html(window.lines, style, query, pick)
    return {
        "html": html,
        "style": style,
        "redraws": window.redraws,
        "start": window.start,
        "next": window.stop,
        "number": window.next_number,
        "size": stored.size,
        "behind": not window.is_last,
        "live": stored.run.is_live,
        "status": stored.run.status,
        "cut": stored.cut_notice(searched=query is not None),
        "empty": "" if stored.size else _why_empty(stored.run),
    }


def _why_empty(run: Run) -> str:
    if run.is_live:
        return "Waiting for output…" if run.started_at else "It has not started yet."
    return "It printed nothing." if run.started_at else "It never started, so it has no output."
