"""Sending a waiting job again when RQ has lost its message, or a worker has failed it.

The run's row is the truth. However many messages there are, only one worker can take the run.
Celery cannot be asked about one message, so its jobs are never sent again.
"""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING, cast

from scheduler_core.engine import Engine
from scheduler_core.errors import SettingError
from scheduler_core.queues import library_of, open_broker
from scheduler_core.queues.broker import Message
from scheduler_core.runner.steps import Steps
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.store import runs
from scheduler_core.store.models import Run

if TYPE_CHECKING:
    from scheduler_core.queues.rq_broker import RQBroker


def resend_lost_messages(supervisor: Supervisor, waiting: Sequence[Run]) -> Steps[None]:
    """Each tick tries once, until a worker takes the run or its start deadline ends it."""
    try:
        if library_of(supervisor.engine.settings.queue) != "rq":
            return
    except SettingError:
        # This host has no queue that it can use.
        return
    yield from supervisor.let_runs_start()
    reply = yield from supervisor.child_calls.run(_resend, {run.job_id: run.id for run in waiting})
    if reply.error:
        supervisor.reporter.warning(f"The waiting jobs could not be checked: {reply.error}")


def _resend(engine: Engine, run_ids: dict[str, int]) -> None:
    """In a child, because it imports RQ and waits for the network."""
    with closing(cast("RQBroker", open_broker(engine.settings.queue))) as broker:
        if broker.runs_inline or not (lost := broker.find_lost(run_ids)):
            return
        # Read again: a message also fails when a worker has just run its job, and that failed.
        with engine.store.read() as tx:
            stored = runs.by_id(tx, [run_ids[job_id] for job_id in lost])
        for _, run in sorted(stored.items()):
            if run.is_in_queue and run.queue and run.deadline and run.deadline > tx.now:
                message = Message(run, run.deadline - tx.now, engine.settings.keep_for)
                broker.send_again(run.queue, message)
