"""Asking the broker about its workers, without letting it hold up a page."""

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
from scheduler_core.queues.broker import SOCKET_SECONDS, Broker, Survey
from scheduler_core.queues.send import goes_to_queue
from scheduler_core.store.database import Store

_FRESH_SECONDS = 2
_FAILURE_FRESH_SECONDS = 5
_ABANDON_AFTER_SECONDS = 60
# An answer this recent stands in while the next is slow, so that a polling page does not flicker.
_STANDS_IN_SECONDS = 15


class _Patience(NamedTuple):
    in_all: float
    # Celery's workers answer a broadcast, and nobody knows how many there are.
    for_workers: float


_OF_A_PAGE = _Patience(1.0, 0.4)
_OF_A_COMMAND = _Patience(SOCKET_SECONDS + 2, 1.0)


class BrokerReport(NamedTuple):
    address: str | None
    # The queue of each task that goes to one.
    routes: dict[str, str]
    # Why the others have none.
    misrouted: dict[str, str]
    survey: Survey | None = None
    error: str | None = None


class _Probe(threading.Thread):
    def __init__(
        self, broker: Broker, blank: BrokerReport, queues: set[str], listen: float
    ) -> None:
        super().__init__(daemon=True)
        self._broker, self._queues, self._listen = broker, queues, listen
        self.report = blank._replace(error=f"the broker {broker.address} does not answer")
        self.stand_in: BrokerReport | None = None
        # Closing a connection can take longer than asking did.
        self.has_ended = threading.Event()
        self.began_at = time.monotonic()
        self.stale_at = self.began_at + _ABANDON_AFTER_SECONDS

    def run(self) -> None:
        with suppress(Exception), closing(self._broker):
            try:
                survey = self._broker.survey(self._queues, self._listen)
                self.report = self.report._replace(survey=survey, error=None)
            except SchedulerError as error:
                self.report = self.report._replace(error=str(error))
            self.has_ended.set()
        self.has_ended.set()
        fresh_for = _FAILURE_FRESH_SECONDS if self.report.error else _FRESH_SECONDS
        self.stale_at = time.monotonic() + fresh_for


# One for each engine, which all requests share: a broker that hangs costs one thread.
_probes: WeakKeyDictionary[Store, _Probe] = WeakKeyDictionary()
_starting = threading.Lock()


def look_at_broker(engine: Engine, more_queues: Collection[str] = ()) -> BrokerReport:
    """Waits a second at most in a request. A command waits longer, to learn the cause."""
    patience = _OF_A_PAGE if has_request_context() else _OF_A_COMMAND
    with _starting:
        probe = _probes.get(engine.store)
        if probe is None or time.monotonic() >= probe.stale_at:
            try:
                broker = open_broker(engine.settings.queue)
                if broker.runs_inline:
                    return BrokerReport(broker.address, {}, {}, Survey([], {}))
                blank = find_routes(engine, broker)
            except SchedulerError as error:
                return BrokerReport(None, {}, {}, error=str(error))
            queues = {*blank.routes.values(), *more_queues}
            last = probe
            probe = _probes[engine.store] = _Probe(broker, blank, queues, patience.for_workers)
            if last and last.report.survey and probe.began_at < last.began_at + _STANDS_IN_SECONDS:
                probe.stand_in = last.report
            probe.start()
    left = max(0, probe.began_at + patience.in_all - time.monotonic())
    if has_request_context():
        has_ended = probe.has_ended.wait(left)
        if probe.stand_in and not has_ended and time.monotonic() < probe.began_at + SOCKET_SECONDS:
            return probe.stand_in
    else:
        # A command may go on to fork, or to check that it could.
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
