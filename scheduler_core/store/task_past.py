"""What is stored about one task around one time. No query's cost grows with the history."""

from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Select, bindparam, or_, select

from scheduler_core.definition.task import Task
from scheduler_core.reasons import Cause, Skip
from scheduler_core.store import runs, tables
from scheduler_core.store.models import LIVE, Run
from scheduler_core.store.plans import digest_of
from scheduler_core.store.stored_timetables import timetable_from
from scheduler_core.store.tables import environments, plans, tasks
from scheduler_core.store.transaction import Transaction
from scheduler_core.timing.timetable import Timetable

_row = tables.runs.c
# A task that runs on every server has a plan and a row for each.
_MOST = 200
# Two releases side by side can put the row of one slot inside a row that stands for many.
NESTED = 5
# By the task's name, the scope and the slot.
MadeUp = dict[tuple[str, str, datetime | None], Skip]


class Period(NamedTuple):
    """The time in which ticks had the task under one timetable."""

    scope: str
    # None for a task with no times, and for a timetable that is not known.
    timetable: Timetable | None
    # Schema 0001 stored only a digest of it.
    is_known: bool
    since: datetime
    ended_at: datetime | None
    # Each of its slots up to this has had a row.
    settled_through: datetime

    def covers(self, instant: datetime) -> bool:
        return self.since <= instant and (self.ended_at is None or instant < self.ended_at)


class Rerun(NamedTuple):
    id: int
    task_id: int
    scope: str
    asked_slot: datetime
    status: str


def periods_around(tx: Transaction, task_id: int, instant: datetime, task: Task) -> list[Period]:
    """Oldest first. A digest is enough to know the timetable that the task has now."""
    plan, is_open = plans.c, plans.c.ended_at.is_(None)
    query = (
        select(plan.scope, plan.timetable, plan.definition, plan.since, plan.ended_at)
        .add_columns(plan.settled_through, tasks.c.pruned_through)
        .join_from(plans, tasks, plan.task_id == tasks.c.id)
        .where(plan.task_id == task_id, is_open | (plan.since < plan.ended_at))
        .order_by(is_open.desc())
        .limit(_MOST)
    )
    begun = tx.execute(query.where(plan.since <= instant).order_by(plan.ended_at.desc())).all()
    later = tx.execute(query.where(plan.since > instant).order_by(plan.since)).all()
    by_digest = {digest_of(timetable): timetable for timetable in (None, task.timetable)}
    periods = []
    for scope, digest, parts, since, ended_at, settled, pruned in (*begun, *later):
        timetable = by_digest.get(digest) or timetable_from(parts, task.calendars)
        is_known = timetable is not None or digest in by_digest
        settled = max(settled, pruned or settled)
        periods.append(Period(scope, timetable, is_known, since, ended_at, settled))
    return sorted(periods, key=lambda period: (period.since, period.scope))


def plans_pruned_before(tx: Transaction) -> datetime | None:
    query = select(environments.c.plans_pruned_before).where(environments.c.id == tx.environment_id)
    before: datetime | None = tx.connection.scalar(query)
    return before


def pruned_through(tx: Transaction, task_id: int) -> datetime | None:
    """The latest slot that started and whose row has been deleted."""
    slot: datetime | None = tx.connection.scalar(
        select(tasks.c.pruned_through).where(tasks.c.id == task_id)
    )
    return slot


def scopes_from(tx: Transaction, task_id: int, instant: datetime) -> set[str]:
    """Those of the first rows from an instant on, which may have outlived their plans."""
    query = select(_row.scope).where(_row.task_id == task_id, _row.due_at >= instant)
    query = runs.with_index(query, "schedule_runs_by_task").order_by(_row.due_at)
    return set(tx.connection.scalars(query.limit(_MOST)))


def rows_through(tx: Transaction, task_id: int, scope: str, instant: datetime) -> list[Run]:
    """The last few rows whose first slot is at or before an instant, latest first."""
    query = _by_slot(task_id, scope).where(_row.slot <= instant).order_by(_row.slot.desc())
    return runs.fetch(tx, query.limit(NESTED))


def rows_between(
    tx: Transaction, task_id: int, scope: str, first: datetime, last: datetime
) -> list[Run]:
    """The rows that may stand for a slot from `first` to `last`, by their first slots."""
    later = _by_slot(task_id, scope).where(_row.slot > first, _row.slot <= last)
    inside = runs.fetch(tx, later.order_by(_row.slot)) if first < last else []
    return [*reversed(rows_through(tx, task_id, scope, first)), *inside]


def reruns(tx: Transaction, task_id: int, first: datetime, last: datetime) -> list[Run]:
    """The runs that were asked for with a slot in this period, oldest first.

    One that came before its slot was a trial, which does not stand for the slot.
    """
    values = {"task": task_id, "first": first, "last": last}
    return sorted(runs.fetch(tx, _select_reruns(of_one_task=True), values), key=lambda run: run.id)


def made_up(tx: Transaction, slots: Collection[datetime]) -> MadeUp:
    """Of all tasks: the slots from the first of these to the last that such a run has done."""
    if not slots:
        return {}
    values = {"environment": tx.environment_id, "first": min(slots), "last": max(slots)}
    return {
        (run.name, run.scope, run.asked_slot): Cause.made_up.skip(run.id, who=run.requested_by)
        for run in runs.fetch(tx, _select_reruns(of_one_task=False), values)
        if run.succeeded
    }


def reruns_within(
    tx: Transaction, periods: Collection[tuple[int, datetime, datetime]]
) -> list[Rerun]:
    """Those that succeeded or are live, oldest first. Each period starts with a task's id."""
    within = ((_row.task_id + 0 == n) & _row.asked_slot.between(a, b) for n, a, b in periods)
    query = select(*(_row[field] for field in Rerun._fields))
    query = query.where(or_(*within), _row.due_at >= _row.asked_slot)
    found = (Rerun(*row) for row in tx.execute(runs.with_index(query, "schedule_runs_asked_slot")))
    return sorted(each for each in found if each.status in ("succeeded", *LIVE))


@cache
def _select_reruns(*, of_one_task: bool) -> "Select[*tuple[Any, ...]]":
    # The sums hide the indexes that would lead through the whole history.
    query = runs.select_runs.where(
        _row.task_id + 0 == bindparam("task")
        if of_one_task
        else _row.environment_id + 0 == bindparam("environment"),
        _row.asked_slot >= bindparam("first"),
        _row.asked_slot <= bindparam("last"),
        _row.due_at >= _row.asked_slot,
    )
    return runs.with_index(query, "schedule_runs_asked_slot")


def rows_from(tx: Transaction, task_id: int, instant: datetime, end: datetime | None) -> list[Run]:
    """The first rows that are due from an instant on, and not after `end`. Oldest first."""
    query = select(_row.id).where(_row.task_id == task_id, _row.due_at >= instant)
    query = runs.with_index(
        query.where(_row.due_at <= end) if end else query, "schedule_runs_by_task"
    )
    ids = tx.connection.scalars(query.order_by(_row.due_at, _row.id).limit(_MOST)).all()
    return sorted(runs.by_id(tx, ids).values(), key=lambda run: (run.due_at, run.id))


def row_after(tx: Transaction, task_id: int, scope: str, instant: datetime) -> Run | None:
    """The first row whose first slot is after an instant."""
    query = _by_slot(task_id, scope).where(_row.slot > instant).order_by(_row.slot)
    return next(iter(runs.fetch(tx, query.limit(1))), None)


def _by_slot(task_id: int, scope: str) -> "Select[*tuple[Any, ...]]":
    query = runs.select_runs.where(_row.task_id == task_id, _row.scope == scope)
    return runs.with_index(query, "schedule_runs_slot")
