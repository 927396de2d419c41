"""A clock that all the processes of one test share, and that the test can move."""

import json
import os
import time
from datetime import UTC, datetime
from pathlib import Path

from scheduler_core.clock import Clock


class SharedClock(Clock):
    def __init__(self, path, speed=1):
        self._path = Path(path)
        self._skipped_path = self._path.with_suffix(".skipped")
        self._skew = float(os.environ.get("TEST_CLOCK_SKEW", 0))
        self._speed = float(os.environ.get("TEST_CLOCK_SPEED", speed))

    def set(self, instant, *, until=None):
        """Time flows on from this instant, and stands still when it reaches `until`."""
        _replace(self._path, [instant.timestamp(), time.time(), until and until.timestamp()])

    def skip(self, seconds):
        """Bring timeouts and grace periods so much nearer. The time of day does not change."""
        _replace(self._skipped_path, self._skipped() + seconds)

    def _skipped(self):
        return json.loads(self._skipped_path.read_text()) if self._skipped_path.exists() else 0

    def _moved(self, real):
        origin, set_at, until = json.loads(self._path.read_text())
        # A reading from before a wait for a lock must not be taken for one from long ago.
        return min(origin + max(real - set_at, 0) * self._speed, until or float("inf"))

    def now(self):
        return datetime.fromtimestamp(self._moved(time.time()) + self._skew, UTC)

    def from_database(self, reading):
        return datetime.fromtimestamp(self._moved(reading.timestamp()), UTC)

    def monotonic(self):
        return time.monotonic() * self._speed + self._skipped()

    def sleep(self, seconds):
        time.sleep(seconds / self._speed)


def _replace(path, value):
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(value))
    draft.replace(path)
