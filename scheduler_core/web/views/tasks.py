"""The list of tasks, and the page of one task."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from werkzeug.wrappers import Response

from scheduler_core.definition.task import Task
from scheduler_core.diagnosis.why import Explanation, explain
from scheduler_core.queues.overview import obstacle
from scheduler_core.runs.output import output_file_tails, window_before
from scheduler_core.status.tasks import TaskStatus, slots_of
from scheduler_core.store.database import Transaction
from scheduler_core.store.history import Mark, latest_marks, page_of_runs, task_ids
from scheduler_core.store.models import FAILURES
from scheduler_core.web import ansi, charts, params, task_details
from scheduler_core.web.context import current
from scheduler_core.web.errors import RequestError
from scheduler_core.web.links import url_for
from scheduler_core.web.responses import Overview, go_to, page

_PAGE_SIZE = 50
_STRIP_LENGTH = 20
_ROWS_LOOKED_AT = 60
_ROWS_LISTED = 12
_TAIL_BYTES = 4096


class Row(NamedTuple):
    status: TaskStatus
    state: str
    marks: list[Mark]


def index() -> Response:
    wanted = params.selection()
    with current.engine.store.read() as tx:
        overview = Overview.read(tx)
        paged = params.Paged(overview.task_states.select(wanted), _PAGE_SIZE)
        rows = _read_rows(tx, overview, paged.items)
    return page("tasks", overview, rows=rows, paged=paged, wanted=wanted)


def show() -> Response:
    engine, name = current.engine, params.text("name")
    if engine.tasks.get(name) is None:
        with engine.store.read() as tx:
            if task_ids(tx, [name]):
                message = "This task is no longer defined. These are its past runs."
                return go_to(url_for(".runs", task=name), message)
    task = engine.tasks.find(name)
    with engine.store.read() as tx:
        overview = Overview.read(tx)
        (row,) = _read_rows(tx, overview, [task])
        history = page_of_runs(tx, _ROWS_LOOKED_AT, name=task.name)
        latest = next((run for run in history if run.started_at), row.status.outcome)
        output = window_before(tx, latest, latest.output_size, _TAIL_BYTES) if latest else None
    judged = [run for run in history if run.succeeded or run.status in FAILURES]
    return page(
        "task",
        overview,
        task=task,
        row=row,
        why=_why(task.name),
        asked_about=params.text("at"),
        queue_obstacle=obstacle(engine, task),
        location=task_details.location_of(task),
        target=task_details.target_of(task),
        settings=task_details.settings_of(task),
        slots=list(islice(slots_of(task, current.now), 5)),
        history=history[:_ROWS_LISTED],
        chart=charts.durations(history),
        successes=sum(run.succeeded for run in judged),
        judged=len(judged),
        latest=latest,
        output=ansi.to_html(output.text)[0] if output else "",
        files=[(tail, ansi.to_html(tail.text)[0]) for tail in output_file_tails(task, _TAIL_BYTES)],
    )


def _read_rows(tx: Transaction, overview: Overview, tasks: Sequence[Task]) -> list[Row]:
    marks = latest_marks(tx, [task.name for task in tasks], _STRIP_LENGTH)
    return [
        Row(status, overview.task_states.state(status), marks.get(status.task.name, []))
        for status in overview.snapshot.statuses(tx, tasks)
    ]


def _why(name: str) -> Explanation | str:
    """Or what is wrong with the time that was typed, which should not cost the whole page."""
    try:
        return explain(current.engine, name, params.instant("at"))
    except RequestError as error:
        return str(error)
