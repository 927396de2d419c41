"""The past and the next 24 hours."""

from werkzeug.wrappers import Response

from scheduler_core.engine.timeline import Timeline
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
        paged = inputs.Paged(overview.standings.select(wanted), _PAGE_SIZE)
        lanes = timeline.lanes(tx, paged.items)
    load = timeline.load(engine.tasks)
    ahead = [crowd for crowd in load if crowd.minute > visit.now and crowd.size > 1]
    busiest = sorted(ahead, key=lambda crowd: -crowd.size)[:_PILE_UPS_NAMED]
    return page(
        visit,
        "timeline",
        overview,
        wanted=wanted,
        paged=paged,
        lanes=lanes,
        axis=TimeAxis(timeline, engine.settings.zone),
        load=load,
        peak=max((crowd.size for crowd in load), default=0),
        pile_ups=[(crowd, timeline.due_at(engine.tasks, crowd.minute)) for crowd in busiest],
    )
