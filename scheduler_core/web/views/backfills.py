"""Previewing, starting, watching and cancelling a backfill."""

from collections import Counter

from werkzeug.wrappers import Response

from scheduler_core.actions import backfill
from scheduler_core.actions.requests import valid_task
from scheduler_core.errors import InputError, RefusedError
from scheduler_core.status.backfills import FAILED, backfill_slots, find_backfill
from scheduler_core.status.dependencies import offers
from scheduler_core.status.made_up import made_up_rows
from scheduler_core.store.models import SLOT_STATES
from scheduler_core.text import counted
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.errors import RequestError
from scheduler_core.web.links import url_for
from scheduler_core.web.parameter_fields import fields_of, read_fields
from scheduler_core.web.responses import done, go_to, page

_PAGE_SIZE = 50


def preview() -> Response:
    task = current.engine.tasks.find(params.text("name"))
    found, problem = None, None
    try:
        if params.text("from"):
            found = backfill.preview_backfill(current.engine, _range(task.name))
    except (InputError, RefusedError, RequestError) as error:
        problem = str(error)
    slots = found.slots if found else []
    return page(
        "backfill_preview",
        task=task,
        wanted={"from": params.text("from"), "to": params.text("to"), "all": params.flag("all")},
        time_problem=problem,
        preview=found,
        paged=params.Paged(slots, _PAGE_SIZE),
        states=Counter(each.state for each in slots).most_common(),
        slot_states=SLOT_STATES,
        fields=fields_of(task),
    )


def start() -> Response:
    task = valid_task(current.engine.tasks, params.text("name"))
    wanted = _range(task.name)._replace(params=read_fields(task).values)
    found = backfill.start_backfill(current.engine, wanted, current.actor)
    if not found.backfill:
        left_out = f": {found.left_out_words}" if found.left_out else ""
        raise RefusedError(f"No slot in that range needs a run{left_out}.")
    return go_to(url_for(".backfill", backfill_id=found.backfill.id))


def show(backfill_id: int) -> Response:
    engine = current.engine
    status = find_backfill(engine, backfill_id)
    asked = status.backfill
    failed = backfill_slots(engine, asked, FAILED, _PAGE_SIZE) if status.failed else []
    is_of_use = asked.ended_at and status.counts.get("succeeded", 0) + status.failed
    return page(
        "backfill",
        status=status,
        backfill=asked,
        task=engine.tasks.get(asked.task),
        failed=failed,
        made_up=made_up_rows(engine, (each.run for each in failed if each.run)),
        offers=offers(engine, asked.task, (asked.first_slot, asked.last_slot)) if is_of_use else [],
    )


def cancel(backfill_id: int) -> Response:
    count = backfill.cancel_backfill(current.engine, backfill_id, current.actor)
    return done(f"Backfill {backfill_id} is cancelled, with {counted(count, 'slot')} to go.")


def _range(name: str) -> backfill.Range:
    first, end = params.required_period("from").first, params.period("to")
    return backfill.Range(name, first, end.last if end else current.now, params.flag("all"))
