"""The runs of all tasks, one run, and its log."""

from typing import Any, get_args

from werkzeug.wrappers import Response

from scheduler_core.queues.overview import waiting_reason
from scheduler_core.runner.liveness import liveness
from scheduler_core.runner.log_text import LogPage, plain_text, read_page
from scheduler_core.runs.history import find_run
from scheduler_core.runs.output import window_before
from scheduler_core.store import history
from scheduler_core.store.history import Cursor
from scheduler_core.store.models import FAILURES, LIVE, Run, Status
from scheduler_core.web import ansi, params
from scheduler_core.web.context import current, htmx
from scheduler_core.web.responses import Overview, page

_PAGE_SIZE = 50
_WINDOW_BYTES = 128 * 1024
_STATUS_FILTERS: dict[str, tuple[str, ...]] = {
    "problems": (*FAILURES, "missed"),
    "live": LIVE,
    **{status: (status,) for status in get_args(Status)},
}


def index() -> Response:
    name, status = params.text("task"), params.choice("status", _STATUS_FILTERS, "")
    until = params.instant("until")
    before = Cursor(until, params.LARGEST_ID) if until else None
    if page_after := params.instant("before"):
        before = Cursor(page_after, params.number("id") or params.LARGEST_ID)
    with current.engine.store.read() as tx:
        overview = Overview.read(tx)
        found = history.page_of_runs(
            tx,
            _PAGE_SIZE + 1,
            name=name or None,
            statuses=_STATUS_FILTERS.get(status, ()),
            before=before,
        )
    return page(
        "runs",
        overview,
        runs=found[:_PAGE_SIZE],
        has_older=len(found) > _PAGE_SIZE,
        is_first_page=page_after is None,
        wanted={"task": name, "status": status, "until": params.text("until")},
        statuses=get_args(Status),
        names=[task.name for task in current.engine.tasks],
    )


def show(run_id: int) -> Response:
    run = find_run(current.engine, run_id)
    # A refresh leaves the log to the script that tails it.
    is_refresh = bool(htmx) and htmx.target == "page"
    with current.engine.store.read() as tx:
        overview = Overview.read(tx)
        tail = None if is_refresh else window_before(tx, run, run.output_size, _WINDOW_BYTES)
    held = overview.snapshot.locks.get(run.name, [])
    return page(
        "run",
        overview,
        run=run,
        task=current.engine.tasks.get(run.name),
        liveness=liveness(run, tx.now) if run.is_live else None,
        waiting_reason=waiting_reason(current.engine, run),
        lock=next((each for each in held if each.lock.run.id == run.id), None),
        log=_log_document(run, tail or LogPage("", 0, 0, not run.is_live)),
    )


def log(run_id: int) -> dict[str, Any]:
    """The output from `offset` on, or the window that ends at `before`."""
    run, before = find_run(current.engine, run_id), params.number("before")
    with current.engine.store.read() as tx:
        if before is None:
            piece = read_page(tx, run, params.number("offset") or 0, _WINDOW_BYTES)
        else:
            piece = window_before(tx, run, before, _WINDOW_BYTES)
    return _log_document(run, piece, params.text("style"))


def download(run_id: int) -> Response:
    text = plain_text(current.engine.store, find_run(current.engine, run_id))
    return Response(text, headers={"Content-Disposition": f"attachment; filename=run-{run_id}.log"})


def _log_document(run: Run, piece: LogPage, style: str = "") -> dict[str, Any]:
    html, style = ansi.to_html(piece.text.removeprefix("\r"), style)
    return {
        "html": html,
        "style": style,
        "redraws": piece.text.startswith("\r"),
        "start": piece.start,
        "next": piece.next_offset,
        "behind": bool(piece.text) and piece.next_offset < run.output_size,
        "ended": piece.is_last,
        "status": run.status,
    }
