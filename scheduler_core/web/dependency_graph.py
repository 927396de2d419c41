"""What a task's page draws of its upstream and downstream tasks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.status.dependencies import downstream_levels, upstream_levels
from scheduler_core.status.tasks import Snapshot, task_statuses

_MOST_LEVELS, _MOST_IN_LEVEL = 3, 8


class Level(NamedTuple):
    # Each with the names that link it to the level before, unless that is the page's task.
    tasks: list[tuple[Task, list[str]]]
    left_out: int


class Side(NamedTuple):
    # The nearest first.
    levels: list[Level]
    # How many tasks are further away than those.
    further: int


class Graph(NamedTuple):
    upstream: Side
    downstream: Side
    # By the task's name.
    states: dict[str, str]


def graph_of(snapshot: Snapshot, task: Task) -> Graph | None:
    tasks = snapshot.engine.tasks
    up = _side(snapshot, upstream_levels(tasks, task), lambda a, b: a.name in b.depends_on)
    down = _side(snapshot, downstream_levels(tasks, task), lambda a, b: b.name in a.depends_on)
    drawn = [each for level in (*up.levels, *down.levels) for each, _ in level.tasks]
    if not drawn:
        return None
    statuses = task_statuses(snapshot.engine, drawn, snapshot)
    return Graph(up, down, {status.task.name: status.state for status in statuses})


def _side(
    snapshot: Snapshot, levels: Sequence[list[Task]], is_linked: Callable[[Task, Task], bool]
) -> Side:
    drawn = []
    for nearer, level in zip([[], *levels], levels[:_MOST_LEVELS], strict=False):
        # Those in trouble are never the ones left out, and a change of state moves no other.
        urgent = sorted(level, key=lambda each: each.name not in snapshot.problems)
        names = {each.name for each in urgent[:_MOST_IN_LEVEL]}
        tasks = [
            (each, [other.name for other in nearer if is_linked(each, other)])
            for each in level
            if each.name in names
        ]
        drawn.append(Level(tasks, len(level) - len(tasks)))
    return Side(drawn, sum(map(len, levels[_MOST_LEVELS:])))
