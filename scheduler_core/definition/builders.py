"""The builders that `schedule.command()`, `schedule.group()` and the like return."""

import threading
from collections.abc import Callable, Mapping
from copy import copy
from types import FrameType, MappingProxyType
from typing import Any, Self, TypeVar

from scheduler_core.definition.constraints import Constraints
from scheduler_core.definition.factories import Origin
from scheduler_core.definition.frequencies import Frequencies
from scheduler_core.definition.options import Options
from scheduler_core.definition.output_and_hooks import OutputAndHooks
from scheduler_core.definition.task import Kind
from scheduler_core.definition.timetables import Timetables

Function = TypeVar("Function", bound=Callable[..., Any])

NO_KEYWORDS: Mapping[str, Any] = MappingProxyType({})
# The target of a `task()` that has not decorated a function yet.
UNBOUND = object()

# The kind, target, arguments and keywords, as they were given.
Work = tuple[Kind, Any, tuple[Any, ...], Mapping[str, Any]]


class Chain(Frequencies, Timetables, Constraints, Options, OutputAndHooks):
    """Every builder method. `schedule.defaults()` returns one."""

    __slots__ = ()


class OpenGroups(threading.local):
    # With the defaults of the `define` functions that are running.
    groups: tuple[Chain, ...] = ()


class Group(Chain):
    """Settings for the tasks that are defined inside its `with` block."""

    __slots__ = ("_open",)

    def __init__(self, open_groups: OpenGroups) -> None:
        super().__init__()
        self._open = open_groups

    def __enter__(self) -> Self:
        self._open.groups += (self,)
        return self

    def __exit__(self, *_: object) -> None:
        self._open.groups = self._open.groups[:-1]


class TaskBuilder(Chain):
    """One task's chain."""

    __slots__ = ("_code", "_groups", "_instruction", "_origin", "_work")

    def __init__(self, work: Work, caller: FrameType, groups: tuple[Chain, ...]) -> None:
        # Not by super().__init__(), as this runs for every task at every tick.
        self._settings, self._terms = {}, ()
        self._work = work
        self._code = caller.f_code
        self._instruction = caller.f_lasti
        self._groups = groups
        self._origin: Origin | None = None


class TaskDecorator(TaskBuilder):
    """A chain that schedules the function under it."""

    __slots__ = ("_register",)

    _register: Callable[[TaskBuilder], None]

    def __call__(self, function: Function) -> Function:
        builder = self
        if self._work[1] is not UNBOUND:
            # A chain kept in a variable can decorate several functions.
            builder = copy(self)
            self._register(builder)
        builder._work = ("call", function, (), NO_KEYWORDS)
        return function
