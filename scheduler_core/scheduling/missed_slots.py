"""Recording missed slots, and folding a series of equal skips or misses into one row.

A slot is settled once it is too old to be claimed and has its row in the history.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property

from scheduler_core.clock import JUST, minute_of
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.reasons import Cause
from scheduler_core.scheduling.run_or_skip import decide
from scheduler_core.store import history, plans, runs, switches
from scheduler_core.store.models import NOT_STARTED, Run, Switch
from scheduler_core.store.plans import Plan
from scheduler_core.store.transaction import Transaction
from scheduler_core.timing.timetable import Span, Timetable

_MISSED = Cause.no_tick.outcome()._asdict()


def settle(engine: Engine, tx: Transaction, tasks: Sequence[Task], through: datetime) -> list[Run]:
    """Give every slot of these tasks up to `through` its row. Returns the new misses."""
    minute = minute_of(engine.clock.now())
    plan_of = plans.plans_for(tx, tasks, host=engine.settings.host, minute=minute)
    planned = [(task, plan_of[task.name]) for task in tasks]
    behind = [(task, plan) for task, plan in planned if plan.settled_through < through]
    if not behind:
        return []
    slots = _UnclaimedSlots(engine, tx, min(plan.owed_after for _, plan in behind), through)
    rows = plans.unsettled_rows(tx, [plan.id for _, plan in behind], through)
    for task, plan in behind:
        if task.timetable:
            slots.add(task, task.timetable, plan, rows.get(plan.task_id, []))
    plans.change_plans(tx, [plan.id for _, plan in behind], {"settled_through": through})
    return slots.write()


class _UnclaimedSlots:
    def __init__(self, engine: Engine, tx: Transaction, after: datetime, through: datetime) -> None:
        self._engine = engine
        self._tx = tx
        self._after = after
        self._through = through
        self._new: list[Run] = []
        self._extended: list[Run] = []
        self._absorbed: list[int] = []
        # Each new miss, with the slot of the row that came to hold it.
        self._misses: list[tuple[Run, datetime | None]] = []

    @cached_property
    def _switches(self) -> list[Switch]:
        return switches.since(self._tx, self._after)

    def add(self, task: Task, timetable: Timetable, plan: Plan, rows: list[Run]) -> None:
        gaps = list(_gaps(timetable, plan.owed_after, rows, self._through))
        if not gaps and not any(row.status in NOT_STARTED for row in rows):
            return
        earlier = history.row_through(self._tx, task.name, plan.scope, plan.settled_through)
        if earlier:
            rows = [earlier, *rows]
            # Another release may have folded slots into it that we have not settled.
            if earlier.due_at > plan.owed_after:
                gaps = list(_gaps(timetable, plan.owed_after, rows, self._through))
        unclaimed = [row for gap in gaps for row in self._rows_for_gap(task, timetable, plan, gap)]
        recounted = [_recount(timetable, plan, row) for row in rows]
        self._fold(sorted([*recounted, *unclaimed], key=lambda row: row.due_at), stored=rows)

    def _rows_for_gap(
        self, task: Task, timetable: Timetable, plan: Plan, gap: Span
    ) -> Iterator[Run]:
        """Slots that no tick claimed are missed, except where a tick would have skipped them."""
        applying = [switch for switch in self._switches if switch.task in (None, task.name)]
        edges = {
            edge for switch in applying for edge in (switch.started_at, switch.ends_at) if edge
        }
        after = gap.first - JUST
        for stop in (*sorted(e - JUST for e in edges if gap.first < e <= gap.last), gap.last):
            if span := timetable.span(after, stop):
                skip = decide(task, self._engine.settings.environment, applying, span.first)
                why = {"status": "skipped", **skip._asdict()} if skip else _MISSED
                row = plan.new_row(task.name, span.first, span.last, **why)
                yield row._replace(slot_count=span.count, host=plan.scope or None)
            after = stop

    def _fold(self, rows: list[Run], stored: list[Run]) -> None:
        stored_counts = {row.id: row.slot_count for row in stored}
        groups: list[list[Run]] = []
        for row in rows:
            if groups and _can_fold(groups[-1][0], row):
                groups[-1].append(row)
            else:
                groups.append([row])
        for first, *rest in groups:
            count = first.slot_count + sum(row.slot_count for row in rest)
            whole = first._replace(due_at=(rest[-1] if rest else first).due_at, slot_count=count)
            if not first.id:
                self._new.append(whole)
            elif count != stored_counts[first.id]:
                self._extended.append(whole)
            self._absorbed += [row.id for row in rest if row.id]
            if first.status == "missed":
                self._misses += [(row, first.slot) for row in (first, *rest) if not row.id]

    def write(self) -> list[Run]:
        tx = self._tx
        runs.remove(tx, self._absorbed)
        runs.change(
            tx, {r.id: {"due_at": r.due_at, "slot_count": r.slot_count} for r in self._extended}
        )
        written = [*self._extended, *runs.add(tx, self._new)]
        runs.update_task_outcome(tx, written)
        ids = {(row.task_id, row.slot): row.id for row in written}
        return [miss._replace(id=ids[miss.task_id, slot]) for miss, slot in self._misses]


def _gaps(
    timetable: Timetable, after: datetime, rows: Sequence[Run], through: datetime
) -> Iterator[Span]:
    for row in rows:
        if row.slot and (gap := timetable.span(after, row.slot - JUST)):
            yield gap
        after = max(after, row.due_at)
    if gap := timetable.span(after, through):
        yield gap


def _recount(timetable: Timetable, plan: Plan, row: Run) -> Run:
    """A release with a sparser timetable may have folded across slots that only ours has."""
    if row.slot is None or row.slot_count == 1 or row.due_at <= plan.owed_after:
        return row
    ours = timetable.span(max(row.slot, plan.since) - JUST, row.due_at)
    return row._replace(slot_count=max(row.slot_count, ours.count if ours else 0))


def _can_fold(first: Run, other: Run) -> bool:
    if first.status == other.status == "skipped":
        # One row could not keep two sets of details, such as who paused and why.
        return (first.cause, first.reason) == (other.cause, other.reason)
    return first.status == other.status == "missed"
