"""Tickboard: Laravel's task scheduler for Flask, with an admin dashboard."""

from scheduler_core.errors import SchedulerError
from scheduler_core.extension import Scheduler
from scheduler_core.run_context import current_run
from scheduler_core.signals import (
    task_failed,
    task_finished,
    task_missed,
    task_skipped,
    task_starting,
)
from scheduler_core.store.host_alembic import include_object
from scheduler_core.store.models import Run
from scheduler_core.web import Operator

__all__ = [
    "Operator",
    "Run",
    "Scheduler",
    "SchedulerError",
    "current_run",
    "include_object",
    "task_failed",
    "task_finished",
    "task_missed",
    "task_skipped",
    "task_starting",
]
