"""A sample of what a schedule's tasks do, for telling apps apart and for noticing a rename."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from inspect import unwrap
from itertools import islice
from types import FunctionType, MethodType
from typing import Any

import click

from scheduler_core.definition.builders import TaskBuilder
from scheduler_core.definition.compiler import requested_name
from scheduler_core.definition.schedule import Schedule
from scheduler_core.definition.targets import callable_name
from scheduler_core.definition.task import Task

_TASKS, _VALUES, _DEPTH = 24, 24, 4


def sample_work(schedule: Schedule, commands: Mapping[str, click.Command]) -> list[str]:
    """A text for each of the first definitions. It names no module, as those get renamed."""
    sample = []
    for entry in schedule._permanent.entries[:_TASKS]:
        # The app's objects may raise anything, and one task must not stop the others.
        with suppress(Exception):
            if isinstance(entry, TaskBuilder):
                kind, target, args, kwargs = entry._work
                is_line = kind == "command" and type(target) is str
                command = commands.get(target.partition(" ")[0]) if is_line else None
                name = entry._settings.get("name")
                sample.append(_describe((name, target, args, kwargs, command)))
            else:
                sample.append(_describe(entry.function))
    return sample


def sample_names(schedule: Schedule) -> list[str]:
    """Those of the first definitions, without the module that a function's name begins with."""
    names = []
    for entry in schedule._permanent.entries[:_TASKS]:
        with suppress(Exception):
            if not isinstance(entry, TaskBuilder):
                names.append(callable_name(entry.function).rpartition(".")[2])
            elif entry._settings.get("name") or entry._work[0] in ("exec", "command"):
                names.append(requested_name(entry))
            else:
                names.append(requested_name(entry).rpartition(".")[2])
    return names


def describe_target(task: Task) -> str:
    """What a task runs, in the same way."""
    try:
        return _describe((task.kind, task.target, task.args, dict(task.kwargs)))
    except Exception:
        return task.name


def first_file(schedule: Schedule) -> str | None:
    """The file of the first definition."""
    for entry in schedule._permanent.entries[:1]:
        return entry._code.co_filename if isinstance(entry, TaskBuilder) else entry.file
    return None


def _describe(value: Any, depth: int = _DEPTH) -> str:
    """Only what is alike in every process: no address, and no bytecode."""
    # Not isinstance(), which would make a proxy load its object.
    is_a = partial(issubclass, type(value))
    if is_a((str, int, os.PathLike)):
        return str(value)[:500]
    if depth and is_a((tuple, list, dict)):
        parts = islice(value.values() if is_a(dict) else value, _VALUES)
        return " ".join(_describe(part, depth - 1) for part in parts)
    if is_a(click.Command):
        return _describe(value.callback, depth)
    if is_a(partial):
        return _describe((value.func, value.args), depth)
    if is_a((FunctionType, MethodType)) and (code := getattr(unwrap(value), "__code__", None)):
        texts = {each for each in code.co_consts if type(each) is str and "<locals>" not in each}
        return " ".join((code.co_name, *sorted({*code.co_names, *texts})))
    if is_a(type) or type(value).__module__.startswith("celery."):
        return callable_name(value).rpartition(".")[2]
    return ""
