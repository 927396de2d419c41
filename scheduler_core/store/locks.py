"""Overlap locks. They are taken and freed by the transitions of their runs."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import bindparam, delete, or_, select

from scheduler_core.store import runs
from scheduler_core.store.models import Lock, Run
from scheduler_core.store.tables import locks
from scheduler_core.store.transaction import Transaction

_HELD = select(locks).where(
    or_(locks.c.expires_at.is_(None), locks.c.expires_at > bindparam("now"))
)
_DELETE = delete(locks).where(
    locks.c.task_id == bindparam("task"), locks.c.scope == bindparam("on")
)
_FREE = _DELETE.where(locks.c.run_id == bindparam("run"))


def held(tx: Transaction) -> list[Lock]:
    rows = sorted(tx.execute(_HELD, {"now": tx.now}), key=lambda row: row.run_id)
    owners = runs.by_id(tx, [row.run_id for row in rows])
    return [Lock(owners[r.run_id], r.acquired_at, r.expires_at) for r in rows if r.run_id in owners]


def holders(tx: Transaction) -> dict[tuple[int, str], int]:
    """The id of the run that holds each lock, by task id and scope."""
    return {(row.task_id, row.scope): row.run_id for row in tx.execute(_HELD, {"now": tx.now})}


def take(tx: Transaction, takers: Sequence[tuple[Run, timedelta | None]]) -> None:
    """Give each run its task's lock, which `holders` has shown to be free or expired."""
    if not takers:
        return
    tx.execute(_DELETE, [{"task": run.task_id, "on": run.scope} for run, _ in takers])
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


def free(tx: Transaction, owners: Sequence[Run]) -> None:
    """Free the locks that these runs still hold."""
    if owners:
        tx.execute(_FREE, [{"task": run.task_id, "on": run.scope, "run": run.id} for run in owners])
