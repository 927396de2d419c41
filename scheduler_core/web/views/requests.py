"""The Requests page, and asking for and cancelling one-off runs."""

from werkzeug.wrappers import Response

from scheduler_core.actions import one_offs
from scheduler_core.actions.requests import valid_task
from scheduler_core.errors import RefusedError
from scheduler_core.status.backfills import list_backfills
from scheduler_core.status.requests import MOST_COUNTED, count_waiting, waiting_runs
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.filters import when
from scheduler_core.web.links import url_for
from scheduler_core.web.parameter_fields import fields_of, read_fields
from scheduler_core.web.responses import done, go_to, page

_PAGE_SIZE = 50
_FEW_BACKFILLS, _MOST_BACKFILLS = 10, 1000


def index() -> Response:
    engine, name = current.engine, params.text("task").strip() or None
    due_at = params.instant("after")
    after = (due_at, params.number("id") or 0) if due_at else None
    waiting = waiting_runs(engine, _PAGE_SIZE + 1, name, after)
    listed = params.number("backfills", 1, _MOST_BACKFILLS) or _FEW_BACKFILLS
    backfills = list_backfills(engine, listed + 1, name)
    return page(
        "requests",
        name=name or "",
        names=[task.name for task in engine.tasks],
        waiting=waiting[:_PAGE_SIZE],
        last=waiting[_PAGE_SIZE - 1].one_off if len(waiting) > _PAGE_SIZE else None,
        is_first_page=after is None,
        count=count_waiting(engine, name),
        most_counted=MOST_COUNTED,
        backfills=backfills[:listed],
        more_backfills=min(listed * 4, _MOST_BACKFILLS) if len(backfills) > listed else None,
    )


def form() -> Response:
    task = current.engine.tasks.find(params.text("name"))
    return page("run_later", task=task, fields=fields_of(task))


def run_later() -> Response:
    task = valid_task(current.engine.tasks, params.text("name"))
    at, key, values = params.coming("at"), params.optional("key"), read_fields(task).values
    added = one_offs.run_later(current.engine, task.name, at, values, key, current.actor)
    due = when(added.due_at, inline=True) if added.due_at > current.now else "at the next tick"
    return go_to(url_for(".requests", task=task.name), f"A run of {task.name} is due {due}.")


def cancel(one_off_id: int) -> Response:
    found = one_offs.cancel_id(current.engine, one_off_id, current.actor)
    if not found:
        raise RefusedError("That run has started, or has been cancelled or replaced already.")
    return done(f"The run of {found.task} for {when(found.due_at, inline=True)} is cancelled.")
