"""Asking a task's `when()` and `skip()` functions."""

from scheduler_core.definition.task import Condition, Task
from scheduler_core.engine import Engine
from scheduler_core.reasons import Cause, Skip
from scheduler_core.run_context import set_current_run
from scheduler_core.runner.call_in_child import ChildCalls
from scheduler_core.runner.environment import context_of
from scheduler_core.runner.execute import call
from scheduler_core.runner.steps import Steps
from scheduler_core.store.models import Run


def ask_conditions(child_calls: ChildCalls, run: Run) -> Steps[Skip | None]:
    """In a child, since they are the app's code. The run need not be stored yet."""
    reply = yield from child_calls.run(_ask, run)
    if reply.error:
        return Cause.condition_error.skip(error_type=reply.error_type, error=reply.error)
    return Skip(*reply.result) if reply.result else None


def first_refusal(task: Task) -> Skip | None:
    for condition in task.conditions:
        answer = call(condition.test) if callable(condition.test) else condition.test
        if skip := refusal(condition, answer):
            return skip
    return None


def refusal(condition: Condition, answer: object) -> Skip | None:
    if bool(answer) == (condition.method == "when"):
        return None
    return Cause.condition.skip(method=condition.method, answer=str(bool(answer)).lower())


def _ask(engine: Engine, run: Run) -> Skip | None:
    task = engine.tasks_with(run.name).find(run.name)
    set_current_run(context_of(task, run))
    return first_refusal(task)
