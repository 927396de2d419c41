"""Deleting the runs that are too old or too many, for many tasks at once and in bounded batches."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Row,
    and_,
    case,
    exists,
    false,
    func,
    literal,
    select,
)

from scheduler_core.settings import Settings
from scheduler_core.store import bulk, output, runs, tables
from scheduler_core.store.models import LIVE, NOT_STARTED
from scheduler_core.store.tables import plans, tasks
from scheduler_core.store.transaction import Transaction, Where
from scheduler_core.store.types import EPOCH
from scheduler_core.time_limits import CLAIM_WINDOW

ALWAYS_KEPT = 10
_ROWS_AT_ONCE = 2000
_BYTES_AT_ONCE = 256 * 1024 * 1024
# Rows that a batch only has to count, which is far quicker than reading or deleting them.
_COUNTED_AT_ONCE = 100_000
# A server counts these well within a driver's timeout.
_MEASURED_AT_ONCE = 1_000_000
_row = tables.runs.c


class Usage(NamedTuple):
    """A task's history, measured against the limits."""

    task_id: int
    pruned_through: datetime | None
    # When the oldest row was due that no rule protects.
    oldest: datetime | None
    # Rows that were due before this are too old, or too many.
    expired: datetime
    excess_bytes: int
    # Whether the limit on rows or bytes may take rows that are not too old.
    is_capped: bool
    rows: int
    rows_to_read: int


class Pruned(NamedTuple):
    rows: int
    has_more: bool


def tasks_to_prune(tx: Transaction, limit: int) -> list[int]:
    query = select(tasks.c.id).where(tx.ours(tasks), tasks.c.prune_at <= tx.now)
    return list(tx.connection.scalars(query.order_by(tasks.c.prune_at).limit(limit)))


def overfull_tasks(tx: Transaction, settings: Settings) -> list[list[int]]:
    """The ids of those with rows to delete, in batches for `prune`. It reads the whole history."""
    ends = (select(end(_row.id)).scalar_subquery() for end in (func.min, func.max))
    first, last = tx.execute(select(*ends)).one()
    parts = ((last or 0) - (first or 0)) // _MEASURED_AT_ONCE + 1
    shares = (tx.ours(tasks) & (tasks.c.id % parts == part) for part in range(parts))
    found = [each for share in shares for each in _measure(tx, settings, tx.now, share)]
    return [[each.task_id for each in batch] for batch in _batches(found, tx.now)]


def prune(tx: Transaction, task_ids: Collection[int], settings: Settings, now: datetime) -> Pruned:
    """Delete a batch of the rows that are too old at `now`, or too many, of each of a few tasks."""
    before = _measure(tx, settings, now, tasks.c.id.in_(task_ids))
    after, deleted = {each.task_id: each for each in before}, 0
    for batch in _batches(before, now):
        rows = _rows_to_delete(tx, batch, settings, now)
        output.remove(tx, [row.id for row in rows])
        runs.remove(tx, [row.id for row in rows])
        after |= _without(tx, batch, rows, settings)
        deleted += len(rows)
    changes = {
        n: {"prune_at": _next_look(tx, each, settings, now), "pruned_through": each.pruned_through}
        for n, each in after.items()
    }
    bulk.update_by_id(tx, tasks, changes)
    return Pruned(deleted, any(_must_go(each, each.oldest, now) for each in after.values()))


def update_next_looks(tx: Transaction, settings: Settings) -> None:
    """Have ticks look at each task when its oldest row expires, and never at one that has none.

    An earlier look stays, as a run may have asked for it since the tasks were measured.
    """
    keep_for = settings.keep_for // timedelta(microseconds=1)
    expires = _oldest(_kept(settings), plus=keep_for)
    sooner = case((tasks.c.prune_at < expires, tasks.c.prune_at), else_=expires)
    tx.update(tasks, prune_at=sooner)


def _measure(tx: Transaction, settings: Settings, now: datetime, which: Where) -> list[Usage]:
    too_old = now - settings.keep_for
    query = select(
        tasks.c.id,
        tasks.c.pruned_through,
        _oldest(_kept(settings)),
        _nth_newest(tasks.c.id, settings.keep_runs),
        _total(func.sum(_row.output_kept)),
        _total(func.count()),
        _total(func.count(), _row.due_at < too_old),
    ).where(which)
    found = []
    for task_id, pruned, oldest, too_many, size, rows, old_rows in tx.execute(query):
        expired, excess = max(too_old, too_many or EPOCH), int(size or 0) - settings.keep_output
        is_capped = expired > too_old or excess > 0
        to_read = rows if is_capped else old_rows
        found.append(Usage(task_id, pruned, oldest, expired, excess, is_capped, rows, to_read))
    return found


def _is_over_a_limit(usage: Usage, due_at: datetime, freed: int = 0) -> bool:
    return due_at < usage.expired or freed < usage.excess_bytes


def _must_go(usage: Usage, due_at: datetime | None, now: datetime, freed: int = 0) -> bool:
    """A late tick could claim a slot again while it is within the window."""
    return bool(due_at and due_at <= now - CLAIM_WINDOW and _is_over_a_limit(usage, due_at, freed))


def _batches(measured: Iterable[Usage], now: datetime) -> Iterator[list[Usage]]:
    """Of the tasks that have rows to delete. One that fills a batch has it to itself."""
    overfull = [each for each in measured if _must_go(each, each.oldest, now)]
    for is_capped in (False, True):
        batch: list[Usage] = []
        read = counted = 0
        for each in (each for each in overfull if each.is_capped == is_capped):
            read, counted = read + each.rows_to_read, counted + each.rows
            is_full = read > _ROWS_AT_ONCE or counted > _COUNTED_AT_ONCE
            if batch and (is_full or len(batch) == runs.TASKS_IN_A_RANGE):
                yield batch
                batch, read, counted = [], each.rows_to_read, each.rows
            batch.append(each)
        if batch:
            yield batch


def _rows_to_delete(
    tx: Transaction, batch: Sequence[Usage], settings: Settings, now: datetime
) -> list[Row[Any]]:
    """Each task's oldest first."""
    usage_of = {each.task_id: each for each in batch}
    query = (
        select(_row.id, _row.task_id, _row.slot, _row.due_at, _row.status, _row.output_kept)
        .where(_row.task_id.in_(usage_of), _is_unprotected(_kept(settings)))
        .order_by(_row.task_id, _row.due_at, _row.id)
        .limit(_ROWS_AT_ONCE)
    )
    if not batch[0].is_capped:
        query = query.where(_row.due_at < now - settings.keep_for)
    found, freed, freed_in_all = [], dict.fromkeys(usage_of, 0), 0
    for row in tx.execute(runs.with_index(query, "schedule_runs_by_task")).all():
        if freed_in_all > _BYTES_AT_ONCE:
            break
        if _must_go(usage_of[row.task_id], row.due_at, now, freed[row.task_id]):
            found.append(row)
            freed[row.task_id] += row.output_kept
            freed_in_all += row.output_kept
    return found


def _without(
    tx: Transaction, batch: Sequence[Usage], deleted: Iterable[Row[Any]], settings: Settings
) -> dict[int, Usage]:
    """What decides on these tasks' next look, now that those rows are gone."""
    left = {each.task_id: each for each in batch}
    query = select(tasks.c.id, _oldest(_kept(settings))).where(tasks.c.id.in_(left))
    for task_id, oldest in tx.execute(query):
        left[task_id] = left[task_id]._replace(oldest=oldest)
    for row in deleted:
        usage = left[row.task_id]
        through = usage.pruned_through
        if row.slot and row.status not in NOT_STARTED:
            through = max(row.slot, through or EPOCH)
        excess = usage.excess_bytes - row.output_kept
        left[row.task_id] = usage._replace(pruned_through=through, excess_bytes=excess)
    return left


def _next_look(tx: Transaction, usage: Usage, settings: Settings, now: datetime) -> datetime | None:
    if usage.oldest is None:
        return None
    if _must_go(usage, usage.oldest, now):
        return tx.now
    wait = CLAIM_WINDOW if _is_over_a_limit(usage, usage.oldest) else settings.keep_for
    # Only the database's time may be past it, while `now` has yet to catch up.
    return usage.oldest + wait if usage.oldest + wait >= tx.now else tx.now + CLAIM_WINDOW


def _kept(settings: Settings) -> int:
    return min(ALWAYS_KEPT, settings.keep_runs)


def _total(of: ColumnElement[Any], *where: Where) -> ColumnElement[Any]:
    return select(of).where(_row.task_id == tasks.c.id, *where).scalar_subquery()


def _nth_newest(task_id: ColumnElement[int], count: int) -> ColumnElement[Any]:
    own = tables.runs.alias()
    query = select(own.c.due_at).where(own.c.task_id == task_id).order_by(own.c.due_at.desc())
    return query.offset(count - 1).limit(1).correlate_except(own).scalar_subquery()


def _oldest(kept: int, plus: int | None = None) -> ColumnElement[Any]:
    """When each task's oldest unprotected row was due, or so many microseconds after that."""
    due_at = _row.due_at if plus is None else _row.due_at + literal(plus, BigInteger)
    query = select(due_at).where(_row.task_id == tasks.c.id, _is_unprotected(kept))
    query = runs.with_index(query.order_by(_row.due_at).limit(1), "schedule_runs_by_task")
    return query.correlate(tasks).scalar_subquery()


@cache
def _is_unprotected(kept: int) -> Where:
    """Whether a row may go once it is over a limit. Its task's `kept` newest never do."""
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
    slots = select(own.slot).where(
        own.task_id == _row.task_id, own.scope == "", own.slot.is_not(None)
    )
    latest = slots.order_by(own.slot.desc()).limit(1).scalar_subquery()
    is_needed = func.coalesce(func.coalesce(_row.slot, _row.asked_slot) == latest, false())
    return and_(
        _row.due_at < _nth_newest(_row.task_id, kept),
        _row.status.not_in(LIVE),
        ~is_needed,
        _row.status.not_in(NOT_STARTED) | ~is_unsettled,
    )
