"""Test-runs: they ignore the schedule, conditions and switches, and respect the overlap lock."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import timedelta

from scheduler_core.actions.stop import stop_run, wait_for
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError, StoreError
from scheduler_core.queues.send import enqueue, goes_to_queue
from scheduler_core.reasons import Cause
from scheduler_core.runner.liveness import liveness
from scheduler_core.runner.log_text import stored_pages
from scheduler_core.runner.run_writer import SupervisedRun
from scheduler_core.runner.spawn import Child, start_interpreter
from scheduler_core.runner.spool import Spool, remove_spool
from scheduler_core.runner.steps import Reporter, Steps, pause
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.finish import end_run, new_supervisor
from scheduler_core.runs.recovery import Recovery, is_past_start_deadline
from scheduler_core.scheduling.background import hand_over
from scheduler_core.scheduling.dispatch import claimant
from scheduler_core.scheduling.run_or_skip import invalid_message
from scheduler_core.store import activity, claims, history, jobs, locks, runs
from scheduler_core.store.claims import Claim
from scheduler_core.store.database import Transaction
from scheduler_core.store.models import Actor, Run

_DOUBLE_CLICK = timedelta(seconds=2)
_LOOK_EVERY = 0.25


def run_here(
    engine: Engine,
    name: str,
    actor: Actor,
    reporter: Reporter,
    on_output: Callable[[str], None],
    *,
    on_queued: Callable[[Run], None] | None = None,
) -> Run:
    """Supervise a test-run in this process, and return it when it has ended.

    Given `on_queued`, a job goes to its queue and is followed there.
    """
    task = runnable(engine.tasks, name)
    with new_supervisor(engine, reporter) as supervisor:
        with engine.store.write() as tx:
            run = claim_by_hand(engine, tx, task, actor, "test-run")
        if not run.is_live:
            return run
        follower = _Follower(engine, supervisor, run, on_output)
        if on_queued and goes_to_queue(engine.settings, task):
            supervisor.start(follower.follow_job(task, actor, on_queued))
        else:
            supervisor.start(follower.follow(*supervisor.supervise([(task, run)])))
        supervisor.wait()
    return follower.run


def run_detached(engine: Engine, name: str, actor: Actor) -> Run:
    """Start a test-run in a `flask` process of its own. The result is skipped if it is locked."""
    task = runnable(engine.tasks, name)
    with engine.store.write() as tx:
        if repeated := _same_request(tx, task, actor):
            return repeated
        run = claim_by_hand(engine, tx, task, actor, "test-run")
    return start_detached(engine, run) if run.is_live else run


def refuse_if_skipped(run: Run) -> Run:
    if run.status == "skipped":
        raise RefusedError(f"{run.name} was not started: {run.reason}.")
    return run


def start_detached(engine: Engine, run: Run, *, replaces_job: str | None = None) -> Run:
    try:
        # The new process prints into the spool, so an app that fails to boot says why in the log.
        with closing(Spool.for_run(run, engine.settings)) as spool:
            run = run._replace(spool=spool.path)
            child = start_interpreter(engine, spool.fd)
    except OSError as error:
        with engine.store.write() as tx:
            return end_run(engine, tx, run, Cause.start_failed.outcome(error=error))
    threading.Thread(target=_reap, args=(engine, child, run), daemon=True).start()
    hand_over(engine, child, [run], replaces_job)
    return run


def wait_until_sent(engine: Engine, run: Run) -> Run:
    """Until a detached run is in its queue, has started, or has failed to do either."""
    while run.status == "queued" and run.supervisor:
        engine.clock.sleep(0.05)
        with engine.store.read() as tx:
            run = runs.get(tx, run.id) or run._replace(status="lost")
        if liveness(run, tx.now) == "dead":
            break
    return run


def runnable(tasks: TaskSet, name: str) -> Task:
    task = tasks.find(name)
    if task.error:
        raise RefusedError(invalid_message(task))
    return task


def _same_request(tx: Transaction, task: Task, actor: Actor) -> Run | None:
    for run in history.page_of_runs(tx, 5, name=task.name):
        is_recent = tx.now - run.due_at < _DOUBLE_CLICK or run.status == "queued"
        if run.requested_by == actor.name and run.status != "skipped" and is_recent:
            return run
    return None


def claim_by_hand(
    engine: Engine,
    tx: Transaction,
    task: Task,
    actor: Actor,
    action: str,
    *,
    detail: str | None = None,
) -> Run:
    for lock in locks.held(tx):
        if lock.run.name == task.name and liveness(lock.run, tx.now) == "dead":
            locks.clear(tx, lock)
    wanted = Claim(task, None, "manual", requested_by=actor.name)
    (run,) = claims.claim(tx, [wanted], claimant(engine))
    activity.log(tx, actor, action, task=task.name, run_id=run.id, detail=detail)
    return run


class _Follower:
    """Passes a run's output on as it is stored."""

    def __init__(
        self, engine: Engine, supervisor: Supervisor, run: Run, on_output: Callable[[str], None]
    ) -> None:
        self._engine = engine
        self._supervisor = supervisor
        self._on_output = on_output
        self._offset = 0
        self.run = run

    def follow(self, supervised: SupervisedRun) -> Steps[None]:
        while self.run.is_live:
            yield None
            if supervised.run != self.run:
                self._see(supervised.run)

    def follow_job(self, task: Task, actor: Actor, on_queued: Callable[[Run], None]) -> Steps[None]:
        supervisor = self._supervisor
        yield from enqueue(supervisor, [(task, self.run)])
        self._look()
        if jobs.is_untaken(self.run):
            on_queued(self.run)
        while self.run.is_live and not supervisor.is_shutting_down:
            yield from pause(supervisor.engine.clock, _LOOK_EVERY)
            self._look()
        if self.run.is_live:
            with suppress(RefusedError, StoreError):
                stopping = stop_run(self._engine, self.run.id, actor)
                limit = self._engine.settings.stop_grace + timedelta(seconds=3)
                wait_for(self._engine, [stopping], limit=limit)
            self._look()

    def _look(self) -> None:
        engine = self._engine
        with suppress(StoreError):
            with engine.store.read() as tx:
                run = runs.get(tx, self.run.id) or self.run._replace(status="lost")
            is_abandoned = is_past_start_deadline(run, tx.now) or liveness(run, tx.now) != "alive"
            if run.is_live and is_abandoned:
                # There may be no tick to do this.
                with engine.store.write() as tx:
                    recovery = Recovery(engine, tx, only=run.id)
                recovery.follow_up(self._supervisor)
            self._see(run)

    def _see(self, run: Run) -> None:
        self.run = run
        with suppress(StoreError):
            for page in stored_pages(self._engine.store, run, self._offset):
                self._on_output(page.text)
                self._offset = page.next_offset


def _reap(engine: Engine, child: Child, run: Run) -> None:
    """Leave no zombie, and say at once if the app did not boot."""
    code = child.wait()
    with suppress(StoreError):
        with engine.store.write() as tx:
            current = runs.get(tx, run.id)
            # A job that is in its queue has no supervisor.
            if current is None or current.status != "queued" or not current.supervisor:
                return
            end_run(engine, tx, current, Cause.boot_failed.outcome(code))
        remove_spool(run.spool or "")
