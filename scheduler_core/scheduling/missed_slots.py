"""Recording missed slots, and folding a series of equal skips or misses into one row.

A slot is settled once it is too old to be claimed and has its row in the history.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache, partial
from itertools import groupby, pairwise

from scheduler_core.clock import JUST, MINUTE, minute_of
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.reasons import Cause, Outcome
from scheduler_core.scheduling.unclaimed import UnclaimedReasons
from scheduler_core.store import (
    history,
    joined_runs,
    once_slots,
    plan_periods,
    plans,
    runs,
    spread_slots,
    unsettled,
)
from scheduler_core.store.isolation import separately
from scheduler_core.store.models import NOT_STARTED, Run
from scheduler_core.store.plans import Plan
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import CLAIM_WINDOW
from scheduler_core.timing.moved_slots import moved_slots
from scheduler_core.timing.timetable import Span, Timetable

_ENDED_AT_ONCE = 1000


def settle(engine: Engine, tx: Transaction, tasks: Sequence[Task], through: datetime) -> list[Run]:
    """Give every slot of these tasks up to `through` its row. Returns the new misses.

    It does the same for plans that have ended, so each tick calls it, if only with no tasks.
    """
    misses = _settle_ended_plans(engine, tx, through)
    minute = minute_of(engine.clock.now())
    plan_of = plans.plans_for(tx, tasks, host=engine.settings.host, minute=minute)
    planned = [(task, plan_of[task.name]) for task in tasks]
    return misses + _settle_separately(engine, tx, planned, through)


def _settle_separately(
    engine: Engine, tx: Transaction, planned: Sequence[tuple[Task, Plan]], through: datetime
) -> list[Run]:
    plan_of = {task.name: plan for task, plan in planned}

    def settle_some(some: Sequence[Task]) -> list[Run]:
        return _settle(engine, tx, [(task, plan_of[task.name]) for task in some], through)

    return separately(tx, [task for task, _ in planned], settle_some)


def _settle(
    engine: Engine, tx: Transaction, planned: Sequence[tuple[Task, Plan]], through: datetime
) -> list[Run]:
    behind = [
        (task, plan._replace(since=once_slots.owed_since(task, plan.since, plan.settled_through)))
        for task, plan in planned
        if plan.settled_through < through
    ]
    if not behind:
        return []
    after = min(plan.owed_after for _, plan in behind)
    reasons = UnclaimedReasons(engine, tx, [plan.task_id for _, plan in behind], after, through)
    spread_slots.record_unclaimed(tx, behind, through)
    slots = _UnclaimedSlots(tx, reasons, through)
    slots.add([(task, task.timetable, plan) for task, plan in behind if task.timetable])
    plans.change_plans(tx, [plan.id for _, plan in behind], {"settled_through": through})
    return slots.write()


def _settle_ended_plans(engine: Engine, tx: Transaction, through: datetime) -> list[Run]:
    """Record what they still owed, and the slots that their successors moved into the past."""
    misses = []
    all_ended = plan_periods.to_settle(tx, engine.tasks, engine.settings.host, _ENDED_AT_ONCE)
    for ended_at, alike in groupby(all_ended, key=lambda each: each.ended_at):
        ended = list(alike)
        is_done = through >= ended_at - JUST
        again_at = None if is_done else ended_at + CLAIM_WINDOW
        plan_periods.settle_next(tx, [each.plan.id for each in ended], again_at)
        # Only a task's definition tells whether a tick would have skipped its slots.
        waiting = [
            (task._replace(timetable=each.timetable), each.plan)
            for each in ended
            if (task := engine.tasks.get(each.name)) and each.plan.since < ended_at
        ]
        while waiting:
            # The rows of one task are written for one plan at a time.
            planned = {plan.task_id: (task, plan) for task, plan in waiting}
            waiting = [pair for pair in waiting if planned[pair[1].task_id][1] != pair[1]]
            pairs, end = [*planned.values()], min(through, ended_at - JUST)
            misses += _settle_separately(engine, tx, pairs, end)
            record_moved = partial(_record_moved, engine, tx, ended_at=ended_at)
            misses += separately(tx, [task for task, _ in pairs], record_moved)
    return misses


def _record_moved(
    engine: Engine, tx: Transaction, before: Sequence[Task], ended_at: datetime
) -> list[Run]:
    """`before` are the tasks with the timetables that they had until `ended_at`."""
    moved = list(_moved_into_the_past(engine, tx, before, ended_at))
    if not moved:
        return []
    period = min(slots[0] for *_, slots in moved), max(slots[-1] for *_, slots in moved)
    reasons = UnclaimedReasons(engine, tx, [plan.task_id for _, plan, _ in moved], *period)
    rows = []
    for task, plan, slots in moved:
        outcome, *others = {reasons.of(task, plan.scope, slot) for slot in slots}
        if others or outcome.status != "skipped":
            outcome = Cause.rescheduled.outcome()
        rows.append(_row(task, plan, Span(slots[0], slots[-1], len(slots)), outcome))
    added = runs.add(tx, rows)
    runs.update_task_outcome(tx, added)
    return [row for row in added if row.status == "missed"]


def _moved_into_the_past(
    engine: Engine, tx: Transaction, before: Sequence[Task], ended_at: datetime
) -> Iterator[tuple[Task, Plan, list[datetime]]]:
    tasks = [engine.tasks.find(task.name) for task in before]
    plan_of = plans.stored_plans(tx, tasks, engine.settings.host)
    find_moved = cache(moved_slots)
    found = []
    periods: dict[tuple[str, datetime, datetime], list[int]] = {}
    for old, task in zip(before, tasks, strict=True):
        plan = plan_of.get(task.name)
        # A plan that began later is no successor: the task was absent in between.
        if not (plan and old.timetable and task.timetable and minute_of(plan.since) <= ended_at):
            continue
        if moved := find_moved(old.timetable, ended_at, task.timetable, minute_of(plan.since)):
            found.append((task, plan, moved))
            periods.setdefault((plan.scope, moved.period_start, plan.since), []).append(
                plan.task_id
            )
    # The period's runs may have happened under a third timetable.
    had: dict[int, tuple[int, datetime]] = {}
    for period, task_ids in periods.items():
        had |= history.slots_between(tx, task_ids, *period)
    for task, plan, moved in found:
        count, last = had.get(plan.task_id, (0, None))
        free = [slot for slot in moved.slots if not last or slot > last]
        if slots := free[max(0, len(free) - (moved.expected - count)) :]:
            yield task, plan, slots


def _row(task: Task, plan: Plan, span: Span, outcome: Outcome) -> Run:
    fields = {"slot_count": span.count, "host": plan.scope or None, **outcome._asdict()}
    return plan.new_row(task.name, span.first, span.last, **fields)


class _UnclaimedSlots:
    def __init__(self, tx: Transaction, reasons: UnclaimedReasons, through: datetime) -> None:
        self._tx = tx
        self._reasons = reasons
        self._through = through
        # Tasks with one timetable mostly have the same gaps.
        self._span = cache(Timetable.span)
        self._new: list[Run] = []
        self._extended: list[Run] = []
        # By the id of each row that is deleted, the row that comes to hold it.
        self._absorbed: dict[int, Run] = {}
        # Each new miss, with the slot of the row that came to hold it.
        self._misses: list[tuple[Run, datetime | None]] = []

    def add(self, planned: Sequence[tuple[Task, Timetable, Plan]]) -> None:
        stored = unsettled.rows_after(self._tx, [plan for _, _, plan in planned], self._through)
        changing = []
        for task, timetable, plan in planned:
            # A row from before the plan began would come to stand for slots that it never had.
            rows = [row for row in stored.get(plan.task_id, ()) if row.due_at >= plan.since]
            gaps = list(self._gaps(timetable, plan.owed_after, rows))
            if gaps or any(row.status in NOT_STARTED for row in rows):
                changing.append((task, timetable, plan, rows, gaps))
        before = unsettled.rows_before(self._tx, [plan for _, _, plan, _, _ in changing])
        for task, timetable, plan, rows, gaps in changing:
            earlier = before.get(plan.task_id)
            if earlier and earlier.due_at >= plan.since:
                rows = [earlier, *rows]
                # Another release may have folded slots into it that we have not settled.
                if earlier.due_at > plan.owed_after:
                    gaps = list(self._gaps(timetable, plan.owed_after, rows))
            new = [row for gap in gaps for row in self._rows_for_gap(task, timetable, plan, gap)]
            recounted = [_recount(timetable, plan, row) for row in rows]
            self._fold(sorted([*recounted, *new], key=lambda row: row.due_at), stored=rows)

    def _gaps(self, timetable: Timetable, after: datetime, rows: Sequence[Run]) -> Iterator[Span]:
        for row in rows:
            if row.slot and (gap := self._span(timetable, after, row.slot - JUST)):
                yield gap
            after = max(after, row.due_at)
        if gap := self._span(timetable, after, self._through):
            yield gap

    def _rows_for_gap(
        self, task: Task, timetable: Timetable, plan: Plan, gap: Span
    ) -> Iterator[Run]:
        stops = sorted(e - JUST for e in self._reasons.edges(task) if gap.first < e <= gap.last)
        parts = pairwise([gap.first - JUST, *stops, gap.last])
        for span in (self._span(timetable, *part) for part in parts) if stops else [gap]:
            if span:
                yield _row(task, plan, span, self._reasons.of(task, plan.scope, span.first))

    def _fold(self, rows: list[Run], stored: list[Run]) -> None:
        stored_counts = {row.id: row.slot_count for row in stored}
        groups: list[list[Run]] = []
        for row in rows:
            if groups and _can_fold(groups[-1][0], row, self._tx.now):
                groups[-1].append(row)
            else:
                groups.append([row])
        for first, *rest in groups:
            count = first.slot_count + sum(row.slot_count for row in rest)
            whole = first._replace(due_at=rest[-1].due_at, slot_count=count) if rest else first
            if not first.id:
                self._new.append(whole)
            elif count != stored_counts[first.id]:
                self._extended.append(whole)
            self._absorbed |= {row.id: first for row in rest if row.id}
            if first.status == "missed":
                self._misses += [(row, first.slot) for row in (first, *rest) if not row.id]

    def write(self) -> list[Run]:
        tx = self._tx
        runs.remove(tx, self._absorbed)
        runs.extend(tx, self._extended)
        written = [*self._extended, *runs.add(tx, self._new)]
        runs.update_task_outcome(tx, written)
        ids = {(row.task_id, row.slot): row.id for row in written}
        into = {old: row.id or ids[row.task_id, row.slot] for old, row in self._absorbed.items()}
        joined_runs.add(tx, into)
        return [miss._replace(id=ids[miss.task_id, slot]) for miss, slot in self._misses]


def _recount(timetable: Timetable, plan: Plan, row: Run) -> Run:
    """A release with a sparser timetable may have folded across slots that only ours has."""
    if row.slot is None or row.slot_count == 1 or row.due_at <= plan.owed_after:
        return row
    ours = timetable.span(max(row.slot, plan.since) - JUST, row.due_at)
    return row._replace(slot_count=max(row.slot_count, ours.count if ours else 0))


def _can_fold(first: Run, other: Run, now: datetime) -> bool:
    # The hooks and alerts of a row that has just ended may still be owed.
    if any(row.finished_at and now - row.finished_at < MINUTE for row in (first, other)):
        return False
    # One row could not keep two sets of details, such as who paused and why.
    is_alike = (first.status, first.cause, first.reason) == (
        other.status,
        other.cause,
        other.reason,
    )
    return is_alike and first.status in NOT_STARTED
