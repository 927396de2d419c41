"""Which tasks are due this minute, which catch up, and which may have missed slots."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime

from scheduler_core.clock import JUST, MINUTE
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.store.claims import Claim


@dataclass
class DueWork:
    due: list[Task] = field(default_factory=list)
    # The latest slot of each `catch_up` task that may not have been claimed.
    catch_ups: list[Claim] = field(default_factory=list)
    # Tasks that may have slots to account for.
    unsettled: list[Task] = field(default_factory=list)
    has_deferred: bool = False

    def defer(self, lapsed: Set[str]) -> None:
        """Leave to a later tick the catch-ups that a lock about to be freed would skip."""
        if waiting := lapsed & {each.task.name for each in self.catch_ups}:
            self.catch_ups = [each for each in self.catch_ups if each.task.name not in waiting]
            self.unsettled = [task for task in self.unsettled if task.name not in waiting]
            self.has_deferred = True


def find_due_work(
    tasks: TaskSet, minute: datetime, settled_through: datetime | None, settle_to: datetime
) -> DueWork:
    """Without this host's `settled_through`, every task may have missed slots.

    A timetable with nothing to do costs one `next_after`, however many tasks share it.
    """
    work = DueWork()
    before = minute - JUST
    end = minute + MINUTE
    mark = min(settled_through or before, before)
    for timetable, sharing in tasks.by_timetable.items():
        first = timetable.next_after(mark)
        if settled_through and (first is None or first >= end):
            continue
        if not settled_through or (first and first <= settle_to):
            work.unsettled += sharing
        upcoming = timetable.next_after(before) if first and first < minute else first
        if upcoming and upcoming < end:
            work.due += sharing
        elif catching_up := [task for task in sharing if task.catch_up]:
            work.catch_ups += _catch_ups(catching_up, timetable.latest_through(before), minute)
    work.due.sort(key=tasks.position)
    return work


def _catch_ups(tasks: Sequence[Task], slot: datetime | None, minute: datetime) -> list[Claim]:
    return [
        Claim(task, slot, "catch_up")
        for task in tasks
        if slot and (task.catch_up_within is None or minute - slot <= task.catch_up_within)
    ]
