"""What ticks last knew of a task besides its timetable, and since when.

A slot that no tick saw is judged later, perhaps by other code. This says what held at its time.
"""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from sqlalchemy import select

from scheduler_core.store.tables import tasks
from scheduler_core.store.transaction import Transaction, batches


class Rules(NamedTuple):
    # The `define` functions that add the task.
    definers: Sequence[str] = ()
    # By a skip's cause, a summary of the part of the definition that decides on that skip.
    skips: Mapping[str, str] = MappingProxyType({})
    # By cause, the number of the minute in which that part last changed.
    changed: Mapping[str, int] = MappingProxyType({})


def stored(tx: Transaction, names: Iterable[str]) -> dict[str, tuple[int, Rules]]:
    """Each task's id and rules, by name."""
    query = select(tasks.c.name, tasks.c.id, tasks.c.rules).where(tx.ours(tasks))
    found = (tx.execute(query.where(tasks.c.name.in_(batch))) for batch in batches(names))
    return {name: (n, Rules(**rules or {})) for batch in found for name, n, rules in batch}


def save(tx: Transaction, by_task_id: Mapping[int, Rules]) -> None:
    tx.update_by_id(tasks, {n: {"rules": rules._asdict()} for n, rules in by_task_id.items()})
