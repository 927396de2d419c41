"""Compiling a task's chain, with its groups and the defaults, into a `Task`.

Every tick compiles every task, so each step is skipped for a task that does not need it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from functools import cache
from types import MappingProxyType
from typing import Any

import click

from scheduler_core.definition import targets, validation
from scheduler_core.definition.builders import Chain, Group, TaskBuilder
from scheduler_core.definition.combine_timing import Timing, only_adjusts, resolve
from scheduler_core.definition.line_numbers import LineNumbers
from scheduler_core.definition.linker import Linker
from scheduler_core.definition.masking import mask_words
from scheduler_core.definition.renames import with_checked_renames
from scheduler_core.definition.targets import (
    CommandCheck,
    CommandFinder,
    CommandSplitter,
    HiddenOptions,
)
from scheduler_core.definition.task import MAX_NAME_LENGTH, Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.definition.timing_terms import Levels, Spread
from scheduler_core.text import message_of
from scheduler_core.timing.timetable import Timetable
from scheduler_core.timing.zones import find_zone

_CONCATENATED = ("tags", "conditions", "hooks", "notify", "depends_on", "parameters")
_WITHOUT_REPEATS = ("tags", "environments", "notify", "depends_on", "parameters", "renamed_from")
_FROZEN = frozenset((*_WITHOUT_REPEATS, "env"))


class Compiler:
    """Compiles chains under one app's defaults, zone and commands."""

    def __init__(
        self,
        defaults: Chain,
        timezone: str,
        check_command: CommandCheck,
        find_command: CommandFinder,
        hidden_options: HiddenOptions,
        split_command: CommandSplitter,
        mask_error: Callable[[Task, str], str],
        now: datetime,
    ) -> None:
        self._defaults = defaults
        self._timezone = find_zone(timezone).key
        self._check_command = check_command
        self._find_command = find_command
        self._hidden_options = hidden_options
        self._split_command = split_command
        self._mask_error = mask_error
        self._now = now
        # The timing calls of each task, and the names of those that have no frequency among them.
        self._levels: dict[str, Levels] = {}
        self._derived: set[str] = set()
        self._has_dependencies = self._has_spread = self._has_renames = False
        self._lines = LineNumbers()
        self._inherited = cache(self._inherit)
        self._timing = cache(self._resolve)

    def compile(self, builder: TaskBuilder) -> Task:
        inherited, levels = self._inherited(builder._groups)
        settings = _merge(inherited, builder._settings) if inherited else builder._settings.copy()
        kind, target, args, kwargs = builder._work
        name = settings.pop("name", None)
        own_timezone = settings.pop("timezone", None)
        timezone = own_timezone or self._timezone
        error = settings.pop("error", None)

        try:
            kind, target, args = targets.read_target(builder._work, self._find_command)
            error = error or self._check_target(kind, target, args)
            hidden: Collection[str] | None = ()
            if kind == "command":
                hidden = self._hidden_options(targets.command_line(target, args))
                if hidden:
                    settings["hidden_options"] = tuple(hidden)
            if "hooks" in settings or "conditions" in settings:
                error = error or _useless_callback(settings)
            if name is None:
                given, extra = builder._work[1:3]
                # A mapping of options is named as it was written. A plain line holds none.
                may_differ = kind == "command" and (extra or not isinstance(given, str))
                named = targets.read_target(builder._work) if may_differ else (kind, target, args)
                name, problem = _name_by_default(*named)
                if masked := _without_secrets(*named, name, hidden):
                    # A guess about a command that is missing must not take its history.
                    settings["unmasked_name"] = None if hidden is None else name
                    name, problem = _name_by_default(kind, masked, ())
                error = error or problem
        except Exception as problem:
            name, error = name or f"unnamed {kind}", _describe(problem)

        if "depends_on" in settings:
            # A group may name one of its own tasks, which the others then wait for.
            own = builder._settings.get("depends_on", ())
            settings["depends_on"] = [n for n in settings["depends_on"] if n != name or n in own]
            self._has_dependencies = True
        self._has_renames |= "renamed_from" in settings
        levels = (*levels, builder._terms)
        self._levels.setdefault(name, levels)
        timetable = None
        if settings.get("depends_on") and only_adjusts(levels):
            self._derived.add(name)
            settings["own_timezone"] = own_timezone
            self._note_spread(levels)
        else:
            try:
                timetable, startup = self._timing(levels, timezone)
                if startup:
                    error = error or _make_startup(settings, builder._settings, startup)
                if (times := timetable or startup) and times.extras.excepted:
                    error = error or self._calendar_problem(times)
            except Exception as problem:
                error = error or _describe(problem)

        # A group's queue is for the jobs in it, so only a task's own is an error.
        if kind != "job" and settings.pop("queue", None) and "queue" in builder._settings:
            error = error or "on_queue() is for job(); use that, or drop the queue"
        if not _FROZEN.isdisjoint(settings):
            _freeze(settings)
        parameters = settings.pop("parameters", None)
        file = builder._code.co_filename
        line = self._lines.find(builder._code, builder._instruction)
        task = Task(
            name, kind, target, file, line, args, kwargs, timetable, timezone, error, **settings
        )
        # As with the queue, a group's are for the tasks in it that can take them.
        if parameters and not error and (kind != "exec" or "parameters" in builder._settings):
            task = self._with_parameters(task, parameters)
        return task._replace(error=self._mask_error(task, task.error)) if task.error else task

    def link(
        self, tasks: list[Task], failures: Mapping[str, str], dynamic: Mapping[int, tuple[str, ...]]
    ) -> TaskSet:
        """Call this with all the tasks. The other two are as in `TaskSet`."""
        tasks = with_unique_names(tasks, dynamic)
        return Linker(
            with_checked_renames(tasks) if self._has_renames else tasks,
            self._levels,
            self._derived,
            self._timing,
            self._has_dependencies,
            self._has_spread,
            failures,
            dynamic,
        ).in_code

    def _resolve(self, levels: Levels, timezone: str) -> Timing:
        self._note_spread(levels)
        return resolve(levels, find_zone(timezone))

    def _note_spread(self, levels: Levels) -> None:
        self._has_spread |= any(isinstance(term, Spread) for level in levels for term in level)

    def _calendar_problem(self, timetable: Timetable) -> str | None:
        """Asked now, so that a calendar that raises makes only its own tasks invalid."""
        excepted = timetable.extras.excepted
        problem = excepted and excepted.problem_around(self._now.astimezone(timetable.zone).date())
        return f"except_dates(): {problem}" if problem else None

    def _with_parameters(self, task: Task, names: tuple[str, ...]) -> Task:
        from scheduler_core.definition.parameters.of_task import parameters_of

        has_slots = task.timetable is not None or task.name in self._derived
        try:
            found = parameters_of(task, names, self._split_command, has_slots=has_slots)
        except Exception as problem:
            return task._replace(error=f"parameters(): {_describe(problem)}")
        return task._replace(parameters=found)

    def _check_target(self, kind: str, target: Any, args: tuple[Any, ...]) -> str | None:
        if kind == "command":
            return self._check_command(targets.command_line(target, args))
        return None if kind == "exec" else targets.why_call_does_nothing(target)

    def _inherit(self, groups: tuple[Chain, ...]) -> tuple[dict[str, Any], Levels]:
        settings: dict[str, Any] = {}
        # Every group overrides the defaults of a `define` function, even one around it.
        chains = (self._defaults, *sorted(groups, key=lambda each: isinstance(each, Group)))
        for chain in chains:
            settings = _merge(settings, chain._settings)
        return settings, tuple(chain._terms for chain in chains if chain._terms)


def _describe(problem: Exception) -> str:
    is_ours = isinstance(problem, ValueError) and problem.args
    return str(problem) if is_ours else f"{type(problem).__name__}: {message_of(problem)}"


def _merge(outer: Mapping[str, Any], inner: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**outer, **inner}
    for field in _CONCATENATED:
        if field in outer and field in inner:
            merged[field] = outer[field] + inner[field]
    if "env" in outer and "env" in inner:
        merged["env"] = outer["env"] | inner["env"]
    if "on_one_server" in inner:
        merged.pop("on_every_server", None)
    elif "on_every_server" in inner:
        merged.pop("on_one_server", None)
    return merged


def _make_startup(settings: dict[str, Any], own: Mapping[str, Any], hours: Timetable) -> str | None:
    """Returns why it cannot run at startup, if so. A group's on_one_server() gives way."""
    settings |= {"startup": hours, "on_every_server": True, "on_one_server": False}
    if "on_one_server" in own:
        return "at_startup() runs on each server that starts; drop on_one_server()"
    return None


def _useless_callback(settings: Mapping[str, Any]) -> str | None:
    callbacks = [("a hook", hook.target) for hook in settings.get("hooks", ())]
    callbacks += [(f"{each.method}()", each.test) for each in settings.get("conditions", ())]
    for place, function in callbacks:
        if isinstance(function, click.Command):
            return f"{place} is given the click command {function.name!r}; give a function"
        if problem := targets.why_call_does_nothing(function):
            return f"{place}: {problem}"
    return None


def _freeze(settings: dict[str, Any]) -> None:
    for field in _WITHOUT_REPEATS:
        if field in settings:
            settings[field] = tuple(dict.fromkeys(settings[field]))
    if "env" in settings:
        settings["env"] = MappingProxyType(dict(settings["env"]))


def requested_name(builder: TaskBuilder) -> str:
    """The name that a chain asks for, found without an app. It is empty if there is none."""
    try:
        name = builder._settings.get("name")
        return name or targets.default_name(*targets.read_target(builder._work)) or ""
    except ValueError:
        return ""


def _name_by_default(kind: str, target: Any, args: tuple[Any, ...]) -> tuple[str, str | None]:
    """The default name, or a stand-in and the reason why the task needs a name of its own."""
    name = targets.default_name(kind, target, args)
    if name is None and kind == "exec":
        return "unnamed exec", "its program has no plain name; add .name(...)"
    if name is None:
        return fit_name(targets.callable_name(target)), "a lambda has no name; add .name(...)"
    fitted = fit_name(name)
    if fitted != name.strip():
        return fitted, "its default name is too long or not on one line; add .name(...)"
    return fitted, None


def _without_secrets(
    kind: str, target: Any, args: tuple[Any, ...], name: str, hidden: Collection[str] | None
) -> tuple[str, ...] | None:
    """The words of a default name, masked. None if they hold no secret."""
    if kind == "command" and ("-" in name or "=" in name or ":" in name):
        words = targets.named_words(target, args)
    elif kind == "exec" and (" " in name or "=" in name):
        # A whole line was given where the program belongs.
        words = (name,)
    else:
        return None
    masked = tuple(mask_words(words, ("-p",) if hidden is None else hidden))
    return None if masked == words else masked


def fit_name(name: str, suffix: str = "") -> str:
    fitted = validation.on_one_line(name)[: MAX_NAME_LENGTH - len(suffix)].strip()
    return (fitted or "unnamed") + suffix


def with_unique_names(tasks: Iterable[Task], dynamic: Collection[int]) -> list[Task]:
    """The tasks, with each one that repeats a name renamed and invalid.

    Those at the `dynamic` positions yield to the others, so data cannot displace a task in code.
    """
    tasks = list(tasks)
    taken = {task.name for task in tasks}
    if len(taken) == len(tasks):
        return tasks
    firsts: dict[str, int] = {}
    repeats: Counter[str] = Counter()
    unmasked: dict[str, int] = {}
    for position, task in sorted(enumerate(tasks), key=lambda each: each[0] in dynamic):
        first = firsts.setdefault(task.name, position)
        if task.unmasked_name:
            # Lines that differ only in a secret are different tasks.
            first = unmasked.setdefault(task.unmasked_name, position)
        if firsts[task.name] == position:
            continue
        name = task.name
        while name in taken:
            repeats[task.name] += 1
            name = fit_name(task.name, f" ({repeats[task.name] + 1})")
        taken.add(name)
        if first == position:
            tasks[position] = task._replace(name=name)
            continue
        clash = (
            f"the task at {tasks[first].location} is also named {task.name!r};"
            " give this one its own .name(...)"
        )
        tasks[position] = task._replace(
            name=name, error=task.error or clash, unmasked_name=None, renamed_from=()
        )
    return tasks
