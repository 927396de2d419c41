"""Deleting old history, a little at a time."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import exists, false, func, select

from scheduler_core.settings import Settings
from scheduler_core.store import adjustments, backfills, joined_runs, output, runs, tables
from scheduler_core.store.models import LIVE, NOT_STARTED
from scheduler_core.store.tables import (
    activity,
    environments,
    hosts,
    incidents,
    load_failures,
    locks,
    overrides,
    plans,
    switches,
    tasks,
)
from scheduler_core.store.transaction import Transaction
from scheduler_core.store.types import EPOCH
from scheduler_core.time_limits import CLAIM_WINDOW, HOST_RETIRED_AFTER

ALWAYS_KEPT = 10
_ROWS_AT_ONCE = 2000
_BYTES_AT_ONCE = 256 * 1024 * 1024
_KEEP_ACTIVITY_AT_LEAST = timedelta(days=365)
# There is one for every skipped slot, which joining the rows was meant to save.
_KEEP_JOINED_IDS = timedelta(days=7)
_row = tables.runs.c


def tasks_to_prune(tx: Transaction, limit: int) -> list[int]:
    query = select(tasks.c.id).where(tx.ours(tasks), tasks.c.prune_at <= tx.now)
    return list(tx.connection.scalars(query.order_by(tasks.c.prune_at).limit(limit)))


def all_tasks(tx: Transaction) -> list[int]:
    return list(tx.connection.scalars(select(tasks.c.id).where(tx.ours(tasks))))


def prune_task(tx: Transaction, task_id: int, settings: Settings, now: datetime) -> int:
    """Delete one batch of the rows that are too old at `now`, or too many. Returns how many."""
    ours = _row.task_id == task_id
    kept_from = _nth_newest(tx, task_id, min(ALWAYS_KEPT, settings.keep_runs))
    expired = max(now - settings.keep_for, _nth_newest(tx, task_id, settings.keep_runs))
    stored_bytes = tx.connection.scalar(select(func.sum(_row.output_kept)).where(ours)) or 0
    excess = int(stored_bytes) - settings.keep_output
    # Without the row of a skip that is still unsettled, its slot would pass for a missed one.
    is_unsettled = exists().where(
        plans.c.task_id == _row.task_id,
        plans.c.scope == _row.scope,
        plans.c.since <= _row.due_at,
        _row.slot.is_not(None),
        plans.c.settled_through < _row.due_at,
        plans.c.ended_at.is_(None) | (plans.c.ended_at > _row.due_at),
    )
    # Dependents go by the latest slot, however many runs on request have come after it.
    own = tables.runs.alias().c
    latest = select(func.max(own.slot)).where(own.task_id == task_id, own.scope == "")
    last_slot = func.coalesce(_row.slot, _row.asked_slot)
    is_needed = func.coalesce(last_slot == latest.scalar_subquery(), false())
    oldest = (
        select(_row.id, _row.slot, _row.due_at, _row.status, _row.output_kept)
        .where(ours, _row.due_at < kept_from, _row.status.not_in(LIVE), ~is_needed)
        .where(_row.status.not_in(NOT_STARTED) | ~is_unsettled)
        .order_by(_row.due_at, _row.id)
        .limit(_ROWS_AT_ONCE + 1)
    )
    to_delete: list[int] = []
    freed, started_through, next_look = 0, EPOCH, None
    for run_id, slot, due_at, status, size in tx.execute(oldest).all():
        if due_at >= expired and freed >= excess:
            next_look = due_at + settings.keep_for
        elif due_at > now - CLAIM_WINDOW:
            next_look = due_at + CLAIM_WINDOW
        elif len(to_delete) == _ROWS_AT_ONCE or freed > _BYTES_AT_ONCE:
            next_look = tx.now
        if next_look:
            break
        to_delete.append(run_id)
        freed += size
        if slot and status not in NOT_STARTED:
            started_through = slot
    if next_look and next_look < tx.now:
        # Only the database's time is past it, and `now` has yet to catch up.
        next_look = tx.now + CLAIM_WINDOW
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


def prune_records(tx: Transaction, settings: Settings, now: datetime) -> None:
    """Ended switches, long-gone hosts, and old activity, backfills and failures to load."""
    long_ago = now - max(settings.keep_for, _KEEP_ACTIVITY_AT_LEAST)
    tx.delete(hosts, hosts.c.last_tick_at < _gone_since(settings, now))
    tx.delete(load_failures, load_failures.c.last_minute < long_ago)
    joined_runs.prune(tx, now - _KEEP_JOINED_IDS)
    # A yearly task's catch-up still has to see the pause that its slot fell in.
    tx.delete(switches, switches.c.ends_at < long_ago)
    tx.delete(activity, activity.c.at < long_ago)
    backfills.prune(tx, long_ago)


def prune_plans(tx: Transaction, settings: Settings, now: datetime) -> None:
    """Plans that ended long ago, and what belonged to hosts whose records have been pruned."""
    before = _gone_since(settings, now)
    our_tasks = select(tasks.c.id).where(tx.ours(tasks))
    known = select(hosts.c.name).where(tx.ours(hosts))
    plan_gone, lock_gone, incident_gone = (
        (table.c.scope != "") & table.c.scope.not_in(known) for table in (plans, locks, incidents)
    )
    is_over = (plans.c.ended_at < before) | (plan_gone & (plans.c.since < before))
    if tx.delete(plans, is_over, plans.c.task_id.in_(our_tasks)):
        mark = environments.c.plans_pruned_before
        our_row = environments.c.id == tx.environment_id
        tx.update(environments, our_row, mark.is_(None) | (mark < before), **{mark.name: before})
    is_held = exists().where(_row.id == locks.c.run_id, _row.status.in_(LIVE))
    tx.delete(locks, lock_gone, ~is_held, locks.c.task_id.in_(our_tasks))
    tx.delete(incidents, incident_gone, ~incidents.c.is_open, incidents.c.changed_at < before)


def removed_tasks(tx: Transaction, settings: Settings, now: datetime) -> dict[int, str]:
    """The names, by id, of the tasks that have no plan, and only the old rows that are kept."""
    before = _gone_since(settings, now)
    is_recent = (_row.due_at >= before) | (_row.finished_at >= before) | _row.status.in_(LIVE)
    query = select(tasks.c.id, tasks.c.name).where(
        tx.ours(tasks),
        tasks.c.prune_at.is_(None),
        ~exists().where(plans.c.task_id == tasks.c.id),
        ~exists().where(_row.task_id == tasks.c.id, is_recent),
    )
    return dict(tx.execute(query).all())


def delete_tasks(tx: Transaction, task_ids: Sequence[int]) -> int:
    """With all that they have. Returns how many rows of history went."""
    these, our_row = tasks.c.id.in_(task_ids), environments.c.id == tx.environment_id
    query = select(_row.id, _row.slot, _row.status).where(_row.task_id.in_(task_ids))
    rows = tx.execute(query).all()
    marks = [
        *(slot for _, slot, status in rows if status not in NOT_STARTED),
        tx.connection.scalar(select(func.max(tasks.c.pruned_through)).where(these)),
        tx.connection.scalar(select(environments.c.pruned_through).where(our_row)),
    ]
    tx.update(environments, our_row, pruned_through=max(filter(None, marks), default=None))
    output.remove(tx, [row.id for row in rows])
    runs.remove(tx, [row.id for row in rows])
    tx.delete(incidents, incidents.c.task.in_(select(tasks.c.name).where(these)))
    if tx.delete(overrides, overrides.c.task.in_(select(tasks.c.name).where(these))):
        adjustments.note_change(tx)
    tx.delete_ids(locks, task_ids, "task_id")
    tx.delete_ids(tasks, task_ids)
    return len(rows)


def _gone_since(settings: Settings, now: datetime) -> datetime:
    """However short the history, a host that still ticks keeps its record and its tasks."""
    return now - max(settings.keep_for, HOST_RETIRED_AFTER)
