"""Stopping runs, and waiting for them to end."""

from datetime import timedelta

from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError
from scheduler_core.reasons import Cause
from scheduler_core.runner.liveness import is_supervised, with_liveness
from scheduler_core.runs.finish import Finisher
from scheduler_core.runs.history import require_run
from scheduler_core.runs.recovery import end_dead_runs
from scheduler_core.store import activity, runs
from scheduler_core.store.models import Actor, Run
from scheduler_core.store.transaction import Transaction


def wait_for(engine: Engine, waited: list[Run], *, limit: timedelta | None = None) -> list[Run]:
    """Until none of these runs is alive, or the limit has passed. Returns them as they are then."""
    began = engine.clock.monotonic()
    while True:
        with engine.store.read() as tx:
            waited = list(runs.current(tx, waited).values())
        alive = any(is_supervised(run, tx.now) for run in waited)
        seconds = engine.clock.monotonic() - began
        if not alive or (limit and seconds >= limit.total_seconds()):
            return waited
        # A stop takes under a second, and a run that is waited for may take hours.
        engine.clock.sleep(0.03 if seconds < 1 else 0.2)


def wait_until_stopped(engine: Engine, stopping: list[Run]) -> list[Run]:
    """Wait for as long as a stop can take. Returns the runs as they are then."""
    return wait_for(engine, stopping, limit=engine.settings.stop_grace + timedelta(seconds=3))


def stop_task(engine: Engine, name: str, actor: Actor) -> list[Run]:
    """Ask for the end of every live run of a task, on whichever host."""
    finisher = Finisher(engine, calls_hooks=False)
    with engine.store.write() as tx:
        live = [run for run in runs.live(tx) if run.name == name]
        stopping = [_ask_to_stop(finisher, tx, run, actor) for run in live]
    if stopping:
        return stopping
    if (task := engine.tasks.find(name)).name != name:
        return stop_task(engine, task.name, actor)
    raise RefusedError(f"{name} is not running.")


def stop_run(engine: Engine, run_id: int, actor: Actor) -> Run:
    finisher = Finisher(engine, calls_hooks=False)
    with engine.store.write() as tx:
        run = require_run(tx, run_id)
        if not run.is_live:
            raise RefusedError(f"Run {run_id} has ended already.")
        return _ask_to_stop(finisher, tx, run, actor)


def _ask_to_stop(finisher: Finisher, tx: Transaction, run: Run, actor: Actor) -> Run:
    if lost := end_dead_runs(finisher, tx, [run]):
        activity.log(tx, actor, "stop", task=run.name, run_id=run.id)
        return lost[0]
    if run.stop_requested_by != actor.name:
        runs.change(tx, {run.id: {"stop_requested_by": actor.name}})
        activity.log(tx, actor, "stop", task=run.name, run_id=run.id)
        run = run._replace(stop_requested_by=actor.name)
    if run.is_untaken_job or (run.waits_for and not is_supervised(run, tx.now)):
        # It has no supervisor to ask. A worker that gets its message drops it.
        return finisher.end(tx, run, Cause.stop_request.outcome(who=actor.name))
    return with_liveness(run, tx.now)
