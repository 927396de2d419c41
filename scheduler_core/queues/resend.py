"""Sending a waiting job again when the broker has lost its message, or a worker has failed it.

The run's row is the truth. However many messages there are, only one worker can take the run.
"""

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime

from scheduler_core.engine import Engine
from scheduler_core.queues import open_broker
from scheduler_core.queues.broker import Message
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
        if broker.runs_inline or not (lost := broker.find_lost(waiting, now)):
            return
        # Read again: a message is also gone when a worker has just run its job.
        with engine.store.read() as tx:
            stored = runs.current(tx, lost)
        for _, run in sorted(stored.items()):
            task = engine.tasks.get(run.name)
            if task and run.waits_for == "worker" and run.deadline and run.deadline > tx.now:
                message = Message(run, run.deadline - tx.now, engine.settings.keep_for)
                broker.send_again(task, message)
