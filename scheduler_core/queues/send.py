"""Sending the jobs of claimed runs to their queues."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple, TypeVar

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import SchedulerError, StoreError
from scheduler_core.queues import open_broker
from scheduler_core.queues.broker import BrokerError, Message
from scheduler_core.reasons import Cause
from scheduler_core.runner.spool import remove_spool
from scheduler_core.runner.steps import Steps, pause
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.finish import end_run
from scheduler_core.settings import Settings
from scheduler_core.store import runs
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import JOB_START_WITHIN

T = TypeVar("T")
_Claimed = Sequence[tuple[Task, Run]]


class _SendResult(NamedTuple):
    """With neither a queue nor an error, the job is to run here."""

    queue: str | None = None
    error: str | None = None


def goes_to_queue(settings: Settings, task: Task) -> bool:
    # No queue can promise one execution on each server.
    is_job = task.kind == "job" and not task.on_every_server and not task.error
    return is_job and settings.queue is not None


def enqueue(supervisor: Supervisor, claimed: _Claimed) -> Steps[None]:
    """The runs stay this supervisor's until they are sent, so a tick notices if it dies."""
    # The local runs of the same tick start first.
    yield 0
    ready = yield from _write_with_retries(supervisor, _assign_job_ids, claimed)
    if not ready:
        return
    reply = yield from supervisor.child_calls.run(_send, ready)
    if reply.error:
        results = [_SendResult(error=f"the sender {reply.error}")] * len(ready)
    else:
        results = [_SendResult(*each) for each in reply.result]
    sent = {run.id: result for run, result in zip(ready, results, strict=True)}
    unsent = yield from _write_with_retries(supervisor, _record_results, sent)
    tasks = {run.id: task for task, run in claimed}
    for run in unsent or ():
        if run.is_live:
            supervisor.supervise([(tasks[run.id], run)])
        else:
            supervisor.announce(run)


def _assign_job_ids(engine: Engine, tx: Transaction, claimed: _Claimed) -> list[Run]:
    """The ids are stored before anything is sent, as a worker may be faster than the tick."""
    stored = runs.by_id(tx, [run.id for _, run in claimed])
    ready = []
    for task, claim in claimed:
        run = stored.get(claim.id)
        if run is None or not run.is_live:
            continue
        if run.spool:
            # A worker on another host could not open it.
            remove_spool(run.spool)
        if run.stop_requested_by:
            end_run(engine, tx, run, Cause.stop_request.outcome(who=run.stop_requested_by))
            continue
        job_id, deadline = str(uuid.uuid4()), tx.now + JOB_START_WITHIN
        changes = {"job_id": job_id, "queue": task.queue, "deadline": deadline, "spool": None}
        runs.change(tx, {run.id: changes})
        ready.append(run._replace(job_id=job_id))
    return ready


def _send(engine: Engine, batch: list[Run]) -> list[_SendResult]:
    """In a child, because it imports the queue's library and waits for the network."""
    try:
        broker = open_broker(engine.settings.queue)
    except SchedulerError as error:
        return [_SendResult(error=engine.mask(str(error)))] * len(batch)
    if broker.runs_inline:
        return [_SendResult()] * len(batch)
    results = []
    outage = None
    with closing(broker):
        for run in batch:
            try:
                task = engine.tasks.find(run.name)
                queue = broker.queue_for(task)
            except SchedulerError as error:
                results.append(_SendResult(error=engine.mask(str(error))))
                continue
            # Once the broker has failed, the rest do not each wait for it.
            if not outage:
                try:
                    broker.send(task, Message(run, JOB_START_WITHIN, engine.settings.keep_for))
                except BrokerError as error:
                    outage = engine.mask(str(error))
            results.append(_SendResult(queue, outage))
    return results


def _record_results(engine: Engine, tx: Transaction, sent: dict[int, _SendResult]) -> list[Run]:
    """Leave the sent runs to the workers. Returns the rest: those that failed or run here."""
    unsent = []
    for run in runs.by_id(tx, sent).values():
        queue, error = sent[run.id]
        if queue:
            runs.change(tx, {run.id: {"queue": queue}})
        if not run.is_untaken_job:
            continue
        if error:
            # Should the message have gone through after all, its worker will drop it.
            outcome = Cause.queueing_failed.outcome(error=error)
            unsent.append(end_run(engine, tx, run._replace(queue=queue), outcome))
        elif queue:
            runs.change(tx, {run.id: {"supervisor": None, "heartbeat_at": None, "lapsed_at": None}})
        else:
            runs.change(tx, {run.id: {"job_id": None, "queue": None, "deadline": None}})
            unsent.append(run._replace(job_id=None, queue=None, deadline=None))
    return unsent


def forget_job(supervisor: Supervisor, job_id: str) -> Steps[None]:
    """Remove a retried job from the queue's own failures. If that fails, it expires there."""
    yield from supervisor.child_calls.run(_forget, job_id)


def _forget(engine: Engine, job_id: str) -> None:
    with closing(open_broker(engine.settings.queue)) as broker:
        broker.forget([job_id])


def _write_with_retries(
    supervisor: Supervisor, change: Callable[..., list[T]], *args: object
) -> Steps[list[T] | None]:
    """Commit `change(engine, tx, *args)` when the database is there. None after a shutdown."""
    engine, has_warned = supervisor.engine, False
    while True:
        try:
            with engine.store.write() as tx:
                return change(engine, tx, *args)
        except StoreError as error:
            if supervisor.is_shutting_down:
                return None
            if not has_warned:
                supervisor.reporter.warning(f"{error} Jobs are queued when it is back.")
            has_warned = True
        yield from pause(engine.clock, 1)
