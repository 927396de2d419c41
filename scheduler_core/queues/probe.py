"""Asking the broker about its workers and queues, without letting it hold up a page."""

import threading
import time
from collections.abc import Collection
from contextlib import closing, suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from flask import has_request_context

from scheduler_core.engine import Engine
from scheduler_core.errors import SchedulerError
from scheduler_core.queues import open_broker
from scheduler_core.queues.broker import SOCKET_SECONDS, Broker, BrokerState
from scheduler_core.queues.send import goes_to_queue
from scheduler_core.store.database import Store

_FRESH_SECONDS = 2
_FAILURE_FRESH_SECONDS = 5
_ABANDON_AFTER_SECONDS = 60
# An answer this recent is reused while the next is slow, so that a polling page does not flicker.
_REUSE_SECONDS = 15
# In all, and for Celery's workers. Nobody knows how many will answer, so all of that is spent.
_REQUEST_SECONDS = 1.0, 0.4
_COMMAND_SECONDS = SOCKET_SECONDS + 2, 1.0


class BrokerReport(NamedTuple):
    address: str | None
    # The queue of each task that goes to one.
    routes: dict[str, str]
    # For each task that cannot be routed, why not.
    misrouted: dict[str, str]
    state: BrokerState | None = None
    error: str | None = None


class _Probe(threading.Thread):
    """One question to the broker. `report` says that it does not answer, until it does."""

    def __init__(
        self, broker: Broker, routed: BrokerReport, queues: set[str], listen: float
    ) -> None:
        super().__init__(daemon=True)
        self._broker, self._queues, self._listen = broker, queues, listen
        self.report = routed._replace(error=f"the broker {broker.address} does not answer")
        self.previous: BrokerReport | None = None
        # Closing a connection can take longer than asking did.
        self.has_ended = threading.Event()
        self.began_at = time.monotonic()
        self.stale_at = self.began_at + _ABANDON_AFTER_SECONDS

    def run(self) -> None:
        with suppress(Exception), closing(self._broker):
            try:
                state = self._broker.read_state(self._queues, self._listen)
                self.report = self.report._replace(state=state, error=None)
            except SchedulerError as error:
                self.report = self.report._replace(error=str(error))
            self.has_ended.set()
        self.has_ended.set()
        fresh_for = _FAILURE_FRESH_SECONDS if self.report.error else _FRESH_SECONDS
        self.stale_at = time.monotonic() + fresh_for


# One for each engine, which all requests share: a broker that hangs costs one thread.
_probes: WeakKeyDictionary[Store, _Probe] = WeakKeyDictionary()
_starting = threading.Lock()


def ask_broker(engine: Engine, more_queues: Collection[str] = ()) -> BrokerReport:
    """Waits a second at most in a request. A command waits longer, to learn the cause."""
    is_request = has_request_context()
    timeout, listen = _REQUEST_SECONDS if is_request else _COMMAND_SECONDS
    with _starting:
        probe = _probes.get(engine.store)
        if probe is None or time.monotonic() >= probe.stale_at:
            try:
                broker = open_broker(engine.settings.queue)
                if broker.runs_inline:
                    return BrokerReport(broker.address, {}, {}, BrokerState([], {}))
                routed = find_routes(engine, broker)
            except SchedulerError as error:
                return BrokerReport(None, {}, {}, error=str(error))
            queues = {*routed.routes.values(), *more_queues}
            last = probe
            probe = _probes[engine.store] = _Probe(broker, routed, queues, listen)
            if last and last.report.state and probe.began_at < last.began_at + _REUSE_SECONDS:
                probe.previous = last.report
            probe.start()
    left = max(0, probe.began_at + timeout - time.monotonic())
    if is_request:
        has_ended = probe.has_ended.wait(left)
        if probe.previous and not has_ended and time.monotonic() < probe.began_at + SOCKET_SECONDS:
            return probe.previous
    else:
        # The thread must be gone, because a command may go on to fork, or check that it could.
        probe.join(left)
    return probe.report


def find_routes(engine: Engine, broker: Broker) -> BrokerReport:
    """What can be known without asking the broker."""
    found = BrokerReport(broker.address, {}, {})
    sent = [task for task in engine.tasks if goes_to_queue(engine.settings, task)]
    with engine.app.app_context():
        for task in sent:
            try:
                found.routes[task.name] = broker.queue_for(task)
            except SchedulerError as error:
                found.misrouted[task.name] = str(error)
    return found
