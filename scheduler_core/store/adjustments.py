"""Overrides and renames. Every transaction reads their stamp, and these rows only if it is new."""

import os

from scheduler_core.definition.adjustments import Adjustments, Override, Rename
from scheduler_core.store.tables import environments, overrides, renames
from scheduler_core.store.transaction import Transaction


def read(tx: Transaction) -> Adjustments:
    if tx.stamp is None:
        return Adjustments(tx.seed)
    return Adjustments(
        tx.seed,
        {each.task: each for each in tx.select(Override, overrides)},
        {each.old: each for each in tx.select(Rename, renames)},
        tx.stamp,
    )


def set_override(tx: Transaction, override: Override) -> None:
    remove_override(tx, override.task)
    tx.insert(overrides, override._asdict())


def remove_override(tx: Transaction, task: str) -> None:
    tx.delete(overrides, overrides.c.task == task)
    note_change(tx)


def note_change(tx: Transaction) -> None:
    # Not a counter, which a restored database would come to repeat.
    tx.stamp = os.urandom(8).hex()
    tx.update_ids(environments, [tx.environment_id], stamp=tx.stamp)
