"""Whether a slot runs or is skipped. The tick, the task list and `why` all ask here."""

from collections.abc import Iterable
from datetime import datetime

from scheduler_core.definition.task import Condition, Task
from scheduler_core.reasons import Cause, Skip
from scheduler_core.store.models import Switch


def decide(task: Task, environment: str, switches: Iterable[Switch], at: datetime) -> Skip | None:
    """None lets the task go on to its callable conditions, if any, and then to its lock."""
    if task.environments and environment not in task.environments:
        only = ", ".join(task.environments)
        return Cause.environment.skip(allowed=only, environment=environment)
    if switch := blocking_switch(task, switches, at):
        return Skip(switch.kind, describe_switch(switch))
    if task.error:
        return Cause.invalid.skip(error=task.error)
    for condition in task.conditions:
        if not callable(condition.test) and (skip := refusal(condition, condition.test)):
            return skip
    return None


def blocking_switch(task: Task, switches: Iterable[Switch], at: datetime) -> Switch | None:
    """The switch that keeps this task from running; its own comes before those on all tasks."""
    applying = [switch for switch in switches if _applies(switch, task) and switch.covers(at)]
    return min(applying, key=lambda switch: switch.task is None, default=None)


def _applies(switch: Switch, task: Task) -> bool:
    match switch.kind:
        case "disabled":
            return switch.task == task.name
        case "paused":
            return not task.even_when_paused
        case "maintenance":
            return not task.even_in_maintenance_mode
        case "interrupted":
            return is_sub_minute(task)


def describe_switch(switch: Switch) -> str:
    note = f": {switch.reason}" if switch.reason else ""
    return Cause[switch.kind].words(who=switch.set_by, note=note)


def invalid_message(task: Task) -> str:
    return f"{task.location}: {task.name} is invalid: {task.error}"


def refusal(condition: Condition, answer: object) -> Skip | None:
    if bool(answer) == (condition.word == "when"):
        return None
    return Cause.condition.skip(method=condition.word, answer=str(bool(answer)).lower())


def has_callable_conditions(task: Task) -> bool:
    return any(callable(condition.test) for condition in task.conditions)


def is_sub_minute(task: Task) -> bool:
    return task.timetable is not None and task.timetable.every_seconds is not None
