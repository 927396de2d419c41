"""The API's rescheduling: replacing a task's timetable, and going back to the code's."""

from scheduler_core.actions import reschedule
from scheduler_core.actions.switches import read_reason
from scheduler_core.status.as_json import JsonObject, iso, task_json
from scheduler_core.status.tasks import task_statuses
from scheduler_core.web import params
from scheduler_core.web.context import current
from scheduler_core.web.errors import RequestError


def change() -> JsonObject:
    engine, actor, name = current.engine, current.actor, params.required("name")
    reason, is_dry_run = params.optional("reason"), params.flag("dry_run")
    if params.flag("reset"):
        if params.text("expression") or reason or is_dry_run:
            raise RequestError(400, "'reset' takes no 'expression', 'reason' or 'dry_run'.")
        return _reset(name)
    expression = params.required("expression")
    if not is_dry_run:
        return _answer(reschedule.reschedule(engine, name, expression, actor, reason))
    answer = _answer(reschedule.preview(engine, name, expression))
    answer["override"] |= {"reason": read_reason(reason), "set_by": actor.name}
    return answer


def _reset(name: str) -> JsonObject:
    done = reschedule.reset(current.engine, name, current.actor)
    if current.engine.tasks.get(done.task.name):
        return _answer(done)
    # The task has left the code, and only its override was there.
    return {"name": name, "override": None, "slots": [], "dependents": [], "changed": True}


def _answer(done: reschedule.Rescheduling) -> JsonObject:
    (status,) = task_statuses(current.engine, [done.task])
    return task_json(status, current.zone) | {
        "slots": [iso(slot, current.zone) for slot in done.slots],
        "dependents": done.dependents,
        "changed": done.changed,
    }
