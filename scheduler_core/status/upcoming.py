"""The slots that are still to come."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from heapq import merge

from scheduler_core.definition.task import Task


def slots_of(task: Task, after: datetime) -> Iterator[datetime]:
    return task.timetable.slots_after(after) if task.timetable and not task.error else iter(())


def upcoming_slots(tasks: Iterable[Task], after: datetime) -> Iterator[tuple[datetime, Task]]:
    """The slots of these tasks in order of time, then of definition."""

    def labelled(task: Task) -> Iterator[tuple[datetime, Task]]:
        return ((slot, task) for slot in slots_of(task, after))

    return merge(*map(labelled, tasks), key=lambda pair: pair[0])
