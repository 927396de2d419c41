"""What ticks last knew of a task besides its timetable, and what they knew before that.

A slot that no tick saw is judged later, perhaps by other code. This says what held at its time.
"""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from sqlalchemy import select

from scheduler_core.store import bulk
from scheduler_core.store.tables import tasks
from scheduler_core.store.transaction import Transaction, batches


class Rules(NamedTuple):
    # The `define` functions that add the task.
    definers: Sequence[str] = ()
    # The fields of the task that decide on skips, where they are set. Schema 0001 left None.
    fields: Mapping[str, Any] | None = MappingProxyType({})
    # The numbers of the last minutes in which they changed, each with the fields until then.
    earlier: Sequence[tuple[int, Mapping[str, Any]]] = ()

    def fields_at(self, minute: int) -> Mapping[str, Any] | None:
        return next((fields for until, fields in self.earlier if minute < until), self.fields)


def stored(tx: Transaction, names: Iterable[str]) -> dict[str, tuple[int, Rules]]:
    """Each task's id and rules, by name."""
    query = select(tasks.c.name, tasks.c.id, tasks.c.rules).where(tx.ours(tasks))
    found = (tx.execute(query.where(tasks.c.name.in_(batch))) for batch in batches(names))
    return {name: (n, Rules(**rules or {})) for batch in found for name, n, rules in batch}


def of_tasks(tx: Transaction, task_ids: Iterable[int]) -> dict[str, Rules]:
    """By name, for those that have any."""
    query = select(tasks.c.name, tasks.c.rules)
    query = query.where(tasks.c.id.in_(bulk.ids("ids")), tasks.c.rules.is_not(None))
    found = (tx.execute(query, {"ids": batch}) for batch in batches(task_ids))
    return {name: Rules(**rules) for batch in found for name, rules in batch}


def save(tx: Transaction, by_task_id: Mapping[int, Rules]) -> None:
    bulk.update_by_id(tx, tasks, {n: {"rules": rules._asdict()} for n, rules in by_task_id.items()})
