"""The queues as an operator sees them: workers, waiting jobs and failed jobs."""

from contextlib import closing, suppress
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.engine.core import Engine
from scheduler_core.engine.enqueueing import goes_to_queue
from scheduler_core.engine.manual import claim_by_hand, runnable, start_detached
from scheduler_core.engine.queue_survey import look_at_broker
from scheduler_core.errors import NotFoundError, RefusedError, SchedulerError
from scheduler_core.integrations.queues import Library, library_of, open_broker
from scheduler_core.integrations.queues.broker import QueueWorker
from scheduler_core.running.phrases import counted
from scheduler_core.store import activity, jobs, runs
from scheduler_core.store.records import Actor, Run

# A worker that the schedule starts every minute is absent for most of it.
_SCHEDULED_WORKER_OVERDUE = timedelta(minutes=3)


class QueueState(NamedTuple):
    name: str
    # The messages in it, the app's own included. Both are None while the broker is unknown.
    length: int | None
    workers: int | None
    # Such as "no worker is listening on queue exports".
    warning: str | None


class WaitingJob(NamedTuple):
    # Its `deadline` is when it will be given up for lost.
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


class Problem(NamedTuple):
    level: Literal["error", "warning"]
    message: str
    fix: str


def is_configured(engine: Engine) -> bool:
    return engine.settings.queue is not None


def overview(engine: Engine, *, failed_limit: int = 50) -> Overview | None:
    """None when no queue is set. Like all here, it must be called outside a transaction."""
    if not is_configured(engine):
        return None
    scene = _Scene(engine)
    with engine.store.read() as tx:
        failed, failed_count = jobs.failed(tx, failed_limit), jobs.count_failed(tx)
    return Overview(
        scene.library,
        scene.sighting.address,
        scene.sighting.error,
        [scene.state_of(queue) for queue in scene.queues],
        scene.workers,
        [WaitingJob(run, scene.reason_for(run.queue)) for run in scene.waiting],
        failed,
        failed_count,
    )


def waiting_reason(engine: Engine, run: Run) -> str | None:
    """Why no worker has this run, as a clause. None unless it waits in a queue."""
    if not jobs.is_untaken(run):
        return None
    if not is_configured(engine):
        return f"it was sent to queue {run.queue}, and SCHEDULE_QUEUE is not set here"
    return _Scene(engine).reason_for(run.queue)


def obstacle(engine: Engine, task: Task) -> str | None:
    """What would keep this task's next job from a worker, as a clause."""
    if not goes_to_queue(engine.settings, task):
        return None
    scene = _Scene(engine)
    queue = scene.sighting.routes.get(task.name)
    error = scene.sighting.error or scene.sighting.misrouted.get(task.name)
    return error or (scene.state_of(queue).warning if queue else None)


def problems(engine: Engine) -> list[Problem]:
    if not is_configured(engine):
        return []
    scene = _Scene(engine)
    if error := scene.sighting.error:
        fix = "Start the broker, or correct" if scene.sighting.address else "Correct"
        return [Problem("error", error, f"{fix} SCHEDULE_QUEUE. Until then every job fails.")]
    found = [
        Problem("error", error, "Correct its on_queue(), or Celery's task_queues and task_routes.")
        for error in scene.sighting.misrouted.values()
    ]
    for queue in scene.queues:
        if warning := scene.state_of(queue).warning:
            is_needed_now = any(run.queue == queue for run in scene.waiting)
            found.append(
                Problem("error" if is_needed_now else "warning", warning, scene.fix(queue))
            )
    return found


def failed_jobs(engine: Engine, limit: int | None = None) -> list[Run]:
    """Those that failed, timed out or were lost, and are not yet retried or pruned."""
    with engine.store.read() as tx:
        return jobs.failed(tx, limit)


def retry_job(engine: Engine, run_id: int, actor: Actor) -> Run:
    """Queue a failed job's task again, as a new run.

    The result is skipped if the task is locked, and the failed job then stays on the list.
    """
    tasks = engine.tasks
    with engine.store.write() as tx:
        failure = runs.get(tx, run_id)
        if failure is None:
            raise NotFoundError(f"There is no run {run_id}.")
        if not jobs.is_failed(failure):
            raise RefusedError(f"Run {run_id} is not on the list of failed jobs.")
        task = runnable(tasks, failure.name)
        run = claim_by_hand(engine, tx, task, actor, "retry", detail=f"of run {run_id}")
        if not run.is_live:
            return run
        jobs.strike_off(tx, [failure])
    return start_detached(engine, run, replaces_job=failure.job_id)


def prune_failed(engine: Engine, age: timedelta, actor: Actor) -> int:
    """Take the jobs that failed at least this long ago off the list. Returns how many."""
    with engine.store.read() as tx:
        old = jobs.failed(tx, None, before=tx.now - age)
    if not old:
        return 0
    if is_configured(engine):
        with closing(open_broker(engine.settings.queue)) as broker:
            broker.forget([run.job_id for run in old if run.job_id])
    with engine.store.write() as tx:
        jobs.strike_off(tx, old)
        activity.log(tx, actor, "prune-failed", detail=counted(len(old), "failed job"))
    return len(old)


class _Scene:
    """The database's jobs beside the broker's workers."""

    def __init__(self, engine: Engine) -> None:
        with engine.store.read() as tx:
            live = [run for run in runs.live(tx) if run.job_id]
        self._now: datetime = tx.now
        self._scheduled_worker = next(filter(_starts_a_worker, engine.tasks), None)
        self._running = [run for run in live if run.status == "running"]
        self.waiting = [run for run in live if jobs.is_untaken(run)]
        in_use = {run.queue for run in live if run.queue}
        self.sighting = look_at_broker(engine, in_use)
        self.queues = sorted({*in_use, *self.sighting.routes.values()})
        self.workers = self.sighting.survey.workers if self.sighting.survey else []
        self.library: Library | None = None
        with suppress(SchedulerError):
            self.library = library_of(engine.settings.queue)

    def state_of(self, queue: str) -> QueueState:
        if self.sighting.survey is None:
            return QueueState(queue, None, None, None)
        length = self.sighting.survey.lengths.get(queue, 0)
        is_on_its_way = self._scheduled_worker and not any(
            run.queue == queue and self._now - run.due_at > _SCHEDULED_WORKER_OVERDUE
            for run in self.waiting
        )
        warning = None if is_on_its_way else self._trouble(queue)
        return QueueState(queue, length, len(self._listeners(queue)), warning)

    def reason_for(self, queue: str | None) -> str:
        if self.sighting.error:
            return self.sighting.error
        if queue is None:
            return "it is being sent to its queue"
        if trouble := self._trouble(queue):
            if self._scheduled_worker and not self._listeners(queue):
                return f"{trouble} until the task {self._scheduled_worker.name!r} starts one"
            return trouble
        if all(worker.state == "busy" for worker in self._listeners(queue)):
            return f"every worker on queue {queue} is busy"
        return f"it waits for its turn on queue {queue}"

    def fix(self, queue: str) -> str:
        if self._strangers(queue):
            return (
                "Start it with an -A module that imports the Flask app, or add that to `imports`."
            )
        if self._listeners(queue):
            return "Run `rq resume`."
        if self.library == "celery":
            return f"Start one: celery -A <your module> worker -Q {queue}"
        return f"Start one: flask schedule queue work --queue {queue}"

    def _trouble(self, queue: str) -> str | None:
        listeners = self._listeners(queue)
        if strangers := self._strangers(queue):
            return (
                f"the worker {strangers[0].name} has not loaded the Flask app, "
                f"so it discards the jobs on queue {queue}"
            )
        if listeners and all(worker.state == "suspended" for worker in listeners):
            return f"the workers on queue {queue} are suspended"
        # A Celery worker with the solo pool answers nobody while it works.
        is_working = self.library == "celery" and any(r.queue == queue for r in self._running)
        return None if listeners or is_working else f"no worker is listening on queue {queue}"

    def _listeners(self, queue: str) -> list[QueueWorker]:
        return [worker for worker in self.workers if queue in worker.queues]

    def _strangers(self, queue: str) -> list[QueueWorker]:
        return [worker for worker in self._listeners(queue) if not worker.knows_scheduler]


def _starts_a_worker(task: Task) -> bool:
    is_line = task.kind == "command" and isinstance(task.target, tuple) and not task.error
    return is_line and task.target[:3] == ("schedule", "queue", "work")
