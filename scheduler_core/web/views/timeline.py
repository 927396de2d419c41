"""The past and the next 24 hours, and the tasks of any one minute."""

from datetime import datetime
from itertools import islice

from werkzeug.wrappers import Response

from scheduler_core.clock import JUST, MINUTE, minute_of
from scheduler_core.runs.history import list_runs
from scheduler_core.status.due_tasks import DueTasks
from scheduler_core.status.made_up import made_up_rows
from scheduler_core.status.task_filter import all_tags, select_tasks
from scheduler_core.status.tasks import read_snapshot
from scheduler_core.status.timeline import Timeline
from scheduler_core.web import params
from scheduler_core.web.charts import TimeAxis
from scheduler_core.web.context import current
from scheduler_core.web.held_rows import with_held_runs
from scheduler_core.web.links import url_for
from scheduler_core.web.responses import go_to, page

_PAGE_SIZE = 40
_BUSIEST_MINUTES, _MOST_MINUTES = 10, 24 * 60
_NAMES_LISTED = 8


def show() -> Response:
    if near := params.instant("near"):
        minute = Timeline(current.engine, current.now).nearest(near, params.optional("name"))
        return go_to(url_for(".timeline", at=minute.astimezone(current.zone).isoformat()))
    time_problem = params.time_problem("at")
    at = None if time_problem else params.instant("at")
    return _minute(minute_of(at)) if at else _two_days(time_problem)


def _two_days(time_problem: str | None) -> Response:
    engine, wanted = current.engine, params.selection()
    timeline, snapshot = Timeline(engine, current.now), read_snapshot(engine)
    paged = params.Paged(select_tasks(snapshot, wanted), _PAGE_SIZE)
    load, busiest = timeline.load(), timeline.busiest_ahead()
    shown = busiest[: params.number("peaks", 1, _MOST_MINUTES) or _BUSIEST_MINUTES]
    return page(
        "timeline",
        snapshot,
        wanted=wanted,
        time_problem=time_problem,
        paged=paged,
        tags=all_tags(engine.tasks),
        bars_by_task=timeline.bars(paged.items, {run.id for run in snapshot.gone}),
        axis=TimeAxis(timeline, engine.settings.zone),
        timeline=timeline,
        load=load,
        peak=max((peak.size for peak in load), default=0),
        busiest=[(p, list(islice(timeline.starting(p.minute), _NAMES_LISTED))) for p in shown],
        more_peaks=min(len(shown) * 4, _MOST_MINUTES) if len(busiest) > len(shown) else None,
    )


def _minute(minute: datetime) -> Response:
    due = DueTasks(current.engine, minute)
    tasks = sorted(due.in_minute(minute), key=lambda each: (bool(each.skip), each.task.name))
    earlier, later = due.minutes_around(minute)
    rows = list_runs(current.engine, _PAGE_SIZE + 1, until=minute + MINUTE - JUST)
    recorded = [run for run in rows if run.due_at >= minute]
    shown = with_held_runs(recorded[:_PAGE_SIZE])
    return page(
        "minute",
        minute=minute,
        paged=params.Paged(tasks, _PAGE_SIZE),
        skipped=sum(bool(each.skip) for each in tasks),
        recorded=shown,
        made_up=made_up_rows(current.engine, shown),
        has_more=len(recorded) > _PAGE_SIZE,
        earlier=earlier,
        later=later,
    )
