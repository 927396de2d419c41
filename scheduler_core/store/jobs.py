"""The list of failed jobs."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import func, select

from scheduler_core.store import runs
from scheduler_core.store.models import FAILURES, Run
from scheduler_core.store.tables import runs as table
from scheduler_core.store.transaction import Transaction, Where


def failed(tx: Transaction, limit: int | None, *, before: datetime | None = None) -> list[Run]:
    """Newest first."""
    query = runs.select_runs.where(_failed(tx))
    if before:
        query = query.where(table.c.finished_at <= before)
    return runs.fetch(tx, query.order_by(*runs.NEWEST_FIRST).limit(limit))


def count_failed(tx: Transaction) -> int:
    return tx.connection.scalar(select(func.count()).select_from(table).where(_failed(tx))) or 0


def dismiss_failed(tx: Transaction, failures: Iterable[Run]) -> None:
    """Take them off the list of failed jobs. They stay in the history."""
    runs.change(tx, {run.id: {"is_dismissed": True} for run in failures})


def _failed(tx: Transaction) -> Where:
    return tx.ours(table) & table.c.status.in_(FAILURES) & table.c.is_job & ~table.c.is_dismissed
