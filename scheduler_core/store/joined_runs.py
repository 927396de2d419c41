"""Where the rows went that were joined with others or replaced, so that their links still work."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import select

from scheduler_core.store import bulk, runs
from scheduler_core.store.models import Run
from scheduler_core.store.tables import joined_runs
from scheduler_core.store.transaction import Transaction

_row = joined_runs.c


def add(tx: Transaction, into: Mapping[int, int]) -> None:
    """`into` has, by the id of each deleted row, that of the row which has its slots now."""
    # A restored database gives ids out again.
    tx.delete_ids(joined_runs, into, "run_id")
    rows = [{"run_id": old, "into_id": new, "at": tx.now} for old, new in into.items()]
    bulk.insert(tx, joined_runs, rows)


def follow(tx: Transaction, run_id: int) -> Run | None:
    """The row with this id, or the one that has its slots now."""
    seen = set()
    while (run := runs.get(tx, run_id)) is None and run_id not in seen and run_id < 2**63:
        seen.add(run_id)
        query = select(_row.into_id).where(tx.ours(joined_runs), _row.run_id == run_id)
        run_id = tx.connection.scalar(query) or run_id
    return run


def prune(tx: Transaction, before: datetime) -> None:
    tx.delete(joined_runs, _row.at < before)
