"""Whether a slot runs or is skipped: by environment, switch, or `when()` and `skip()` condition.

The tick, the task list and `why` all ask here. The lock is checked later, in runner/turns.py.
"""

from collections.abc import Iterable
from datetime import datetime

from scheduler_core.definition.task import Task
from scheduler_core.reasons import Cause, Skip
from scheduler_core.runner.conditions import refusal
from scheduler_core.store.models import Switch


def decide(task: Task, environment: str, switches: Iterable[Switch], at: datetime) -> Skip | None:
    """None lets the task go on to its callable conditions, if any, and then to its lock."""
    if skip := environment_skip(task, environment):
        return skip
    if switch := blocking_switch(task, switches, at):
        return switch.skip
    if task.error:
        return Cause.invalid.skip(error=task.error)
    for condition in task.conditions:
        if not callable(condition.test) and (skip := refusal(condition, condition.test)):
            return skip
    return None


def environment_skip(task: Task, environment: str) -> Skip | None:
    if task.environments and environment not in task.environments:
        only = ", ".join(task.environments)
        return Cause.environment.skip(allowed=only, environment=environment)
    return None


def blocking_switch(task: Task, switches: Iterable[Switch], at: datetime) -> Switch | None:
    """The switch that keeps this task from running; its own comes before those on all tasks."""
    applying = [switch for switch in switches if switch.applies_to(task) and switch.covers(at)]
    return min(applying, key=lambda switch: switch.task is None, default=None)
