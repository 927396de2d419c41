"""Incidents: the problems of tasks that have been alerted."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete, insert, select

from scheduler_core.store.database import Transaction
from scheduler_core.store.helpers import batches, update_by_id
from scheduler_core.store.tables import incidents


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
    query = select(incidents.c.task).where(
        incidents.c.environment_id == tx.environment_id, incidents.c.is_open
    )
    return set(tx.connection.scalars(query))


def of_tasks(tx: Transaction, names: Iterable[str]) -> list[Incident]:
    query = select(*(incidents.c[field] for field in Incident._fields)).where(
        incidents.c.environment_id == tx.environment_id
    )
    return [
        Incident(*row)
        for batch in batches(names)
        for row in tx.connection.execute(query.where(incidents.c.task.in_(batch)))
    ]


def save(tx: Transaction, changed: Iterable[Incident]) -> None:
    new, known = [], {}
    for incident in changed:
        values = incident._asdict()
        if incident_id := values.pop("id"):
            known[incident_id] = values
        else:
            new.append({"environment_id": tx.environment_id, **values})
    if new:
        tx.connection.execute(insert(incidents), new)
    update_by_id(tx, incidents, known)


def delete_before(tx: Transaction, before: datetime) -> None:
    old = incidents.c.environment_id == tx.environment_id, incidents.c.changed_at < before
    tx.connection.execute(delete(incidents).where(*old))
