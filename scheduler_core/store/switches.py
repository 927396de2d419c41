"""Disabled tasks, pauses, maintenance mode and interrupts: one table."""

from datetime import datetime

from scheduler_core.store.models import Switch, SwitchKind
from scheduler_core.store.tables import switches
from scheduler_core.store.transaction import Transaction, Where


def since(tx: Transaction, instant: datetime) -> list[Switch]:
    """The switches that had not ended by `instant`, oldest first."""
    found = tx.select(Switch, switches, _not_ended_by(instant))
    return sorted(found, key=lambda switch: switch.started_at)


def active(tx: Transaction) -> list[Switch]:
    return since(tx, tx.now)


def turn_on(tx: Transaction, switch: Switch) -> None:
    turn_off(tx, switch.kind, switch.task)
    tx.insert(switches, switch._asdict())


def turn_off(tx: Transaction, kind: SwitchKind, task: str | None) -> bool:
    """End the switch now. False if there was none."""
    this = switches.c.kind == kind, switches.c.task == task
    return tx.update(switches, *this, _not_ended_by(tx.now), ends_at=tx.now) > 0


def _not_ended_by(instant: datetime) -> Where:
    return switches.c.ends_at.is_(None) | (switches.c.ends_at > instant)
