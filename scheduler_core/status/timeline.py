"""The past and the next 24 hours: what ran, what is due, and the busiest minutes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from scheduler_core.clock import JUST, MINUTE, minute_number
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine import Engine
from scheduler_core.store import plans, timeline
from scheduler_core.store.models import FAILURES, LIVE, NOT_STARTED
from scheduler_core.store.transaction import Transaction
from scheduler_core.timing.timetable import Timetable

_DAY = timedelta(hours=24)
# Runs that are closer together than this are drawn as one bar.
_STEP = timedelta(minutes=15)
_STEP_MINUTES = _STEP // MINUTE
_HOURS_COVERED = 49
# In the order of drawing, so that nothing hides a failure.
_LAYERS = ("due", "succeeded", *NOT_STARTED, "stopped", *LIVE, *FAILURES)


class Bar(NamedTuple):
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
        self.start = now - _DAY
        self.end = now + _DAY
        # What is worked out from the timetables is kept until this changes.
        self._origin = minute_number(self.start) // 60 * 60

    def bars(self, engine: Engine, tasks: Sequence[Task]) -> dict[str, list[Bar]]:
        """By the task's name, in the order of drawing."""
        with engine.store.read() as tx:
            ids = plans.stored_task_ids(tx, [task.name for task in tasks])
            past = self._past(tx, list(ids.values()))
        bars = {}
        for task in tasks:
            joined = _joined([*past.get(ids.get(task.name, 0), []), *self._ahead(task)])
            bars[task.name] = sorted(joined, key=lambda bar: _LAYERS.index(bar.status))
        return bars

    def load(self, tasks: TaskSet) -> list[Peak]:
        """The busiest minute of each quarter of an hour, by the schedule as it is now."""
        peaks = _peaks(_tasks_per_timetable(tasks), self._origin)
        return [peak for peak in peaks if self.start <= peak.minute <= self.end]

    def due_at(self, tasks: TaskSet, minute: datetime) -> list[Task]:
        due: list[Task] = []
        for timetable, sharing in tasks.by_timetable.items():
            if minute_number(minute) in _due_minutes(timetable, self._origin):
                due += [task for task in sharing if not task.error]
        return due

    def _past(self, tx: Transaction, task_ids: list[int]) -> dict[int, list[Bar]]:
        buckets = timeline.buckets(tx, task_ids, self.start, _STEP)
        # One or two successes in a step are drawn as they were, and more of them fill it.
        few = {run_id for b in buckets if b.rows <= 2 for run_id in (b.first_id, b.last_id)}
        others = [status for status in _LAYERS if status not in ("due", "succeeded")]
        runs = timeline.run_times(tx, task_ids, others, self.start, few)
        drawn = Counter((run.task_id, (run.due_at - self.start) // _STEP) for run in runs)
        past: dict[int, list[Bar]] = {task_id: [] for task_id in task_ids}
        for bucket in buckets:
            if bucket.rows > max(2, drawn[bucket.task_id, bucket.number]):
                start = self.start + bucket.number * _STEP
                past[bucket.task_id].append(Bar("succeeded", start, min(start + _STEP, self.now)))
        for run in runs:
            start = run.started_at or run.slot or run.due_at
            end = self.now if run.status in LIVE else run.finished_at or run.due_at
            past[run.task_id].append(Bar(run.status, max(start, self.start), max(start, end)))
        return past

    def _ahead(self, task: Task) -> list[Bar]:
        if task.timetable is None or task.error:
            return []
        return [
            Bar("due", max(each.start, self.now), min(each.end, self.end))
            for each in _due_bars(task.timetable, self._origin)
            if each.end > self.now and each.start <= self.end
        ]


def _joined(bars: Iterable[Bar]) -> list[Bar]:
    joined: list[Bar] = []
    for each in sorted(bars):
        last = joined[-1] if joined else None
        if last and last.status == each.status and each.start - last.end <= _STEP / 3:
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
def _due_bars(timetable: Timetable, origin: int) -> list[Bar]:
    slots = map(_instant, _due_minutes(timetable, origin))
    return _joined(Bar("due", slot, slot) for slot in slots)


@lru_cache(maxsize=2)
def _tasks_per_timetable(tasks: TaskSet) -> frozenset[tuple[Timetable, int]]:
    valid = Counter(task.timetable for task in tasks if task.timetable and not task.error)
    return frozenset(valid.items())


@lru_cache(maxsize=2)
def _peaks(counts: frozenset[tuple[Timetable, int]], origin: int) -> list[Peak]:
    due = [0] * (_HOURS_COVERED * 60)
    for timetable, count in counts:
        for minute in _due_minutes(timetable, origin):
            due[minute - origin] += count
    busiest = (
        max(range(first, first + _STEP_MINUTES), key=due.__getitem__)
        for first in range(0, len(due), _STEP_MINUTES)
    )
    return [Peak(_instant(origin + minute), due[minute]) for minute in busiest if due[minute]]
