"""Test-runs: they ignore the schedule, conditions and switches, and respect the overlap lock."""

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

from scheduler_core.actions.stop import stop_run, wait_until_stopped
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError, StoreError
from scheduler_core.queues.send import enqueue, goes_to_queue
from scheduler_core.reasons import Cause
from scheduler_core.runner.liveness import liveness
from scheduler_core.runner.run_writer import SupervisedRun
from scheduler_core.runner.spawn import Child, start_interpreter
from scheduler_core.runner.spool import Spool, remove_spool
from scheduler_core.runner.steps import Reporter, Steps, pause
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.finish import end_run, new_supervisor
from scheduler_core.runs.history import reread
from scheduler_core.runs.output import FOLLOW_SECONDS, follow_log
from scheduler_core.runs.recovery import Recovery, is_past_start_deadline
from scheduler_core.scheduling.background import hand_over
from scheduler_core.scheduling.dispatch import claimant
from scheduler_core.store import activity, claims, history, locks, runs
from scheduler_core.store.claims import Claim
from scheduler_core.store.models import Actor, Run
from scheduler_core.store.transaction import Transaction

_DOUBLE_CLICK = timedelta(seconds=2)


def run_in_foreground(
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
    task = valid_task(engine.tasks, name)
    with new_supervisor(engine, reporter) as supervisor:
        with engine.store.write() as tx:
            run = claim_manual_run(engine, tx, task, actor, "test-run")

        def start_and_follow() -> Steps[None]:
            nonlocal run
            if on_queued and goes_to_queue(engine.settings, task):
                yield from enqueue(supervisor, [(task, run)])
                run = _check_job(supervisor, run)
                if run.is_untaken_job:
                    on_queued(run)
                wait = partial(_wait_for_job, supervisor, actor)
            else:
                wait = partial(_wait_for_change, supervisor.supervise([(task, run)])[0])
            # An outage of the database must not end the supervisor.
            run = yield from follow_log(engine, run, on_output, wait, ignoring=(StoreError,))

        if run.is_live:
            supervisor.start(start_and_follow())
            supervisor.wait()
    return run


def run_detached(engine: Engine, name: str, actor: Actor) -> Run:
    """Start a test-run in a `flask` process of its own. The result is skipped if it is locked."""
    task = valid_task(engine.tasks, name)
    with engine.store.write() as tx:
        if repeated := _repeated_request(tx, task, actor):
            return repeated
        run = claim_manual_run(engine, tx, task, actor, "test-run")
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
        run, now = reread(engine, run)
        if liveness(run, now) == "dead":
            break
    return run


def valid_task(tasks: TaskSet, name: str) -> Task:
    task = tasks.find(name)
    if task.error:
        raise RefusedError(task.invalid_message)
    return task


def _repeated_request(tx: Transaction, task: Task, actor: Actor) -> Run | None:
    for run in history.page_of_runs(tx, 5, name=task.name):
        is_recent = tx.now - run.due_at < _DOUBLE_CLICK or run.status == "queued"
        if run.requested_by == actor.name and run.status != "skipped" and is_recent:
            return run
    return None


def claim_manual_run(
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


def _wait_for_change(supervised: SupervisedRun, run: Run) -> Steps[tuple[Run, bool]]:
    while supervised.run == run:
        yield None
    return supervised.run, True


def _wait_for_job(supervisor: Supervisor, actor: Actor, run: Run) -> Steps[tuple[Run, bool]]:
    """Ctrl-C stops the job, on whichever worker it is."""
    engine = supervisor.engine
    if not supervisor.is_shutting_down:
        yield from pause(engine.clock, FOLLOW_SECONDS)
        return _check_job(supervisor, run), True
    with suppress(RefusedError, StoreError):
        wait_until_stopped(engine, [stop_run(engine, run.id, actor)])
    return _check_job(supervisor, run), False


def _check_job(supervisor: Supervisor, run: Run) -> Run:
    """Read the run again, and recover it if it is abandoned: there may be no tick to do that."""
    engine = supervisor.engine
    with suppress(StoreError):
        run, now = reread(engine, run)
        if run.is_live and (is_past_start_deadline(run, now) or liveness(run, now) != "alive"):
            with engine.store.write() as tx:
                recovery = Recovery(engine, tx, only=run.id)
            recovery.follow_up(supervisor)
    return run


def _reap(engine: Engine, child: Child, run: Run) -> None:
    """Leave no zombie, and say at once if the app did not boot."""
    code = child.poll(blocks=True)
    with suppress(StoreError):
        with engine.store.write() as tx:
            current = runs.get(tx, run.id)
            # A job that is in its queue has no supervisor.
            if current is None or current.status != "queued" or not current.supervisor:
                return
            end_run(engine, tx, current, Cause.boot_failed.outcome(code))
        remove_spool(run.spool or "")
