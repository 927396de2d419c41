"""Running a task now, for a slot or with parameters, and the form that asks for those."""

from werkzeug.wrappers import Response

from scheduler_core.actions import run_now
from scheduler_core.actions.requests import earlier_run, valid_task
from scheduler_core.definition.task import Task
from scheduler_core.store.models import Run
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.parameter_fields import fields_of, read_fields
from scheduler_core.web.responses import page
from scheduler_core.web.views.actions import show_started


def form() -> Response:
    task = current.engine.tasks.find(params.text("name"))
    earlier = _earlier_run(task)
    return page(
        "run_form",
        task=task,
        earlier=earlier,
        slot=params.text("slot"),
        fields=fields_of(task, earlier),
        obsolete=_obsolete(task, earlier),
    )


def start() -> Response:
    task = valid_task(current.engine.tasks, params.text("name"))
    earlier = _earlier_run(task)
    values, resets = read_fields(task, earlier)
    # Only the form has said that these are left out.
    resets += _obsolete(task, earlier) if params.flag("without_obsolete") else []
    options = params.run_options(values)._replace(
        resets=resets, only_if_undone=params.flag("undone")
    )
    return show_started(run_now.run_detached(current.engine, task.name, current.actor, options))


def _earlier_run(task: Task) -> Run | None:
    run_id = params.number("again", least=1)
    return earlier_run(current.engine, task, run_id) if run_id else None


def _obsolete(task: Task, earlier: Run | None) -> list[str]:
    """The parameters of the earlier run that the task no longer takes."""
    known = {each.name for each in task.parameters}
    return [name for name in (earlier and earlier.params) or () if name not in known]
