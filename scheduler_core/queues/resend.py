"""Sending a waiting job again when its message is lost or has failed, or its queue has changed.

The run's row is the truth. However many messages there are, only one worker can take the run.
"""

from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import datetime

from scheduler_core.engine import Engine
from scheduler_core.errors import SchedulerError
from scheduler_core.queues import open_broker
from scheduler_core.queues.broker import Broker, Message
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.store import runs
from scheduler_core.store.models import Run


def resend_lost_messages(supervisor: Supervisor, waiting: Sequence[Run]) -> Steps[None]:
    """Each tick tries once, until a worker takes the run or its start deadline ends it."""
    engine = supervisor.engine
    if engine.settings.queue is None:
        return
    yield from supervisor.let_runs_start()
    reply = yield from supervisor.child_calls.run(_resend, waiting, engine.clock.now())
    if reply.error:
        supervisor.reporter.warning(f"The waiting jobs could not be checked: {reply.error}")


def _resend(engine: Engine, waiting: Sequence[Run], now: datetime) -> None:
    """In a child, because it imports the queue's library and waits for the network."""
    with closing(open_broker(engine.settings.queue)) as broker:
        if broker.runs_inline:
            return
        moved = _moved_to(engine, broker, waiting)
        if not (lost := {*moved, *(run.job_id for run in broker.find_lost(waiting, now))}):
            return
        # Read again: a worker may just have run the job, or a later slot taken its message over.
        with engine.store.read() as tx:
            stored = [r for r in runs.live(tx) if r.job_id in lost and r.waits_for == "worker"]
        for run in sorted(stored, key=lambda run: run.seniority):
            task, queue = engine.tasks.get(run.name), moved.get(run.job_id, run.queue)
            if not (task and run.deadline and run.deadline > tx.now):
                continue
            within, keep_for = run.deadline - tx.now, engine.settings.keep_for
            broker.send_again(task, Message(run._replace(queue=queue), within, keep_for))
            if queue != run.queue:
                with engine.store.write() as write:
                    runs.change(write, {run.id: {"queue": queue}})


def _moved_to(engine: Engine, broker: Broker, waiting: Sequence[Run]) -> dict[str | None, str]:
    """The new queue of each job whose task has changed queues, by the job's id."""
    moved = {}
    for run in waiting:
        with suppress(SchedulerError):
            task = engine.tasks.find(run.name)
            if task.can_be_queued and (queue := broker.queue_for(task)) != run.queue:
                moved[run.job_id] = queue
    return moved
