"""Alerts that wait to be sent. A destination's alerts are leased together, so they keep order."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import delete, func, insert, select, update

from scheduler_core.store.alert_tables import outbox
from scheduler_core.store.database import Transaction
from scheduler_core.store.statements import batches


class Alert(NamedTuple):
    kind: str
    title: str
    text: str
    link: str


class Backlog(NamedTuple):
    destination: str
    size: int
    since: datetime
    tries: int
    not_before: datetime
    error: str | None


def add(tx: Transaction, addressed: Sequence[tuple[str, Alert]]) -> None:
    fresh = {"environment_id": tx.environment_id, "created_at": tx.now, "not_before": tx.now}
    rows = [{**fresh, "tries": 0, "destination": to, **alert._asdict()} for to, alert in addressed]
    if rows:
        tx.connection.execute(insert(outbox), rows)


def backlogs(tx: Transaction) -> list[Backlog]:
    row = outbox.c
    query = select(
        row.destination,
        func.count(),
        func.min(row.created_at),
        *(func.max(column) for column in (row.tries, row.not_before, row.error)),
    ).where(row.environment_id == tx.environment_id)
    return [Backlog(*found) for found in tx.connection.execute(query.group_by(row.destination))]


def waiting(tx: Transaction, destination: str) -> dict[int, Alert]:
    """By id, oldest first."""
    query = select(outbox.c.id, *(outbox.c[field] for field in Alert._fields)).where(
        outbox.c.environment_id == tx.environment_id, outbox.c.destination == destination
    )
    rows = tx.connection.execute(query.order_by(outbox.c.id))
    return {alert_id: Alert(*rest) for alert_id, *rest in rows}


def change(tx: Transaction, ids: Iterable[int], **values: Any) -> None:
    for batch in batches(ids):
        tx.connection.execute(update(outbox).where(outbox.c.id.in_(batch)).values(values))


def remove(tx: Transaction, ids: Iterable[int]) -> None:
    for batch in batches(ids):
        tx.connection.execute(delete(outbox).where(outbox.c.id.in_(batch)))


def expire(tx: Transaction, before: datetime) -> None:
    old = outbox.c.environment_id == tx.environment_id, outbox.c.created_at < before
    tx.connection.execute(delete(outbox).where(*old))
