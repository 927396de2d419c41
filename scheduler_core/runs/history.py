"""Past runs and their output."""

from datetime import datetime

from scheduler_core.engine import Engine
from scheduler_core.errors import NotFoundError
from scheduler_core.store import runs
from scheduler_core.store.history import page_of_runs
from scheduler_core.store.models import Run


def history(engine: Engine, name: str | None, limit: int, *, started: bool = False) -> list[Run]:
    """Newest first. A task that has left the code still has its history."""
    with engine.store.read() as tx:
        found = page_of_runs(tx, limit, name=name, started=started)
    if name is not None and not found and (task := engine.tasks.find(name)).name != name:
        return history(engine, task.name, limit, started=started)
    return found


def find_run(engine: Engine, run_id: int) -> Run:
    with engine.store.read() as tx:
        run = runs.get(tx, run_id)
    if run is None:
        raise NotFoundError(f"There is no run {run_id}. Old runs are pruned.")
    return run


def run_of(engine: Engine, name: str, run_id: int | None) -> Run:
    """That run of the task, or else the latest one that started."""
    if run_id is None:
        latest = history(engine, name, 1, started=True)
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
        return runs.get(tx, run.id) or run._replace(status="lost"), tx.now
