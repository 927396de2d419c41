"""Slices of the history whose cost does not grow with it. None of them reads any output."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, Select, and_, bindparam, func, literal_column, or_, select
from sqlalchemy import type_coerce as treated_as

from scheduler_core.store import runs, tables
from scheduler_core.store.database import Transaction
from scheduler_core.store.records import Run, Status
from scheduler_core.store.schema import EPOCH
from scheduler_core.store.statements import batches
from scheduler_core.store.tables import tasks

_row = tables.runs.c
_MICROSECOND = timedelta(microseconds=1)


class Cursor(NamedTuple):
    """A place in the history. What comes after it is older."""

    due_at: datetime
    run_id: int


class Latest(NamedTuple):
    newest: Run | None = None
    # The newest that says something of the task's health, as most skips do not.
    outcome: Run | None = None


class Mark(NamedTuple):
    """Just enough of a row to draw it."""

    status: Status
    due_at: datetime
    slot_count: int


class Bucket(NamedTuple):
    task_id: int
    number: int
    rows: int
    first_id: int
    last_id: int


class Bar(NamedTuple):
    task_id: int
    status: Status
    slot: datetime | None
    due_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


def page_of_runs(
    tx: Transaction,
    limit: int,
    *,
    name: str | None = None,
    statuses: Collection[str] = (),
    before: Cursor | None = None,
) -> list[Run]:
    # The ids first: given the join with the tasks, MariaDB sorts the whole history.
    query = select(_row.due_at, _row.id).order_by(*runs.NEWEST_FIRST).limit(limit)
    if before:
        older = (_row.due_at < before.due_at) | (_row.id < before.run_id)
        query = query.where(_row.due_at <= before.due_at, older)
    if name is not None:
        query = query.where(_row.task_id == task_ids(tx, [name]).get(name, 0))
        queries = [query.where(_row.status.in_(statuses)) if statuses else query]
    else:
        query = query.where(_row.environment_id == tx.environment_id)
        # The index has each status in order; asked for several at once, a database sorts them all.
        queries = [query.where(_row.status == each) for each in statuses] or [query]
    places = [Cursor(*row) for each in queries for row in tx.connection.execute(each)]
    run_ids = [place.run_id for place in sorted(places, reverse=True)[:limit]]
    found = runs.by_id(tx, run_ids)
    return [found[run_id] for run_id in run_ids if run_id in found]


def task_ids(tx: Transaction, names: Collection[str]) -> dict[str, int]:
    query = select(tasks.c.name, tasks.c.id).where(
        tasks.c.environment_id == tx.environment_id, tasks.c.name.in_(names)
    )
    return dict(tx.connection.execute(query).all())


def latest_rows(tx: Transaction, names: Iterable[str]) -> dict[str, Latest]:
    newest_id = select(_row.id).where(_row.task_id == tasks.c.id).order_by(*runs.NEWEST_FIRST)
    first, second = (newest_id.offset(n).limit(1).scalar_subquery() for n in (0, 1))
    query = select(tasks.c.name, first, second, tasks.c.outcome_run_id)
    query = query.where(tasks.c.environment_id == tx.environment_id)
    # The second matters only if it came later, as a slot claimed after a test-run does.
    ids = [
        (name, newest, other if other and other > newest else None, outcome)
        for batch in batches(names)
        for name, newest, other, outcome in tx.connection.execute(
            query.where(tasks.c.name.in_(batch))
        )
    ]
    found = runs.by_id(tx, {run_id for row in ids for run_id in row[1:] if run_id})
    latest = {}
    for name, *rivals, outcome in ids:
        ordered = runs.newest_first(found[run_id] for run_id in rivals if run_id in found)
        latest[name] = Latest(ordered[0] if ordered else None, found.get(outcome))
    return latest


def outcomes_of(tx: Transaction, names: Iterable[str]) -> dict[str, Run]:
    return {name: rows.outcome for name, rows in latest_rows(tx, names).items() if rows.outcome}


def latest_marks(tx: Transaction, names: Collection[str], count: int) -> dict[str, list[Mark]]:
    """Each task's latest rows, oldest first. Two steps, since MariaDB has no LATERAL join."""
    due = select(_row.due_at).where(_row.task_id == tasks.c.id).order_by(_row.due_at.desc())
    query = select(tasks.c.id, tasks.c.name, due.offset(count - 1).limit(1).scalar_subquery())
    starts = tx.connection.execute(
        query.where(tasks.c.environment_id == tx.environment_id, tasks.c.name.in_(names))
    ).all()
    if not starts:
        return {}
    values: dict[str, Any] = {}
    for number, (task_id, _, since) in enumerate(starts):
        values |= {f"task{number}": task_id, f"since{number}": since or EPOCH}
    rows: dict[int, list[Mark]] = {task_id: [] for task_id, _, _ in starts}
    for task_id, status, due_at, slots in tx.connection.execute(_marks(len(starts)), values):
        rows[task_id].append(Mark(status, due_at, slots))
    return {
        name: sorted(rows[task_id], key=lambda mark: mark.due_at)[-count:]
        for task_id, name, _ in starts
    }


@cache
def _marks(task_count: int) -> "Select[*tuple[Any, ...]]":
    ranges = (
        and_(_row.task_id == bindparam(f"task{n}"), _row.due_at >= bindparam(f"since{n}"))
        for n in range(task_count)
    )
    return select(_row.task_id, *(_row[field] for field in Mark._fields)).where(or_(*ranges))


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
    return [Bucket(task, int(n), *rest) for task, n, *rest in tx.connection.execute(query)]


_select_bars = select(*(_row[field] for field in Bar._fields))


def bars_by_id(tx: Transaction, run_ids: Collection[int]) -> list[Bar]:
    return [Bar(*row) for row in tx.connection.execute(_select_bars.where(_row.id.in_(run_ids)))]


def bars_with_status(
    tx: Transaction, of_tasks: Collection[int], statuses: Sequence[str], since: datetime
) -> list[Bar]:
    query = _select_bars.where(
        _row.environment_id == tx.environment_id,
        _row.status.in_(statuses),
        _row.due_at >= since,
        # The sum keeps the planner on the index by status, which passes over the successes.
        (_row.task_id + 0).in_(of_tasks),
    )
    return [Bar(*row) for row in tx.connection.execute(query)]
