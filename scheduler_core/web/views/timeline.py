"""The past and the next 24 hours."""

from werkzeug.wrappers import Response

from scheduler_core.status.task_filter import all_tags, select_tasks
from scheduler_core.status.tasks import read_snapshot
from scheduler_core.status.timeline import Timeline
from scheduler_core.web import params
from scheduler_core.web.charts import TimeAxis
from scheduler_core.web.context import current
from scheduler_core.web.responses import page

_PAGE_SIZE = 40
_BUSIEST_MINUTES = 3


def show() -> Response:
    engine, wanted = current.engine, params.selection()
    timeline = Timeline(current.now)
    snapshot = read_snapshot(engine)
    paged = params.Paged(select_tasks(snapshot, wanted), _PAGE_SIZE)
    load = timeline.load(engine.tasks)
    ahead = [peak for peak in load if peak.minute > current.now and peak.size > 1]
    busiest = sorted(ahead, key=lambda peak: -peak.size)[:_BUSIEST_MINUTES]
    return page(
        "timeline",
        snapshot,
        wanted=wanted,
        paged=paged,
        tags=all_tags(engine.tasks),
        bars_by_task=timeline.bars(engine, paged.items),
        axis=TimeAxis(timeline, engine.settings.zone),
        load=load,
        peak=max((peak.size for peak in load), default=0),
        busiest=[(peak, timeline.due_at(engine.tasks, peak.minute)) for peak in busiest],
    )
