"""The past and the next 24 hours: what ran, what is due, and where it piles up."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from scheduler_core.clock import JUST, MINUTE, minute_number
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.store import history, timeline
from scheduler_core.store.database import Transaction
from scheduler_core.store.models import FAILURES, LIVE, NOT_STARTED
from scheduler_core.store.timeline import Bar, Bucket
from scheduler_core.timing.timetable import Timetable

REACH = timedelta(hours=24)
# Runs that are closer together than this are drawn as one stretch.
GRAIN = timedelta(minutes=15)
_GRAIN_MINUTES = GRAIN // MINUTE
_HOURS_COVERED = 49
# In the order of drawing, so that nothing hides a failure.
_LAYERS = ("due", "succeeded", *NOT_STARTED, "stopped", *LIVE, *FAILURES)


class Stretch(NamedTuple):
    # A run's status, or "due" for slots to come.
    status: str
    start: datetime
    end: datetime


class Peak(NamedTuple):
    """How many tasks are due in one minute."""

    minute: datetime
    size: int


class Timeline:
    def __init__(self, now: datetime) -> None:
        self.now = now
        self.start = now - REACH
        self.end = now + REACH
        # What is worked out from the timetables is kept until this changes.
        self._origin = minute_number(self.start) // 60 * 60

    def lanes(self, tx: Transaction, tasks: Sequence[Task]) -> dict[str, list[Stretch]]:
        ids = history.task_ids(tx, [task.name for task in tasks])
        past = self._past(tx, list(ids.values()))
        lanes = {}
        for task in tasks:
            stretches = _joined([*past.get(ids.get(task.name, 0), []), *self._ahead(task)])
            lanes[task.name] = sorted(stretches, key=lambda each: _LAYERS.index(each.status))
        return lanes

    def load(self, tasks: TaskSet) -> list[Peak]:
        """The busiest minute of each quarter of an hour, by the schedule as it is now."""
        peaks = _peaks(_weights(tasks), self._origin)
        return [peak for peak in peaks if self.start <= peak.minute <= self.end]

    def due_at(self, tasks: TaskSet, minute: datetime) -> list[Task]:
        due: list[Task] = []
        for timetable, sharing in tasks.by_timetable.items():
            if minute_number(minute) in _due_minutes(timetable, self._origin):
                due += [task for task in sharing if not task.error]
        return due

    def _past(self, tx: Transaction, task_ids: list[int]) -> dict[int, list[Stretch]]:
        buckets = timeline.buckets(tx, task_ids, self.start, GRAIN)
        others = [status for status in _LAYERS if status not in ("due", "succeeded")]
        bars = timeline.bars_with_status(tx, task_ids, others, self.start)
        other_rows = Counter((bar.task_id, (bar.due_at - self.start) // GRAIN) for bar in bars)
        past: dict[int, list[Stretch]] = {task_id: [] for task_id in task_ids}
        lone: list[int] = []
        for bucket in buckets:
            if bucket.rows <= other_rows[bucket.task_id, bucket.number]:
                continue
            if bucket.rows <= 2:
                lone += {bucket.first_id, bucket.last_id}
            else:
                past[bucket.task_id].append(self._solid(bucket))
        successes = [bar for bar in timeline.bars_by_id(tx, lone) if bar.status == "succeeded"]
        for bar in (*bars, *successes):
            past[bar.task_id].append(self._stretch(bar))
        return past

    def _solid(self, bucket: Bucket) -> Stretch:
        start = self.start + bucket.number * GRAIN
        return Stretch("succeeded", start, min(start + GRAIN, self.now))

    def _stretch(self, bar: Bar) -> Stretch:
        start = bar.started_at or bar.slot or bar.due_at
        end = self.now if bar.status in LIVE else bar.finished_at or bar.due_at
        return Stretch(bar.status, max(start, self.start), max(start, end))

    def _ahead(self, task: Task) -> list[Stretch]:
        if task.timetable is None or task.error:
            return []
        return [
            Stretch("due", max(each.start, self.now), min(each.end, self.end))
            for each in _due_stretches(task.timetable, self._origin)
            if each.end > self.now and each.start <= self.end
        ]


def _joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    joined: list[Stretch] = []
    for each in sorted(stretches):
        last = joined[-1] if joined else None
        if last and last.status == each.status and each.start - last.end <= GRAIN / 3:
            joined[-1] = last._replace(end=max(last.end, each.end))
        else:
            joined.append(each)
    return joined


def _instant(minute: int) -> datetime:
    return datetime.fromtimestamp(minute * 60, UTC)


@lru_cache(maxsize=4096)
def _due_minutes(timetable: Timetable, origin: int) -> frozenset[int]:
    minutes = []
    slot = timetable.next_after(_instant(origin) - JUST)
    while slot and (minute := minute_number(slot)) < origin + _HOURS_COVERED * 60:
        minutes.append(minute)
        slot = timetable.next_after(_instant(minute + 1) - JUST)
    return frozenset(minutes)


@lru_cache(maxsize=1024)
def _due_stretches(timetable: Timetable, origin: int) -> list[Stretch]:
    slots = map(_instant, _due_minutes(timetable, origin))
    return _joined(Stretch("due", slot, slot) for slot in slots)


@lru_cache(maxsize=2)
def _weights(tasks: TaskSet) -> frozenset[tuple[Timetable, int]]:
    valid = Counter(task.timetable for task in tasks if task.timetable and not task.error)
    return frozenset(valid.items())


@lru_cache(maxsize=2)
def _peaks(weights: frozenset[tuple[Timetable, int]], origin: int) -> list[Peak]:
    due = [0] * (_HOURS_COVERED * 60)
    for timetable, count in weights:
        for minute in _due_minutes(timetable, origin):
            due[minute - origin] += count
    busiest = (
        max(range(first, first + _GRAIN_MINUTES), key=due.__getitem__)
        for first in range(0, len(due), _GRAIN_MINUTES)
    )
    return [Peak(_instant(origin + minute), due[minute]) for minute in busiest if due[minute]]
