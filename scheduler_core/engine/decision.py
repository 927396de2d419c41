"""Run, or skip with a reason. Pure: the tick, settling and diagnosis all ask here."""

from collections.abc import Iterable
from datetime import datetime

from scheduler_core.definition.task import Condition, Task
from scheduler_core.store.records import Hold, Skip

_HOLD_WORDS = {
    "disabled": "disabled",
    "paused": "paused",
    "maintenance": "maintenance mode, set",
    "interrupted": "interrupted",
}


def decide(task: Task, environment: str, holds: Iterable[Hold], at: datetime) -> Skip | None:
    """None lets the task go on to its callable conditions, if any, and then to its lock."""
    if task.environments and environment not in task.environments:
        only = ", ".join(task.environments)
        return Skip("environment", f"runs only in {only}, and this is {environment}")
    if hold := hold_on(task, holds, at):
        return Skip(hold.kind, describe_hold(hold))
    if task.error:
        return Skip("invalid", f"invalid: {task.error}")
    for condition in task.conditions:
        if not callable(condition.test) and (skip := refusal(condition, condition.test)):
            return skip
    return None


def hold_on(task: Task, holds: Iterable[Hold], at: datetime) -> Hold | None:
    """The hold that keeps this task from running; its own comes before those on all tasks."""
    applying = [hold for hold in holds if _applies(hold, task) and hold.covers(at)]
    return min(applying, key=lambda hold: hold.task is None, default=None)


def _applies(hold: Hold, task: Task) -> bool:
    match hold.kind:
        case "disabled":
            return hold.task == task.name
        case "paused":
            return not task.even_when_paused
        case "maintenance":
            return not task.even_in_maintenance_mode
        case "interrupted":
            return is_sub_minute(task)


def describe_hold(hold: Hold) -> str:
    because = f": {hold.reason}" if hold.reason else ""
    return f"{_HOLD_WORDS[hold.kind]} by {hold.set_by}{because}"


def complaint(task: Task) -> str:
    return f"{task.location}: {task.name} is invalid: {task.error}"


def refusal(condition: Condition, answer: object) -> Skip | None:
    if bool(answer) == (condition.word == "when"):
        return None
    return Skip("condition", f"its {condition.word}() condition was {str(bool(answer)).lower()}")


def has_callable_conditions(task: Task) -> bool:
    return any(callable(condition.test) for condition in task.conditions)


def is_sub_minute(task: Task) -> bool:
    return task.timetable is not None and task.timetable.every_seconds is not None
