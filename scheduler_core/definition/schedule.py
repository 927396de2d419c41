"""The `Schedule`: `command()`, `exec()`, `call()`, `job()`, groups, defaults and `define`."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from traceback import walk_tb
from types import FrameType
from typing import Any, NamedTuple, TypeVar, overload

import click

from scheduler_core.definition.builders import (
    NO_KEYWORDS,
    UNBOUND,
    Chain,
    Function,
    Group,
    OpenGroups,
    TaskBuilder,
    TaskDecorator,
    Work,
)
from scheduler_core.definition.compiler import Compiler, fit_name, requested_name, with_unique_names
from scheduler_core.definition.factories import Addition, Factories, Origin
from scheduler_core.definition.targets import CommandCheck, CommandFinder, callable_name
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.definition.validation import Path, on_one_line

Argument = Path | float
_Definer = TypeVar("_Definer", bound=Callable[[Any], object])


class _DefineFunction(NamedTuple):
    """A `define` function and where it was registered."""

    function: Callable[[Any], object]
    file: str
    line: int
    groups: tuple[Group, ...]
    origin: Origin | None


@dataclass(eq=False)
class _Definitions:
    """The permanent definitions, or those of one call of a `define` function."""

    entries: list[TaskBuilder | _DefineFunction] = field(default_factory=list)
    defaults: Chain = field(default_factory=Chain)
    # The permanent entries that the call's imports added, each with its module.
    imported: list[tuple[str, TaskBuilder | _DefineFunction]] = field(default_factory=list)


class _ThreadState(OpenGroups):
    # Set while a `define` function runs.
    definitions: _Definitions | None = None


class Schedule:
    """Records definitions, and compiles them when asked."""

    def __init__(self) -> None:
        self._permanent = _Definitions()
        self._thread = _ThreadState()
        # Whether the tasks can differ from one `compile` to the next.
        self.is_dynamic = False
        # None if the Scheduler was given its app, so that there is no factory.
        self._factories: Factories | None = Factories()
        self._factory_defaults: list[tuple[Origin, Chain]] = []

    def command(
        self,
        command: str | Sequence[Argument] | click.Command,
        /,
        *args: Argument | Sequence[Argument] | Mapping[str, Any],
    ) -> TaskBuilder:
        """Schedule one of the app's commands: what follows `flask`, or a click command.

        Options may be a mapping: `command("purge", {"--days": 7, "--force": False})`.
        """
        work: Work = ("command", _snapshot(command), args and _snapshot(args), NO_KEYWORDS)
        return self._record(work, sys._getframe(1))

    def exec(
        self, program: Path | Sequence[Argument], /, *args: Argument | Sequence[Argument]
    ) -> TaskBuilder:
        """Schedule a program: a list runs with no shell, a string with `/bin/sh -c`."""
        work: Work = ("exec", _snapshot(program), args and _snapshot(args), NO_KEYWORDS)
        return self._record(work, sys._getframe(1))

    def call(self, function: Callable[..., object], /, *args: Any, **kwargs: Any) -> TaskBuilder:
        """Schedule a function, plain or async, to be called in an app context."""
        return self._record(("call", function, args, kwargs), sys._getframe(1))

    def job(self, job: Callable[..., object], /, *args: Any, **kwargs: Any) -> TaskBuilder:
        """Schedule a function, or a Celery task or signature, to run on the queue."""
        return self._record(("job", job, args, kwargs), sys._getframe(1))

    @overload
    def task(self, /) -> TaskDecorator: ...
    @overload
    def task(self, function: Function, /) -> Function: ...
    def task(self, function: Any = UNBOUND, /) -> Any:
        """Schedule the function below: `@schedule.task().hourly()`."""
        work: Work = ("call", UNBOUND, (), NO_KEYWORDS)
        decorator = TaskDecorator(work, sys._getframe(1), self._thread.groups)
        decorator._register = self._register
        decorator._origin = self._origin(sys._getframe(1))
        self._register(decorator)
        if function is UNBOUND:
            return decorator
        decorator._mark_invalid("task() takes its settings as a chain: @schedule.task().daily()")
        return decorator(function) if callable(function) else decorator

    def group(self) -> Group:
        """Share settings among the tasks in a block: `with schedule.group().daily():`."""
        return Group(self._thread)

    def defaults(self) -> Chain:
        """Settings for every task, under its groups' and its own."""
        if origin := self._origin(sys._getframe(1)):
            self._factory_defaults.append((origin, chain := Chain()))
            return chain
        if self._thread.definitions and not _module_being_imported():
            return self._thread.definitions.defaults
        return self._permanent.defaults

    def define(self, function: _Definer) -> _Definer:
        """Have this function add tasks each time the schedule is read, in an app context."""
        caller = sys._getframe(1)
        self.is_dynamic = True
        file, line = caller.f_code.co_filename, caller.f_lineno
        self._register(
            _DefineFunction(function, file, line, self._thread.groups, self._origin(caller))
        )
        return function

    def compile(
        self,
        *,
        timezone: str,
        check_command: CommandCheck,
        find_command: CommandFinder = lambda _line: None,
        app: int = 0,
    ) -> TaskSet:
        """Call the `define` functions and build every task. A mistake makes its task invalid.

        `app` is the number that `_add_app` gave.
        """
        others = self._for_other_apps(app)
        defaults: list[Chain] = []
        entries = self._expand(self._permanent, defaults, others)
        own = Chain()._extend(self._permanent.defaults)
        for _, chain in self._factory_defaults:
            if id(chain) not in others:
                own._extend(chain)
        defaults.insert(0, own)
        compile_task = Compiler(defaults, timezone, check_command, find_command).compile
        tasks = [entry if isinstance(entry, Task) else compile_task(entry) for entry in entries]
        complete = not (self.is_dynamic and any(isinstance(entry, Task) for entry in entries))
        return TaskSet(with_unique_names(tasks), complete=complete)

    def _add_app(self, caller: FrameType) -> int:
        return self._factories.add_app(caller) if self._factories else 0

    def _origin(self, caller: FrameType) -> Origin | None:
        """None at the top level of a module, which runs once and so belongs to every app."""
        if not self._factories or self._thread.definitions or caller.f_code.co_name == "<module>":
            return None
        return self._factories.origin(caller)

    def _for_other_apps(self, app: int) -> set[int]:
        """The ids of the entries and defaults that other calls of the app's factory added."""
        if not (self._factories and len(self._factories.apps) > 1):
            return set()
        added: list[tuple[object, Addition]] = [
            (chain, Addition(origin, None)) for origin, chain in self._factory_defaults
        ]
        for entry in self._permanent.entries:
            if isinstance(entry, _DefineFunction):
                origin, label = entry.origin, callable_name(entry.function)
            else:
                origin, label = entry._origin, requested_name(entry)
            if origin:
                added.append((entry, Addition(origin, label)))
        positions = self._factories.for_others(app, [addition for _, addition in added])
        return {id(added[position][0]) for position in positions}

    def _record(self, work: Work, caller: FrameType) -> TaskBuilder:
        builder = TaskBuilder(work, caller, self._thread.groups)
        if self._factories:
            builder._origin = self._origin(caller)
        self._register(builder)
        return builder

    def _register(self, entry: TaskBuilder | _DefineFunction) -> None:
        definitions = self._thread.definitions
        if definitions is None:
            self._permanent.entries.append(entry)
        elif module := _module_being_imported():
            # A module runs once, so the next call of the function would not add this again.
            self._permanent.entries.append(entry)
            definitions.imported.append((module, entry))
        else:
            definitions.entries.append(entry)

    def _expand(
        self, definitions: _Definitions, defaults: list[Chain], left_out: set[int]
    ) -> list[TaskBuilder | Task]:
        """The chains, with each `define` function replaced by its chains or by its failure."""
        expanded: list[TaskBuilder | Task] = []
        for entry in definitions.entries:
            if id(entry) in left_out:
                continue
            if isinstance(entry, TaskBuilder):
                expanded.append(entry)
                continue
            try:
                written = self._call_define_function(entry)
            except (Exception, SystemExit) as error:
                # Nothing that it added is kept: its last chain may lack a condition.
                expanded.append(_task_for_failure(entry, error))
            else:
                defaults.append(written.defaults)
                expanded += self._expand(written, defaults, left_out)
        return expanded

    def _call_define_function(self, define: _DefineFunction) -> _Definitions:
        thread, definitions = self._thread, _Definitions()
        outer = thread.definitions, thread.groups
        thread.definitions, thread.groups = definitions, define.groups
        try:
            result = define.function(self)
            if hasattr(result, "send") and hasattr(result, "close"):
                result.close()
                raise TypeError("a define function cannot be async or a generator")
        finally:
            thread.definitions, thread.groups = outer
            # A module that failed half-way will run again.
            for module, entry in definitions.imported:
                if module not in sys.modules:
                    self._permanent.entries.remove(entry)
        return definitions


def _snapshot(target: Any) -> Any:
    """A copy, since a loop may go on to change a list, and an iterator can be read only once."""
    if isinstance(target, str):
        return target
    if isinstance(target, list | tuple | Iterator):
        return tuple(map(_snapshot, target))
    if isinstance(target, Mapping):
        return {key: _snapshot(value) for key, value in target.items()}
    return target


def _module_being_imported() -> str | None:
    """The module whose import, begun by the running `define` function, has led here."""
    frame: FrameType | None = sys._getframe(2)
    while frame and frame.f_code is not Schedule._call_define_function.__code__:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__spec__"):
            name: str = frame.f_globals["__name__"]
            if frame.f_back and "importlib" in frame.f_back.f_code.co_filename:
                return name
        frame = frame.f_back
    return None


def _task_for_failure(define: _DefineFunction, error: BaseException) -> Task:
    function, file, line, *_ = define
    # The deepest line in the function's own file says more than one inside a library.
    file = getattr(getattr(function, "__code__", None), "co_filename", file)
    lines = [n for frame, n in walk_tb(error.__traceback__) if frame.f_code.co_filename == file]
    file, line = (file, lines[-1]) if lines else (define.file, line)
    if isinstance(error, SystemExit):
        problem = f"called sys.exit({error.code!r})"
        safe = problem if isinstance(error.code, int | None) else "called sys.exit()"
    else:
        safe = f"raised {type(error).__name__}"
        # Database errors go on to list the statement and its parameters.
        summary = str(error).strip().partition("\n")[0]
        problem = f"{safe}: {summary}" if summary else safe
    message = "this define function {}; its tasks do not run until it succeeds".format
    task = Task(fit_name(callable_name(function)), "call", function, file, line)
    return task._replace(error=on_one_line(message(problem)), safe_error=message(safe))
