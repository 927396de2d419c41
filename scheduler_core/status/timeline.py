"""The past and the next 24 hours: what ran, what is due, and the busiest minutes."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from scheduler_core.clock import MINUTE, minute_number, minute_of
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.runs.history import list_runs
from scheduler_core.status.due_tasks import DueTasks, Starts, start_minutes
from scheduler_core.store import plans, timeline
from scheduler_core.store.models import FAILURES, LIVE, NOT_STARTED
from scheduler_core.store.transaction import Transaction

_DAY = timedelta(hours=24)
# Runs that are closer together than this are drawn as one bar.
_STEP = timedelta(minutes=15)
_STEP_MINUTES = _STEP // MINUTE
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
    def __init__(self, engine: Engine, now: datetime) -> None:
        self._engine = engine
        self.now = now
        self.start = now - _DAY
        self.end = now + _DAY
        self._due = DueTasks(engine, self.start)

    def bars(self, tasks: Sequence[Task], gone: Collection[int] = ()) -> dict[str, list[Bar]]:
        """By the task's name, in the order of drawing. `gone` are the dead and silent runs."""
        with self._engine.store.read() as tx:
            ids = plans.stored_task_ids(tx, [task.name for task in tasks])
            past = self._past(tx, list(ids.values()), gone)
        bars = {}
        for task in tasks:
            joined = _joined([*past.get(ids.get(task.name, 0), []), *self._ahead(task)])
            bars[task.name] = sorted(joined, key=lambda bar: _LAYERS.index(bar.status))
        return bars

    def load(self) -> list[Peak]:
        """The busiest minute of each quarter of an hour, by the schedule as it is now."""
        peaks: dict[int, Peak] = {}
        for minute, size in self._due.counts().items():
            step = minute_number(minute) // _STEP_MINUTES
            if self.start <= minute <= self.end and (step not in peaks or size > peaks[step].size):
                peaks[step] = Peak(minute, size)
        return list(peaks.values())

    def busiest_ahead(self) -> list[Peak]:
        """Every minute in which several tasks start, the busiest first."""
        counts = self._due.counts().items()
        ahead = (Peak(at, size) for at, size in counts if size > 1 and self.now < at <= self.end)
        return sorted(ahead, key=lambda peak: -peak.size)

    def starting(self, minute: datetime) -> Iterator[Task]:
        return self._due.starting(minute)

    def nearest(self, instant: datetime, name: str | None) -> datetime:
        """The minute that a click there means: that of a task's nearest bar, or of a peak."""
        if name is None:
            found = [peak.minute for peak in self.load()]
        else:
            starts = self._due.starts_of(task := self._engine.tasks.find(name))
            found = [at for at in start_minutes(starts) if at > self.now] if starts else []
            for until in (instant, instant + _STEP, instant + 4 * _STEP):
                for run in list_runs(self._engine, 1, name=task.name, until=until):
                    found.append(min(max(instant, run.slot or run.due_at), run.due_at))
        return minute_of(min(found, key=lambda each: abs(each - instant), default=instant))

    def _past(
        self, tx: Transaction, task_ids: list[int], gone: Collection[int]
    ) -> dict[int, list[Bar]]:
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
            status = "lost" if run.id in gone else run.status
            past[run.task_id].append(Bar(status, max(start, self.start), max(start, end)))
        return past

    def _ahead(self, task: Task) -> list[Bar]:
        if (starts := self._due.starts_of(task)) is None:
            return []
        return [
            Bar("due", max(each.start, self.now), min(each.end, self.end))
            for each in _due_bars(starts)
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


@lru_cache(maxsize=1024)
def _due_bars(starts: Starts) -> list[Bar]:
    return _joined(Bar("due", minute, minute) for minute in start_minutes(starts))
