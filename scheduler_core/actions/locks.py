"""Clearing overlap locks."""

from typing import NamedTuple

from scheduler_core.engine import Engine
from scheduler_core.runner.liveness import liveness
from scheduler_core.store import activity, locks
from scheduler_core.store.models import Actor, Lock


class ClearResult(NamedTuple):
    cleared: list[Lock]
    # The runs that hold these are known to be alive.
    kept: list[Lock]


def clear_locks(
    engine: Engine,
    actor: Actor,
    *,
    name: str | None = None,
    run_id: int | None = None,
    force: bool = False,
) -> ClearResult:
    """Free all locks, a task's, or only the one that `run_id` holds. Live ones need `force`."""
    result = ClearResult([], [])
    task = engine.tasks.get(" ".join(name.split())) if name else None
    with engine.store.write() as tx:
        for lock in locks.held(tx):
            if name not in (None, lock.run.name) and not (task and task.name == lock.run.name):
                continue
            if run_id not in (None, lock.run.id):
                continue
            is_alive = liveness(lock.run, tx.now) in ("alive", "waiting")
            if is_alive and not force:
                result.kept.append(lock)
                continue
            locks.free(tx, [lock.run])
            result.cleared.append(lock)
            detail = "forced, with its run alive" if is_alive else None
            activity.log(
                tx, actor, "clear-lock", task=lock.run.name, run_id=lock.run.id, detail=detail
            )
    if name is not None and not any(result):
        engine.tasks.find(name)
    return result
