"""All the tasks of an app."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from hashlib import blake2b
from types import MappingProxyType

from scheduler_core.definition.adjustments import Adjustments, Rename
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
        adjust: "Callable[[Adjustments], TaskSet] | None" = None,
        in_code: "TaskSet | None" = None,
        renames: Mapping[str, Rename] = MappingProxyType({}),
    ) -> None:
        """The code's tasks come with `adjust`, and what that makes of them with the last two."""
        self._tasks = tuple(tasks)
        # By name, what each failing `define` function did, such as "raised KeyError". No secrets.
        self.failures = failures
        # False when a `define` function failed, so a task that is absent may still exist.
        self.complete = not failures
        self._dynamic = dynamic
        self._adjust = adjust
        self._adjusted: tuple[Adjustments | None, TaskSet] = None, self
        self._renames = renames
        self.in_code = self if in_code is None else in_code

    def adjusted(self, stored: Adjustments | None) -> "TaskSet":
        """The code's tasks as they are in force."""
        last, tasks = self._adjusted
        if stored is not last and stored:
            self._adjusted = stored, (tasks := self.if_stored(stored))
        return tasks

    def if_stored(self, stored: Adjustments) -> "TaskSet":
        """What they would be. Unlike with `adjusted`, the answer is not kept."""
        return self._adjust(stored) if self._adjust else self

    def __iter__(self) -> Iterator[Task]:
        return iter(self._tasks)

    def __len__(self) -> int:
        return len(self._tasks)

    def get(self, name: str) -> Task | None:
        """A name from before a rename will do, as a live run may still have it."""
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

    def current_name(self, name: str) -> str:
        """It differs if the task has been renamed since this process read the name."""
        return task.name if self._renames and (task := self.get(name)) else name

    def with_current_names(self, tasks: Sequence[Task]) -> Sequence[Task]:
        if not self._renames:
            return tasks
        return [task._replace(name=self.current_name(task.name)) for task in tasks]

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
        renamed = (t for t in self._tasks if t.renamed_from or t.unmasked_name or t.name_in_code)
        return {name: task for task in renamed for name in task.old_names}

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
            f"\t{'every server' if task.on_every_server else ''}{task.renamed_from or ''}"
            for task in self._tasks
        )
        return blake2b("\n".join(lines).encode(), digest_size=16).hexdigest()

    @cached_property
    def _positions(self) -> dict[str, int]:
        positions = {task.name: position for position, task in enumerate(self._tasks)}
        moved = (
            each for each in self._renames.values() if each.new in positions and not each.is_spent
        )
        return {each.old: positions[each.new] for each in moved} | positions
