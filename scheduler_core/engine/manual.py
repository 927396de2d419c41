"""Test-runs: they ignore the schedule, conditions and switches, and respect the overlap lock."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import timedelta

from scheduler_core.definition.task import Task
from scheduler_core.engine.core import Engine
from scheduler_core.engine.decision import complaint
from scheduler_core.engine.dispatch import claimant
from scheduler_core.engine.handover import hand_over
from scheduler_core.engine.recovery import end_run
from scheduler_core.errors import RefusedError, StoreError
from scheduler_core.running.launcher import Child, start_interpreter
from scheduler_core.running.liveness import liveness
from scheduler_core.running.logs import stored_pages
from scheduler_core.running.recorder import Ending, Watch
from scheduler_core.running.runtime import Reporter, Steps
from scheduler_core.running.spool import Spool, remove_spool
from scheduler_core.running.supervisor import Supervisor
from scheduler_core.store import activity, claims, locks, runs
from scheduler_core.store.claims import Claim
from scheduler_core.store.database import Transaction
from scheduler_core.store.records import Actor, Run

_DOUBLE_CLICK = timedelta(seconds=2)


def run_here(
    engine: Engine, name: str, actor: Actor, reporter: Reporter, on_output: Callable[[str], None]
) -> Run:
    """Supervise a test-run in this process, and return it when it has ended."""
    task = _runnable(engine, name)
    with Supervisor(engine, reporter) as supervisor:
        with engine.store.write() as tx:
            run = _claim(engine, tx, task, actor)
        if not run.is_live:
            return run
        (watch,) = supervisor.supervise([(task, run)])
        supervisor.start(_stream(engine, watch, on_output))
        supervisor.wait()
    return watch.run


def run_detached(engine: Engine, name: str, actor: Actor) -> Run:
    """Start a test-run in a `flask` process of its own. The result is skipped if it is locked."""
    task = _runnable(engine, name)
    with engine.store.write() as tx:
        if repeated := _same_request(tx, task, actor):
            return repeated
        run = _claim(engine, tx, task, actor)
    if not run.is_live:
        return run
    try:
        # The new process prints into the spool, so an app that fails to boot says why in the log.
        with closing(Spool.for_run(run, engine.settings)) as spool:
            run = run._replace(spool=spool.path)
            child = start_interpreter(engine, spool.fd)
    except OSError as error:
        with engine.store.write() as tx:
            return end_run(engine, tx, run, Ending("failed", f"could not start: {error}"))
    threading.Thread(target=_reap, args=(engine, child, run), daemon=True).start()
    hand_over(engine, child, [run])
    return run


def _runnable(engine: Engine, name: str) -> Task:
    task = engine.tasks.find(name)
    if task.error:
        raise RefusedError(complaint(task))
    return task


def _same_request(tx: Transaction, task: Task, actor: Actor) -> Run | None:
    for run in runs.history(tx, task.name, limit=5):
        is_recent = tx.now - run.due_at < _DOUBLE_CLICK or run.status == "queued"
        if run.requested_by == actor.name and not run.cause and is_recent:
            return run
    return None


def _claim(engine: Engine, tx: Transaction, task: Task, actor: Actor) -> Run:
    for lock in locks.held(tx):
        if lock.run.name == task.name and liveness(lock.run, tx.now) == "dead":
            locks.clear(tx, lock)
    wanted = Claim(task, None, "manual", requested_by=actor.name)
    (run,) = claims.claim(tx, [wanted], claimant(engine))
    activity.log(tx, actor, "test-run", task=task.name, run_id=run.id)
    return run


def _stream(engine: Engine, watch: Watch, on_output: Callable[[str], None]) -> Steps[None]:
    offset, seen = 0, None
    while seen is None or seen.is_live:
        yield None
        if watch.run != seen:
            seen = watch.run
            with suppress(StoreError):
                for page in stored_pages(engine.store, seen, offset):
                    on_output(page.text)
                    offset = page.next_offset


def _reap(engine: Engine, child: Child, run: Run) -> None:
    """Leave no zombie, and say at once if the app did not boot."""
    code = child.wait()
    with suppress(StoreError):
        with engine.store.write() as tx:
            current = runs.get(tx, run.id)
            if current is None or current.status != "queued":
                return
            end_run(
                engine, tx, current, Ending("failed", "could not start: the app did not boot", code)
            )
        remove_spool(run.spool or "")
