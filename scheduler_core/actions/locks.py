"""Clearing overlap locks."""

from typing import Literal, NamedTuple

from scheduler_core.engine import Engine
from scheduler_core.runner.liveness import with_liveness
from scheduler_core.runs.finish import Finisher
from scheduler_core.runs.recovery import end_dead_runs
from scheduler_core.store import activity, locks
from scheduler_core.store.models import Actor, Lock, Run

Risk = Literal["dead", "silent", "alive"]

_DETAILS = {
    "dead": None,
    "silent": "its run was silent, and may have been alive",
    "alive": "forced, with its run alive",
    "waiting": "forced, with its run alive",
}


class ClearResult(NamedTuple):
    """The run of each lock has its liveness."""

    cleared: list[Lock]
    kept: list[Lock]


def clear_locks(
    engine: Engine,
    actor: Actor,
    *,
    name: str | None = None,
    run_id: int | None = None,
    despite: Risk = "silent",
) -> ClearResult:
    """Free all locks, a task's, or only the one that `run_id` holds.

    `despite` is the liveliest holder that loses its lock. A dead one is recorded as lost.
    """
    result, finisher = ClearResult([], []), Finisher(engine, calls_hooks=False)
    task = engine.tasks.get(" ".join(name.split())) if name else None
    with engine.store.write() as tx:
        for lock in locks.held(tx):
            if name not in (None, lock.run.name) and not (task and task.name == lock.run.name):
                continue
            if run_id not in (None, lock.run.id):
                continue
            run = with_liveness(lock.run, tx.now)
            if despite != "alive" and run.liveness not in (None, "dead", despite):
                result.kept.append(lock._replace(run=run))
                continue
            locks.free(tx, [run])
            end_dead_runs(finisher, tx, [lock.run])
            result.cleared.append(lock._replace(run=run))
            detail = _DETAILS[run.liveness or "dead"]
            activity.log(tx, actor, "clear-lock", task=run.name, run_id=run.id, detail=detail)
    if name is not None and not any(result):
        engine.tasks.find(name)
    return result


def second_copy_warning(run: Run) -> str | None:
    """For the holder of a lock that is cleared."""
    if run.liveness in (None, "dead"):
        return None
    state = "is silent, and may still be alive" if run.liveness == "silent" else "is alive"
    return (
        f"Run {run.id} on {run.host} {state}. Without its lock, a second copy of {run.name} "
        "can start beside it."
    )
