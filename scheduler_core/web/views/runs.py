"""The runs of all tasks, one run, and its log."""

from typing import Any, get_args

from werkzeug.wrappers import Response

from scheduler_core.queues.overview import waiting_reason
from scheduler_core.reasons import Status
from scheduler_core.runner.liveness import liveness
from scheduler_core.runner.log_text import LogPage
from scheduler_core.runs.history import find_run, list_runs
from scheduler_core.runs.output import log_before, log_from, whole_log
from scheduler_core.status.tasks import read_snapshot
from scheduler_core.store.models import FAILURES, LIVE, Run
from scheduler_core.web import ansi, params
from scheduler_core.web.context import current, htmx
from scheduler_core.web.responses import page

_PAGE_SIZE = 50
_WINDOW_BYTES = 128 * 1024
_STATUS_FILTERS: dict[str, tuple[str, ...]] = {
    "problems": (*FAILURES, "missed"),
    "live": LIVE,
    **{status: (status,) for status in get_args(Status)},
}


def index() -> Response:
    name, status = params.text("task"), params.choice("status", _STATUS_FILTERS, "")
    due_at = params.instant("before")
    found = list_runs(
        current.engine,
        _PAGE_SIZE + 1,
        name=name or None,
        statuses=_STATUS_FILTERS.get(status, ()),
        until=params.instant("until"),
        before=(due_at, params.number("id") or params.LARGEST_ID) if due_at else None,
    )
    return page(
        "runs",
        runs=found[:_PAGE_SIZE],
        has_older=len(found) > _PAGE_SIZE,
        is_first_page=due_at is None,
        wanted={"task": name, "status": status, "until": params.text("until")},
        statuses=get_args(Status),
        names=[task.name for task in current.engine.tasks],
    )


def show(run_id: int) -> Response:
    # A refresh leaves the log to the script that tails it.
    if htmx and htmx.target == "page":
        run = find_run(current.engine, run_id)
        tail = LogPage("", 0, 0, not run.is_live)
    else:
        run, tail = log_before(current.engine, run_id, None, _WINDOW_BYTES)
    snapshot = read_snapshot(current.engine)
    held = snapshot.locks.get(run.name, [])
    return page(
        "run",
        snapshot,
        run=run,
        task=current.engine.tasks.get(run.name),
        liveness=liveness(run, snapshot.now) if run.is_live else None,
        waiting_reason=waiting_reason(current.engine, run),
        lock=next((each for each in held if each.lock.run.id == run.id), None),
        log=_log_json(run, tail),
    )


def log(run_id: int) -> dict[str, Any]:
    """The output from `offset` on, or the window that ends at `before`."""
    if (before := params.number("before")) is None:
        run, piece = log_from(current.engine, run_id, params.number("offset") or 0, _WINDOW_BYTES)
    else:
        run, piece = log_before(current.engine, run_id, before, _WINDOW_BYTES)
    return _log_json(run, piece, params.text("style"))


def download(run_id: int) -> Response:
    text = whole_log(current.engine, run_id)
    return Response(text, headers={"Content-Disposition": f"attachment; filename=run-{run_id}.log"})


def _log_json(run: Run, piece: LogPage, style: str = "") -> dict[str, Any]:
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
