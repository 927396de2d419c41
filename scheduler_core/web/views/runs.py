"""The runs of all tasks, one run, and its log."""

from typing import get_args

from werkzeug.wrappers import Response

from scheduler_core.queues.overview import waiting_reason
from scheduler_core.reasons import Status
from scheduler_core.runner.liveness import liveness
from scheduler_core.runs.history import list_runs
from scheduler_core.status.tasks import read_snapshot
from scheduler_core.store.models import FAILURES, LIVE
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.responses import page
from scheduler_core.web.views.logs import run_and_panel

_PAGE_SIZE = 50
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
    run, log = run_and_panel(run_id)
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
        log=log,
    )
