"""Deleting old history, a little at a time."""

from datetime import datetime, timedelta

from sqlalchemy import func, select

from scheduler_core.settings import Settings
from scheduler_core.store import output, runs, tables
from scheduler_core.store.models import LIVE, NOT_STARTED
from scheduler_core.store.tables import activity, hosts, switches, tasks
from scheduler_core.store.transaction import Transaction
from scheduler_core.store.types import EPOCH
from scheduler_core.time_limits import CLAIM_WINDOW

ALWAYS_KEPT = 10
_ROWS_AT_ONCE = 2000
_BYTES_AT_ONCE = 256 * 1024 * 1024
_KEEP_ACTIVITY_AT_LEAST = timedelta(days=365)
_row = tables.runs.c


def tasks_to_prune(tx: Transaction, limit: int) -> list[int]:
    query = select(tasks.c.id).where(tx.ours(tasks), tasks.c.prune_at <= tx.now)
    return list(tx.connection.scalars(query.order_by(tasks.c.prune_at).limit(limit)))


def all_tasks(tx: Transaction) -> list[int]:
    return list(tx.connection.scalars(select(tasks.c.id).where(tx.ours(tasks))))


def prune_task(tx: Transaction, task_id: int, settings: Settings) -> int:
    """Delete one batch of a task's oldest rows, and note when to look again. Returns how many."""
    ours = _row.task_id == task_id
    kept_from = _nth_newest(tx, task_id, min(ALWAYS_KEPT, settings.keep_runs))
    expired = max(tx.now - settings.keep_for, _nth_newest(tx, task_id, settings.keep_runs))
    stored_bytes = tx.connection.scalar(select(func.sum(_row.output_kept)).where(ours)) or 0
    excess = int(stored_bytes) - settings.keep_output
    oldest = (
        select(_row.id, _row.slot, _row.due_at, _row.status, _row.output_kept)
        .where(ours, _row.due_at < kept_from, _row.status.not_in(LIVE))
        .order_by(_row.due_at, _row.id)
        .limit(_ROWS_AT_ONCE + 1)
    )
    to_delete: list[int] = []
    freed, started_through, next_look = 0, EPOCH, None
    for run_id, slot, due_at, status, size in tx.execute(oldest).all():
        if due_at >= expired and freed >= excess:
            next_look = due_at + settings.keep_for
        elif due_at > tx.now - CLAIM_WINDOW:
            next_look = due_at + CLAIM_WINDOW
        elif len(to_delete) == _ROWS_AT_ONCE or freed > _BYTES_AT_ONCE:
            next_look = tx.now
        if next_look:
            break
        to_delete.append(run_id)
        freed += size
        if slot and status not in NOT_STARTED:
            started_through = slot
    output.remove(tx, to_delete)
    runs.remove(tx, to_delete)
    tx.update_ids(tasks, [task_id], prune_at=next_look)
    if started_through > EPOCH:
        behind = tasks.c.pruned_through.is_(None) | (tasks.c.pruned_through < started_through)
        tx.update(tasks, tasks.c.id == task_id, behind, pruned_through=started_through)
    return len(to_delete)


def _nth_newest(tx: Transaction, task_id: int, count: int) -> datetime:
    query = select(_row.due_at).where(_row.task_id == task_id).order_by(_row.due_at.desc())
    return tx.connection.scalar(query.offset(count - 1).limit(1)) or EPOCH


def prune_records(tx: Transaction, settings: Settings) -> None:
    """Ended switches, long-gone hosts and old activity."""
    expired = tx.now - settings.keep_for
    long_ago = tx.now - max(settings.keep_for, _KEEP_ACTIVITY_AT_LEAST)
    tx.delete(hosts, hosts.c.last_tick_at < expired)
    # A yearly task's catch-up still has to see the pause that its slot fell in.
    tx.delete(switches, switches.c.ends_at < long_ago)
    tx.delete(activity, activity.c.at < long_ago)
