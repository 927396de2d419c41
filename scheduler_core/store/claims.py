"""Claiming slots and taking their locks, in the caller's one transaction."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from scheduler_core.clock import minute_of
from scheduler_core.definition.task import Task
from scheduler_core.reasons import Cause, Skip
from scheduler_core.store import locks, plans, runs
from scheduler_core.store.models import Run, Trigger
from scheduler_core.store.plans import Plan
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import CLAIM_WINDOW

# These depend on one host's code, so another host that can run the task may replace the skip.
_REPLACEABLE = ("invalid", "environment", "condition", "condition_error")


class Claim(NamedTuple):
    task: Task
    slot: datetime | None
    trigger: Trigger = "schedule"
    skip: Skip | None = None
    requested_by: str | None = None


class Claimant(NamedTuple):
    host: str
    supervisor: str
    # By the host's own clock, as slots are.
    now: datetime


def claim(tx: Transaction, claims: Sequence[Claim], by: Claimant) -> list[Run]:
    """Add a queued or skipped row for each claim whose slot is still free. One claim per task."""
    if not claims:
        return []
    plan_of = _plans(tx, claims, by)
    won, replaced = _winners(tx, claims, plan_of, by)
    runs.remove(tx, replaced)
    holders = {}
    if any(each.task.without_overlapping for each in won):
        holders = {(lock.run.task_id, lock.run.scope): lock.run for lock in locks.held(tx)}
    rows = []
    for each in won:
        plan = plan_of[each.task.name]
        holder = holders.get((plan.task_id, plan.scope)) if each.task.without_overlapping else None
        if holder and not each.skip:
            each = each._replace(skip=Cause.locked.skip(holder.id, host=holder.host))
        rows.append(_row(tx, each, plan, by))
    added = runs.add(tx, rows)
    locks.take(
        tx,
        [
            (run, each.task.lock_expiry)
            for run, each in zip(added, won, strict=True)
            if run.is_live and each.task.without_overlapping
        ],
    )
    runs.update_task_outcome(tx, [run for run in added if not run.is_live])
    return added


def still_free(tx: Transaction, claims: Sequence[Claim], by: Claimant) -> list[Claim]:
    """The claims that would succeed now. Changes no slot."""
    return _winners(tx, claims, _plans(tx, claims, by), by)[0]


def _plans(tx: Transaction, claims: Sequence[Claim], by: Claimant) -> dict[str, Plan]:
    defined = [each.task for each in claims]
    return plans.plans_for(tx, defined, host=by.host, minute=minute_of(by.now))


def _winners(
    tx: Transaction, claims: Sequence[Claim], plan_of: dict[str, Plan], by: Claimant
) -> tuple[list[Claim], list[int]]:
    """The claims that win, and the ids of the skips that they replace."""
    keyed = [
        (each, (plan.task_id, plan.scope, each.slot))
        for each in claims
        if _is_open(each, plan := plan_of[each.task.name], by.now)
    ]
    stored = runs.at_slots(tx, [key for _, key in keyed])
    with_rows = [(each, stored.get(key)) for each, key in keyed]
    # A lane stays on the host that began it.
    taken = (each for each, row in with_rows if row and row.status != "skipped")
    begun = {each.task.lane for each in taken if each.task.lane}
    won, replaced = [], []
    for each, row in with_rows:
        if row is None:
            won.append(each)
        elif _may_replace(each, row) and each.task.lane not in begun:
            won.append(each)
            replaced.append(row.id)
    return won, replaced


def _is_open(wanted: Claim, plan: Plan, now: datetime) -> bool:
    if wanted.slot is None:
        return True
    if wanted.trigger == "catch_up":
        return wanted.slot > plan.owed_after
    return wanted.slot > max(plan.settled_through, now - CLAIM_WINDOW)


def _may_replace(wanted: Claim, row: Run) -> bool:
    return row.cause in _REPLACEABLE and wanted.trigger == "schedule" and not wanted.skip


def _row(tx: Transaction, won: Claim, plan: Plan, by: Claimant) -> Run:
    run = plan.new_row(won.task.name, won.slot, won.slot or tx.now, host=by.host)
    run = run._replace(trigger=won.trigger, requested_by=won.requested_by)
    if won.skip:
        return run._replace(status="skipped", **won.skip._asdict())
    return run._replace(supervisor=by.supervisor, heartbeat_at=tx.now)
