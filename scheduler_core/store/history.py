"""Reading the history, at a cost that does not grow with it. Nothing here reads any output.

There is one order: by due time and then id, newest first, as the indexes have it. A test-run is
due when it is asked for, so a slot that a tick claims just afterwards is due earlier, and yet is
the later run. Such a slot is listed above the test-run, if it is within `_REACH` rows of it.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import (
    ColumnElement,
    Select,
    and_,
    bindparam,
    case,
    func,
    null,
    or_,
    select,
    union_all,
)

from scheduler_core.store import runs, tables
from scheduler_core.store.history_filters import Cursor, is_among, of_latest_tasks, rows_across
from scheduler_core.store.models import Run, RunSummary
from scheduler_core.store.tables import tasks
from scheduler_core.store.transaction import Transaction, batches
from scheduler_core.store.types import EPOCH, Instant
from scheduler_core.time_limits import CLOCK_TOLERANCE

_row = tables.runs.c
_ROWS_SEARCHED = 200
_REACH = 10
# The rows read on each side of a page: those that can move into it, and those that decide that.
_MARGIN = 2 * _REACH + 1
# A run that a wrong clock started must not stay its task's latest until that time comes.
_IS_NOT_AHEAD = _row.due_at <= bindparam("present", type_=Instant)


_Row = TypeVar("_Row", Run, RunSummary)
_Parameter = ColumnElement[Any]


class Latest(NamedTuple):
    newest: Run | None = None
    # The newest that says something of the task's health, as most skips do not.
    outcome: Run | None = None
    # Oldest first.
    recent: Sequence[RunSummary] = ()


def page_of_runs(
    tx: Transaction,
    limit: int,
    *,
    name: str | None = None,
    task_ids: Collection[int] | None = None,
    statuses: Collection[str] = (),
    started: bool = False,
    until: datetime | None = None,
    before: Cursor | None = None,
) -> list[Run]:
    """The newest rows of one task, of some or of all.

    With `started`, only runs that tried to start.
    `until` includes a row of many slots if the first of them is not later.
    """
    query = select(_row.due_at, _row.id)
    if started:
        query = query.where(_row.started_at.is_not(None) | (_row.status == "failed"))
    with_status = query.where(_row.status.in_(statuses)) if statuses else query
    reached = [_row.due_at <= until] if until else []
    if name is not None:
        queries = [with_status.where(*reached, _is_of_task(tx.environment_id, name))]
    # Any other status is rare, so its own index is the shorter way.
    elif task_ids is not None and (not statuses or "succeeded" in statuses):
        wanted = with_status.where(*reached)
        queries = [wanted.where(*of_latest_tasks(tx, wanted, task_ids, before, limit + _MARGIN))]
    else:
        among = [] if task_ids is None else [is_among(_row.task_id + 0, task_ids)]
        query = query.where(*reached, *among, tx.ours(tables.runs))
        # The index has each status in order; asked for several at once, a database sorts them all.
        queries = [query.where(_row.status == each) for each in statuses] or [query]
    if until:
        across = rows_across(tx, until, name, task_ids, statuses)
        ids_across = [run_id for at, run_id in across if before is None or (at, run_id) <= before]
        queries += [with_status.where(_row.id.in_(ids_across[: limit + _MARGIN]))] if across else []
    parts = [part for each in queries for part in _around(each, before, limit)]
    # The ids are chosen apart: given the join with the tasks, MariaDB sorts the whole history.
    ids = union_all(*(select(part.subquery().c.id) for part in parts)).subquery()
    places = _places(runs.fetch(tx, runs.select_runs.join(ids, ids.c.id == _row.id)))
    if before:
        last = next((place for place, run in places if run.id == before[1]), before)
        places = [(place, run) for place, run in places if place < last]
    return [run for _, run in places[:limit]]


def _around(
    query: "Select[Any, Any]", cursor: Cursor | None, size: int
) -> "list[Select[Any, Any]]":
    """The rows of a page, and its margins."""
    older = query.order_by(*runs.NEWEST_FIRST).limit(size + _MARGIN)
    if cursor is None:
        return [older]
    due_at, run_id = cursor
    newer = query.order_by(_row.due_at, _row.id).limit(_MARGIN)
    return [
        older.where(_row.due_at <= due_at, (_row.due_at < due_at) | (_row.id <= run_id)),
        newer.where(_row.due_at >= due_at, (_row.due_at > due_at) | (_row.id > run_id)),
    ]


def _in_order(rows: Iterable[_Row]) -> list[_Row]:
    return [row for _, row in _places(rows)]


def _places(rows: Iterable[_Row]) -> list[tuple[tuple[Any, ...], _Row]]:
    """Neighbouring rows in the order of the history, each with the key that puts it there."""
    by_due = sorted(rows, key=lambda row: (row.due_at, row.id), reverse=True)
    places, has_test_run = [], any(row.is_requested for row in by_due)
    for index, row in enumerate(by_due):
        place: tuple[Any, ...] = (row.due_at, row.id)
        if has_test_run and _was_claimed(row):
            above = by_due[max(0, index - _REACH) : index]
            if test_run := next((r for r in above if r.is_requested and r.id < row.id), None):
                place = (test_run.due_at, test_run.id, *place)
        places.append((place, row))
    return sorted(places, key=lambda pair: pair[0], reverse=True)


def _was_claimed(row: Run | RunSummary) -> bool:
    return not row.is_requested and bool(row.host) and row.status != "missed"


def _is_of_task(environment: int | _Parameter, name: str | _Parameter) -> ColumnElement[bool]:
    task_id = select(tasks.c.id).where(tasks.c.environment_id == environment, tasks.c.name == name)
    return _row.task_id == task_id.scalar_subquery().correlate(None)


def _are_named(tx: Transaction, names: Collection[str]) -> ColumnElement[bool]:
    return and_(tx.ours(tasks), tasks.c.name.in_(names))


def latest_rows(tx: Transaction, names: Iterable[str], recent: int = 0) -> dict[str, Latest]:
    """With `recent`, also so many of each task's rows; that is for a page's worth of tasks."""
    since = (_nth(_row.due_at, recent - 1) if recent else null()).label("since")
    rows = _for_each_task(tx, names, tasks.c.id, tasks.c.outcome_run_id, since, _nth(_row.id, 0))
    found = runs.by_id(tx, {n for *_, outcome, _, top in rows for n in (outcome, top) if n})
    newest = {name: found[top] for name, *_, top in rows if top in found}
    # Only a test-run can have a row listed above it, and only one that was added after it.
    if tested := [name for name, run in newest.items() if run.is_requested]:
        below = _for_each_task(tx, tested, *(_nth(_row.id, n + 1) for n in range(_REACH)))
        later = (each for name, *ids in below for each in ids if each and each > newest[name].id)
        for run in reversed(_in_order(runs.by_id(tx, later).values())):
            newest[run.name] = run if _was_claimed(run) else newest[run.name]
    summaries = _summaries(tx, {row.id: row.since for row in rows}) if recent and rows else {}
    shown = {task_id: _in_order(each)[:recent][::-1] for task_id, each in summaries.items()}
    return {
        name: Latest(newest.get(name), found.get(outcome), shown.get(task_id, ()))
        for name, task_id, outcome, *_ in rows
    }


def _for_each_task(tx: Transaction, names: Iterable[str], *columns: Any) -> list[Any]:
    query, values = select(tasks.c.name, *columns), {"present": tx.now + CLOCK_TOLERANCE}
    found = (tx.execute(query.where(_are_named(tx, some)), values) for some in batches(names))
    return [row for some in found for row in some]


@cache
def _nth(column: ColumnElement[Any], offset: int) -> ColumnElement[Any]:
    """Of each task's rows, newest first. It is a subquery, since MariaDB has no LATERAL join."""
    query = select(column).where(_row.task_id == tasks.c.id).order_by(*runs.NEWEST_FIRST)
    query = query.where(_IS_NOT_AHEAD)
    return query.offset(offset).limit(1).scalar_subquery().correlate(tasks)


def _summaries(tx: Transaction, since: dict[int, datetime | None]) -> dict[int, list[RunSummary]]:
    """By task id, the rows from a due time on."""
    values: dict[str, Any] = {"present": tx.now + CLOCK_TOLERANCE}
    for number, (task_id, due_at) in enumerate(since.items()):
        values |= {f"task{number}": task_id, f"since{number}": due_at or EPOCH}
    found: dict[int, list[RunSummary]] = {}
    for task_id, *fields in tx.execute(_select_summaries(len(since)), values):
        found.setdefault(task_id, []).append(RunSummary(*fields))
    return found


@cache
def _select_summaries(task_count: int) -> "Select[*tuple[Any, ...]]":
    ranges = (
        and_(_row.task_id == bindparam(f"task{n}"), _row.due_at >= bindparam(f"since{n}"))
        for n in range(task_count)
    )
    query = select(_row.task_id, *(_row[field] for field in RunSummary._fields))
    return query.where(or_(*ranges), _IS_NOT_AHEAD)


def outcomes(tx: Transaction, among: Collection[str]) -> dict[str, str]:
    """The tasks whose latest outcome is one of these, by name."""
    query = select(tasks.c.name, tasks.c.outcome).where(tx.ours(tasks), tasks.c.outcome.in_(among))
    return dict(tx.execute(query).all())


def outcomes_of(tx: Transaction, names: Iterable[str]) -> dict[str, Run]:
    """The row of each task's latest outcome, by name."""
    query = runs.select_runs.where(_row.id == tasks.c.outcome_run_id)
    found = (runs.fetch(tx, query.where(_are_named(tx, batch))) for batch in batches(names))
    return {run.name: run for batch in found for run in batch}


def slots_between(
    tx: Transaction, task_ids: Iterable[int], scope: str, start: datetime, end: datetime
) -> dict[int, tuple[int, datetime]]:
    """By task id: how many slots the rows that begin in a period have, and the last one covered."""
    count = func.sum(case((_row.slot >= start, _row.slot_count), else_=0))
    query = select(_row.task_id, count, func.max(_row.due_at)).group_by(_row.task_id)
    query = query.where(_row.scope == scope, _row.due_at >= start, _row.slot < end)
    query = runs.with_index(query, "schedule_runs_by_task")
    return {
        task_id: (int(total), last)
        for batch in batches(task_ids, runs.TASKS_IN_A_RANGE)
        for task_id, total, last in tx.execute(query.where(_row.task_id.in_(batch)))
    }


def recent_durations(tx: Transaction, task_id: int, count: int) -> list[timedelta]:
    """Those of the task's latest successes, newest first."""
    query = select(_row.status, _row.started_at, _row.finished_at).where(_row.task_id == task_id)
    rows = tx.execute(query.order_by(*runs.NEWEST_FIRST).limit(_ROWS_SEARCHED))
    took = [end - start for status, start, end in rows if status == "succeeded" and start and end]
    return took[:count]
