"""The filters and orders of a list of tasks."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.status.tasks import Snapshot
from scheduler_core.text import has_words

FILTERS = ("failing", "running", "queued", "locked", "disabled")
ORDERS = ("problems", "name", "next", "defined")
_NEVER = datetime.max.replace(tzinfo=UTC)


class Selection(NamedTuple):
    text: str = ""
    show: str = ""
    tag: str = ""
    order: str = "problems"


def names_by_filter(snapshot: Snapshot) -> dict[str, set[str]]:
    """The tasks that each of FILTERS shows."""
    disabled = [switch.task for switch in snapshot.switches if switch.task]
    running, queued = (
        [name for name, live in snapshot.live.items() if any(run.state == state for run in live)]
        for state in ("running", "queued")
    )
    members: tuple[Iterable[str], ...] = (
        snapshot.problems,
        running,
        queued,
        snapshot.locks,
        disabled,
    )
    return {
        word: {name for name in names if snapshot.engine.tasks.get(name)}
        for word, names in zip(FILTERS, members, strict=True)
    }


def all_tags(tasks: Iterable[Task]) -> list[str]:
    return sorted({tag for task in tasks for tag in task.tags}, key=str.casefold)


def select_tasks(snapshot: Snapshot, wanted: Selection) -> list[Task]:
    defined, names = snapshot.engine.tasks, names_by_filter(snapshot)
    tasks = list(defined)
    if wanted.show:
        tasks = [task for task in tasks if task.name in names[wanted.show]]
    if wanted.tag:
        tasks = [task for task in tasks if wanted.tag in task.tags]
    if wanted.text:
        tasks = [task for task in tasks if has_words(_searchable(task), wanted.text)]
    if wanted.order == "problems":
        urgency = ((2, "disabled"), (1, "queued"), (1, "running"), (0, "failing"))
        ranks = {name: rank for rank, word in urgency for name in names[word]}
        tasks.sort(key=lambda task: ranks.get(task.name, 3))
    elif wanted.order == "name":
        tasks.sort(key=lambda task: task.name.casefold())
    elif wanted.order == "next":
        now = snapshot.engine.clock.now()
        due = {timetable: timetable.next_after(now) for timetable in defined.by_timetable}
        tasks.sort(key=lambda t: (t.timetable and not t.error and due[t.timetable]) or _NEVER)
    return tasks


def _searchable(task: Task) -> str:
    expression = (task.timetable and task.timetable.expression) or ""
    return f"{task.name} {task.description or ''} {' '.join(task.tags)} {expression}"
