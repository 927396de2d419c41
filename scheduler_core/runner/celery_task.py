"""Running an app's Celery task or signature in this process, through Celery's own `apply`."""

import logging
import os
import signal
import sys
import threading
import time
from datetime import datetime
from functools import cache
from importlib import import_module
from typing import Any

from celery import Signature, signals, states
from celery.exceptions import SoftTimeLimitExceeded

from scheduler_core.definition.task import Task


def signature_of(task: Task) -> Any:
    """A copy, free to be changed."""
    return task.target.clone() if isinstance(task.target, Signature) else task.target.s()


def apply(task: Task, job_id: str | None) -> Any:
    """Returns its result, or raises what the task raised on its last try."""
    signature = signature_of(task)
    if not getattr(signature, "tasks", None):
        if signature.task not in signature.app.tasks:
            raise LookupError(f"the Celery task {signature.task} is not defined in this app")
        if job_id:
            signature.set(task_id=job_id)
    result = signature.apply(task.args, dict(task.kwargs))
    if getattr(result, "state", None) == states.REJECTED:
        raise RuntimeError(f"the task rejected its message: {result.result}")
    return result.get(disable_sync_subtasks=False)


@cache
def preload() -> None:
    """What each job would load for itself, and that is none of the app's code."""
    for module in ("log", "trace"):
        import_module(f"celery.app.{module}")
    # It looks through the entry points of every installed package.
    import_module("celery.app.backends").by_name("disabled")


def act_as_worker(task: Task, *, stores_result: bool) -> None:
    """Add what a worker does and `apply` does not. For a process that ends with the task."""
    app = task.target.app
    app.loader.import_default_modules()
    # When propagated, a retry would count as the failure.
    app.conf.task_eager_propagates = False
    app.log.setup(loglevel=logging.INFO, redirect_stdouts=False, colorize=False)
    # The run itself reports the outcome and the traceback.
    logging.getLogger("celery.app.trace").addFilter(lambda record: not hasattr(record, "data"))
    signals.worker_process_init.send(sender=None)
    limits = _TimeLimits(signature_of(task).options)

    def before_try(task: Any, **_: Any) -> None:
        if task.request.is_eager:
            limits.start(task)

    def before_retry(sender: Any, reason: Any, **_: Any) -> None:
        limits.cancel()
        print(f"[{sender.name}: {reason}]", file=sys.stderr)
        when = reason.when or 0
        if isinstance(when, datetime):
            when = (
                when - (sender.app.now() if when.tzinfo else _naive_now(sender))
            ).total_seconds()
        time.sleep(max(0, when))

    signals.task_prerun.connect(before_try, weak=False)
    signals.task_retry.connect(before_retry, weak=False)
    signals.task_postrun.connect(lambda **_: limits.cancel(), weak=False)
    if stores_result:
        for each in app.tasks.values():
            each.store_eager_result = True


def _naive_now(task: Any) -> datetime:
    now: datetime = task.app.now()
    return now.replace(tzinfo=None)


class _TimeLimits:
    """The `soft_time_limit` and `time_limit` of one try."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._timer: threading.Timer | None = None

    def start(self, task: Any) -> None:
        self.cancel()
        if soft := self._limit(task, "soft_time_limit"):
            signal.signal(signal.SIGALRM, _interrupt)
            signal.setitimer(signal.ITIMER_REAL, soft)
        if hard := self._limit(task, "time_limit"):
            self._timer = threading.Timer(hard, _abort, (hard,))
            self._timer.daemon = True
            self._timer.start()

    def cancel(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)
        if self._timer:
            self._timer.cancel()

    def _limit(self, task: Any, name: str) -> float:
        own = self._options.get(name) or getattr(task, name)
        return float(own or task.app.conf.get(f"task_{name}") or 0)


def _interrupt(*_: object) -> None:
    raise SoftTimeLimitExceeded


def _abort(seconds: float) -> None:
    print(f"The task's time_limit of {seconds:g} s is exceeded.", file=sys.stderr)
    os._exit(1)
