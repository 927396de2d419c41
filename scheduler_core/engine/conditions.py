"""Asking a task's `when` and `skip` callables, in a child."""

from scheduler_core.definition.task import Task
from scheduler_core.engine.decision import refusal
from scheduler_core.running.errands import Errands
from scheduler_core.running.perform import call
from scheduler_core.running.runtime import Runtime, Steps
from scheduler_core.store.records import Skip


def ask_conditions(errands: Errands, task: Task) -> Steps[Skip | None]:
    reply = yield from errands.run(_ask_by_name, task.name)
    if reply.error:
        return Skip("condition_error", f"its condition failed: {reply.error}")
    return Skip(*reply.result) if reply.result else None


def first_refusal(task: Task) -> Skip | None:
    for condition in task.conditions:
        if callable(condition.test) and (skip := refusal(condition, call(condition.test))):
            return skip
    return None


def _ask_by_name(runtime: Runtime, name: str) -> Skip | None:
    return first_refusal(runtime.tasks.find(name))
