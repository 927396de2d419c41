"""Task rows and plans. A plan is a task under one timetable, and how far that is settled."""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import select

from scheduler_core.clock import JUST, MINUTE
from scheduler_core.definition.task import Task
from scheduler_core.store import runs, tables
from scheduler_core.store.models import NOT_STARTED, Run
from scheduler_core.store.tables import environments, hosts, plans, tasks
from scheduler_core.store.transaction import Transaction, batches
from scheduler_core.time_limits import CLAIM_WINDOW

_row = tables.runs.c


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

    def new_row(self, name: str, slot: datetime | None, due_at: datetime, **fields: Any) -> Run:
        row = Run(name, 0, self.task_id, self.scope, slot, due_at, 1, "schedule", "queued")
        return row._replace(**fields)


def scope_of(task: Task, host: str) -> str:
    return host if task.on_every_server else ""


@cache
def _digest(signature: str) -> str:
    return hashlib.blake2b(signature.encode(), digest_size=16).hexdigest()


def _key(task: Task, host: str) -> tuple[str, str, str]:
    signature = task.timetable.signature if task.timetable else ""
    return task.name, scope_of(task, host), _digest(signature)


def stored_task_ids(tx: Transaction, names: Iterable[str]) -> dict[str, int]:
    query = select(tasks.c.name, tasks.c.id).where(tx.ours(tasks))
    found = (tx.execute(query.where(tasks.c.name.in_(batch))) for batch in batches(names))
    return {name: task_id for batch in found for name, task_id in batch}


def task_ids(tx: Transaction, names: Collection[str]) -> dict[str, int]:
    """The id for each name; a new name gets one."""
    found = stored_task_ids(tx, names)
    new = [name for name in names if name not in found]
    tx.insert(tasks, *({"name": name} for name in new))
    return found | stored_task_ids(tx, new)


def plans_for(
    tx: Transaction, defined: Collection[Task], *, host: str, minute: datetime
) -> dict[str, Plan]:
    """Each task's plan, by name. One that is new to the store begins at `minute`."""
    found = stored_plans(tx, defined, host)
    if new := [task for task in defined if task.name not in found]:
        ids = task_ids(tx, [task.name for task in new])
        # A tick that is still booting may claim an earlier slot, though none is owed.
        settled_through = min(minute, tx.now) - CLAIM_WINDOW
        rows = [
            {
                "task_id": ids[task.name],
                "scope": scope_of(task, host),
                "timetable": _key(task, host)[2],
                "since": first_owed(task, minute, tx.now),
                "settled_through": settled_through,
            }
            for task in new
        ]
        tx.insert(plans, *rows)
        found |= stored_plans(tx, new, host)
    return found


def first_owed(task: Task, minute: datetime, now: datetime) -> datetime:
    """A new sub-minute task did not exist in the seconds before its first tick."""
    if task.timetable and task.timetable.every_seconds:
        return min(max(minute, now), minute + MINUTE)
    return minute


def stored_plans(tx: Transaction, defined: Iterable[Task], host: str) -> dict[str, Plan]:
    found = {}
    for batch in batches(defined):
        wanted = {_key(task, host) for task in batch}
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
                found[name] = Plan(plan_id, task_id, scope, since, max(settled, pruned or settled))
    return found


def change_plans(tx: Transaction, plan_ids: Iterable[int], values: Mapping[str, datetime]) -> None:
    tx.update_ids(plans, plan_ids, **values)


def rewind(tx: Transaction, minute: datetime) -> None:
    """Forget what a clock that ran far ahead settled. Slots that did start stay claimed."""
    ours = plans.c.task_id.in_(select(tasks.c.id).where(tx.ours(tasks)))
    mark = minute - JUST
    tx.update(plans, ours, plans.c.settled_through > mark, settled_through=mark)
    tx.update(plans, ours, plans.c.since > minute, since=minute)
    tx.update(hosts, settled_through=None)
    tx.update_ids(environments, [tx.environment_id], settled_through=None)
    tx.update(tasks, tasks.c.outcome_at > mark, outcome_at=mark)
    tx.delete(tables.runs, _row.status.in_(NOT_STARTED), _row.due_at > mark)
    tx.settled_through = None


def unsettled_rows(
    tx: Transaction, plan_ids: Iterable[int], through: datetime
) -> dict[int, list[Run]]:
    """Each task's rows that its plan has not settled, by task id, in the order of their slots."""
    same_task = (_row.task_id == plans.c.task_id) & (_row.scope == plans.c.scope)
    query = runs.select_runs.join(plans, same_task & (_row.slot > plans.c.settled_through))
    found: dict[int, list[Run]] = {}
    for batch in batches(plan_ids):
        for run in runs.fetch(tx, query.where(plans.c.id.in_(batch), _row.slot <= through)):
            found.setdefault(run.task_id, []).append(run)
    for rows in found.values():
        rows.sort(key=lambda run: run.due_at)
    return found


def mark_host(tx: Transaction, host: str, fingerprint: str, through: datetime) -> None:
    # Two releases may share a host name; this applies only to the one that was recorded.
    this = hosts.c.name == host, hosts.c.fingerprint == fingerprint
    tx.update(hosts, *this, settled_through=through)
    if tx.settled_through is None or tx.settled_through < through:
        tx.update_ids(environments, [tx.environment_id], settled_through=through)
