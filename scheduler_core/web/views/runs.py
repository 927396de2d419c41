"""The runs of all tasks, one run, and its log."""

from typing import get_args

from werkzeug.wrappers import Response

from scheduler_core.queues.overview import waiting_reason
from scheduler_core.reasons import Status
from scheduler_core.runner.liveness import with_liveness
from scheduler_core.runs.history import list_runs, tasks_matching
from scheduler_core.status.dependencies import offers, offers_after
from scheduler_core.status.made_up import made_up_rows
from scheduler_core.status.tasks import read_snapshot
from scheduler_core.store.models import FAILURES, LIVE
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.held_rows import with_held_runs
from scheduler_core.web.links import url_for
from scheduler_core.web.responses import go_to, page
from scheduler_core.web.views.logs import run_and_panel

_PAGE_SIZE = 50
_STATUS_FILTERS: dict[str, tuple[str, ...]] = {
    "problems": (*FAILURES, "missed"),
    "live": LIVE,
    **{status: (status,) for status in get_args(Status)},
}


def index() -> Response:
    engine = current.engine
    name, status = params.text("task").strip(), params.choice("status", _STATUS_FILTERS, "")
    if renamed := engine.tasks.by_former_name.get(name):
        name = (engine.tasks.get(name) or renamed).name
    time_problem = params.time_problem("until")
    due_at, until = params.instant("before"), None if time_problem else params.period("until")
    matching = tasks_matching(engine, name) if name else {}
    # The whole name of a task means that task, as in the link from its page.
    is_whole = bool(matching.pop(name, None) or engine.tasks.get(name))
    found = list_runs(
        engine,
        _PAGE_SIZE + 1,
        name=name if is_whole else None,
        task_ids=set(matching.values()) if name and not is_whole else None,
        statuses=_STATUS_FILTERS.get(status, ()),
        until=until.last if until else None,
        before=(due_at, params.number("id") or params.LARGEST_ID) if due_at else None,
    )
    runs = with_held_runs(found[:_PAGE_SIZE])
    return page(
        "runs",
        runs=runs,
        made_up=made_up_rows(engine, runs),
        last=found[_PAGE_SIZE - 1] if len(found) > _PAGE_SIZE else None,
        time_problem=time_problem,
        is_first_page=due_at is None,
        wanted={"task": name, "status": status, "until": params.text("until")},
        statuses=get_args(Status),
        names=[task.name for task in engine.tasks],
        alike=sorted(matching) if is_whole else [],
    )


def show(run_id: int) -> Response:
    run, log = run_and_panel(run_id)
    if run.id != run_id:
        return go_to(url_for(".run", run_id=run.id), f"Entry {run_id} is now a part of this one.")
    snapshot = read_snapshot(current.engine)
    made_up = made_up_rows(current.engine, [run]).get(run.id)
    if made_up and made_up.slots == 1 == run.slot_count:
        offered = offers(current.engine, run.name, (run.last_slot, run.last_slot))
    else:
        offered = offers_after(current.engine, run.name, run)
    return page(
        "run",
        snapshot,
        run=with_liveness(run, snapshot.now),
        task=current.engine.tasks.get(run.name),
        waiting_reason=waiting_reason(current.engine, run),
        lock=snapshot.lock_of(run.id),
        made_up=made_up,
        offers=offered,
        log=log,
    )
