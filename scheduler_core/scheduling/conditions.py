"""Asking a task's `when` and `skip` callables, in a child."""

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.reasons import Cause, Skip
from scheduler_core.runner.call_in_child import ChildCalls
from scheduler_core.runner.execute import call
from scheduler_core.runner.steps import Steps
from scheduler_core.scheduling.run_or_skip import refusal


def ask_conditions(child_calls: ChildCalls, task: Task) -> Steps[Skip | None]:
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
    return first_refusal(engine.tasks.find(name))
