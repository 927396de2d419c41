"""`renamed_from()`: checking the old names, and giving a task the name that it is stored under."""

from collections.abc import Iterable, Mapping, Sequence, Set

from scheduler_core.definition.adjustments import Rename
from scheduler_core.definition.task import Task


def with_checked_renames(tasks: Sequence[Task]) -> list[Task]:
    """An old name must be free, and only one task can take it over."""
    names, checked = {task.name for task in tasks}, []
    takers: dict[str, list[str]] = {}
    for task in tasks:
        for old in task.renamed_from:
            takers.setdefault(old, []).append(task.name)
    for task in tasks:
        for old in task.renamed_from:
            others = [name for name in takers[old] if name != task.name]
            if old == task.name:
                problem = "that is its own name; give the old one"
            elif old in names:
                problem = f"a task is still named {old!r}; remove that task, or this call"
            elif others:
                problem = f"{others[0]!r} is renamed from {old!r} too; only one can take it over"
            else:
                continue
            task = task._replace(renamed_from=(), error=task.error or f"renamed_from(): {problem}")
        checked.append(task)
    return checked


def name_owners(tasks: Iterable[Task]) -> dict[str, str]:
    """For each name and each old name in the code, the name of the task that has it."""
    return {name: task.name for task in tasks for name in (*task.renamed_from, task.name)}


def is_reused(rename: Rename, owners: Mapping[str, str]) -> bool:
    """Whether the old name now belongs to another task than the one that was renamed."""
    has_both = owners.get(rename.old) == rename.old and rename.new in owners
    return rename.is_spent or (has_both and owners[rename.new] != rename.old)


def with_stored_names(tasks: Sequence[Task], renames: Mapping[str, Rename]) -> Sequence[Task]:
    """Each task that another release has renamed gets its new name here too."""
    if not renames:
        return tasks
    owners, new_names = name_owners(tasks), {}
    for task in tasks:
        if (rename := renames.get(task.name)) and not is_reused(rename, owners):
            asks_for_opposite = rename.new in task.renamed_from
            if rename.is_final or not asks_for_opposite:
                new_names[task.name] = rename.new
                owners[rename.new] = task.name
    spent = {(each.old, each.new) for each in renames.values() if each.is_spent}
    return [_renamed(task, new_names, spent) for task in tasks] if new_names or spent else tasks


def _renamed(task: Task, new_names: Mapping[str, str], spent: Set[tuple[str, str]]) -> Task:
    if task.name in new_names:
        task = task._replace(name=new_names[task.name], name_in_code=task.name)
    if task.depends_on:
        task = task._replace(depends_on=tuple(new_names.get(n, n) for n in task.depends_on))
    if task.renamed_from:
        still_ours = (old for old in task.renamed_from if (old, task.name) not in spent)
        task = task._replace(renamed_from=tuple(still_ours))
    return task
