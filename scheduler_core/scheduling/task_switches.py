"""The switches that may concern a task, without going through those of every other task."""

from collections.abc import Iterable

from scheduler_core.definition.task import Task
from scheduler_core.store.models import Switch


class TaskSwitches:
    def __init__(self, switches: Iterable[Switch]) -> None:
        self._by_task: dict[str | None, list[Switch]] = {}
        for switch in switches:
            self._by_task.setdefault(switch.task, []).append(switch)

    def own(self, task: Task) -> list[Switch]:
        return self._by_task.get(task.name, [])

    def of(self, task: Task) -> list[Switch]:
        """Its own, and then those on all tasks."""
        return self.own(task) + self._by_task.get(None, [])
