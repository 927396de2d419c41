"""The runs of the timeline page, counted in steps of time or one by one."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import BigInteger, func, literal_column, select
from sqlalchemy import type_coerce as treated_as

from scheduler_core.reasons import Status
from scheduler_core.store import tables
from scheduler_core.store.transaction import Transaction
from scheduler_core.store.types import EPOCH

_row = tables.runs.c
_MICROSECOND = timedelta(microseconds=1)


class Bucket(NamedTuple):
    task_id: int
    number: int
    rows: int
    first_id: int
    last_id: int


class RunTimes(NamedTuple):
    id: int
    task_id: int
    status: Status
    slot: datetime | None
    due_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


def buckets(
    tx: Transaction, of_tasks: Collection[int], since: datetime, width: timedelta
) -> list[Bucket]:
    """The rows since an instant, counted in steps of `width`. Reads only the index."""
    # Literals, because PostgreSQL does not see that two bound expressions are the same.
    origin = literal_column(str((since - EPOCH) // _MICROSECOND), BigInteger)
    step = literal_column(str(width // _MICROSECOND), BigInteger)
    number = (treated_as(_row.due_at, BigInteger) - origin) // step
    query = (
        select(_row.task_id, number, func.count(), func.min(_row.id), func.max(_row.id))
        .where(_row.task_id.in_(of_tasks), _row.due_at >= since)
        .group_by(_row.task_id, number)
    )
    return [Bucket(task, int(n), *rest) for task, n, *rest in tx.execute(query)]


def run_times(
    tx: Transaction,
    of_tasks: Collection[int],
    statuses: Sequence[str],
    since: datetime,
    successes_among: Collection[int],
) -> list[RunTimes]:
    """The rows with these statuses since an instant, and the successes that have these ids."""
    query = select(*(_row[field] for field in RunTimes._fields))
    by_status = query.where(
        tx.ours(tables.runs),
        _row.status.in_(statuses),
        _row.due_at >= since,
        # The sum keeps the planner on the index by status, which passes over the successes.
        (_row.task_id + 0).in_(of_tasks),
    )
    by_id = query.where(_row.id.in_(successes_among), _row.status == "succeeded")
    return [RunTimes(*row) for row in tx.execute(by_status.union_all(by_id))]
