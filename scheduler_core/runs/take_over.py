"""Supervising a run that another process claimed."""

from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.reasons import Cause
from scheduler_core.runner.run_writer import SupervisedRun
from scheduler_core.store.models import Run


def refuse_invalid(supervised_runs: list[SupervisedRun]) -> list[SupervisedRun]:
    for supervised in supervised_runs:
        if supervised.task.error:
            supervised.stop = Cause.start_failed.outcome(error=supervised.task.error)
    return supervised_runs


def task_of(tasks: TaskSet, run: Run) -> Task:
    """The task of a run that another process claimed, with other definitions perhaps."""
    error = "a fresh start of the app does not define it; restart the app, or set SCHEDULE_APP"
    return tasks.get(run.name) or Task(run.name, "call", None, "", 0, error=error)
