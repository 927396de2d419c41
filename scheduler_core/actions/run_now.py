"""Test-runs: they ignore the schedule, conditions and switches, and respect the overlap lock."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial

from scheduler_core.actions.requests import (
    RunOptions,
    make_request,
    refuse_if_not_ready,
    valid_task,
)
from scheduler_core.actions.stop import stop_run, wait_until_stopped
from scheduler_core.definition.parameters.values import describe_params
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError, StoreError
from scheduler_core.queues.send import send_jobs
from scheduler_core.reasons import Cause
from scheduler_core.runner.liveness import liveness
from scheduler_core.runner.spawn import Child, start_interpreter
from scheduler_core.runner.spool import Spool, remove_spool
from scheduler_core.runner.steps import Reporter, Steps, pause
from scheduler_core.runner.supervised_run import SupervisedRun
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runner.turns import Turns
from scheduler_core.runs.finish import Finisher, new_supervisor
from scheduler_core.runs.history import reread
from scheduler_core.runs.output import FOLLOW_SECONDS, follow_log
from scheduler_core.runs.recovery import Recovery, end_dead_runs, is_past_start_deadline
from scheduler_core.runs.request import claimant, request_runs
from scheduler_core.scheduling.background import hand_over
from scheduler_core.store import activity, history, runs
from scheduler_core.store.claims import Claim
from scheduler_core.store.models import Actor, Request, Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import moment

_DOUBLE_CLICK = timedelta(seconds=2)
_PLAIN = RunOptions()


def run_in_foreground(
    engine: Engine,
    name: str,
    actor: Actor,
    reporter: Reporter,
    on_output: Callable[[str], None],
    options: RunOptions = _PLAIN,
    *,
    on_change: Callable[[Run], None] = lambda _run: None,
    on_queued: Callable[[Run], None] | None = None,
) -> Run:
    """Supervise a test-run in this process, and return it when it has ended.

    Given `on_queued`, a job goes to its queue and is followed there.
    """
    task = valid_task(engine.current_tasks(), name)
    request = make_request(engine, task, options, actor.name)
    with new_supervisor(engine, reporter, send_jobs) as supervisor:
        with engine.store.write() as tx:
            run = request_test_run(
                supervisor.turns,
                tx,
                task,
                request,
                actor,
                options,
                uses_queue=on_queued is not None,
            )

        def start_and_follow() -> Steps[None]:
            nonlocal run
            if on_queued and run.is_job:
                yield from send_jobs(supervisor, [run])
                run = _check_job(supervisor, run)
                if run.is_untaken_job:
                    on_queued(run)
                wait = partial(_wait_for_job, supervisor, actor)
            else:
                supervisor.supervise([run])
                wait = partial(_wait_for_change, supervisor.writer.live[run.id])

            def wait_and_tell(known: Run) -> Steps[tuple[Run, bool]]:
                changed, goes_on = yield from wait(known)
                on_change(changed)
                return changed, goes_on

            # An outage of the database must not end the supervisor.
            run = yield from follow_log(
                engine, run, on_output, wait_and_tell, ignoring=(StoreError,)
            )

        if run.is_live:
            supervisor.start(start_and_follow())
            supervisor.wait()
    return run


def run_detached(engine: Engine, name: str, actor: Actor, options: RunOptions = _PLAIN) -> Run:
    """Start a test-run in a `flask` process of its own. The result is skipped if it is locked."""
    task, turns = valid_task(engine.current_tasks(), name), turns_without_supervisor(engine)
    request = make_request(engine, task, options, actor.name)
    with engine.store.write() as tx:
        if repeated := _repeated_request(tx, task, request):
            return repeated
        run = request_test_run(turns, tx, task, request, actor, options)
    return start_detached(turns, [run])[0] if run.is_live else run


def turns_without_supervisor(engine: Engine) -> Turns:
    return Turns(engine, Finisher(engine, calls_hooks=False))


def refuse_if_skipped(run: Run) -> Run:
    if run.status == "skipped":
        raise RefusedError(f"{run.name} was not started: {run.reason}.")
    return run


def start_detached(
    turns: Turns, waiting: Sequence[Run], *, replaces_jobs: Sequence[str] = ()
) -> list[Run]:
    """One new process supervises them all."""
    engine, (first, *others) = turns.engine, waiting
    try:
        # It prints into the first run's spool, so an app that fails to boot says why in that log.
        with closing(Spool.for_run(first, engine.settings)) as spool:
            waiting = [first._replace(spool=spool.path), *others]
            child = start_interpreter(engine, spool.fd)
    except OSError as error:
        outcome = Cause.start_failed.outcome(error=error)
        with engine.store.write() as tx:
            return [turns.finisher.end(tx, run, outcome) for run in waiting]
    try:
        hand_over(engine, child, waiting, replaces_jobs=replaces_jobs)
    finally:
        threading.Thread(target=_reap, args=(turns, child, waiting), daemon=True).start()
    return waiting


def wait_until_sent(engine: Engine, run: Run) -> Run:
    """Until a detached run is in its queue, has started, or has failed to do either."""
    while (run := reread(engine, run)[0]).waits_for in ("broker", "start"):
        engine.clock.sleep(0.05)
    return run


def _repeated_request(tx: Transaction, task: Task, request: Request) -> Run | None:
    for run in history.page_of_runs(tx, 5, name=task.name):
        is_recent = tx.now - run.due_at < _DOUBLE_CLICK or run.status == "queued"
        is_same = run.is_test_run and all(
            getattr(run, f) == v for f, v in request._asdict().items()
        )
        if is_same and run.status != "skipped" and is_recent:
            return run
    return None


def request_test_run(
    turns: Turns,
    tx: Transaction,
    task: Task,
    request: Request,
    actor: Actor,
    options: RunOptions,
    *,
    action: str = "test-run",
    uses_queue: bool = True,
) -> Run:
    engine = turns.engine
    end_dead_runs(turns.finisher, tx, runs.live_of_tasks(tx, [task.name]))
    if request.asked_slot:
        refuse_if_not_ready(engine, tx, task, request.asked_slot, options)
    wanted = Claim(task, None, "manual", request=request)
    (run,) = request_runs(tx, turns, [wanted], claimant(engine, uses_queue=uses_queue))
    if run.is_live:
        details = (
            options.again and f"of run {options.again}",
            run.for_slot and f"for {moment(run.for_slot, engine.settings.zone)}",
            run.params and f"with {describe_params(run.params)}",
            options.ignores_dependencies and task.depends_on and "ignoring its dependencies",
        )
        detail = ", ".join(str(each) for each in details if each) or None
        activity.log(tx, actor, action, task=task.name, run_id=run.id, detail=detail)
    return run


def _wait_for_change(supervised: SupervisedRun, run: Run) -> Steps[tuple[Run, bool]]:
    while supervised.run == run and not supervised.is_dropped:
        yield None
    return supervised.run, not supervised.is_dropped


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
        is_abandoned = run.is_live and liveness(run, now) in ("dead", "silent")
        if is_abandoned or is_past_start_deadline(run, now):
            with engine.store.write() as tx:
                live = [row for row in runs.current(tx, [run]).values() if row.is_live]
                recovery = Recovery(supervisor, tx, live)
            recovery.follow_up(supervisor)
    return run


def _reap(turns: Turns, child: Child, waiting: Sequence[Run]) -> None:
    """Leave no zombie, and say at once if the app did not boot."""
    outcome = Cause.boot_failed.outcome(child.poll(blocks=True))
    with suppress(StoreError):
        with turns.engine.store.write() as tx:
            rows = runs.current(tx, waiting).values()
            left = [r for r in rows if r.status == "queued" and r.supervisor == str(child.id)]
            for row in left:
                turns.finisher.end(tx, row, outcome)
            hint = {"notes": [f"The log of run {waiting[0].id} says why."]}
            runs.change(tx, {row.id: hint for row in left if row.id != waiting[0].id})
        for row in left:
            remove_spool(row.spool or "")
