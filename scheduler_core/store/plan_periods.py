"""When each plan is in force: from its `since`, until ticks no longer have it."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select

from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.store import bulk
from scheduler_core.store.plans import Plan, add, digest_of, stored_task_ids
from scheduler_core.store.stored_timetables import definition_of, timetable_from
from scheduler_core.store.tables import plans, tasks
from scheduler_core.store.transaction import Transaction, Where
from scheduler_core.timing.timetable import Timetable


class PlanPeriod(NamedTuple):
    plan_id: int
    name: str
    scope: str
    digest: str
    ended_at: datetime | None
    # Schema 0001 stored neither a plan's timetable nor its end.
    has_definition: bool
    # A test-run added it, and no tick has had it.
    is_unused: bool | None


class EndedPlan(NamedTuple):
    name: str
    plan: Plan
    timetable: Timetable | None
    ended_at: datetime


def of_host(tx: Transaction, host: str) -> list[PlanPeriod]:
    """Those of all plans that this host could have."""
    query = (
        select(plans.c.id, tasks.c.name, plans.c.scope, plans.c.timetable, plans.c.ended_at)
        .add_columns(plans.c.definition.is_not(None), plans.c.ended_at <= plans.c.since)
        .join_from(tasks, plans, plans.c.task_id == tasks.c.id)
        .where(tx.ours(tasks), plans.c.scope.in_(["", host]))
    )
    return [PlanPeriod(*row) for row in tx.execute(query)]


def remove(tx: Transaction, plan_ids: Iterable[int]) -> None:
    tx.delete_ids(plans, plan_ids)


def end(tx: Transaction, plan_ids: Iterable[int], at: datetime, *, settle_at: datetime) -> None:
    tx.update_ids(plans, plan_ids, ended_at=at, settle_at=settle_at)


def resume(tx: Transaction, resumed: dict[int, Task]) -> None:
    """Put these plans in force again, as if they had never ended."""
    in_force = {"ended_at": None, "settle_at": None}
    changes = {
        n: {**in_force, "definition": definition_of(task.timetable)} for n, task in resumed.items()
    }
    bulk.update_by_id(tx, plans, changes)


def set_aside(tx: Transaction, ends: dict[int, datetime]) -> None:
    """Make room for new plans with the timetables of these, which keep what they still owe."""
    changes = {
        n: {"timetable": str(n), "ended_at": at, "settle_at": tx.now} for n, at in ends.items()
    }
    bulk.update_by_id(tx, plans, changes)


def replace(tx: Transaction, before: Task, after: Task, at: datetime) -> None:
    """Give a task another timetable from this minute on, wherever it has the one `before`."""
    query = select(plans.c.id, plans.c.scope, plans.c.timetable, plans.c.ended_at)
    task_id = stored_task_ids(tx, [before.name]).get(before.name)
    stored = tx.execute(query.where(plans.c.task_id == task_id)).all()
    old_digest, new_digest = digest_of(before.timetable), digest_of(after.timetable)
    known = {row.scope: row for row in stored if row.timetable == new_digest}
    for old in stored:
        if old.timetable != old_digest or old.ended_at or old_digest == new_digest:
            continue
        end(tx, [old.id], at, settle_at=tx.now)
        earlier = known.get(old.scope)
        if earlier and (earlier.ended_at or at) >= at:
            resume(tx, {earlier.id: after})
            continue
        if earlier:
            set_aside(tx, {earlier.id: earlier.ended_at})
        on_its_host = after._replace(on_every_server=bool(old.scope))
        add(tx, [on_its_host], host=old.scope, minute=at)


def to_settle(tx: Transaction, defined: TaskSet, host: str, limit: int) -> list[EndedPlan]:
    """The ended plans that may owe rows, oldest first."""
    return _ended(tx, defined, host, plans.c.settle_at <= tx.now, limit)


def ended_since(tx: Transaction, defined: TaskSet, host: str, instant: datetime) -> list[EndedPlan]:
    return _ended(tx, defined, host, (plans.c.settle_at >= tx.now) & (plans.c.ended_at >= instant))


def _ended(
    tx: Transaction, defined: TaskSet, host: str, which: Where, limit: int | None = None
) -> list[EndedPlan]:
    query = (
        select(tasks.c.name, plans.c.definition, plans.c.ended_at, tasks.c.pruned_through)
        .add_columns(*(plans.c[field] for field in Plan._fields))
        .join_from(plans, tasks, plans.c.task_id == tasks.c.id)
        # The sum keeps the planner on the index of `settle_at`, which is nearly always empty.
        .where(which, tasks.c.environment_id + 0 == tx.environment_id)
        .where(plans.c.scope.in_(["", host]))
    )
    found = []
    for name, parts, ended_at, pruned, *fields in tx.execute(
        query.order_by(plans.c.settle_at).limit(limit)
    ):
        plan = Plan(*fields).after_pruning(pruned)
        timetable = timetable_from(parts, defined.get_or_invalid(name).calendars)
        found.append(EndedPlan(name, plan, timetable, ended_at))
    return sorted(found, key=lambda each: each.ended_at)


def settle_next(tx: Transaction, plan_ids: Iterable[int], at: datetime | None) -> None:
    tx.update_ids(plans, plan_ids, settle_at=at)
