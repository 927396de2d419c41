"""Replacing a task's timetable without a deploy, and going back to the code's."""

from datetime import datetime
from itertools import islice
from typing import NamedTuple

from scheduler_core.actions.requests import valid_task
from scheduler_core.actions.switches import read_reason
from scheduler_core.clock import MINUTE, minute_number, minute_of
from scheduler_core.definition.adjustments import Adjustments, Override
from scheduler_core.definition.combine_timing import resolve
from scheduler_core.definition.describe import describe_in_code, describe_times
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.definition.timetables import read_expression
from scheduler_core.engine import Engine
from scheduler_core.errors import InputError, RefusedError
from scheduler_core.store import activity, adjustments, hosts, plan_periods
from scheduler_core.store.models import Actor
from scheduler_core.store.transaction import Transaction
from scheduler_core.timing.zones import find_zone

_LONGEST_EXPRESSION = 500
_SLOTS_SHOWN = 5
_EXAMPLES = 'Give a cron expression such as "30 4 * * *", or an interval such as "every 90m".'


class Rescheduling(NamedTuple):
    # As it is with the change.
    task: Task
    # Its next five.
    slots: list[datetime]
    # The tasks that take their slots from it, and so change with it.
    dependents: list[str]
    # Whether anything was stored.
    changed: bool = False


def preview(engine: Engine, name: str, expression: str) -> Rescheduling:
    """What `reschedule` would do. Nothing is stored."""
    tasks = engine.current_tasks()
    task = valid_task(tasks, name)
    override = _override(task, expression, None, "", engine.clock.now())
    return _compare(engine, task.name, tasks, _with_override(engine, override))


def reschedule(
    engine: Engine,
    name: str,
    expression: str,
    actor: Actor,
    reason: str | None = None,
    *,
    seen: str | None = None,
) -> Rescheduling:
    """`seen` is the stamp of the override that the operator saw, or empty if they saw none."""
    engine.load_tasks()
    with engine.store.write() as tx:
        before = engine.tasks
        task = valid_task(before, name)
        override = _override(task, expression, read_reason(reason), actor.name, tx.now)
        if (old := task.override) and old._replace(set_at=tx.now) == override:
            return _compare(engine, task.name, before, before)  # the same form, sent again
        _refuse_unless_seen(task, seen)
        _with_override(engine, override)
        adjustments.set_override(tx, override)
        detail = ": ".join(filter(None, [override.expression, override.reason]))
        detail += f" (replacing: {describe_times(task)})"
        activity.log(tx, actor, "reschedule", task=task.name, detail=detail)
        return _put_in_force(engine, tx, task.name, before)


def reset(engine: Engine, name: str, actor: Actor, *, seen: str | None = None) -> Rescheduling:
    """Go back to the code's timetable. The task may have left the code."""
    engine.load_tasks()
    with engine.store.write() as tx:
        before, stored = engine.tasks, adjustments.read(tx).overrides
        if name in stored and not before.get(name):
            task = Task(name, "call", None, "", 0)
        else:
            _refuse_unless_seen(task := before.find(name), seen)
        if not (old := stored.get(task.name)):
            return _compare(engine, task.name, before, before)
        adjustments.remove_override(tx, task.name)
        activity.log(tx, actor, "reset-schedule", task=task.name, detail=f"was {old.expression}")
        return _put_in_force(engine, tx, task.name, before)


def _override(task: Task, typed: str, reason: str | None, by: str, now: datetime) -> Override:
    if len(typed) > _LONGEST_EXPRESSION:
        raise InputError(f"An expression can be {_LONGEST_EXPRESSION} characters long at most.")
    # Pasted from the code, or typed with a shell's quotes.
    expression = " ".join(typed.strip().strip("\"'`“”‘’").split())
    if not expression:
        raise InputError(_EXAMPLES)
    try:
        resolve(((read_expression(expression),),), find_zone(task.timezone))
    except ValueError as error:
        problem = str(error).removeprefix(f"cron({expression!r}): ").removeprefix("cron(): ")
        is_near = len(expression.split()) > 3 or "every" in expression.lower()
        examples = "" if is_near else f" {_EXAMPLES}"
        raise InputError(f"That is no timetable: {problem}.{examples}") from None
    if required := [each.name for each in task.parameters if each.is_required]:
        raise RefusedError(f"A slot could not give {task.name} its parameter {required[0]}.")
    in_code = describe_in_code(task)
    return Override(task.name, expression, reason, by, now, in_code.digest, in_code.words)


def _with_override(engine: Engine, override: Override) -> TaskSet:
    """Raises if it would make a task invalid, such as a dependent whose hours it leaves."""
    stored, before = engine.adjustments or Adjustments(), engine.tasks
    overrides = {**stored.overrides, override.task: override}
    after = before.in_code.if_stored(stored._replace(overrides=overrides))
    for task in after.invalid:
        if not before.find(task.name).error:
            raise RefusedError(f"That would make {task.name} invalid: {task.error}.")
    return after


def _refuse_unless_seen(task: Task, seen: str | None) -> None:
    if (override := task.override) and seen not in (None, override.stamp):
        raise RefusedError(
            f"Nothing was changed, because {override.set_by} has rescheduled it since you looked, "
            f"to {override.expression}."
        )


def _put_in_force(engine: Engine, tx: Transaction, name: str, before: TaskSet) -> Rescheduling:
    """Now, and not with the next tick: until that, the old timetable's slots would be owed."""
    engine.take_up_adjustments(tx)
    minute, after = minute_of(tx.now), engine.tasks
    has_ticked = any(minute_number(minute) in host.recent_minutes for host in hosts.ticking(tx))
    for old, new in zip(before, after, strict=True):
        if old.timetable is not new.timetable:
            plan_periods.replace(tx, old, new, minute + MINUTE if has_ticked else minute)
    return _compare(engine, name, before, after)._replace(changed=True)


def _compare(engine: Engine, name: str, before: TaskSet, after: TaskSet) -> Rescheduling:
    task, pairs = after.get_or_invalid(name), zip(before, after, strict=True)
    return Rescheduling(
        task,
        list(islice(task.slots_after(engine.clock.now()), _SLOTS_SHOWN)),
        [new.name for old, new in pairs if old.timetable is not new.timetable and new is not task],
    )
