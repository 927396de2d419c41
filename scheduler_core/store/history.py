"""Slices of the history whose cost does not grow with it. None of them reads any output."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Select, and_, bindparam, or_, select

from scheduler_core.definition.task import Task
from scheduler_core.store import plans, runs, tables
from scheduler_core.store.database import Transaction
from scheduler_core.store.helpers import batches
from scheduler_core.store.models import Run, Status
from scheduler_core.store.plans import Plan
from scheduler_core.store.tables import tasks
from scheduler_core.store.types import EPOCH

_row = tables.runs.c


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


_ROWS_SEARCHED = 200


def plan_of(tx: Transaction, task: Task, host: str) -> Plan | None:
    """None if no tick has had the task under its present timetable."""
    return plans.stored_plans(tx, [task], host).get(task.name)


def row_through(tx: Transaction, name: str, scope: str, instant: datetime) -> Run | None:
    """The last row whose first slot is at or before an instant."""
    task_id = select(tasks.c.id).where(
        tasks.c.environment_id == tx.environment_id, tasks.c.name == name
    )
    query = runs.select_runs.where(
        _row.task_id == task_id.scalar_subquery().correlate(None),
        _row.scope == scope,
        _row.slot <= instant,
    )
    return next(iter(runs.fetch(tx, query.order_by(_row.slot.desc()).limit(1))), None)


def recent_durations(tx: Transaction, task_id: int, count: int) -> list[timedelta]:
    """Those of the task's latest successes, newest first."""
    query = select(_row.status, _row.started_at, _row.finished_at).where(_row.task_id == task_id)
    rows = tx.connection.execute(query.order_by(*runs.NEWEST_FIRST).limit(_ROWS_SEARCHED))
    took = [end - start for status, start, end in rows if status == "succeeded" and start and end]
    return took[:count]
