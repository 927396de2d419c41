"""Alerts that wait to be sent. A destination's alerts are leased together, so they keep order."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import func, select

from scheduler_core.store import bulk
from scheduler_core.store.tables import outbox
from scheduler_core.store.transaction import Transaction

# The kind of the alert that counts those which waited too long.
EXPIRED = "expired"
# A row of this kind is not sent. It stays for `doctor`, and `not_before` is when it was given up.
_GIVEN_UP = "given_up"
_IS_GIVEN_UP = outbox.c.kind == _GIVEN_UP


class Alert(NamedTuple):
    kind: str
    title: str
    text: str
    link: str
    # None if it is about a host, or about other alerts.
    task: str | None = None
    # How many alerts one of the kind EXPIRED stands for.
    expired_count: int | None = None


class Backlog(NamedTuple):
    """A summary of the alerts that wait for one destination."""

    destination: str
    size: int
    since: datetime
    tries: int
    not_before: datetime
    error: str | None
    fault: str | None


class GivenUp(NamedTuple):
    """The alerts that were given up for one destination, with the time and error of the last."""

    titles: list[str]
    at: datetime
    error: str


def add(tx: Transaction, alerts: Sequence[tuple[str, Alert]], **state: Any) -> None:
    """Each alert comes with the key of its destination."""
    common = {"created_at": tx.now, "not_before": tx.now, "tries": 0, **state}
    rows = [{**common, "destination": to, **alert._asdict()} for to, alert in alerts]
    bulk.insert(tx, outbox, rows)


def prepend(tx: Transaction, backlog: Backlog, alert: Alert) -> None:
    """Add an alert as the oldest of a backlog, with the same time for its next try."""
    state = {"tries": backlog.tries, "not_before": backlog.not_before, "error": backlog.error}
    add(tx, [(backlog.destination, alert)], created_at=backlog.since, fault=backlog.fault, **state)


def backlogs(tx: Transaction) -> list[Backlog]:
    row = outbox.c
    query = select(
        row.destination,
        func.count(),
        func.min(row.created_at),
        *(func.max(column) for column in (row.tries, row.not_before, row.error, row.fault)),
    ).where(tx.ours(outbox), ~_IS_GIVEN_UP)
    return [Backlog(*found) for found in tx.execute(query.group_by(row.destination))]


def waiting(tx: Transaction, destination: str, before: datetime | None = None) -> dict[int, Alert]:
    """A destination's alerts by id, oldest first."""
    query = select(outbox.c.id, *(outbox.c[field] for field in Alert._fields)).where(
        tx.ours(outbox), ~_IS_GIVEN_UP, outbox.c.destination == destination
    )
    if before:
        query = query.where(outbox.c.created_at < before)
    rows = tx.execute(query.order_by(outbox.c.id))
    found = {alert_id: Alert(*rest) for alert_id, *rest in rows}
    return dict(sorted(found.items(), key=lambda item: item[1].kind != EXPIRED))


def change(tx: Transaction, ids: Iterable[int], **values: Any) -> None:
    tx.update_ids(outbox, ids, **values)


def remove(tx: Transaction, ids: Iterable[int]) -> None:
    tx.delete_ids(outbox, ids)


def give_up(tx: Transaction, ids: Iterable[int], error: str) -> None:
    change(tx, ids, kind=_GIVEN_UP, not_before=tx.now, error=error)


def given_up(tx: Transaction) -> dict[str, GivenUp]:
    """The alerts that were given up, by destination."""
    row = outbox.c
    query = select(row.destination, row.title, row.not_before, row.error)
    query = query.where(tx.ours(outbox), _IS_GIVEN_UP)
    titles: dict[str, list[str]] = {}
    found = {}
    for to, title, at, error in tx.execute(query.order_by(row.not_before, row.id)):
        titles.setdefault(to, []).append(title)
        found[to] = GivenUp(titles[to], at, error)
    return found


def delete_given_up(tx: Transaction, before: datetime) -> None:
    tx.delete(outbox, _IS_GIVEN_UP, outbox.c.not_before < before)
