"""Taking back what was stored while the clock was ahead. Slots that did start stay claimed."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import select

from scheduler_core.clock import JUST, MINUTE
from scheduler_core.store import locks, runs, tables
from scheduler_core.store.models import LIVE, NOT_STARTED, TROUBLE, Run
from scheduler_core.store.stored_timetables import timetable_from
from scheduler_core.store.tables import (
    environments,
    hosts,
    incidents,
    load_failures,
    outbox,
    owed_hooks,
    plans,
    tasks,
)
from scheduler_core.store.transaction import Transaction, Where, batches
from scheduler_core.time_limits import CLAIM_WINDOW, CLOCK_TOLERANCE

_row = tables.runs.c


def rewind_timers(tx: Transaction) -> None:
    """What waits for a time by the database's clock would wait until the wrong time comes."""
    now = tx.now
    tx.update(tasks, tasks.c.prune_at > now, prune_at=now)
    tx.update(plans, _our_plans(tx), plans.c.settle_at > now, settle_at=now)
    tx.update(outbox, outbox.c.created_at > now, created_at=now)
    tx.update(outbox, outbox.c.not_before > now, not_before=now)
    is_live = _row.status.in_(LIVE)
    tx.update(owed_hooks, owed_hooks.c.heartbeat_at > now, heartbeat_at=now)
    tx.update(tables.runs, is_live, _row.heartbeat_at > now, heartbeat_at=now)
    tx.update(tables.runs, _row.status == "queued", _row.not_before > now, not_before=now)
    tx.update(tables.runs, is_live, _row.lapsed_at > now, lapsed_at=None)


def has_claims(tx: Transaction, after: datetime, through: datetime) -> bool:
    """Whether ticks have claimed a slot in this period."""
    query = select(_row.id).where(tx.ours(tables.runs), _row.due_at > after, _row.due_at <= through)
    is_claimed = _row.trigger == "schedule", _row.status != "missed", _row.host.is_not(None)
    return tx.execute(query.where(*is_claimed).limit(1)).first() is not None


def reopen_slots(tx: Transaction, after: datetime, minute: datetime) -> None:
    """Slots after this are no longer settled."""
    tx.update(plans, _our_plans(tx), plans.c.settled_through > after, settled_through=after)
    tx.update(hosts, hosts.c.settled_through > after, settled_through=None)
    if tx.settled_through and tx.settled_through > minute - CLAIM_WINDOW:
        tx.update_ids(environments, [tx.environment_id], settled_through=None)
        tx.settled_through = None
    tx.delete(load_failures, load_failures.c.first_minute > minute + CLOCK_TOLERANCE)
    # Nothing was missed, so there is nothing to alert, and nothing to recover from.
    tx.delete(incidents, incidents.c.kind == "missed", incidents.c.due_at > after)
    tx.delete(outbox, outbox.c.kind == "missed", outbox.c.created_at > minute + CLOCK_TOLERANCE)


def rewind_plans(tx: Transaction, beyond: datetime, minute: datetime) -> None:
    """Plans that began or ended after `beyond` did so now."""
    tx.update(plans, _our_plans(tx), plans.c.since > beyond, since=minute)
    tx.update(plans, _our_plans(tx), plans.c.ended_at > beyond, ended_at=minute)


def remove_unstarted(
    tx: Transaction, after: datetime, skips: Collection[str] | None, *, seen: datetime
) -> None:
    """Remove the misses and skips after an instant. `skips` limits the latter to these causes.

    Ticks with the right time got as far as `seen`, so the rows that they wrote stay. A series does
    not: only its first slot is claimed, and any other would get a second row.
    """
    query = runs.select_runs.where(
        tx.ours(tables.runs), _row.status.in_(NOT_STARTED), _row.due_at > after
    )
    rows = [
        row
        for row in runs.fetch(tx, query)
        # No tick would write the row of a run on request again.
        if not row.is_requested
        and (row.due_at > seen or row.slot_count > 1 or row.cause == "no_tick")
        and (skips is None or row.status == "missed" or row.cause in skips)
        and (row.slot_count > 1 or not _has_just_ended(row, tx.now))
    ]
    shortened = _parts_through(tx, [row for row in rows if row.slot and row.slot <= after], after)
    runs.change(tx, shortened)
    removed = [row.id for row in rows if row.id not in shortened]
    runs.remove(tx, removed)
    for batch in batches(removed):
        _restore_outcomes(tx, tasks.c.outcome_run_id.in_(batch), after)


def _has_just_ended(row: Run, now: datetime) -> bool:
    return row.finished_at is not None and abs(now - row.finished_at) < MINUTE


def remove_requests(tx: Transaction, after: datetime) -> None:
    """Runs that wait for slots after this would start early. Their ticks will ask again."""
    early = [run for run in runs.live(tx) if run.status == "queued" and run.due_at > after]
    early = [run for run in early if not (run.is_retry or run.is_requested)]
    locks.free(tx, early)
    runs.remove(tx, [run.id for run in early])


def _parts_through(
    tx: Transaction, rows: list[Run], through: datetime
) -> dict[int, dict[str, object]]:
    """What is left of each row that stands for slots on both sides of an instant."""
    query = select(plans.c.task_id, plans.c.scope, plans.c.definition)
    query = query.where(_our_plans(tx), plans.c.since <= through).order_by(plans.c.since)
    latest = (
        {(task_id, scope): parts for task_id, scope, parts in tx.execute(query)} if rows else {}
    )
    left: dict[int, dict[str, object]] = {}
    for row in rows:
        timetable = timetable_from(latest.get((row.task_id, row.scope)))
        if timetable and row.slot and (span := timetable.span(row.slot - JUST, through)):
            left[row.id] = {"due_at": span.last, "slot_count": span.count}
    return left


def _restore_outcomes(tx: Transaction, which: Where, through: datetime) -> None:
    says_something = (_row.status != "skipped") | _row.cause.in_(TROUBLE)
    newest = (
        select(_row.id)
        .where(_row.task_id == tasks.c.id, _row.due_at <= through)
        .where(_row.status.not_in(LIVE), says_something)
        .order_by(*runs.NEWEST_FIRST)
        .limit(1)
    )
    query = select(newest.scalar_subquery()).select_from(tasks).where(tx.ours(tasks), which)
    run_ids = [run_id for run_id in tx.connection.scalars(query) if run_id]
    tx.update(tasks, which, outcome=None, outcome_run_id=None, outcome_at=None)
    runs.update_task_outcome(tx, list(runs.by_id(tx, run_ids).values()))


def _our_plans(tx: Transaction) -> Where:
    return plans.c.task_id.in_(select(tasks.c.id).where(tx.ours(tasks)))
