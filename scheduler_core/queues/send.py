"""Sending jobs to their queues."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import SchedulerError, StoreError
from scheduler_core.queues import open_broker
from scheduler_core.queues.broker import BrokerError, Message
from scheduler_core.reasons import Cause
from scheduler_core.runner.spool import remove_spool
from scheduler_core.runner.steps import Steps, pause
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.settings import Settings
from scheduler_core.store import runs, transitions
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import JOB_START_WITHIN


class _SendResult(NamedTuple):
    """With neither a queue nor an error, the job is to run here."""

    queue: str | None = None
    error: str | None = None
    # The error is the broker's, and may pass.
    is_outage: bool = False


def goes_to_queue(settings: Settings, task: Task) -> bool:
    return task.can_be_queued and settings.queue is not None


def send_jobs(supervisor: Supervisor, jobs: Sequence[Run]) -> Steps[None]:
    """They stay this supervisor's until they are sent. If it dies first, a tick sends them."""
    # The local runs of the same tick start first.
    yield 0
    reply = yield from supervisor.child_calls.run(_send, jobs)
    if reply.error:
        results = [_SendResult(error=f"the sender {reply.error}", is_outage=True)] * len(jobs)
    else:
        results = [_SendResult(*each) for each in reply.result]
    sent, has_warned = list(zip(jobs, results, strict=True)), False
    if outage := next((r.error for job, r in sent if r.is_outage and not job.is_test_run), None):
        supervisor.reporter.warning(f"Jobs wait for the next tick: {outage}.")
    while True:
        try:
            with supervisor.engine.store.write() as tx:
                written = _record_results(supervisor, tx, sent)
            break
        except StoreError as error:
            if supervisor.is_shutting_down:
                return
            if not has_warned:
                supervisor.reporter.warning(f"{error} Jobs are recorded when it is back.")
            has_warned = True
        yield from pause(supervisor.engine.clock, 1)
    for job in jobs:
        # That of a test-run from the dashboard, which a worker on another host could not open.
        remove_spool(job.spool or "")
    supervisor.supervise(written)
    if has_warned:
        supervisor.find_own_runs()


def _send(engine: Engine, jobs: Sequence[Run]) -> list[_SendResult]:
    """In a child, because it imports the queue's library and waits for the network."""
    if engine.settings.queue is None:
        return [_SendResult()] * len(jobs)
    try:
        broker = open_broker(engine.settings.queue)
    except SchedulerError as error:
        return [_SendResult(error=engine.mask(str(error)))] * len(jobs)
    results = []
    outage = None
    with closing(broker):
        for run in jobs:
            try:
                task = engine.tasks.find(run.name)
                is_sent = task.can_be_queued and not broker.runs_inline
                queue = broker.queue_for(task) if is_sent else None
            except SchedulerError as error:
                results.append(_SendResult(error=engine.mask(str(error))))
                continue
            # Once the broker has failed, the rest do not each wait for it.
            if queue and not outage:
                try:
                    broker.send(task, Message(run, JOB_START_WITHIN, engine.settings.keep_for))
                except BrokerError as error:
                    outage = engine.mask(str(error))
            results.append(_SendResult(queue, outage, bool(outage)) if queue else _SendResult())
    return results


def _record_results(
    supervisor: Supervisor, tx: Transaction, sent: Sequence[tuple[Run, _SendResult]]
) -> list[Run]:
    """Leave the sent jobs to the workers, and those that the broker did not take to a tick."""
    stored, turns = runs.current(tx, [job for job, _ in sent]), supervisor.turns
    runs.change(tx, {job.id: {"queue": r.queue} for job, r in sent if r.queue and job.id in stored})
    written, in_queues, staying = [], [], []
    for job, (queue, error, is_outage) in sent:
        run = stored.get(job.id)
        # A worker may have taken it already.
        if not (run and run.waits_for == "broker" and run.job_id == job.job_id):
            continue
        run = run._replace(queue=queue)
        if is_outage and not run.is_test_run:
            transitions.release(tx, [(run, "broker")], error)
        elif error:
            # Should the message have gone through after all, its worker will drop it.
            written.append(turns.finisher.end(tx, run, Cause.queueing_failed.outcome(error=error)))
        elif queue:
            in_queues.append(run)
        else:
            staying.append(run)
    transitions.release(tx, [(run, "worker") for run in in_queues])
    return written + turns.decide(tx, transitions.keep_here(tx, staying))


def forget_retried_jobs(supervisor: Supervisor, job_ids: Sequence[str]) -> Steps[None]:
    """If that fails, they expire in the queue."""
    yield from supervisor.child_calls.run(forget_jobs, job_ids)


def forget_jobs(engine: Engine, job_ids: Sequence[str]) -> None:
    """Remove them from the queue's own failures."""
    with closing(open_broker(engine.settings.queue)) as broker:
        broker.forget(job_ids)
