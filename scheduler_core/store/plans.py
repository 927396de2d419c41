"""Task rows and plans. A plan is a task under one timetable, and how far that is settled."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import select

from scheduler_core.clock import JUST, MINUTE
from scheduler_core.definition.task import Task
from scheduler_core.store import bulk, once_slots
from scheduler_core.store.models import Run
from scheduler_core.store.stored_timetables import definition_of
from scheduler_core.store.tables import environments, hosts, plans, tasks
from scheduler_core.store.transaction import Transaction, batches
from scheduler_core.time_limits import CLAIM_WINDOW
from scheduler_core.timing.timetable import Timetable


class Plan(NamedTuple):
    id: int
    task_id: int
    scope: str
    since: datetime
    # No slot at or before this is claimed, and each has its row in the history.
    settled_through: datetime

    @property
    def owed_after(self) -> datetime:
        """Slots after this are still to be accounted for."""
        return max(self.settled_through, self.since - JUST)

    def after_pruning(self, pruned_through: datetime | None) -> "Plan":
        """A slot whose row has been deleted is settled under every timetable."""
        if pruned_through and pruned_through > self.settled_through:
            return self._replace(settled_through=pruned_through)
        return self

    def new_row(self, name: str, slot: datetime | None, due_at: datetime, **fields: Any) -> Run:
        row = Run(name, 0, self.task_id, self.scope, slot, due_at, 1, "schedule", "queued")
        return row._replace(**fields)


def scope_of(task: Task, host: str) -> str:
    return host if task.on_every_server else ""


@cache
def _digest(signature: str) -> str:
    return hashlib.blake2b(signature.encode(), digest_size=16).hexdigest()


def digest_of(timetable: Timetable | None) -> str:
    return _digest(timetable.signature if timetable else "")


def key_of(task: Task, host: str) -> tuple[str, str, str]:
    return task.name, scope_of(task, host), digest_of(task.timetable)


def stored_task_ids(tx: Transaction, names: Iterable[str] | None = None) -> dict[str, int]:
    """Of these tasks, or of all that are stored, whether or not they are still defined."""
    query = select(tasks.c.name, tasks.c.id).where(tx.ours(tasks))
    if names is None:
        return dict(tx.execute(query).all())
    found = (tx.execute(query.where(tasks.c.name.in_(batch))) for batch in batches(names))
    return {name: task_id for batch in found for name, task_id in batch}


def task_ids(tx: Transaction, names: Collection[str]) -> dict[str, int]:
    """The id for each name; a new name gets one."""
    found = stored_task_ids(tx, names)
    if new := [name for name in names if name not in found]:
        # It may be a deleted task that comes back, and its slots must not run again.
        query = select(environments.c.pruned_through).where(environments.c.id == tx.environment_id)
        pruned_through = tx.connection.scalar(query)
        bulk.insert(tx, tasks, [{"name": name, "pruned_through": pruned_through} for name in new])
    return found | stored_task_ids(tx, new)


def plans_for(
    tx: Transaction, defined: Collection[Task], *, host: str, minute: datetime
) -> dict[str, Plan]:
    """Each task's plan, by name. One that is new to the store begins at `minute`."""
    found = stored_plans(tx, defined, host)
    if new := [task for task in defined if task.name not in found]:
        # A tick has added its plans by now. This is a test-run, which puts no timetable in force.
        add(tx, new, host=host, minute=minute, in_force=False)
        found |= stored_plans(tx, new, host)
    return found


def add(
    tx: Transaction,
    new: Collection[Task],
    *,
    host: str,
    minute: datetime,
    in_force: bool = True,
    by_tick: bool = False,
) -> None:
    ids = task_ids(tx, [task.name for task in new])
    # A tick that is still booting may claim an earlier slot, though none is owed.
    settled_through = min(minute, tx.now) - CLAIM_WINDOW
    of_once = once_slots.beginnings(tx, new if by_tick else (), minute, settled_through)
    rows = []
    for task in new:
        usual = _first_owed(task, minute, tx.now) if by_tick else minute, settled_through
        since, settled = of_once.get(task.name, usual)
        rows.append(
            {
                "task_id": ids[task.name],
                "scope": scope_of(task, host),
                "timetable": key_of(task, host)[2],
                "definition": definition_of(task.timetable),
                "since": since,
                "ended_at": None if in_force else minute,
                "settled_through": settled,
            }
        )
    bulk.insert(tx, plans, rows)


def _first_owed(task: Task, minute: datetime, now: datetime) -> datetime:
    """A new sub-minute task did not exist in the seconds before its first tick."""
    return min(max(minute, now), minute + MINUTE) if task.is_sub_minute else minute


def stored_plans(tx: Transaction, defined: Iterable[Task], host: str) -> dict[str, Plan]:
    found = {}
    for batch in batches(defined):
        wanted = {key_of(task, host) for task in batch}
        query = (
            select(tasks.c.name, plans.c.scope, plans.c.timetable, plans.c.id, plans.c.task_id)
            .add_columns(plans.c.since, plans.c.settled_through, tasks.c.pruned_through)
            .join_from(tasks, plans, plans.c.task_id == tasks.c.id)
            .where(tx.ours(tasks))
            .where(tasks.c.name.in_([task.name for task in batch]), plans.c.scope.in_(["", host]))
        )
        for row in tx.execute(query):
            name, scope, timetable, plan_id, task_id, since, settled, pruned = row
            if (name, scope, timetable) in wanted:
                found[name] = Plan(plan_id, task_id, scope, since, settled).after_pruning(pruned)
    return found


def change_plans(tx: Transaction, plan_ids: Iterable[int], values: Mapping[str, datetime]) -> None:
    tx.update_ids(plans, plan_ids, **values)


def mark_host(tx: Transaction, host: str, fingerprint: str, through: datetime) -> None:
    # Two releases may share a host name; this applies only to the one that was recorded.
    this = hosts.c.name == host, hosts.c.fingerprint == fingerprint
    tx.update(hosts, *this, settled_through=through)
    if tx.settled_through is None or tx.settled_through < through:
        tx.update_ids(environments, [tx.environment_id], settled_through=through)
