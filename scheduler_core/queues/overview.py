"""The queues as an operator sees them: workers, waiting jobs and failed jobs."""

from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import SchedulerError
from scheduler_core.queues import Library, library_of
from scheduler_core.queues.broker import QueueWorker
from scheduler_core.queues.probe import ask_broker
from scheduler_core.queues.send import goes_to_queue
from scheduler_core.store import jobs, runs
from scheduler_core.store.models import Run

# A worker that the schedule starts every minute is absent for most of it.
_SCHEDULED_WORKER_OVERDUE = timedelta(minutes=3)
_FAILED_SHOWN = 50


class QueueState(NamedTuple):
    name: str
    # The messages in it, the app's own included. Both are None while the broker is unknown.
    length: int | None
    workers: int | None
    # Such as "no worker is listening on queue exports".
    warning: str | None


class WaitingJob(NamedTuple):
    # Its `deadline` is when it will be recorded as lost.
    run: Run
    reason: str


class Overview(NamedTuple):
    # None when SCHEDULE_QUEUE cannot be used; `error` then says why.
    library: Library | None
    # Without credentials.
    address: str | None
    # Why the broker could not be asked. The waiting and failed jobs come from the database.
    error: str | None
    queues: list[QueueState]
    workers: list[QueueWorker]
    # Oldest first.
    waiting: list[WaitingJob]
    # The newest, to be retried by their `id`.
    failed: list[Run]
    failed_count: int


def is_configured(engine: Engine) -> bool:
    return engine.settings.queue is not None


def overview(engine: Engine) -> Overview | None:
    """None when no queue is set. Call this module's functions outside a transaction."""
    if not is_configured(engine):
        return None
    report = QueueReport(engine)
    with engine.store.read() as tx:
        failed, failed_count = jobs.failed(tx, _FAILED_SHOWN), jobs.count_failed(tx)
    return Overview(
        report.library,
        report.broker.address,
        report.broker.error,
        [report.state_of(queue) for queue in report.queues],
        report.workers,
        [WaitingJob(run, report.reason_for(run.queue)) for run in report.waiting],
        failed,
        failed_count,
    )


def waiting_reason(engine: Engine, run: Run) -> str | None:
    """Why no worker has this run, as a clause. None unless it waits in a queue."""
    if not run.is_untaken_job:
        return None
    if run.waits_for == "broker":
        return run.reason or "it is being sent to its queue"
    if not is_configured(engine):
        return f"it was sent to queue {run.queue}, and SCHEDULE_QUEUE is not set here"
    return QueueReport(engine).reason_for(run.queue)


def obstacle(engine: Engine, task: Task) -> str | None:
    """What would keep this task's next job from a worker, as a clause."""
    if not goes_to_queue(engine.settings, task):
        return None
    report = QueueReport(engine)
    queue = report.broker.routes.get(task.name)
    error = report.broker.error or report.broker.misrouted.get(task.name)
    return error or (report.state_of(queue).warning if queue else None)


def failed_jobs(engine: Engine) -> list[Run]:
    """Those that failed, timed out or were lost, and are not yet retried or pruned."""
    with engine.store.read() as tx:
        return jobs.failed(tx, None)


class QueueReport:
    """The jobs in the database, compared with the workers that the broker knows."""

    def __init__(self, engine: Engine) -> None:
        with engine.store.read() as tx:
            live = [run for run in runs.live(tx) if run.is_job]
        self._now = tx.now
        self._scheduled_worker = next(filter(_starts_a_worker, engine.tasks), None)
        self._running = [run for run in live if run.status == "running"]
        self.waiting = [run for run in live if run.is_untaken_job]
        in_use = {run.queue for run in live if run.queue}
        self.broker = ask_broker(engine, in_use)
        self.queues = sorted({*in_use, *self.broker.routes.values()})
        self.workers = self.broker.state.workers if self.broker.state else []
        self.library: Library | None = None
        with suppress(SchedulerError):
            self.library = library_of(engine.settings.queue)

    def state_of(self, queue: str) -> QueueState:
        if self.broker.state is None:
            return QueueState(queue, None, None, None)
        length = self.broker.state.lengths.get(queue, 0)
        expects_worker = self._scheduled_worker and not any(
            run.queue == queue and self._now - run.due_at > _SCHEDULED_WORKER_OVERDUE
            for run in self.waiting
        )
        warning = None if expects_worker else self._warning_for(queue)
        return QueueState(queue, length, len(self.workers_on(queue)), warning)

    def reason_for(self, queue: str | None) -> str:
        if self.broker.error:
            return self.broker.error
        if queue is None:
            return "it is being sent to its queue"
        if warning := self._warning_for(queue):
            if self._scheduled_worker and not self.workers_on(queue):
                return f"{warning} until the task {self._scheduled_worker.name!r} starts one"
            return warning
        if all(worker.state == "busy" for worker in self.workers_on(queue)):
            return f"every worker on queue {queue} is busy"
        return f"it waits for its turn on queue {queue}"

    def _warning_for(self, queue: str) -> str | None:
        workers = self.workers_on(queue)
        if without_app := self.workers_without_app(queue):
            return (
                f"the worker {without_app[0].name} has not loaded the Flask app, "
                f"so it discards the jobs on queue {queue}"
            )
        if workers and all(worker.state == "suspended" for worker in workers):
            return f"the workers on queue {queue} are suspended"
        # A Celery worker with the solo pool answers nobody while it works.
        is_working = self.library == "celery" and any(r.queue == queue for r in self._running)
        return None if workers or is_working else f"no worker is listening on queue {queue}"

    def workers_on(self, queue: str) -> list[QueueWorker]:
        return [worker for worker in self.workers if queue in worker.queues]

    def workers_without_app(self, queue: str) -> list[QueueWorker]:
        return [worker for worker in self.workers_on(queue) if not worker.has_loaded_app]


def _starts_a_worker(task: Task) -> bool:
    is_line = task.kind == "command" and isinstance(task.target, tuple) and not task.error
    return is_line and task.target[:3] == ("schedule", "queue", "work")
