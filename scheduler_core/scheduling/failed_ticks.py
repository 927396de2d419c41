"""How `work` records the ticks that could not load the app, which cannot do that themselves."""

import threading
from collections import deque
from contextlib import closing, suppress
from datetime import datetime

from scheduler_core.engine import Engine
from scheduler_core.store import load_failures

# A day's worth, for a database that is down as well.
_MOST_WAITING = 24 * 60
_SECONDS_AT_SHUTDOWN = 3


class FailedTicks:
    """It writes from a thread, so that a database that does not answer delays no tick."""

    def __init__(self, engine: Engine) -> None:
        self._store = engine.store
        self._waiting: deque[tuple[str, datetime, str]] = deque()
        self._writer: threading.Thread | None = None

    def add(self, host: str, minute: datetime, problem: str) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append((host, minute, problem))
        self.write()

    def write(self) -> None:
        """Try what waits, without waiting for it. Call this every minute."""
        if self._waiting and not (self._writer and self._writer.is_alive()):
            self._writer = threading.Thread(target=self._write_waiting, daemon=True)
            self._writer.start()

    def finish(self) -> None:
        self.write()
        if self._writer:
            self._writer.join(_SECONDS_AT_SHUTDOWN)

    def _write_waiting(self) -> None:
        """The main thread only appends to the queue, and this one only takes from its front."""
        # The deploy that broke the app may also have taken the database's driver away.
        with suppress(Exception), closing(self._store):
            while self._waiting:
                with self._store.write() as tx:
                    load_failures.record(tx, *self._waiting[0])
                self._waiting.popleft()
