"""The broker for Celery. Every job is sent as one task of ours, routed as its own would be."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Any

from celery import Task as CeleryTask

from scheduler_core.definition.targets import is_celery
from scheduler_core.definition.task import Task
from scheduler_core.errors import SettingError
from scheduler_core.queues.broker import (
    SOCKET_SECONDS,
    Broker,
    BrokerError,
    BrokerState,
    Message,
    QueueWorker,
    minutes_in_queue,
)
from scheduler_core.runner.celery_task import signature_of
from scheduler_core.store.models import Run

# Waiting messages hold this name and outlive a deploy, so it must never change.
_TASK_NAME = "tickboard.run"
_DESTINATION = ("queue", "exchange", "routing_key")
_DELIVERY = (*_DESTINATION, "priority", "delivery_mode", "countdown", "eta", "expires")
# Celery's limits can be raised but not lifted. They apply to the job's task, not to ours.
_A_YEAR = 365 * 24 * 3600
# Behind the app's own messages, a lost one cannot be told from one that waits.
_RESEND_AFTER_MINUTES, _THEN_EVERY = (4, 8), 16


def register_task(app: Any, run_job: Callable[[int, str], str]) -> None:
    app.task(
        run_job,
        name=_TASK_NAME,
        base=CeleryTask,
        shared=False,
        lazy=False,
        ignore_result=True,
        store_errors_even_if_ignored=True,
    )


class CeleryBroker(Broker):
    def __init__(self, app: Any) -> None:
        self._app = app
        limits = {"socket_timeout": SOCKET_SECONDS, "socket_connect_timeout": SOCKET_SECONDS}
        try:
            self._connection = app.connection_for_write(
                connect_timeout=SOCKET_SECONDS, transport_options={**limits, "max_retries": 0}
            )
        except (ValueError, KeyError):
            # The library's message would quote a piece of the password.
            raise SettingError("SCHEDULE_QUEUE: Celery's broker_url cannot be read") from None
        port = f":{self._connection.port}" if self._connection.port else ""
        host = str(self._connection.hostname or "localhost").rpartition("@")[2]
        self.address = f"{self._connection.transport_cls}://{host}{port}"
        self._password = self._connection.password
        self.runs_inline = bool(app.conf.task_always_eager)
        with self._broker_errors():
            # Loads the transport's modules now, so that no time limit has to cover that.
            self._connection.get_transport_cls()

    def queue_for(self, task: Task) -> str:
        return str(self._route(task)[1]["queue"].name)

    def send(self, task: Task, message: Message) -> None:
        name, options = self._route(task)
        options.setdefault("expires", message.start_within.total_seconds())
        options |= {"time_limit": _A_YEAR, "soft_time_limit": _A_YEAR, "ignore_result": True}
        with self._broker_errors():
            self._connect()
            self._app.send_task(
                _TASK_NAME,
                (message.run.id, message.run.job_id),
                task_id=message.run.job_id,
                shadow=task.name,
                route_name=name,
                connection=self._connection,
                retry=False,
                **options,
            )

    def find_lost(self, waiting: Sequence[Run], now: datetime) -> list[Run]:
        """Celery cannot be asked about one message, but its queues can be counted."""
        expected = Counter(str(run.queue) for run in waiting)
        with self._broker_errors():
            self._connect()
            short = {queue for queue, count in expected.items() if self._length(queue) < count}
        return [
            run
            for run in waiting
            if (minutes := minutes_in_queue(run, now)) in _RESEND_AFTER_MINUTES
            or (minutes and (run.queue in short or minutes % _THEN_EVERY == 0))
        ]

    def read_state(self, queues: Collection[str], listen_seconds: float) -> BrokerState:
        with self._broker_errors():
            self._connect()
            lengths = {name: self._length(name) for name in queues}
            ask = self._app.control.inspect(connection=self._connection, timeout=listen_seconds)
            listening = ask.active_queues() or {}
            ask.limit = len(listening)
            registered = (ask.registered() or {}) if listening else {}
        workers = [
            QueueWorker(
                name,
                name.partition("@")[2] or None,
                tuple(queue["name"] for queue in its_queues),
                "listening",
                any(each.startswith(_TASK_NAME) for each in registered.get(name, [_TASK_NAME])),
            )
            for name, its_queues in sorted(listening.items())
        ]
        return BrokerState(workers, lengths)

    def forget(self, job_ids: Collection[str]) -> None:
        """Celery keeps no such list, and its results expire by themselves."""

    def close(self) -> None:
        self._connection.release()

    def _connect(self) -> None:
        # A failover list gets one try for each of its other members.
        others = max(0, len(self._connection.alt) - 1)
        self._connection.ensure_connection(max_retries=others, interval_start=0, interval_step=0)

    def _length(self, queue: str) -> int:
        try:
            with self._connection.channel() as channel:
                return int(channel.queue_declare(queue, passive=True).message_count)
        except self._connection.channel_errors:
            # On Redis an empty queue does not exist.
            return 0

    def _route(self, task: Task) -> tuple[str, dict[str, Any]]:
        """The name that `task_routes` goes by, and the options that Celery would send with."""
        name, args, kwargs, task_type = task.name, task.args, dict(task.kwargs), None
        options: dict[str, Any] = {}
        if is_celery(task.target):
            first = signature_of(task)
            options = dict(first.options)
            while members := list(getattr(first, "tasks", ())):
                first = members[0]
                options = {**first.options, **options}
            name, args, kwargs = first.task, (*args, *first.args), {**first.kwargs, **kwargs}
            task_type = self._app.tasks.get(name)
            options = {key: getattr(task_type, key, None) for key in _DELIVERY} | options
        options = {k: v for k, v in options.items() if k in _DELIVERY and v is not None}
        if task.queue:
            options = {k: v for k, v in options.items() if k not in _DESTINATION}
            options["queue"] = task.queue
        try:
            route = self._app.amqp.router.route(options, name, args, kwargs, task_type)
            route.setdefault("queue", self._app.amqp.default_queue)
        except Exception as error:
            raise BrokerError(f"Celery cannot route {task.name}: {error}") from None
        return name, route
