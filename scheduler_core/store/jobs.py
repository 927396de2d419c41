"""The list of failed jobs."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import func, select

from scheduler_core.store import runs, task_past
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


def dismiss_made_up(tx: Transaction, ended: Iterable[Run]) -> None:
    """A job whose slot has succeeded since is not to be retried."""
    for run in ended:
        if run.succeeded and (slot := run.asked_slot) and run.is_rerun_of(slot):
            own = runs.at_slots(tx, [(run.task_id, run.scope, slot)]).values()
            earlier = (*own, *task_past.reruns(tx, run.task_id, slot, slot))
            dismiss_failed(tx, (r for r in earlier if r.is_job and r.status in FAILURES))


def _failed(tx: Transaction) -> Where:
    return tx.ours(table) & table.c.status.in_(FAILURES) & table.c.is_job & ~table.c.is_dismissed
