"""The broker for RQ, which the app gives as a queue or as the URL of its Redis."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from redis import BlockingConnectionPool, ConnectionPool, Redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue, Worker
from rq.command import PUBSUB_CHANNEL_TEMPLATE, send_shutdown_command
from rq.job import Job
from rq.worker import BaseWorker

from scheduler_core.definition.task import Task
from scheduler_core.errors import SettingError
from scheduler_core.queues.broker import (
    SOCKET_SECONDS,
    Broker,
    BrokerState,
    Message,
    QueueWorker,
    minutes_in_queue,
)
from scheduler_core.store.models import Run

# By name, so that any `rq worker` can import it. Before you move it, read
# tests/upgrade/README.md: waiting messages and running workers outlive a deploy.
_ENTRY_POINT = "scheduler_core.queues.entry.run_from_rq"
# The run's supervisor enforces `timeout()`. RQ's own default would end every job at 180 s.
_NO_TIMEOUT = -1
# What a connection pool adds to its own options.
_POOL_STATE = ("maint_", "orig_", "himport_")

_AroundJob = Callable[[], AbstractContextManager[None]]


class RQBroker(Broker):
    def __init__(self, setting: str | Queue) -> None:
        self._app_queue = _queue_at(setting) if isinstance(setting, str) else setting
        self._redis = _with_short_timeouts(self._app_queue.connection)
        options = self._redis.connection_pool.connection_kwargs
        where = f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
        self.address = f"redis://{options.get('path', where)}/{options.get('db', 0)}"
        self._password = options.get("password")
        self.runs_inline = not self._app_queue.is_async
        self.default_queue: str = self._app_queue.name
        self._like_the_app = {k: getattr(self._app_queue, k) for k in ("job_class", "serializer")}

    def queue_for(self, task: Task) -> str:
        return task.queue or self.default_queue

    def send(self, task: Task, message: Message) -> None:
        with self._broker_errors():
            _enqueue(self._queue(self.queue_for(task), self._redis), message)

    def find_lost(self, waiting: Sequence[Run], now: datetime) -> list[Run]:
        ids_in = cache(lambda name: set(self._queue(name, self._redis).job_ids))
        workers = cache(lambda: {worker.name.encode() for worker in self._live_workers()})

        def is_on_its_way(run: Run, status: bytes | None, worker: bytes | None) -> bool:
            if status == b"queued":
                # One that has just been sent may be between its queue and a worker.
                return not minutes_in_queue(run, now) or run.job_id in ids_in(run.queue)
            return status == b"started" and worker in workers()

        with self._broker_errors(), self._redis.pipeline(transaction=False) as pipeline:
            for run in waiting:
                key = self._app_queue.job_class.key_for(str(run.job_id))
                pipeline.hmget(key, ["status", "worker_name"])
            states = zip(waiting, pipeline.execute(), strict=True)
            return [run for run, state in states if not is_on_its_way(run, *state)]

    def send_again(self, task: Task, message: Message) -> None:
        """Under its own id, so that there is one message however many hosts do this."""
        run = message.run
        queue, job_id = self._queue(run.queue or self.queue_for(task), self._redis), str(run.job_id)
        with self._broker_errors(), self._redis.pipeline() as pipeline:
            pipeline.delete(queue.job_class.key_for(job_id))
            queue.remove(job_id, pipeline)
            queue.failed_job_registry.remove(job_id, pipeline)
            _enqueue(queue, message, pipeline)
            pipeline.execute()

    def read_state(self, queues: Collection[str], listen_seconds: float) -> BrokerState:
        with self._broker_errors():
            lengths = {name: self._queue(name, self._redis).count for name in queues}
            return BrokerState([_describe(worker) for worker in self._live_workers()], lengths)

    def forget(self, job_ids: Collection[str]) -> None:
        job_class, serializer = self._app_queue.job_class, self._app_queue.serializer
        with self._broker_errors(), self._redis.pipeline(transaction=False) as pipeline:
            for job in filter(None, job_class.fetch_many(job_ids, self._redis, serializer)):
                job.delete(pipeline)
            pipeline.execute()

    def restart_workers(self, queues: Collection[str]) -> int:
        """Have the workers on these queues finish their job and exit. Returns how many."""
        with self._broker_errors():
            workers = [w for w in self._live_workers() if set(w.queue_names()) & set(queues)]
            for worker in workers:
                # RQ takes a second request as an order to kill the job.
                if not self._redis.hexists(worker.key, "shutdown_requested_date"):
                    send_shutdown_command(self._redis, worker.name)
        return len(workers)

    def work(
        self,
        queues: Sequence[str],
        *,
        burst: bool,
        max_time: timedelta | None,
        around_job: _AroundJob,
    ) -> None:
        """`around_job` is entered in the worker's own process, for each job of ours."""
        connection = self._app_queue.connection
        with self._broker_errors():
            self._redis.ping()
            self.close()
            listened = [self._queue(name, connection) for name in queues]
            worker = _Worker(listened, connection=connection, **self._like_the_app)
            worker.around_job = around_job
            if max_time is not None:
                worker.stop_at = time.monotonic() + max_time.total_seconds()
            worker.work(burst=burst, logging_level="INFO")
            # RQ logs a lost connection and returns as if all were well.
            self._redis.ping()

    def close(self) -> None:
        self._redis.connection_pool.disconnect(inuse_connections=False)

    def _queue(self, name: str, connection: Redis) -> Queue:
        return Queue(name, connection=connection, **self._like_the_app)

    def _live_workers(self) -> list[BaseWorker]:
        listed = Worker.all(self._redis, serializer=self._app_queue.serializer)
        if not listed:
            return []
        # RQ lists a killed worker for eight minutes, but its subscription ends with it.
        channels = [PUBSUB_CHANNEL_TEMPLATE % worker.name for worker in listed]
        counts: Any = self._redis.pubsub_numsub(*channels)
        live = [worker for worker, (_, count) in zip(listed, counts, strict=True) if count]
        return sorted(live, key=lambda worker: (worker.hostname or "", worker.name))


class _Worker(Worker):
    """A worker that takes no new job after `stop_at`."""

    stop_at: float | None = None
    around_job: _AroundJob = nullcontext

    def execute_job(self, job: Job, queue: Queue) -> None:
        # Not by `func_name`, which would unpickle the app's jobs, and import their code here.
        with self.around_job() if _ENTRY_POINT.encode() in job.data else nullcontext():
            super().execute_job(job, queue)

    def dequeue_job_and_maintain_ttl(
        self, timeout: int | None, max_idle_time: int | None = None
    ) -> tuple[Job, Queue] | None:
        if self.stop_at is not None:
            max_idle_time = math.ceil(self.stop_at - time.monotonic())
            if max_idle_time <= 0:
                return None
        return super().dequeue_job_and_maintain_ttl(timeout, max_idle_time)

    def unsubscribe(self) -> None:
        # RQ wakes its listener and only then tells it to stop. If it has gone back to waiting
        # in between, the worker hangs for a minute on its way out.
        if self.pubsub_thread:
            # An older redis-py takes no timeout, because it does not wait.
            with suppress(TypeError):
                self.pubsub_thread.stop(timeout=0)
        super().unsubscribe()  # type: ignore[no-untyped-call]


def _enqueue(queue: Queue, message: Message, pipeline: Any = None) -> None:
    run = message.run
    job = queue.prepare_data(
        _ENTRY_POINT,
        args=(run.id, run.job_id),
        job_id=run.job_id,
        description=f"{run.name} (run {run.id})",
        timeout=_NO_TIMEOUT,
        ttl=math.ceil(message.start_within.total_seconds()),
        failure_ttl=math.ceil(message.keep_failed_for.total_seconds()),
    )
    # In RQ 1, `enqueue_call` cannot join a transaction that has begun.
    queue.enqueue_many([job], pipeline)


def _describe(worker: BaseWorker) -> QueueWorker:
    state = next((each for each in ("busy", "suspended") if worker.get_state() == each), "idle")
    return QueueWorker(worker.name, worker.hostname, tuple(worker.queue_names()), state)


def _queue_at(url: str) -> Queue:
    try:
        return Queue(connection=Redis.from_url(url))
    except ValueError:
        # The library's message would quote a piece of the password.
        raise SettingError(
            "SCHEDULE_QUEUE: the URL cannot be read; write redis://:password@host:6379/0, "
            "with the password percent-encoded"
        ) from None


def _with_short_timeouts(redis: Redis) -> Redis:
    """A client for the same server that times out soon, and leaves the app's own pool alone."""
    pool = redis.connection_pool
    if type(pool) not in (ConnectionPool, BlockingConnectionPool):
        # Sentinel's pool cannot be copied.
        return redis
    options = {k: v for k, v in pool.connection_kwargs.items() if not k.startswith(_POOL_STATE)}
    options |= dict.fromkeys(("socket_timeout", "socket_connect_timeout"), SOCKET_SECONDS)
    options["retry"] = Retry(NoBackoff(), 0)
    return Redis(connection_pool=ConnectionPool(pool.connection_class, **options))
