"""Which tasks are due in which minute, by today's schedule, and which of them would be skipped."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from scheduler_core.clock import JUST, MINUTE, minute_at, minute_number, minute_of
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine import Engine
from scheduler_core.reasons import Skip
from scheduler_core.scheduling.run_or_skip import decide
from scheduler_core.scheduling.task_switches import TaskSwitches
from scheduler_core.store import switches
from scheduler_core.store.models import Switch
from scheduler_core.timing.timetable import Timetable

# From the full hour before `since`, so that what is worked out can be kept for an hour.
_MINUTES_COVERED = 49 * 60


class DueTask(NamedTuple):
    task: Task
    # Its first in that minute.
    slot: datetime
    skip: Skip | None


class Starts(NamedTuple):
    """Tasks with the same of these start in the same minutes."""

    timetable: Timetable
    switches: tuple[Switch, ...]
    origin: int


class DueTasks:
    def __init__(self, engine: Engine, since: datetime) -> None:
        self._tasks, self._environment = engine.tasks, engine.settings.environment
        self._origin = minute_number(since) // 60 * 60
        with engine.store.read() as tx:
            found = switches.since(tx, minute_at(self._origin))
        self._switches = tuple(each for each in found if each.kind != "interrupted")
        self._by_task = TaskSwitches(self._switches)

    def in_minute(self, minute: datetime) -> Iterator[DueTask]:
        return self._due(self._tasks.by_timetable, minute)

    def starting(self, minute: datetime) -> Iterator[Task]:
        """For a minute of `counts`. It asks only the timetables that are due in it."""
        by_minute = _timetables_by_minute(tuple(self._tasks.by_timetable), self._origin)
        due = self._due(by_minute.get(minute_number(minute), ()), minute)
        return (each.task for each in due if not each.skip)

    def minutes_around(self, minute: datetime) -> tuple[datetime | None, datetime | None]:
        """The nearest earlier and later minute in which a task is due."""
        timetables = self._tasks.by_timetable
        earlier = (each.latest_through(minute - JUST) for each in timetables)
        later = (each.next_after(minute + MINUTE - JUST) for each in timetables)
        return _nearest(earlier, minute), _nearest(later, minute)

    def starts_of(self, task: Task) -> Starts | None:
        """None if it never starts here."""
        return _starts_of(task, self._environment, self._by_task, self._origin)

    def counts(self) -> dict[datetime, int]:
        """How many tasks start in each minute of the two days from `since`, in order."""
        return _counts(_groups(self._tasks, self._environment, self._switches, self._origin))

    def _due(self, timetables: Iterable[Timetable], minute: datetime) -> Iterator[DueTask]:
        for timetable in timetables:
            slot = timetable.next_after(minute - JUST)
            if slot is None or slot >= minute + MINUTE:
                continue
            for task in self._tasks.by_timetable[timetable]:
                skip = decide(task, self._environment, self._by_task.of(task), slot)
                yield DueTask(task, slot, skip)


def start_minutes(starts: Starts) -> Iterable[datetime]:
    return map(minute_at, _start_minutes(starts))


def _nearest(slots: Iterable[datetime | None], minute: datetime) -> datetime | None:
    by_distance = {}
    for found in map(minute_of, filter(None, slots)):
        by_distance[abs(found - minute)] = found
        if MINUTE in by_distance:
            break  # none can be nearer
    return by_distance[min(by_distance)] if by_distance else None


def _starts_of(task: Task, environment: str, by_task: TaskSwitches, origin: int) -> Starts | None:
    if task.timetable is None or decide(task, environment, (), minute_at(origin)):
        return None
    applying = (each for each in by_task.of(task) if each.applies_to(task))
    return Starts(task.timetable, tuple(applying), origin)


def _start_minutes(starts: Starts) -> list[int]:
    minutes = _due_minutes(starts.timetable, starts.origin)
    for switch in starts.switches:
        minutes = [each for each in minutes if not switch.covers(minute_at(each))]
    return minutes


@lru_cache(maxsize=4096)
def _due_minutes(timetable: Timetable, origin: int) -> list[int]:
    minutes = []
    slot = timetable.next_after(minute_at(origin) - JUST)
    while slot and (minute := minute_number(slot)) < origin + _MINUTES_COVERED:
        minutes.append(minute)
        slot = timetable.next_after(minute_at(minute + 1) - JUST)
    return minutes


@lru_cache(maxsize=2)
def _timetables_by_minute(
    timetables: tuple[Timetable, ...], origin: int
) -> dict[int, list[Timetable]]:
    found: dict[int, list[Timetable]] = {}
    for timetable in timetables:
        for minute in _due_minutes(timetable, origin):
            found.setdefault(minute, []).append(timetable)
    return found


@lru_cache(maxsize=2)
def _groups(
    tasks: TaskSet, environment: str, in_force: tuple[Switch, ...], origin: int
) -> frozenset[tuple[Starts, int]]:
    """Equal for each reading of `define` functions that add the same tasks."""
    by_task = TaskSwitches(in_force)
    found = (_starts_of(task, environment, by_task, origin) for task in tasks)
    return frozenset(Counter(filter(None, found)).items())


@lru_cache(maxsize=2)
def _counts(groups: frozenset[tuple[Starts, int]]) -> dict[datetime, int]:
    counts: Counter[int] = Counter()
    for starts, size in groups:
        for minute in _start_minutes(starts):
            counts[minute] += size
    return {minute_at(minute): counts[minute] for minute in sorted(counts)}
