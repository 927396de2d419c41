"""Where things go in the charts, in percent. They are SVG, since the CSP allows no inline style."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from statistics import median
from typing import NamedTuple

from scheduler_core.status.timeline import Bar, Timeline
from scheduler_core.store.models import FAILURES, Run

_WIDEST_COLUMN = 4
_SHORTEST_COLUMN = 3
# Room above the tallest column for a failure's mark.
_TALLEST_COLUMN = 86
_NARROWEST_BAR = 0.16
_BAR_HEIGHTS = {"running": 6.2, "missed": 2.8, "skipped": 1.6}


class Column(NamedTuple):
    run: Run
    x: float
    width: float
    height: float


class Durations(NamedTuple):
    columns: list[Column]
    typical: timedelta
    longest: timedelta
    failures: int


def durations(newest_first: Sequence[Run]) -> Durations | None:
    timed = [(run, run.duration) for run in reversed(newest_first) if run.duration is not None]
    if not timed:
        return None
    longest = max(length for _, length in timed)
    scale = _TALLEST_COLUMN / max(longest.total_seconds(), 0.001)
    step = 100 / len(timed)
    width = min(step * 0.7, _WIDEST_COLUMN)
    columns = [
        Column(
            run,
            x=round((number + 0.5) * step - width / 2, 2),
            width=round(width, 2),
            height=round(max(length.total_seconds() * scale, _SHORTEST_COLUMN), 1),
        )
        for number, (run, length) in enumerate(timed)
    ]
    typical = timedelta(seconds=median(length.total_seconds() for _, length in timed))
    return Durations(columns, typical, longest, sum(run.status in FAILURES for run, _ in timed))


class TimeAxis:
    def __init__(self, timeline: Timeline, zone: tzinfo) -> None:
        self._start, self._length = timeline.start, timeline.end - timeline.start
        self._zone = zone

    def x(self, instant: datetime) -> float:
        return round((instant - self._start) / self._length * 100, 2)

    def paths(self, bars: Sequence[Bar]) -> list[tuple[str, str]]:
        """An SVG path for each status, in a box of 100 by 10."""
        paths: dict[str, str] = {}
        for status, start, end in bars:
            width = max((end - start) / self._length * 100, _NARROWEST_BAR)
            height = 8 if status in FAILURES else _BAR_HEIGHTS.get(status, 4.6)
            box = f"M{self.x(start)} {5 - height / 2:.1f}h{width:.2f}v{height}h-{width:.2f}z"
            paths[status] = paths.get(status, "") + box
        return list(paths.items())

    def ticks(self) -> list[tuple[float, datetime]]:
        """Every sixth hour of the local day, clear of the ends."""
        midnight = self._start.astimezone(self._zone).replace(hour=0, minute=0, second=0)
        hours = (midnight + timedelta(hours=hour) for hour in range(0, 73, 6))
        placed = ((self.x(local.astimezone(UTC)), local) for local in hours)
        return [(x, local) for x, local in placed if 2 < x < 98]
