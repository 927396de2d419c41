"""When a task runs, in plain words, and what an override has replaced."""

from hashlib import blake2b
from typing import NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.timing.describe import describe
from scheduler_core.timing.timetable import Timetable


class InCode(NamedTuple):
    """The code's timetable."""

    words: str
    digest: str
    # Whether it is another than the one that its task's override replaced.
    has_changed: bool


def describe_times(task: Task) -> str:
    if task.error and not (task.timetable or task.startup):
        return "No schedule"
    return _in_words(task.timetable, task.startup)


def describe_in_code(task: Task) -> InCode:
    timetable, startup = task.overridden[1:] if task.overridden else (task.timetable, task.startup)
    signatures = [each and each.signature for each in (timetable, startup)]
    digest = blake2b(ascii(signatures).encode(), digest_size=16).hexdigest()
    has_changed = task.override is not None and task.override.replaced != digest
    return InCode(_in_words(timetable, startup), digest, has_changed)


def describe_override(task: Task) -> str | None:
    """Such as "overridden by ops: audit; the code has: At 03:00"."""
    if (override := task.override) is None:
        return None
    words, _, has_changed = describe_in_code(task)
    who = f"overridden by {override.set_by}{f': {override.reason}' if override.reason else ''}"
    if has_changed and words == override.replaced_words:
        return f'{who}; the code has changed since, and now has "{words}" in {task.timezone}'
    if has_changed:
        return f'{who}; the code has changed since, from "{override.replaced_words}" to "{words}"'
    return f'{who}; the code has "{words}"'


def _in_words(timetable: Timetable | None, startup: Timetable | None) -> str:
    if startup:
        return "At startup" + describe(startup).removeprefix("Every minute")
    return describe(timetable) if timetable else "On demand"
