"""What an operator can do, from any face. Every action goes into the activity log."""

from datetime import timedelta
from typing import Literal, NamedTuple

from scheduler_core.clock import MINUTE, minute_of
from scheduler_core.engine.core import Engine
from scheduler_core.engine.recovery import end_run
from scheduler_core.errors import NotFoundError, RefusedError
from scheduler_core.running.liveness import liveness
from scheduler_core.running.recorder import Ending
from scheduler_core.store import activity, holds, jobs, locks, runs
from scheduler_core.store.database import Transaction
from scheduler_core.store.records import Actor, Hold, Lock, Run
from scheduler_core.timing.durations import format_duration

Switch = Literal["disabled", "paused", "maintenance"]
MAX_REASON_LENGTH = 500
_LONGEST_HOLD = timedelta(days=3650)
_VERBS = {
    "disabled": ("disable", "enable"),
    "paused": ("pause", "resume"),
    "maintenance": ("down", "up"),
}


def place_hold(
    engine: Engine,
    kind: Switch,
    actor: Actor,
    *,
    name: str | None = None,
    reason: str | None = None,
    duration: timedelta | None = None,
) -> Hold:
    """Disable the named task, pause all tasks, or begin maintenance mode."""
    task = engine.tasks.find(name or "").name if kind == "disabled" else None
    reason = " ".join((reason or "").split()) or None
    if reason and len(reason) > MAX_REASON_LENGTH:
        raise RefusedError(f"A reason can be {MAX_REASON_LENGTH} characters long at most.")
    if duration is not None and not timedelta(0) < duration <= _LONGEST_HOLD:
        raise RefusedError("The duration must be more than zero, and ten years at most.")
    with engine.store.write() as tx:
        hold = Hold(kind, task, reason, actor.name, tx.now, tx.now + duration if duration else None)
        holds.place(tx, hold)
        detail = [f"for {format_duration(duration)}" if duration else None, reason]
        activity.log(
            tx, actor, _VERBS[kind][0], task=task, detail=": ".join(filter(None, detail)) or None
        )
    return hold


def lift_hold(engine: Engine, kind: Switch, actor: Actor, *, name: str | None = None) -> bool:
    """False if there was none. A switch can be lifted after its task has left the code."""
    with engine.store.read() as tx:
        is_held = any(hold.task == name for hold in holds.active(tx))
    if kind == "disabled" and not is_held:
        name = engine.tasks.find(name or "").name
    with engine.store.write() as tx:
        if lifted := holds.lift(tx, kind, name):
            activity.log(tx, actor, _VERBS[kind][1], task=name)
    return lifted


def interrupt(engine: Engine, actor: Actor) -> list[Run]:
    """End the sub-minute loops that have begun. Returns the runs that are still live."""
    with engine.store.write() as tx:
        ends_at = minute_of(tx.now) + MINUTE
        holds.place(tx, Hold("interrupted", None, None, actor.name, tx.now, ends_at))
        activity.log(tx, actor, "interrupt")
        # A job that waits in a queue runs no code yet.
        return [run for run in runs.live(tx) if not jobs.is_untaken(run)]


def wait_for(engine: Engine, waited: list[Run], *, limit: timedelta | None = None) -> list[Run]:
    """Until none of these runs is alive, or the limit has passed. Returns them as they are then."""
    deadline = engine.clock.monotonic() + limit.total_seconds() if limit else None
    while True:
        with engine.store.read() as tx:
            waited = list(runs.by_id(tx, [run.id for run in waited]).values())
        alive = any(run.is_live and liveness(run, tx.now) == "alive" for run in waited)
        if not alive or (deadline and engine.clock.monotonic() >= deadline):
            return waited
        engine.clock.sleep(0.2)


def stop_task(engine: Engine, name: str, actor: Actor) -> list[Run]:
    """Ask for the end of every live run of a task, on whichever host."""
    with engine.store.write() as tx:
        stopping = [
            _ask_to_stop(engine, tx, run, actor) for run in runs.live(tx) if run.name == name
        ]
    if stopping:
        return stopping
    if (task := engine.tasks.find(name)).name != name:
        return stop_task(engine, task.name, actor)
    raise RefusedError(f"{name} is not running.")


def stop_run(engine: Engine, run_id: int, actor: Actor) -> Run:
    with engine.store.write() as tx:
        run = runs.get(tx, run_id)
        if run is None:
            raise NotFoundError(f"There is no run {run_id}.")
        if not run.is_live:
            raise RefusedError(f"Run {run_id} has ended already.")
        return _ask_to_stop(engine, tx, run, actor)


def _ask_to_stop(engine: Engine, tx: Transaction, run: Run, actor: Actor) -> Run:
    runs.change(tx, {run.id: {"stop_requested_by": actor.name}})
    activity.log(tx, actor, "stop", task=run.name, run_id=run.id)
    run = run._replace(stop_requested_by=actor.name)
    if jobs.is_untaken(run):
        # It has no supervisor to ask. The worker that gets its message drops it.
        return end_run(engine, tx, run, Ending.stopped_by(actor.name))
    return run


class Clearance(NamedTuple):
    cleared: list[Lock]
    # Their holders are known to be alive.
    kept: list[Lock]


def clear_locks(
    engine: Engine,
    actor: Actor,
    *,
    name: str | None = None,
    run_id: int | None = None,
    force: bool = False,
) -> Clearance:
    """Free all locks, a task's, or only the one that `run_id` holds. Live ones need `force`."""
    result = Clearance([], [])
    task = engine.tasks.get(" ".join(name.split())) if name else None
    with engine.store.write() as tx:
        for lock in locks.held(tx):
            if name not in (None, lock.run.name) and not (task and task.name == lock.run.name):
                continue
            if run_id not in (None, lock.run.id):
                continue
            is_alive = liveness(lock.run, tx.now) == "alive"
            if is_alive and not force:
                result.kept.append(lock)
                continue
            locks.clear(tx, lock)
            result.cleared.append(lock)
            detail = "forced, with its run alive" if is_alive else None
            activity.log(
                tx, actor, "clear-lock", task=lock.run.name, run_id=lock.run.id, detail=detail
            )
    if name is not None and not any(result):
        engine.tasks.find(name)
    return result
