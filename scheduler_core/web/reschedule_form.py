"""What has been typed into a task's form for rescheduling, and what saving it would do."""

from typing import NamedTuple

from scheduler_core.actions.reschedule import Rescheduling, preview
from scheduler_core.definition.task import Task
from scheduler_core.errors import InputError, RefusedError
from scheduler_core.web import params
from scheduler_core.web.context import current


class Draft(NamedTuple):
    expression: str
    # The stamp of the override that there was when the page was opened, or empty.
    seen: str
    preview: Rescheduling | None = None
    problem: str | None = None


def read_draft(task: Task) -> Draft | None:
    """None if this operator cannot reschedule this task."""
    if task.error or not current.is_admin:
        return None
    if not (expression := params.text("expression")):
        return Draft("", task.override.stamp if task.override else "")
    draft = Draft(expression, params.text("seen"))
    try:
        return draft._replace(preview=preview(current.engine, task.name, expression))
    except (InputError, RefusedError) as error:
        return draft._replace(problem=str(error))
