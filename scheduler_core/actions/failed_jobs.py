"""Retrying failed jobs, and taking old ones off their list."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

from scheduler_core.actions.requests import RunOptions, make_request, valid_task
from scheduler_core.actions.run_now import (
    request_test_run,
    start_detached,
    turns_without_supervisor,
    wait_until_sent,
)
from scheduler_core.engine import Engine
from scheduler_core.errors import InputError, NotFoundError, RefusedError, SchedulerError
from scheduler_core.queues.overview import is_configured
from scheduler_core.queues.send import forget_jobs
from scheduler_core.runner.turns import Turns
from scheduler_core.runs.history import find_run, require_run
from scheduler_core.store import activity, jobs
from scheduler_core.store.models import FAILURES, Actor, Run
from scheduler_core.text import counted

# The most jobs that one process sends, which it must do within the time limit of a hook.
_LARGEST_BATCH = 100


class Retry(NamedTuple):
    failure: Run
    # The new run, or why there is none.
    result: Run | SchedulerError


def retry_job(engine: Engine, run_id: int, actor: Actor) -> Run:
    """Queue a failed job's task again, as a new run with its slot and its parameters.

    The result is skipped if the task is locked, and the failed job then stays on the list.
    """
    failure, turns = find_run(engine, run_id), turns_without_supervisor(engine)
    run = _request_retry(turns, failure, actor)
    if run.is_live:
        (run,) = start_detached(turns, [run], replaces_jobs=_job_ids([failure]))
    return run


def retry_jobs(engine: Engine, failures: Iterable[Run], actor: Actor) -> Iterator[Retry]:
    """The same for many, with one start of the app for a batch. Each is yielded once it is sent."""
    turns = turns_without_supervisor(engine)
    for batch in _batches(failures):
        results: dict[int, Run | SchedulerError] = {}
        live = {}
        for failure in batch:
            try:
                run = results[failure.id] = _request_retry(turns, failure, actor)
                if run.is_live:
                    live[failure.id] = run
            except (InputError, NotFoundError, RefusedError) as error:
                results[failure.id] = error
        if live:
            replaced = _job_ids(each for each in batch if each.id in live)
            started = start_detached(turns, [*live.values()], replaces_jobs=replaced)
            results |= zip(live, (wait_until_sent(engine, run) for run in started), strict=True)
        yield from (Retry(failure, results[failure.id]) for failure in batch)


def _batches(failures: Iterable[Run]) -> Iterator[list[Run]]:
    """In order, with a task once in each: its jobs, sent all at once, would hit `max_instances`."""
    batch: dict[str, Run] = {}
    for failure in failures:
        if failure.name in batch or len(batch) == _LARGEST_BATCH:
            yield [*batch.values()]
            batch = {}
        batch[failure.name] = failure
    yield [*batch.values()]


def _request_retry(turns: Turns, failure: Run, actor: Actor) -> Run:
    engine, options = turns.engine, RunOptions(again=failure.id, only_if_undone=True)
    task = valid_task(engine.tasks, _failed_job(failure).name)
    request = make_request(engine, task, options, actor.name)
    with engine.store.write() as tx:
        failure = _failed_job(require_run(tx, failure.id))
        run = request_test_run(turns, tx, task, request, actor, options, action="retry")
        if run.is_live:
            jobs.dismiss_failed(tx, [failure])
    return run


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
        forget_jobs(engine, _job_ids(old))
    with engine.store.write() as tx:
        jobs.dismiss_failed(tx, old)
        activity.log(tx, actor, "prune-failed", detail=counted(len(old), "failed job"))
    return len(old)


def _job_ids(failures: Iterable[Run]) -> list[str]:
    return [run.job_id for run in failures if run.job_id]
