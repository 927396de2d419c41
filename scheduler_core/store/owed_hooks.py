"""The ended runs whose hooks and signals have not all been called yet."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from scheduler_core.store.tables import owed_hooks
from scheduler_core.store.transaction import Transaction


class Owed(NamedTuple):
    run_id: int
    supervisor: str
    heartbeat_at: datetime
    done: list[str]


def add(tx: Transaction, run_ids: Collection[int], supervisor: str) -> None:
    # A lost run that gets its real result ends a second time.
    tx.delete_ids(owed_hooks, run_ids, "run_id")
    tx.insert(owed_hooks, *(Owed(run_id, supervisor, tx.now, [])._asdict() for run_id in run_ids))


def listed(tx: Transaction) -> list[Owed]:
    return tx.select(Owed, owed_hooks)


def adopt(tx: Transaction, run_id: int, supervisor: str) -> None:
    tx.update(owed_hooks, owed_hooks.c.run_id == run_id, supervisor=supervisor, heartbeat_at=tx.now)


def renew(tx: Transaction, supervisor: str) -> None:
    tx.update(owed_hooks, owed_hooks.c.supervisor == supervisor, heartbeat_at=tx.now)


def note_done(tx: Transaction, run_id: int, supervisor: str, done: list[str]) -> None:
    row = owed_hooks.c
    tx.update(owed_hooks, row.run_id == run_id, row.supervisor == supervisor, done=done)


def remove(tx: Transaction, run_id: int, supervisor: str) -> None:
    tx.delete(owed_hooks, owed_hooks.c.run_id == run_id, owed_hooks.c.supervisor == supervisor)
