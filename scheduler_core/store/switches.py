"""Disabled tasks, pauses, maintenance mode and interrupts: one table."""

from datetime import datetime

from sqlalchemy import insert, or_, select, update

from scheduler_core.store.database import Transaction
from scheduler_core.store.models import Switch, SwitchKind
from scheduler_core.store.tables import switches


def since(tx: Transaction, instant: datetime) -> list[Switch]:
    """The switches that had not ended by `instant`, oldest first."""
    query = select(*(switches.c[field] for field in Switch._fields)).where(
        switches.c.environment_id == tx.environment_id,
        or_(switches.c.ends_at.is_(None), switches.c.ends_at > instant),
    )
    return sorted(
        (Switch(*row) for row in tx.connection.execute(query)), key=lambda switch: switch.started_at
    )


def active(tx: Transaction) -> list[Switch]:
    return since(tx, tx.now)


def turn_on(tx: Transaction, switch: Switch) -> None:
    turn_off(tx, switch.kind, switch.task)
    tx.connection.execute(
        insert(switches), {"environment_id": tx.environment_id, **switch._asdict()}
    )


def turn_off(tx: Transaction, kind: SwitchKind, task: str | None) -> bool:
    """End the switch now. False if there was none."""
    ending = (
        update(switches)
        .where(switches.c.environment_id == tx.environment_id)
        .where(switches.c.kind == kind, switches.c.task == task)
        .where(or_(switches.c.ends_at.is_(None), switches.c.ends_at > tx.now))
    )
    return tx.connection.execute(ending.values(ends_at=tx.now)).rowcount > 0
