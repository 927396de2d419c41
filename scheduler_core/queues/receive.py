"""Taking a queued run on a worker's host, and supervising it like any other."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta

from scheduler_core.clock import JUST, minute_of
from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError, UnknownSchemaError
from scheduler_core.queues.worker_protocol import (
    QUOTED_CHARACTERS,
    CancellationReader,
    Job,
    JobResult,
)
from scheduler_core.reasons import Cause
from scheduler_core.runner.log_text import plain_text
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.supervised_run import SupervisedRun
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.finish import Finisher
from scheduler_core.store import runs, transitions
from scheduler_core.store.models import FAILURES, Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.processes import ProcessId

# The worker waits no longer, because it may have the app's own jobs to do.
_WAIT_FOR_DATABASE = timedelta(minutes=5)


def supervise_job(supervisor: Supervisor, job: Job, on_stop: Callable[[], None]) -> JobResult:
    """`on_stop` is called if the run has to be ended, which may take a while."""
    engine, (run_id, job_id, _) = supervisor.engine, job
    workers = [process for each in job.workers if (process := ProcessId.local(each))]
    try:
        run, is_ours = _take_with_retries(supervisor, run_id, job_id, workers)
    except StoreError as error:
        return JobResult(True, f"run {run_id} was not started. {error}")
    if run is None:
        return JobResult(
            False,
            f"dropped: the environment {engine.settings.environment} has no run {run_id} "
            "that waits for this message",
        )
    if not is_ours:
        # A failure that is requeued with the queue's own tools remains one.
        return JobResult(run.status in FAILURES, f"dropped: {_summary(run)}")
    supervisor.supervise([run])
    if supervised := supervisor.writer.live.get(run.id):
        supervisor.start(_end_with_workers(supervisor, supervised, workers, on_stop))
    supervisor.wait()
    run = supervised.run if supervised else run
    if run.status not in FAILURES:
        return JobResult(False, _summary(run))
    output = ""
    with suppress(StoreError):
        output = plain_text(engine.store, run)[-QUOTED_CHARACTERS:]
    return JobResult(True, f"{_summary(run)}\n{output}".strip())


def record_failed_boot(engine: Engine, job_id: str, last_output: str) -> None:
    """Fail a run whose supervisor did not boot, since the next would not either."""
    last_line = engine.mask(last_output).rpartition("\n")[2][:500]
    outcome = Cause.worker_boot.outcome(host=engine.settings.host, error=last_line)
    finisher = Finisher(engine, calls_hooks=False)
    with suppress(StoreError), engine.store.write() as tx:
        run = runs.live_job(tx, job_id)
        if run and run.is_untaken_job:
            finisher.end(tx, run, outcome)
    # The worker may fork.
    engine.store.close()


def _take_with_retries(
    supervisor: Supervisor, run_id: int, job_id: str, workers: Sequence[ProcessId]
) -> tuple[Run | None, bool]:
    engine = supervisor.engine
    give_up_at = engine.clock.monotonic() + _WAIT_FOR_DATABASE.total_seconds()
    while True:
        try:
            with engine.store.write() as tx:
                return _take(supervisor, tx, run_id, job_id)
        except StoreError as error:
            has_workers = all(worker.is_alive() for worker in workers)
            is_late = engine.clock.monotonic() >= give_up_at
            is_final = isinstance(error, UnknownSchemaError)
            if supervisor.is_shutting_down or is_late or is_final or not has_workers:
                raise
        engine.clock.sleep(1)


def _take(
    supervisor: Supervisor, tx: Transaction, run_id: int, job_id: str
) -> tuple[Run | None, bool]:
    """The message's run, and whether this process is the one that supervises it."""
    turns, me = supervisor.turns, supervisor.writer.supervisor
    run = runs.get(tx, run_id)
    if not (run and run.is_live and run.job_id == job_id):
        # A later slot may have taken over this message.
        run = runs.live_job(tx, job_id) or run
    if run is None or run.job_id != job_id:
        return None, False
    if not run.is_untaken_job:
        # Our own commit may have gone through although its answer never came.
        return run, run.is_live and run.supervisor == me
    # An interrupt holds the jobs that were sent before it, until a tick sends them again.
    turns.since = max(run.heartbeat_at or run.due_at, minute_of(tx.now) - JUST)
    (run,) = transitions.adopt(tx, [run], supervisor.engine.settings.host, me)
    # Only its sender's host could open the spool of a test-run from the dashboard.
    runs.change(tx, {run.id: {"spool": None}})
    return turns.decide(tx, [run._replace(spool=None)])[0], True


def _end_with_workers(
    supervisor: Supervisor,
    supervised: SupervisedRun,
    workers: Sequence[ProcessId],
    on_stop: Callable[[], None],
) -> Steps[None]:
    """End the run if its worker dies or cancels it. Nobody asked for that, so it is `lost`."""
    cancellation, host = CancellationReader(), supervised.run.host
    while not (supervised.is_dropped or supervised.stop):
        alive = [worker.is_alive() for worker in workers]
        if cause := cancellation.read():
            supervised.stop = Cause.worker_cancelled.outcome(host=host, how=cause)
        elif alive and not alive[-1]:
            supervised.stop = Cause.worker_died.outcome(host=host)
        elif not all(alive):
            supervised.stop = Cause.worker_killed.outcome(host=host)
        yield None
    if supervised.stop:
        on_stop()


def _summary(run: Run) -> str:
    state = "is running already" if run.is_live else run.status.replace("_", " ")
    if run.status == "queued" and not run.supervisor:
        state = f"waits for {run.waiting_for}"
    return f"run {run.id} of {run.name} {state}" + (f" ({run.reason})" if run.reason else "")
