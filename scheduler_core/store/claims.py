"""Claiming slots: adding the row of a request or of a skip, in the caller's one transaction."""

import os
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from scheduler_core.clock import MINUTE, minute_of
from scheduler_core.definition.task import Task
from scheduler_core.reasons import Cause, Skip, Wait
from scheduler_core.store import (
    joined_runs,
    locks,
    plans,
    runs,
    spread_slots,
    task_past,
    transitions,
)
from scheduler_core.store.models import DEFERRED, Request, Run, Trigger
from scheduler_core.store.plans import Plan
from scheduler_core.store.transaction import Transaction
from scheduler_core.store.types import EPOCH
from scheduler_core.time_limits import CLAIM_WINDOW

# These depend on one host's code, so another host that can run the task may replace the skip.
REPLACEABLE = ("invalid", "environment", "condition", "condition_error")


class Claim(NamedTuple):
    task: Task
    slot: datetime | None
    trigger: Trigger = "schedule"
    skip: Skip | None = None
    request: Request = Request()
    # The slot is of an earlier minute than the tick.
    is_late: bool = False
    # The plan that has the slot, if that is no longer the task's.
    plan: Plan | None = None
    # For a run without a slot, if that is not now.
    due_at: datetime | None = None

    @property
    def as_run(self) -> Run:
        """For conditions, which are asked before a slot has its row."""
        due_at = self.slot or EPOCH
        return Run(self.task.name, 0, 0, "", self.slot, due_at, 1, self.trigger, "queued")


class Claimant(NamedTuple):
    host: str
    supervisor: str
    # By the host's own clock, as slots are.
    now: datetime
    # Whether its jobs go to a queue.
    has_queue: bool


class ClaimResult(NamedTuple):
    added: list[Run]
    # Waiting runs that give way to those that were added. The caller ends them.
    superseded: list[Run]


def claim(tx: Transaction, claims: Sequence[Claim], by: Claimant) -> ClaimResult:
    """Add a queued or skipped row for each claim whose slot is still free. One slot per task."""
    plan_of = _plans(tx, claims, by)
    won, replaced = _winners(tx, claims, plan_of, by)
    if not won:
        return ClaimResult([], [])
    runs.remove(tx, replaced.values())
    live: dict[tuple[int, str], list[Run]] = {}
    # A task with conditions is claimed alone, and there may be thousands.
    first_id = plan_of[won[0].task.name].task_id
    for run in runs.live(tx) if len(won) > 1 else runs.live_of_task(tx, first_id):
        live.setdefault((run.task_id, run.scope), []).append(run)
    holders = locks.holders(tx) if live else {}
    # After an outage, somebody may have run a slot before a tick came for it.
    made_up = task_past.made_up(tx, [each.slot for each in won if each.slot and not each.skip])
    ran_earlier = _ran_earlier(tx, won, plan_of)
    rows, superseded = [], []
    for each in won:
        plan, giving_way = plan_of[each.task.name], []
        others = live.get(key := (plan.task_id, plan.scope), [])
        if made_up and not each.skip:
            each = each._replace(skip=made_up.get((each.task.name, plan.scope, each.slot)))
        if ran_earlier and not each.skip:
            each = each._replace(skip=ran_earlier.get(plan))
        earlier = [run for run in others if not _is_waited_for(each, run)]
        if earlier and not each.skip and each.trigger not in DEFERRED:
            giving_way = _giving_way(each, earlier)
            staying = [run for run in earlier if run not in giving_way]
            each = each._replace(skip=_refusal(each.task, staying, holders.get(key)))
        rows.append(_row(tx, each, plan, by, _first_wait(each, len(earlier) < len(others))))
        if giving_way and not each.skip:
            rows[-1] = transitions.in_place_of(tx, giving_way[0], rows[-1])
            superseded += giving_way
    added = runs.add(tx, rows)
    joined_runs.add(tx, {replaced[run.name]: run.id for run in added if run.name in replaced})
    runs.update_task_outcome(tx, [run for run in added if not run.is_live])
    return ClaimResult(added, superseded)


def still_free(tx: Transaction, claims: Sequence[Claim], by: Claimant) -> list[Claim]:
    """The claims that would succeed now. Changes no slot."""
    return _winners(tx, claims, _plans(tx, claims, by), by)[0]


def _ran_earlier(
    tx: Transaction, won: Sequence[Claim], plan_of: dict[str, Plan]
) -> dict[Plan, Skip]:
    moved = [
        (plan_of[each.task.name], timetable, each.slot)
        for each in won
        if each.slot and (timetable := each.task.timetable) and timetable.extras.offset
    ]
    return {plan: skip for (plan, _), skip in spread_slots.ran_earlier(tx, moved).items()}


def _is_waited_for(wanted: Claim, live: Run) -> bool:
    """A slot is not skipped for a backfill, a one-off run, or a run that may yet do its work."""
    return wanted.slot is not None and (live.is_deferred or live.is_rerun_of(wanted.slot))


def _first_wait(wanted: Claim, follows_request: bool) -> Wait:
    """`Turns` goes through a run's waits in their order, from this one on."""
    if wanted.trigger == "manual":
        return "place"
    if wanted.task.depends_on or wanted.trigger in DEFERRED:
        return "dependency"
    return "overlap" if follows_request else "place"


def _giving_way(wanted: Claim, live: Sequence[Run]) -> list[Run]:
    """The task's earlier slots that would otherwise pile up."""
    slot, task = wanted.slot, wanted.task
    waiting = [
        run
        for run in live
        if slot and run.due_at < slot and run.waits_for not in (None, "start", "lane")
        if not (run.is_retry or run.is_test_run)
    ]
    # Jobs may queue up, unless the task runs one at a time.
    stuck = [
        run
        for run in waiting
        if run.waits_for in ("place", "window") or (run.is_untaken_job and task.without_overlapping)
    ]
    too_many = max(0, len(live) - len(stuck) + 1 - task.max_instances)
    return stuck + [run for run in waiting if run not in stuck][:too_many]


def _refusal(task: Task, live: Sequence[Run], holder_id: int | None) -> Skip | None:
    for run in live if task.without_overlapping else ():
        if run.id == holder_id:
            return Cause.locked.skip(run.id, host=run.host)
        if run.waits_for == "lane":
            # The new slot would overtake it, and so run before the lane's earlier task has ended.
            return Cause.still_waiting.skip(run.id)
    limit = task.max_instances
    return Cause.max_instances.skip(limit=limit) if len(live) >= limit else None


def _plans(tx: Transaction, claims: Sequence[Claim], by: Claimant) -> dict[str, Plan]:
    defined = {each.task.name: each.task for each in claims if not each.plan}.values()
    found = plans.plans_for(tx, defined, host=by.host, minute=minute_of(by.now))
    return found | {each.task.name: each.plan for each in claims if each.plan}


def _winners(
    tx: Transaction, claims: Sequence[Claim], plan_of: dict[str, Plan], by: Claimant
) -> tuple[list[Claim], dict[str, int]]:
    """The claims that win, and by task the id of the skip that its claim replaces."""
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
    won, replaced = [], {}
    for each, row in with_rows:
        if row is None:
            won.append(each)
        elif _may_replace(each, row) and each.task.lane not in begun:
            won.append(each)
            replaced[each.task.name] = row.id
    return won, replaced


def _is_open(wanted: Claim, plan: Plan, now: datetime) -> bool:
    if wanted.slot is None:
        return True
    if wanted.trigger == "startup" and not wanted.is_late:
        return True  # whatever time the clock has after a boot
    if wanted.trigger in ("catch_up", "startup"):
        return wanted.slot > plan.owed_after
    if wanted.is_late:
        # A tick that began in the last minute of the window may have needed the next to load.
        return wanted.slot > max(plan.owed_after, now - CLAIM_WINDOW - MINUTE)
    return wanted.slot > max(plan.settled_through, now - CLAIM_WINDOW)


def _may_replace(wanted: Claim, row: Run) -> bool:
    return row.cause in REPLACEABLE and not (wanted.is_late or wanted.skip)


def _row(tx: Transaction, won: Claim, plan: Plan, by: Claimant, waits_for: Wait) -> Run:
    run = plan.new_row(
        won.task.name,
        won.slot,
        won.slot or won.due_at or tx.now,
        host=by.host,
        trigger=won.trigger,
        token=os.urandom(16).hex(),
        **won.request._asdict(),
    )
    if won.skip:
        asked_at = tx.now if run.is_deferred else None
        return run._replace(status="skipped", asked_at=asked_at, **won.skip._asdict())
    is_job = by.has_queue and won.task.can_be_queued
    return run._replace(
        waits_for=waits_for,
        lane=None if run.is_requested else won.task.lane,
        asked_at=tx.now,
        not_before=tx.now,
        supervisor=by.supervisor,
        heartbeat_at=tx.now,
        is_job=is_job,
        queue=won.task.queue if is_job else None,
    )
