"""Deleting old records other than runs, and the tasks that are no longer defined."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import exists, func, select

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
from scheduler_core.time_limits import HOST_RETIRED_AFTER

_KEEP_ACTIVITY_AT_LEAST = timedelta(days=365)
# There is one for every skipped slot, which joining the rows was meant to save.
_KEEP_JOINED_IDS = timedelta(days=7)
_row = tables.runs.c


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
