import os
from datetime import timedelta

from scheduler_core.clock import Clock

SHIFT = timedelta(seconds=float(os.environ.get("BENCH_SHIFT", 0)))


class ShiftedClock(Clock):
    """A slot runs once, so each timed tick has to be told which minute it is."""

    def now(self):
        return super().now() + SHIFT

    def from_database(self, reading):
        return reading + SHIFT
