"""Overlap locks. A run's own release is part of `runs.close`."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import bindparam, delete, or_, select

from scheduler_core.store import runs
from scheduler_core.store.models import Lock, Run
from scheduler_core.store.tables import locks
from scheduler_core.store.transaction import Transaction


def held(tx: Transaction) -> list[Lock]:
    query = select(locks.c.run_id, locks.c.acquired_at, locks.c.expires_at).where(
        or_(locks.c.expires_at.is_(None), locks.c.expires_at > tx.now)
    )
    rows = tx.execute(query.order_by(locks.c.run_id)).all()
    owners = runs.by_id(tx, [row.run_id for row in rows])
    return [Lock(owners[run_id], *times) for run_id, *times in rows if run_id in owners]


def take(tx: Transaction, takers: Sequence[tuple[Run, timedelta | None]]) -> None:
    """Give each run its task's lock, which `held` has shown to be free or expired."""
    if not takers:
        return
    tx.execute(
        delete(locks).where(locks.c.task_id == bindparam("task"), locks.c.scope == bindparam("on")),
        [{"task": run.task_id, "on": run.scope} for run, _ in takers],
    )
    rows = [
        {
            "task_id": run.task_id,
            "scope": run.scope,
            "run_id": run.id,
            "acquired_at": tx.now,
            "expires_at": tx.now + expiry if expiry else None,
        }
        for run, expiry in takers
    ]
    tx.insert(locks, *rows)


def clear(tx: Transaction, lock: Lock) -> None:
    tx.delete(locks, locks.c.task_id == lock.run.task_id, locks.c.run_id == lock.run.id)
