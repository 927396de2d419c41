"""From compiled tasks to a `TaskSet`: what depends on other tasks, or on the database."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from scheduler_core.definition.adjustments import Adjustments, Override
from scheduler_core.definition.combine_timing import Timing
from scheduler_core.definition.renames import with_stored_names
from scheduler_core.definition.task import Overridden, Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.definition.timetables import read_expression
from scheduler_core.definition.timing_terms import Bound, Levels
from scheduler_core.timing.timetable import Timetable


@dataclass(eq=False, repr=False)
class Linker:
    tasks: Sequence[Task]
    # The timing calls of each task, and the names of those that have no frequency among them.
    levels: Mapping[str, Levels]
    derived: set[str]
    resolve: Callable[[Levels, str], Timing]
    has_dependencies: bool
    has_spread: bool
    # As in `TaskSet`.
    failures: Mapping[str, str]
    dynamic: Mapping[int, tuple[str, ...]]

    @cached_property
    def in_code(self) -> TaskSet:
        """Nothing is overridden, and no slot has been moved by its spread."""
        tasks = _Linking(self, "").link(self.tasks) if self.has_dependencies else self.tasks
        tasks = _with_checked_lanes(tasks) if self.has_spread else tasks
        return TaskSet(tasks, failures=self.failures, dynamic=self.dynamic, adjust=self._adjusted)

    def _adjusted(self, stored: Adjustments) -> TaskSet:
        if not (self.has_spread or stored.overrides or stored.renames):
            return self.in_code
        linking, tasks = _Linking(self, stored.seed), list(self.tasks)
        named = with_stored_names(tasks, stored.renames)
        for position, task in enumerate(named if stored.overrides else ()):
            found = (stored.overrides.get(name) for name in (task.name, *task.old_names))
            if override := next(filter(None, found), None):
                tasks[position] = linking.override(tasks[position], override)
        tasks = linking.link(tasks) if self.has_dependencies else tasks
        if self.has_spread:
            # The lanes are judged as the code has them, whatever an override does to them.
            pairs = zip(tasks, self.in_code, strict=True)
            tasks = [linking.spread(_with_error_of(own, task)) for task, own in pairs]
        return TaskSet(
            with_stored_names(tasks, stored.renames),
            failures=self.failures,
            dynamic=self.dynamic,
            in_code=self.in_code,
            renames=stored.renames,
        )


class _Linking:
    """One pass. Tasks go by their names in the code."""

    def __init__(self, linker: Linker, seed: str) -> None:
        self._linker, self._seed = linker, seed
        self._levels = dict(linker.levels)
        # For a task that has another's slots, the name that its offset is drawn from.
        self._drawn_from: dict[str, str] = {}

    def link(self, tasks: Sequence[Task]) -> list[Task]:
        from scheduler_core.definition.dependencies import link_dependencies

        return link_dependencies(tasks, self._derive, complete=not self._linker.failures)

    def override(self, task: Task, override: Override) -> Task:
        in_code = self._linker.in_code.find(task.name)
        task = task._replace(
            overridden=Overridden(override, self.spread(in_code).timetable, in_code.startup),
            timezone=in_code.timezone,
            startup=None,
        )
        try:
            levels = self._levels[task.name] = ((read_expression(override.expression),),)
            return task._replace(timetable=self._linker.resolve(levels, task.timezone).timetable)
        except ValueError as problem:
            error = f"its override cannot be read ({problem}); reschedule it, or reset that"
            return task._replace(timetable=None, error=task.error or error)

    def spread(self, task: Task) -> Task:
        if not (task.timetable and task.timetable.extras.spread):
            return task
        seed = f"{self._seed} {self._name_to_draw_from(task)}"
        return task._replace(timetable=task.timetable.spread_by(seed))

    def _name_to_draw_from(self, task: Task) -> str:
        """A lane stays together, and a rename moves nothing."""
        own = self._drawn_from.get(task.name) or next(iter(task.renamed_from), task.name)
        return f"lane {task.lane}" if task.lane else own

    def _derive(self, task: Task, upstream: Task) -> Task:
        """Its own timing calls, such as between(), apply as they would inside a group."""
        is_derived = task.name in self._linker.derived and not task.overridden
        if not is_derived or upstream.name not in self._levels:
            return task
        own, theirs = _only_narrowing(self._levels[task.name]), upstream.timetable
        # Empty levels say nothing, and would pile up along a chain.
        levels = self._levels[task.name] = (*self._levels[upstream.name], *filter(None, own))
        self._drawn_from[task.name] = self._name_to_draw_from(upstream)
        try:
            timetable = theirs and self._linker.resolve(levels, upstream.timezone).timetable
            if own[-1] and task.timezone != upstream.timezone:
                raise ValueError(f"its times are in {upstream.timezone}; add that timezone()")
            if theirs and timetable and _has_other_days(timetable, theirs):
                raise ValueError("its days are set already; give this task a frequency")
        except ValueError as problem:
            error = f"it takes its slots from {upstream.name!r}, and {problem}"
            return task._replace(error=task.error or error)
        if not task.catch_up:
            # A slot that its upstream catches up on is its slot too.
            task = task._replace(
                catch_up=upstream.catch_up, catch_up_within=upstream.catch_up_within
            )
        return task._replace(timetable=timetable, timezone=upstream.timezone)


def _with_checked_lanes(tasks: Sequence[Task]) -> list[Task]:
    """With different offsets, a lane's tasks would no longer be due together."""
    # The tasks that have no spread, or else the first, are taken to be right.
    right: dict[str | None, tuple[str, int]] = {}
    for task in sorted(filter(_is_due_in_lane, tasks), key=lambda task: _spread_of(task) > 0):
        right.setdefault(task.lane, (task.name, _spread_of(task)))
    checked = []
    for task in tasks:
        if _is_due_in_lane(task) and _spread_of(task) != right[task.lane][1]:
            other = right[task.lane][0]
            error = f"to keep its turn in the lane, it needs the same spread() as {other!r}"
            task = task._replace(error=error)
        checked.append(task)
    return checked


def _with_error_of(in_code: Task, task: Task) -> Task:
    is_for_lane = in_code.lane and in_code.error and not task.error
    return task._replace(error=in_code.error) if is_for_lane else task


def _is_due_in_lane(task: Task) -> bool:
    return bool(task.lane and task.timetable and not task.error)


def _spread_of(task: Task) -> int:
    return task.timetable.extras.spread if task.timetable else 0


def _only_narrowing(levels: Levels) -> Levels:
    """A dependent's starting() must not change what its upstream's interval is counted from."""
    return tuple(
        tuple(term._replace(only_narrows=True) if isinstance(term, Bound) else term for term in own)
        for own in levels
    )


def _has_other_days(timetable: Timetable, upstream: Timetable) -> bool:
    return upstream.days not in (timetable.days, "* * *")
