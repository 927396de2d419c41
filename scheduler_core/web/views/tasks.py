"""The list of tasks."""

from collections.abc import Sequence
from typing import NamedTuple

from werkzeug.wrappers import Response

from scheduler_core.definition.task import Task
from scheduler_core.status.tasks import TaskStatus
from scheduler_core.store import history
from scheduler_core.store.database import Transaction
from scheduler_core.store.history import Mark
from scheduler_core.web import inputs
from scheduler_core.web.responses import Overview, page
from scheduler_core.web.visit import Visit

_PAGE_SIZE = 50
_STRIP_LENGTH = 20


class Row(NamedTuple):
    status: TaskStatus
    state: str
    marks: list[Mark]


def index(visit: Visit) -> Response:
    wanted = inputs.selection("problems")
    with visit.engine.store.read() as tx:
        overview = Overview.read(visit, tx)
        paged = inputs.Paged(overview.task_states.select(wanted), _PAGE_SIZE)
        rows = read_rows(tx, overview, paged.items)
    return page(visit, "tasks", overview, rows=rows, paged=paged, wanted=wanted)


def read_rows(tx: Transaction, overview: Overview, tasks: Sequence[Task]) -> list[Row]:
    marks = history.latest_marks(tx, [task.name for task in tasks], _STRIP_LENGTH)
    return [
        Row(status, overview.task_states.state(status), marks.get(status.task.name, []))
        for status in overview.snapshot.statuses(tx, tasks)
    ]
