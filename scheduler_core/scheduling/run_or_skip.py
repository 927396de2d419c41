"""Whether a slot runs or is skipped: by environment, switch, or `when()` and `skip()` condition.

The tick, the task list and `why` all ask here. The lock is checked later, in runner/turns.py.
"""

from collections.abc import Iterable
from datetime import datetime

from scheduler_core.definition.task import Condition, Task
from scheduler_core.engine import Engine
from scheduler_core.reasons import Cause, Skip
from scheduler_core.runner.call_in_child import ChildCalls
from scheduler_core.runner.execute import call
from scheduler_core.runner.steps import Steps
from scheduler_core.store.models import Switch


def decide(task: Task, environment: str, switches: Iterable[Switch], at: datetime) -> Skip | None:
    """None lets the task go on to its callable conditions, if any, and then to its lock."""
    if task.environments and environment not in task.environments:
        only = ", ".join(task.environments)
        return Cause.environment.skip(allowed=only, environment=environment)
    if switch := blocking_switch(task, switches, at):
        return switch.skip
    if task.error:
        return Cause.invalid.skip(error=task.error)
    for condition in task.conditions:
        if not callable(condition.test) and (skip := refusal(condition, condition.test)):
            return skip
    return None


def blocking_switch(task: Task, switches: Iterable[Switch], at: datetime) -> Switch | None:
    """The switch that keeps this task from running; its own comes before those on all tasks."""
    applying = [switch for switch in switches if switch.applies_to(task) and switch.covers(at)]
    return min(applying, key=lambda switch: switch.task is None, default=None)


def refusal(condition: Condition, answer: object) -> Skip | None:
    if bool(answer) == (condition.method == "when"):
        return None
    return Cause.condition.skip(method=condition.method, answer=str(bool(answer)).lower())


def ask_conditions(child_calls: ChildCalls, task: Task) -> Steps[Skip | None]:
    """In a child, since they are the app's code."""
    reply = yield from child_calls.run(_ask_by_name, task.name)
    if reply.error:
        return Cause.condition_error.skip(error_type=reply.error_type, error=reply.error)
    return Skip(*reply.result) if reply.result else None


def first_refusal(task: Task) -> Skip | None:
    for condition in task.conditions:
        if callable(condition.test) and (skip := refusal(condition, call(condition.test))):
            return skip
    return None


def _ask_by_name(engine: Engine, name: str) -> Skip | None:
    return first_refusal(engine.tasks_with(name).find(name))
