"""A run's log: the panel on its page, the pieces that the panel fetches, and the download."""

from typing import Any

from werkzeug.wrappers import Response

from scheduler_core.runner.log_text import LogPage
from scheduler_core.runs.history import find_run
from scheduler_core.runs.output import log_before, log_from, whole_log
from scheduler_core.store.models import Run
from scheduler_core.web import ansi, params
from scheduler_core.web.context import current, htmx

_WINDOW_BYTES = 128 * 1024


def run_and_panel(run_id: int) -> tuple[Run, dict[str, Any]]:
    """The run, and what parts/log.html shows of its log."""
    # A refresh leaves the log to the script that tails it.
    if htmx and htmx.target == "page":
        run = find_run(current.engine, run_id)
        tail = LogPage("", 0, 0, not run.is_live)
    else:
        run, tail = log_before(current.engine, run_id, None, _WINDOW_BYTES)
    return run, _log_json(run, tail)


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
