"""Retrying failed jobs, and taking old ones off their list."""

from contextlib import closing
from datetime import timedelta

from scheduler_core.actions.requests import RunOptions, make_request, valid_task
from scheduler_core.actions.run_now import (
    request_test_run,
    start_detached,
    turns_without_supervisor,
)
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.queues import open_broker
from scheduler_core.queues.overview import is_configured
from scheduler_core.runs.history import find_run, require_run
from scheduler_core.store import activity, jobs
from scheduler_core.store.models import FAILURES, Actor, Run
from scheduler_core.text import counted


def retry_job(engine: Engine, run_id: int, actor: Actor) -> Run:
    """Queue a failed job's task again, as a new run with its slot and its parameters.

    The result is skipped if the task is locked, and the failed job then stays on the list.
    """
    task = valid_task(engine.tasks, _failed_job(find_run(engine, run_id)).name)
    turns, options = turns_without_supervisor(engine), RunOptions(again=run_id, only_if_undone=True)
    request = make_request(engine, task, options, actor.name)
    with engine.store.write() as tx:
        failure = _failed_job(require_run(tx, run_id))
        run = request_test_run(turns, tx, task, request, actor, options, action="retry")
        if not run.is_live:
            return run
        jobs.dismiss_failed(tx, [failure])
    return start_detached(turns, run, replaces_job=failure.job_id)


def _failed_job(run: Run) -> Run:
    if run.status not in FAILURES or not run.is_job or run.is_dismissed:
        raise RefusedError(f"Run {run.id} is not on the list of failed jobs.")
    return run


def prune_failed(engine: Engine, age: timedelta, actor: Actor) -> int:
    """Take the jobs that failed at least this long ago off the list. Returns how many."""
    with engine.store.read() as tx:
        old = jobs.failed(tx, None, before=tx.now - age)
    if not old:
        return 0
    if is_configured(engine):
        with closing(open_broker(engine.settings.queue)) as broker:
            broker.forget([run.job_id for run in old if run.job_id])
    with engine.store.write() as tx:
        jobs.dismiss_failed(tx, old)
        activity.log(tx, actor, "prune-failed", detail=counted(len(old), "failed job"))
    return len(old)
