"""Rows that an open page holds under the reader's hand, after they have left its list.

The page names them in a refresh, and gets them too, so that what they say stays true.
"""

from collections.abc import Sequence

from flask import request

from scheduler_core.definition.task import Task
from scheduler_core.runs.history import find_runs
from scheduler_core.store.models import Run
from scheduler_core.web.context import current
from scheduler_core.web.filters import element_id

_MOST_ROWS = 100


def with_held_tasks(listed: Sequence[Task]) -> list[Task]:
    held = _held("task-", {element_id(task.name) for task in listed})
    others = (task for task in current.engine.tasks if element_id(task.name) in held)
    return [*listed, *(others if held else ())]


def with_held_runs(listed: Sequence[Run]) -> list[Run]:
    held = _held("run-", {str(run.id) for run in listed})
    ids = [int(key) for key in held if key.isdecimal() and len(key) < 19]
    return [*listed, *(find_runs(current.engine, ids) if ids else ())]


def _held(prefix: str, listed: set[str]) -> set[str]:
    named = request.headers.get("X-Held-Rows", "").split()[:_MOST_ROWS]
    held = {each.removeprefix(prefix) for each in named if each.startswith(prefix)} - listed
    current.unlisted |= {prefix + key for key in held}
    return held
