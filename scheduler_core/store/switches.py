"""Disabled tasks, pauses, maintenance mode and interrupts: one table."""

from datetime import datetime

from sqlalchemy import bindparam, select

from scheduler_core.store.models import Switch, SwitchKind
from scheduler_core.store.tables import switches
from scheduler_core.store.transaction import Transaction

# Built once, as a supervisor asks before each start.
_SINCE = select(*(switches.c[field] for field in Switch._fields)).where(
    switches.c.environment_id == bindparam("environment"),
    switches.c.ends_at.is_(None) | (switches.c.ends_at > bindparam("instant")),
)


def since(tx: Transaction, instant: datetime) -> list[Switch]:
    """The switches that had not ended by `instant`, oldest first."""
    found = tx.execute(_SINCE, {"environment": tx.environment_id, "instant": instant})
    return sorted(map(Switch._make, found), key=lambda switch: switch.started_at)


def during(tx: Transaction, start: datetime, end: datetime) -> list[Switch]:
    """The switches that were on at some time in a period, oldest first."""
    query = _SINCE.where(switches.c.started_at <= end).order_by(switches.c.started_at)
    found = tx.execute(query, {"environment": tx.environment_id, "instant": start})
    return list(map(Switch._make, found))


def active(tx: Transaction) -> list[Switch]:
    return since(tx, tx.now)


def lasting(tx: Transaction) -> list[Switch]:
    """Those that are on, without an interrupt, which concerns only the ticks that are running."""
    return [switch for switch in active(tx) if switch.kind != "interrupted"]


def turn_on(tx: Transaction, switch: Switch) -> None:
    turn_off(tx, switch.kind, switch.task)
    tx.insert(switches, switch._asdict())


def turn_off(tx: Transaction, kind: SwitchKind, task: str | None) -> None:
    """End the switch now, if it is on."""
    this = switches.c.kind == kind, switches.c.task == task
    is_on = switches.c.ends_at.is_(None) | (switches.c.ends_at > tx.now)
    tx.update(switches, *this, is_on, ends_at=tx.now)
