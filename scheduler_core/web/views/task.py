"""One task."""

from itertools import islice

from werkzeug.wrappers import Response

from scheduler_core.diagnosis.why import Explanation, explain
from scheduler_core.queues.overview import obstacle
from scheduler_core.runs.output import output_file_tails, window_before
from scheduler_core.status.tasks import slots_of
from scheduler_core.store.history import page_of_runs, task_ids
from scheduler_core.store.models import FAILURES
from scheduler_core.web import ansi, charts, inputs, wording
from scheduler_core.web.responses import Overview, go_to, page
from scheduler_core.web.views.tasks import read_rows
from scheduler_core.web.visit import Visit

_ROWS_LOOKED_AT = 60
_ROWS_LISTED = 12
_TAIL_BYTES = 4096


def show(visit: Visit) -> Response:
    engine, name = visit.engine, inputs.text("name")
    if engine.tasks.get(name) is None:
        with engine.store.read() as tx:
            if task_ids(tx, [name]):
                message = "This task is no longer defined. These are its past runs."
                return go_to(visit, visit.url("runs", task=name), message)
    task = engine.tasks.find(name)
    with engine.store.read() as tx:
        overview = Overview.read(visit, tx)
        (row,) = read_rows(tx, overview, [task])
        history = page_of_runs(tx, _ROWS_LOOKED_AT, name=task.name)
        latest = next((run for run in history if run.started_at), row.status.outcome)
        output = window_before(tx, latest, latest.output_size, _TAIL_BYTES) if latest else None
    judged = [run for run in history if run.succeeded or run.status in FAILURES]
    return page(
        visit,
        "task",
        overview,
        task=task,
        row=row,
        why=_why(visit, task.name),
        asked_about=inputs.text("at"),
        queue_obstacle=obstacle(engine, task),
        location=wording.location_of(task),
        target=wording.target_of(task),
        settings=wording.settings_of(task),
        slots=list(islice(slots_of(task, visit.now), 5)),
        history=history[:_ROWS_LISTED],
        chart=charts.durations(history),
        successes=sum(run.succeeded for run in judged),
        judged=len(judged),
        latest=latest,
        output=ansi.to_html(output.text)[0] if output else "",
        files=[(tail, ansi.to_html(tail.text)[0]) for tail in output_file_tails(task, _TAIL_BYTES)],
    )


def _why(visit: Visit, name: str) -> Explanation | str:
    """Or what is wrong with the time that was typed, which should not cost the whole page."""
    try:
        return explain(visit.engine, name, inputs.instant(visit, "at"))
    except inputs.BadInputError as error:
        return str(error)
