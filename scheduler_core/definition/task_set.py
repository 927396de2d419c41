"""All the tasks of an app."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from hashlib import blake2b
from types import MappingProxyType

from scheduler_core.definition.task import Task
from scheduler_core.errors import NotFoundError
from scheduler_core.timing.timetable import Timetable


class TaskSet:
    """Tasks with distinct names, in the order of their definition."""

    def __init__(
        self,
        tasks: Iterable[Task],
        *,
        failures: Mapping[str, str] = MappingProxyType({}),
        dynamic: Mapping[int, tuple[str, ...]] = MappingProxyType({}),
    ) -> None:
        self._tasks = tuple(tasks)
        # By name, what each failing `define` function did, such as "raised KeyError". No secrets.
        self.failures = failures
        # False when a `define` function failed, so a task that is absent may still exist.
        self.complete = not failures
        self._dynamic = dynamic

    def __iter__(self) -> Iterator[Task]:
        return iter(self._tasks)

    def __len__(self) -> int:
        return len(self._tasks)

    def get(self, name: str) -> Task | None:
        position = self._positions.get(name)
        return None if position is None else self._tasks[position]

    def find(self, name: str) -> Task:
        """The task of this name, or NotFoundError with the closest names."""
        if (
            task := self.get(name)
            or self.get(" ".join(name.split()))
            or self.by_former_name.get(name)
        ):
            return task
        part = name.strip().casefold()
        close = [known for known in self._positions if part and part in known.casefold()][:3]
        close = close or get_close_matches(name, self._positions, 3)
        advice = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
        raise NotFoundError(f"No task is named {name!r}.{advice}")

    def get_or_invalid(self, name: str) -> Task:
        """For a run that another process claimed, which may have had other definitions."""
        error = "a fresh start of the app does not define it; restart the app, or set SCHEDULE_APP"
        return self.get(name) or Task(name, "call", None, "", 0, error=error)

    def position(self, task: Task) -> int:
        return self._positions[task.name]

    def is_dynamic(self, task: Task) -> bool:
        """Whether a `define` function added it, so that it may come from data."""
        return self.position(task) in self._dynamic

    def definers(self, task: Task) -> tuple[str, ...]:
        """The names of the `define` functions that added it; several if they are nested."""
        return self._dynamic.get(self.position(task), ()) if self._dynamic else ()

    @cached_property
    def by_former_name(self) -> Mapping[str, Task]:
        return {name: task for task in self._tasks for name in task.former_names}

    @cached_property
    def downstream(self) -> Mapping[str, Sequence[Task]]:
        """By name, the tasks that depend on a task directly."""
        found: dict[str, list[Task]] = {}
        for task in self._tasks:
            for name in task.depends_on:
                found.setdefault(name, []).append(task)
        return found

    @cached_property
    def invalid(self) -> tuple[Task, ...]:
        return tuple(task for task in self._tasks if task.error)

    @cached_property
    def by_timetable(self) -> Mapping[Timetable, Sequence[Task]]:
        """Every task that has a timetable, valid or not."""
        grouped: dict[Timetable, list[Task]] = {}
        for task in self._tasks:
            if (timetable := task.timetable) is not None:
                grouped.setdefault(timetable, []).append(task)
        return grouped

    @cached_property
    def fingerprint(self) -> str:
        """Differs when any task's slots do, whatever the order of definition."""
        lines = sorted(
            f"{task.name}\t{task.timetable.signature if task.timetable else ''}"
            f"\t{'every server' if task.on_every_server else ''}"
            for task in self._tasks
        )
        return blake2b("\n".join(lines).encode(), digest_size=16).hexdigest()

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {task.name: position for position, task in enumerate(self._tasks)}
