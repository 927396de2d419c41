"""Disabled tasks, pauses, maintenance mode and interrupts: one table."""

from datetime import datetime

from sqlalchemy import insert, or_, select, update

from scheduler_core.store.database import Transaction
from scheduler_core.store.records import Hold, HoldKind
from scheduler_core.store.tables import holds


def since(tx: Transaction, instant: datetime) -> list[Hold]:
    """The holds that had not ended by `instant`, oldest first."""
    query = select(*(holds.c[field] for field in Hold._fields)).where(
        holds.c.environment_id == tx.environment_id,
        or_(holds.c.ends_at.is_(None), holds.c.ends_at > instant),
    )
    return sorted((Hold(*row) for row in tx.connection.execute(query)), key=lambda h: h.started_at)


def active(tx: Transaction) -> list[Hold]:
    return since(tx, tx.now)


def place(tx: Transaction, hold: Hold) -> None:
    lift(tx, hold.kind, hold.task)
    tx.connection.execute(insert(holds), {"environment_id": tx.environment_id, **hold._asdict()})


def lift(tx: Transaction, kind: HoldKind, task: str | None) -> bool:
    """End the hold now. False if there was none."""
    ending = (
        update(holds)
        .where(holds.c.environment_id == tx.environment_id)
        .where(holds.c.kind == kind, holds.c.task == task)
        .where(or_(holds.c.ends_at.is_(None), holds.c.ends_at > tx.now))
    )
    return tx.connection.execute(ending.values(ends_at=tx.now)).rowcount > 0
