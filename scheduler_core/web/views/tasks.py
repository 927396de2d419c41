"""The list of tasks, and the page of one task."""

from collections.abc import Sequence
from itertools import islice

from werkzeug.wrappers import Response

from scheduler_core.diagnosis.why import Explanation, explain
from scheduler_core.queues.overview import obstacle
from scheduler_core.runs.history import is_absent, list_runs
from scheduler_core.runs.output import log_tail, output_file_tails
from scheduler_core.status.backfills import BackfillStatus, list_backfills
from scheduler_core.status.dependencies import Offer, offers
from scheduler_core.status.made_up import made_up_rows
from scheduler_core.status.requests import waiting_runs
from scheduler_core.status.task_filter import all_tags, names_by_filter, select_tasks
from scheduler_core.status.tasks import read_snapshot, task_statuses
from scheduler_core.store.models import FAILURES, Run
from scheduler_core.web import ansi, charts, params, task_details
from scheduler_core.web.context import current, htmx
from scheduler_core.web.dependency_graph import graph_of
from scheduler_core.web.held_rows import with_held_runs, with_held_tasks
from scheduler_core.web.links import url_for, url_with
from scheduler_core.web.reschedule_form import read_draft
from scheduler_core.web.responses import go_to, page

_PAGE_SIZE = 50
_STRIP_LENGTH = 20
_ROWS_LOOKED_AT = 60
_ROWS_LISTED = 12
_REQUESTS_LISTED = 5
_TAIL_BYTES = 4096


def index() -> Response:
    engine, wanted = current.engine, params.selection()
    snapshot = read_snapshot(engine)
    paged = params.Paged(select_tasks(snapshot, wanted), _PAGE_SIZE)
    return page(
        "tasks",
        snapshot,
        statuses=task_statuses(
            engine, with_held_tasks(paged.items), snapshot, recent=_STRIP_LENGTH
        ),
        names_by_filter=names_by_filter(snapshot),
        tags=all_tags(engine.tasks),
        gone={run.id: run.state for run in snapshot.gone},
        paged=paged,
        wanted=wanted,
    )


def show() -> Response:
    engine, name = current.engine, params.text("name")
    if name not in engine.tasks.by_former_name and is_absent(engine, name):
        return _absent(name)
    task = engine.tasks.find(name)
    # A refresh that led elsewhere would lose what is being typed.
    if name != task.name and name in task.renamed_from and not htmx:
        return go_to(url_with(name=task.name), f"{name} has been renamed to {task.name}.")
    snapshot = read_snapshot(engine)
    (status,) = task_statuses(engine, [task], snapshot)
    history = list_runs(engine, _ROWS_LOOKED_AT, name=task.name)
    latest = next((run for run in history if run.started_at), status.outcome)
    judged = [run for run in history if run.succeeded or run.status in FAILURES]
    listed = with_held_runs(history[:_ROWS_LISTED])
    backfills = list_backfills(engine, _REQUESTS_LISTED, task.name)
    waiting = waiting_runs(engine, _REQUESTS_LISTED + 1, task.name)
    return page(
        "task",
        snapshot,
        task=task,
        name=task.name,
        status=status,
        why=_why(task.name),
        asked_about=params.text("at"),
        queue_obstacle=obstacle(engine, task),
        location=task.short_location,
        target=task_details.target_of(task),
        settings=task_details.settings_of(task),
        slots=list(islice(task.slots_after(current.now), 5)),
        draft=read_draft(task),
        history=listed,
        made_up=made_up_rows(engine, listed),
        backfills=backfills,
        waiting=waiting[:_REQUESTS_LISTED],
        has_more_waiting=len(waiting) > _REQUESTS_LISTED,
        offers=_offers(task.name, history, backfills),
        graph=graph_of(snapshot, task),
        chart=charts.durations(history),
        successes=sum(run.succeeded for run in judged),
        judged=len(judged),
        latest=latest,
        output=ansi.to_html(log_tail(engine, latest, _TAIL_BYTES))[0] if latest else "",
        files=[(tail, ansi.to_html(tail.text)[0]) for tail in output_file_tails(task, _TAIL_BYTES)],
    )


def _absent(name: str) -> Response:
    engine, asked_about = current.engine, params.text("at")
    override = engine.adjustments.overrides.get(name) if engine.adjustments else None
    if asked_about or override or not engine.tasks.complete:
        why = _why(name)
        return page("absent_task", name=name, why=why, asked_about=asked_about, override=override)
    message = "This task is no longer defined. These are its past runs."
    return go_to(url_for(".runs", task=name), message)


def _offers(name: str, history: Sequence[Run], backfills: Sequence[BackfillStatus]) -> list[Offer]:
    """For the slots that were made up lately. A backfill counts as a whole, once it has ended."""
    by_id, periods = {each.backfill.id: each.backfill for each in backfills}, []
    for run in history:
        if run.succeeded and run.asked_slot:
            if not (backfill := by_id.get(run.request_id or 0)):
                periods.append((run.asked_slot, run.asked_slot))
            elif backfill.ended_at:
                periods.append((backfill.first_slot, backfill.last_slot))
    return (
        offers(current.engine, name, *[*dict.fromkeys(periods)][:_REQUESTS_LISTED])
        if periods
        else []
    )


def _why(name: str) -> Explanation | str:
    """Or what is wrong with the time that was typed, which should not cost the whole page."""
    return params.time_problem("at") or explain(current.engine, name, *params.period("at") or ())
