"""The past and the next 24 hours."""

from werkzeug.wrappers import Response

from scheduler_core.status.timeline import Timeline
from scheduler_core.web import inputs
from scheduler_core.web.charts import TimeAxis
from scheduler_core.web.responses import Overview, page
from scheduler_core.web.visit import Visit

_PAGE_SIZE = 40
_PILE_UPS_NAMED = 3


def show(visit: Visit) -> Response:
    engine, wanted = visit.engine, inputs.selection("problems")
    timeline = Timeline(visit.now)
    with engine.store.read() as tx:
        overview = Overview.read(visit, tx)
        paged = inputs.Paged(overview.task_states.select(wanted), _PAGE_SIZE)
        lanes = timeline.lanes(tx, paged.items)
    load = timeline.load(engine.tasks)
    ahead = [peak for peak in load if peak.minute > visit.now and peak.size > 1]
    busiest = sorted(ahead, key=lambda peak: -peak.size)[:_PILE_UPS_NAMED]
    return page(
        visit,
        "timeline",
        overview,
        wanted=wanted,
        paged=paged,
        lanes=lanes,
        axis=TimeAxis(timeline, engine.settings.zone),
        load=load,
        peak=max((peak.size for peak in load), default=0),
        pile_ups=[(peak, timeline.due_at(engine.tasks, peak.minute)) for peak in busiest],
    )
