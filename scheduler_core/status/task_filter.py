"""One word for how each task is doing, and the task list's filters and orders."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.status.tasks import Pulse, Snapshot, TaskStatus

FILTERS = ("failing", "running", "locked", "disabled")
ORDERS = ("problems", "name", "next", "defined")
_NEVER = datetime.max.replace(tzinfo=UTC)


class Selection(NamedTuple):
    text: str = ""
    show: str = ""
    tag: str = ""
    order: str = "problems"


class TaskStates:
    def __init__(self, snapshot: Snapshot, pulse: Pulse) -> None:
        self._snapshot = snapshot
        self._pulse = pulse
        self._tasks = snapshot.engine.tasks

    @cached_property
    def problems(self) -> dict[str, str]:
        """What is wrong with each task that needs attention, by name."""
        found = dict(self._snapshot.trouble)
        for name, locks in self._snapshot.locks.items():
            if any(lock.is_stuck for lock in locks):
                found[name] = "stuck"
        found |= {task.name: "invalid" for task in self._tasks.invalid}
        return {name: problem for name, problem in found.items() if self._tasks.get(name)}

    @cached_property
    def groups(self) -> dict[str, set[str]]:
        """The names that each of FILTERS shows."""
        snapshot = self._snapshot
        disabled = [switch.task for switch in snapshot.switches if switch.task]
        gone = {e.lock.run.id for locks in snapshot.locks.values() for e in locks if e.is_stuck}
        running = [name for name, live in snapshot.live.items() if {run.id for run in live} - gone]
        members: tuple[Iterable[str], ...] = (self.problems, running, snapshot.locks, disabled)
        return {
            word: {name for name in names if self._tasks.get(name)}
            for word, names in zip(FILTERS, members, strict=True)
        }

    def state(self, status: TaskStatus) -> str:
        if problem := self.problems.get(status.task.name):
            return problem
        if status.live:
            return status.live[-1].status
        if status.skip:
            return status.skip.cause
        # An old success is no good news while nothing would start the next run.
        if status.task.timetable and self._pulse.state != "ticking":
            return "unticked"
        if status.outcome is None:
            return "new"
        return "healthy" if status.outcome.succeeded else status.outcome.status

    def tags(self) -> list[str]:
        return sorted({tag for task in self._tasks for tag in task.tags}, key=str.casefold)

    def select(self, wanted: Selection) -> list[Task]:
        tasks = list(self._tasks)
        if wanted.show:
            shown = self.groups[wanted.show]
            tasks = [task for task in tasks if task.name in shown]
        if wanted.tag:
            tasks = [task for task in tasks if wanted.tag in task.tags]
        for word in wanted.text.casefold().split():
            tasks = [task for task in tasks if word in _searchable(task)]
        if wanted.order == "problems":
            tasks.sort(key=self._urgency())
        elif wanted.order == "name":
            tasks.sort(key=lambda task: task.name.casefold())
        elif wanted.order == "next":
            tasks.sort(key=self._next_due())
        return tasks

    def _urgency(self) -> Callable[[Task], int]:
        ranks = {
            name: rank
            for rank, group in ((2, "disabled"), (1, "running"), (0, "failing"))
            for name in self.groups[group]
        }
        return lambda task: ranks.get(task.name, 3)

    def _next_due(self) -> Callable[[Task], datetime]:
        now = self._snapshot.engine.clock.now()
        due = {timetable: timetable.next_after(now) for timetable in self._tasks.by_timetable}
        return lambda task: (task.timetable and not task.error and due[task.timetable]) or _NEVER


def _searchable(task: Task) -> str:
    expression = task.timetable.expression if task.timetable else ""
    return f"{task.name} {task.description or ''} {' '.join(task.tags)} {expression}".casefold()
