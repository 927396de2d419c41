"""The past and the next 24 hours."""

from werkzeug.wrappers import Response

from scheduler_core.status.timeline import Timeline
from scheduler_core.web import params
from scheduler_core.web.charts import TimeAxis
from scheduler_core.web.context import current
from scheduler_core.web.responses import Overview, page

_PAGE_SIZE = 40
_BUSIEST_MINUTES = 3


def show() -> Response:
    engine, wanted = current.engine, params.selection()
    timeline = Timeline(current.now)
    with engine.store.read() as tx:
        overview = Overview.read(tx)
        paged = params.Paged(overview.task_states.select(wanted), _PAGE_SIZE)
        lanes = timeline.lanes(tx, paged.items)
    load = timeline.load(engine.tasks)
    ahead = [peak for peak in load if peak.minute > current.now and peak.size > 1]
    busiest = sorted(ahead, key=lambda peak: -peak.size)[:_BUSIEST_MINUTES]
    return page(
        "timeline",
        overview,
        wanted=wanted,
        paged=paged,
        lanes=lanes,
        axis=TimeAxis(timeline, engine.settings.zone),
        load=load,
        peak=max((peak.size for peak in load), default=0),
        busiest=[(peak, timeline.due_at(engine.tasks, peak.minute)) for peak in busiest],
    )
