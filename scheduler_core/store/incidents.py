"""Incidents: the problems of tasks that have been alerted."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from scheduler_core.store import bulk
from scheduler_core.store.tables import incidents
from scheduler_core.store.transaction import Transaction, batches


class Incident(NamedTuple):
    task: str
    kind: str
    scope: str
    is_open: bool
    run_id: int | None
    # The latest slot that it was seen in.
    due_at: datetime
    changed_at: datetime
    id: int | None = None


def tasks_with_open_incidents(tx: Transaction) -> set[str]:
    query = select(incidents.c.task).where(tx.ours(incidents), incidents.c.is_open)
    return set(tx.connection.scalars(query))


def of_tasks(tx: Transaction, names: Iterable[str]) -> list[Incident]:
    are_named = (incidents.c.task.in_(batch) for batch in batches(names))
    return [incident for each in are_named for incident in tx.select(Incident, incidents, each)]


def save(tx: Transaction, changed: Iterable[Incident]) -> None:
    rows = [(values.pop("id"), values) for values in map(Incident._asdict, changed)]
    bulk.insert(tx, incidents, [values for row_id, values in rows if not row_id])
    bulk.update_by_id(tx, incidents, {row_id: values for row_id, values in rows if row_id})


def delete_before(tx: Transaction, before: datetime) -> None:
    tx.delete(incidents, incidents.c.changed_at < before)
