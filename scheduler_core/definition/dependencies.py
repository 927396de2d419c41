"""`depends_on()`: checking the names, finding cycles, and giving a task its upstream's slots."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from graphlib import CycleError, TopologicalSorter

from scheduler_core.definition.task import Task

# Returns the first task with the slots of the second, if it has no frequency of its own.
Derive = Callable[[Task, Task], Task]


def link_dependencies(tasks: Sequence[Task], derive: Derive, *, complete: bool) -> list[Task]:
    """The tasks, with each one invalid whose dependencies could never be met."""
    by_name = {task.name: task for task in tasks}
    renamed = {former: task.name for task in tasks for former in task.old_names}
    graph: dict[str, list[str]] = {}
    # Looking for a like name is slow, and a whole group may have the same wrong one.
    describe_unknown = cache(lambda name: _unknown(name, by_name, complete))

    def mark_invalid(name: str, problem: str) -> None:
        task = by_name[name]
        by_name[name] = task._replace(error=task.error or f"depends_on(): {problem}")

    for task in (task for task in tasks if task.depends_on):
        names = [name if name in by_name else renamed.get(name, name) for name in task.depends_on]
        by_name[task.name] = task._replace(depends_on=tuple(names))
        graph[task.name] = [name for name in names if name in by_name]
        if unknown := [name for name in names if name not in by_name]:
            mark_invalid(task.name, describe_unknown(unknown[0]))

    for cycle in _cycles(graph):
        for index, name in enumerate(cycle):
            path = " → ".join([*cycle[index:], *cycle[: index + 1]])
            mark_invalid(name, f"this is a cycle, in which each waits for the next: {path}")
            del graph[name]
    for name in TopologicalSorter(graph).static_order():
        upstream = [by_name[each] for each in graph.get(name, ())]
        if upstream and upstream[0].name == by_name[name].depends_on[0]:
            by_name[name] = derive(by_name[name], upstream[0])
        if upstream and (problem := _lacks_slots(by_name[name], upstream)):
            mark_invalid(name, problem)

    with_lanes = _with_lanes(graph, tasks)
    for cycle in _cycles(with_lanes):
        for name, waited_for in zip(cycle, [*cycle[1:], cycle[0]], strict=True):
            if waited_for in graph.get(name, ()):
                with_lanes[name] = [each for each in with_lanes[name] if each != waited_for]
                problem = f"it needs {waited_for!r}, which a lane holds back until this has run"
                mark_invalid(name, f"{problem}; define the upstream tasks first")
    return list(by_name.values())


def _cycles(graph: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """In each, a task waits for the next. The caller breaks one before it gets another."""
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][:0:-1]
        yield cycle


def _with_lanes(graph: Mapping[str, list[str]], tasks: Sequence[Task]) -> dict[str, list[str]]:
    """A task also waits for the one before it in its lane."""
    waits, last = dict(graph), dict[str, str]()
    for task in tasks:
        if task.lane in last:
            waits[task.name] = [*waits.get(task.name, ()), last[task.lane]]
        if task.lane:
            last[task.lane] = task.name
    return waits


def _unknown(name: str, known: Mapping[str, Task], complete: bool) -> str:
    if not complete:
        return f"no task is named {name!r} while a define function fails"
    close = get_close_matches(name, known, 1)
    return f"no task is named {name!r}" + (f"; did you mean {close[0]!r}?" if close else "")


def _lacks_slots(task: Task, upstream: Sequence[Task]) -> str | None:
    for each in upstream:
        if not (each.timetable or each.error):
            how = "at startup" if each.startup else "on demand"
            return f"{each.name!r} runs {how}, so it has no slot to wait for"
    if not (task.timetable or upstream[0].timetable):
        return f"it takes its slots from {upstream[0].name!r}, which is invalid"
    return None
