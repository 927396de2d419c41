"""The `Schedule`: `command()`, `exec()`, `call()`, `job()`, groups, defaults and `define`."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache, partial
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
from scheduler_core.definition.compiler import Compiler, fit_name, requested_name
from scheduler_core.definition.define_timeout import DefineCalls, DefineTimeout
from scheduler_core.definition.factories import Addition, Factories, Origin
from scheduler_core.definition.masking import mask, secrets_of_task
from scheduler_core.definition.targets import (
    CommandCheck,
    CommandFinder,
    CommandSplitter,
    HiddenOptions,
    callable_name,
)
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.definition.validation import Path, on_one_line
from scheduler_core.definition.wrong_calls import tolerant, with_wrong_call
from scheduler_core.text import message_of
from scheduler_core.timing.durations import format_duration

Argument = Path | float
_Builder = TypeVar("_Builder", bound=Chain)
_Definer = TypeVar("_Definer", bound=Callable[[Any], object])


class _DefineFunction(NamedTuple):
    """A `define` function and where it was registered."""

    function: Callable[[Any], object]
    file: str
    line: int
    groups: tuple[Chain, ...]
    origin: Origin | None


@dataclass(eq=False, repr=False)
class _Definitions:
    """The permanent definitions, or those of one call of a `define` function."""

    entries: list[TaskBuilder | _DefineFunction] = field(default_factory=list)
    defaults: Chain = field(default_factory=Chain)
    # What the call's imports added, each with its module.
    imported: list[tuple[str, TaskBuilder | _DefineFunction]] = field(default_factory=list)
    imported_defaults: Chain = field(default_factory=Chain)


class _ThreadState(OpenGroups):
    # Set while a `define` function runs.
    definitions: _Definitions | None = None
    # Set while one runs again because a call on a chain made it raise.
    misspelt: frozenset[str] | None = None

    def builder(self, kind: type[_Builder]) -> type[_Builder]:
        plain: type = kind
        return kind if self.misspelt is None else tolerant(plain, self.misspelt)


@dataclass(eq=False, repr=False)
class _Reading:
    """One pass over the definitions."""

    # None leaves the `define` functions out.
    calls: DefineCalls | None
    left_out: set[int]
    # The chains, with each `define` function replaced by its chains or by its failure.
    entries: list[TaskBuilder | tuple[_DefineFunction, BaseException]] = field(default_factory=list)
    # The positions of the chains that `define` functions added, with those functions' names.
    dynamic: dict[int, tuple[str, ...]] = field(default_factory=dict)
    # What each function that failed did, by that name.
    failures: dict[str, str] = field(default_factory=dict)
    _names: Counter[str] = field(default_factory=Counter)
    _labels: Counter[str] = field(default_factory=Counter)

    def label_for(self, define: _DefineFunction) -> str:
        """Its name for messages. Closures, such as one for each tenant, are numbered."""
        self._labels[name := callable_name(define.function)] += 1
        return name if self._labels[name] == 1 else f"{name} ({self._labels[name]})"

    def key_for(self, define: _DefineFunction) -> str:
        self._names[name := callable_name(define.function)] += 1
        return f"{name}#{self._names[name]}"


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
        # Those of the modules that a `define` function has imported, by its file and line.
        self._imported_defaults: dict[tuple[str, int], Chain] = {}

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
        decorator = self._thread.builder(TaskDecorator)(work, sys._getframe(1), self._thread.groups)
        decorator._register = self._register
        decorator._origin = self._origin(sys._getframe(1))
        self._register(decorator)
        if function is UNBOUND:
            return decorator
        decorator._mark_invalid("task() takes its settings as a chain: @schedule.task().daily()")
        return decorator(function) if callable(function) else decorator

    def group(self) -> Group:
        """Share settings among the tasks in a block: `with schedule.group().daily():`."""
        return self._thread.builder(Group)(self._thread)

    def defaults(self) -> Chain:
        """Settings for every task; in a `define` function, for the tasks that it adds."""
        if origin := self._origin(sys._getframe(1)):
            self._factory_defaults.append((origin, chain := Chain()))
            return chain
        if definitions := self._thread.definitions:
            is_imported = _module_being_imported()
            return definitions.imported_defaults if is_imported else definitions.defaults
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
        hidden_options: HiddenOptions = lambda _line: (),
        split_command: CommandSplitter = lambda _line, _names: None,
        app: int = 0,
        calls: DefineCalls | None = None,
        static_only: bool = False,
        secrets: Callable[[], Iterable[str]] = tuple,
        now: datetime | None = None,
    ) -> TaskSet:
        """Call the `define` functions and build every task. A mistake makes its task invalid.

        `app` is the number that `_add_app` gave. `secrets` gives the app's, to mask in errors.
        """
        others = self._for_other_apps(app)
        calls = calls or DefineCalls()
        reading = _Reading(None if static_only else calls, others)
        self._expand(self._permanent, reading)
        own = Chain()._extend(self._permanent.defaults)
        for _, chain in self._factory_defaults:
            if id(chain) not in others:
                own._extend(chain)
        app_secrets = cache(lambda: tuple(secrets()))

        def mask_error(task: Task, text: str) -> str:
            return on_one_line(mask(text, (*app_secrets(), *secrets_of_task(task))))

        compiler = Compiler(
            own,
            timezone,
            check_command,
            find_command,
            hidden_options,
            split_command,
            mask_error,
            now or datetime.now(UTC),
        )
        tasks = [
            _task_for_failure(*entry, calls.limit, app_secrets())
            if isinstance(entry, tuple)
            else compiler.compile(entry)
            for entry in reading.entries
        ]
        return compiler.link(tasks, reading.failures, reading.dynamic)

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
        thread = self._thread
        kind = TaskBuilder if thread.misspelt is None else thread.builder(TaskBuilder)
        builder = kind(work, caller, thread.groups)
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
            definitions.imported.append((module, entry))
        else:
            definitions.entries.append(entry)

    def _expand(
        self, definitions: _Definitions, reading: _Reading, definers: tuple[str, ...] = ()
    ) -> None:
        results: dict[int, _Definitions | BaseException] = {}
        for position, entry in enumerate(definitions.entries):
            if id(entry) in reading.left_out:
                continue
            if isinstance(entry, TaskBuilder):
                if definers:
                    reading.dynamic[len(reading.entries)] = definers
                reading.entries.append(entry)
            elif reading.calls:
                if id(entry) not in results:
                    results |= self._call_all(definitions.entries[position:], reading)
                label = reading.label_for(entry)
                if isinstance(result := results[id(entry)], _Definitions):
                    self._expand(result, reading, (*definers, label))
                else:
                    # Nothing that it added is kept: its last chain may lack a condition.
                    reading.entries.append((entry, result))
                    reading.failures[label] = _safe_problem(result, reading.calls.limit)

    def _call_all(self, entries: Iterable[object], reading: _Reading) -> dict[int, Any]:
        """The results of the `define` functions among these entries, by the entry's id."""
        defines = {
            reading.key_for(entry): entry
            for entry in entries
            if isinstance(entry, _DefineFunction) and id(entry) not in reading.left_out
        }
        calls = {key: partial(self._call_tolerantly, define) for key, define in defines.items()}
        results = reading.calls.results(calls) if reading.calls else {}
        return {id(defines[key]): result for key, result in results.items()}

    def _call_tolerantly(self, define: _DefineFunction) -> _Definitions:
        misspelt = None
        while True:
            try:
                return self._call_define_function(define, misspelt)
            except (AttributeError, TypeError) as error:
                if misspelt == (misspelt := with_wrong_call(misspelt, error)):
                    raise

    def _call_define_function(
        self, define: _DefineFunction, misspelt: frozenset[str] | None
    ) -> _Definitions:
        thread = self._thread
        outer = thread.definitions, thread.groups, thread.misspelt
        imported = self._imported_defaults.setdefault((define.file, define.line), Chain())
        try:
            thread.misspelt = misspelt
            definitions = _Definitions([], thread.builder(Chain)(), [], imported)
            thread.definitions = definitions
            # As one more group, its defaults reach only the chains that begin during the call.
            thread.groups = (*define.groups, imported, definitions.defaults)
            result = define.function(self)
            if hasattr(result, "send") and hasattr(result, "close"):
                result.close()
                raise TypeError("a define function cannot be async or a generator")
            return definitions
        finally:
            added = thread.definitions.imported if thread.definitions else []
            thread.definitions, thread.groups, thread.misspelt = outer
            # A module that failed half-way will run again.
            self._permanent.entries += [entry for module, entry in added if module in sys.modules]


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


def _safe_problem(error: BaseException, limit: timedelta) -> str:
    """What a `define` function did, without a message that may hold a secret."""
    if isinstance(error, DefineTimeout):
        return f"did not return within {format_duration(limit)} (SCHEDULE_DEFINE_TIMEOUT)"
    if isinstance(error, SystemExit):
        return f"called sys.exit({error.code if isinstance(error.code, int | None) else ''})"
    return f"raised {type(error).__name__}"


def _task_for_failure(
    define: _DefineFunction, error: BaseException, limit: timedelta, secrets: Iterable[str]
) -> Task:
    function, file, line, *_ = define
    # The deepest line in the function's own file says more than one inside a library.
    file = getattr(getattr(function, "__code__", None), "co_filename", file)
    lines = [n for frame, n in walk_tb(error.__traceback__) if frame.f_code.co_filename == file]
    file, line = (file, lines[-1]) if lines else (define.file, line)
    problem = safe = _safe_problem(error, limit)
    if isinstance(error, SystemExit):
        problem = f"called sys.exit({mask(repr(error.code), secrets)})"
    elif not isinstance(error, DefineTimeout):
        # Database errors go on to list the statement and its parameters.
        summary = mask(message_of(error), secrets).strip().partition("\n")[0]
        problem = f"{safe}: {summary}" if summary else safe
    message = "this define function {}; its tasks do not run until it succeeds".format
    task = Task(fit_name(callable_name(function)), "call", function, file, line)
    return task._replace(error=on_one_line(message(problem)), safe_error=message(safe))
