"""What the scheduler asks of a broker, whether RQ or Celery is behind it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple

from scheduler_core.clock import MINUTE
from scheduler_core.definition.task import Task
from scheduler_core.errors import SchedulerError
from scheduler_core.store.models import Run

# For connecting, and for each answer.
SOCKET_SECONDS = 3


class BrokerError(SchedulerError):
    """The broker cannot be reached, or refuses."""


class Message(NamedTuple):
    """A worker is sent only the run's `id` and `job_id`. It finds the rest in its own app."""

    # Its `job_id` is random, so no message can start a run of the same number in another database.
    run: Run
    start_within: timedelta
    keep_failed_for: timedelta


class QueueWorker(NamedTuple):
    name: str
    host: str | None
    queues: tuple[str, ...]
    # "idle", "busy" or "suspended" with RQ. Celery's workers are just "listening".
    state: str
    # False for a Celery worker that has not imported the Flask app.
    has_loaded_app: bool = True


class BrokerState(NamedTuple):
    workers: list[QueueWorker]
    # The messages in each queue, the app's own included.
    lengths: dict[str, int]


def minutes_in_queue(run: Run, now: datetime) -> int:
    """Rounded, as ticks are about a minute apart. A job's heartbeat is when it was sent."""
    return round((now - (run.heartbeat_at or run.due_at)) / MINUTE)


class Broker(ABC):
    # Without credentials.
    address: str
    # Whether the app has set its queue to need no worker, as in development.
    runs_inline: bool
    # Kept only to hide it in error messages.
    _password: object

    @abstractmethod
    def queue_for(self, task: Task) -> str: ...

    @abstractmethod
    def send(self, task: Task, message: Message) -> None: ...

    @abstractmethod
    def find_lost(self, waiting: Sequence[Run], now: datetime) -> list[Run]:
        """Those of these jobs whose message no worker will get, as far as that can be told."""

    def send_again(self, task: Task, message: Message) -> None:
        self.send(task, message)

    @abstractmethod
    def read_state(self, queues: Collection[str], listen_seconds: float) -> BrokerState: ...

    @abstractmethod
    def forget(self, job_ids: Collection[str]) -> None:
        """Remove these jobs from the queue's own list of failures."""

    @abstractmethod
    def close(self) -> None: ...

    @contextmanager
    def _broker_errors(self) -> Iterator[None]:
        """Raise any transport's error as a BrokerError, without the password that it may quote."""
        try:
            yield
        except SchedulerError:
            raise
        except Exception as error:
            cause = re.sub(r"://\S*@", "://", str(error).strip().partition("\n")[0])
            if self._password:
                cause = cause.replace(str(self._password), "***")
            cause = cause[:500].rstrip(".") or type(error).__name__
            raise BrokerError(f"cannot use the broker {self.address}: {cause}") from None
