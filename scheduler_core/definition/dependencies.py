"""`depends_on()`: checking the names, finding cycles, and giving a task its upstream's slots."""

from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter

from scheduler_core.definition.task import Task

# Returns the first task with the slots of the second, if it has no frequency of its own.
Derive = Callable[[Task, Task], Task]


def link_dependencies(tasks: Sequence[Task], derive: Derive, *, complete: bool) -> list[Task]:
    """The tasks, with each one invalid whose dependencies could never be met."""
    by_name = {task.name: task for task in tasks}
    positions = {name: position for position, name in enumerate(by_name)}
    renamed = {former: task.name for task in tasks for former in task.former_names}
    graph: dict[str, list[str]] = {}

    def mark_invalid(name: str, problem: str) -> None:
        task = by_name[name]
        by_name[name] = task._replace(error=task.error or f"depends_on(): {problem}")

    for task in (task for task in tasks if task.depends_on):
        names = [name if name in by_name else renamed.get(name, name) for name in task.depends_on]
        by_name[task.name] = task._replace(depends_on=tuple(names))
        graph[task.name] = [name for name in names if name in by_name]
        if unknown := [name for name in names if name not in by_name]:
            mark_invalid(task.name, _unknown(unknown[0], by_name, complete))

    # For each task and lane, the last defined of its upstream tasks that are in that lane.
    last_in_lane: dict[str, dict[str, str]] = {}
    for name in _upstream_first(graph, mark_invalid):
        if not (upstream := [by_name[each] for each in graph.get(name, ())]):
            continue
        if upstream[0].name == by_name[name].depends_on[0]:
            by_name[name] = derive(by_name[name], upstream[0])
        if problem := _lacks_slots(by_name[name], upstream):
            mark_invalid(name, problem)
        before = [(each.lane, each.name) for each in upstream if each.lane]
        before += [pair for each in upstream for pair in last_in_lane.get(each.name, {}).items()]
        last_in_lane[name] = dict(sorted(before, key=lambda pair: positions[pair[1]]))
        last = last_in_lane[name].get(by_name[name].lane or "", name)
        if positions[last] > positions[name]:
            mark_invalid(
                name, f"it needs {last!r}, which its lane runs after it; define that first"
            )
    return list(by_name.values())


def _upstream_first(
    graph: dict[str, list[str]], mark_invalid: Callable[[str, str], None]
) -> list[str]:
    """It takes the members of each cycle out of the graph."""
    while True:
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = error.args[1][:0:-1]
        for index, name in enumerate(cycle):
            path = " → ".join([*cycle[index:], *cycle[: index + 1]])
            mark_invalid(name, f"this is a cycle, in which each waits for the next: {path}")
            del graph[name]


def _unknown(name: str, known: Mapping[str, Task], complete: bool) -> str:
    if not complete:
        return f"no task is named {name!r} while a define function fails"
    close = get_close_matches(name, known, 1)
    return f"no task is named {name!r}" + (f"; did you mean {close[0]!r}?" if close else "")


def _lacks_slots(task: Task, upstream: Sequence[Task]) -> str | None:
    for each in upstream:
        if not (each.timetable or each.error):
            return f"{each.name!r} runs on demand, so it has no slot to wait for"
    if not (task.timetable or upstream[0].timetable):
        return f"it takes its slots from {upstream[0].name!r}, which is invalid"
    return None
