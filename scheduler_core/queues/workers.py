"""Starting and restarting RQ's workers. Celery has commands of its own for both."""

from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, cast

from scheduler_core.engine import Engine
from scheduler_core.errors import RefusedError, StoreError
from scheduler_core.queues import library_of, open_broker
from scheduler_core.queues.job_supervisors import kept_across_fork
from scheduler_core.queues.probe import find_routes
from scheduler_core.store import activity, runs
from scheduler_core.store.models import Actor
from scheduler_core.text import counted

if TYPE_CHECKING:
    from scheduler_core.queues.rq_broker import RQBroker

_WAIT_FOR_SENDERS_SECONDS = 5


def work(engine: Engine, queues: Sequence[str], *, burst: bool, max_time: timedelta | None) -> None:
    """Run a worker. With no `queues`, it listens on the default one and the schedule's."""
    broker = _open_rq(engine, "Celery has its own worker: celery -A <your module> worker")
    queues = queues or _schedules_queues(engine, broker)
    if burst:
        _wait_for_senders(engine)
    # The worker forks for each job.
    engine.store.close()
    with closing(broker), engine.app.app_context():
        broker.work(
            queues, burst=burst, max_time=max_time, around_job=lambda: kept_across_fork(engine)
        )


def restart(engine: Engine, actor: Actor) -> int:
    """Have the workers finish their job and exit. Returns how many there are."""
    broker = _open_rq(
        engine, "Celery has its own command: celery -A <your module> control shutdown"
    )
    with closing(broker):
        count = broker.restart_workers(_schedules_queues(engine, broker))
    with engine.store.write() as tx:
        activity.log(tx, actor, "restart-workers", detail=counted(count, "worker"))
    return count


def _open_rq(engine: Engine, refusal_for_celery: str) -> "RQBroker":
    if engine.settings.queue is None:
        raise RefusedError(
            "SCHEDULE_QUEUE is not set, so jobs run where the scheduler ticks and need no worker."
        )
    if library_of(engine.settings.queue) == "celery":
        raise RefusedError(refusal_for_celery)
    return cast("RQBroker", open_broker(engine.settings.queue))


def _schedules_queues(engine: Engine, broker: "RQBroker") -> list[str]:
    named = find_routes(engine, broker).routes.values()
    return list(dict.fromkeys([broker.default_queue, *named]))


def _wait_for_senders(engine: Engine) -> None:
    """The tick that started this worker may still be sending the jobs of the same minute."""
    give_up_at = engine.clock.monotonic() + _WAIT_FOR_SENDERS_SECONDS
    with suppress(StoreError):
        while engine.clock.monotonic() < give_up_at:
            with engine.store.read() as tx:
                live = runs.live(tx)
            if not any(run.waits_for == "broker" and run.supervisor for run in live):
                return
            engine.clock.sleep(0.05)
