"""Past runs: listing them in pages and with filters, and finding one."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Any

from scheduler_core.engine import Engine
from scheduler_core.errors import NotFoundError
from scheduler_core.runner.liveness import with_liveness
from scheduler_core.store import history, joined_runs, plans, runs
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import has_words
from scheduler_core.time_limits import CLOCK_TOLERANCE


def list_runs(engine: Engine, limit: int, **filters: Any) -> list[Run]:
    """Newest first. `history.page_of_runs` has the filters and the order."""
    with engine.store.read() as tx:
        found = history.page_of_runs(tx, limit, **filters)
    return [with_liveness(run, tx.now) for run in found]


def tasks_matching(engine: Engine, typed: str) -> dict[str, int]:
    """The ids, by name, of the stored tasks whose names have all these words, in any case."""
    with engine.store.read() as tx:
        stored = plans.stored_task_ids(tx)
    return {name: task_id for name, task_id in stored.items() if has_words(name, typed)}


def is_absent(engine: Engine, name: str) -> bool:
    """Whether a task is stored, and this code does not define it."""
    if engine.tasks.get(name):
        return False
    with engine.store.read() as tx:
        return name in plans.stored_task_ids(tx, [name])


def stored_name(engine: Engine, typed: str) -> str:
    """The name under which a task has its history. Raises if there is no such task."""
    # The history is asked first, so that reading it runs none of the app's `define` functions.
    return typed if list_runs(engine, 1, name=typed) else engine.tasks.find(typed).name


def find_run(engine: Engine, run_id: int) -> Run:
    with engine.store.read() as tx:
        return with_liveness(shown_run(tx, run_id), tx.now)


def find_runs(engine: Engine, run_ids: Iterable[int]) -> list[Run]:
    with engine.store.read() as tx:
        return [with_liveness(run, tx.now) for run in runs.by_id(tx, run_ids).values()]


def shown_run(tx: Transaction, run_id: int) -> Run:
    """For a reader: that row, or the one with which it has been joined."""
    return joined_runs.follow(tx, run_id) or require_run(tx, run_id)


def require_run(tx: Transaction, run_id: int) -> Run:
    run = runs.get(tx, run_id)
    if run is None:
        raise NotFoundError(
            f"There is no run {run_id}. Old runs are pruned, and skips are joined into one row."
        )
    return run


def run_of(engine: Engine, name: str, run_id: int | None) -> Run:
    """That run of the task, or else the latest one that started."""
    if run_id is None:
        find = partial(list_runs, engine, 1, name=stored_name(engine, name), started=True)
        # A run that a wrong clock started lies in the future, and is not the latest.
        latest = find(until=engine.clock.now() + CLOCK_TOLERANCE) or find()
        if not latest:
            raise NotFoundError(f"{name} has not run yet.")
        return latest[0]
    run = find_run(engine, run_id)
    if run.name != name and run.name != engine.tasks.find(name).name:
        raise NotFoundError(f"Run {run_id} is one of {run.name}, not of {name}.")
    return run


def reread(engine: Engine, run: Run) -> tuple[Run, datetime]:
    """The run as it is stored now, and the database's time. It is lost if its row is gone."""
    with engine.store.read() as tx:
        gone = run._replace(status="lost", waits_for=None)
        return runs.current(tx, [run]).get(run.id, gone), tx.now
