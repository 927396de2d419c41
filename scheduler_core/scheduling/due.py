"""Which tasks are due, which start late or catch up, and which may have missed slots."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime

from scheduler_core.clock import JUST, MINUTE
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.store.claims import Claim
from scheduler_core.store.plan_periods import EndedPlan
from scheduler_core.time_limits import CLAIM_WINDOW
from scheduler_core.timing.timetable import Timetable


@dataclass(eq=False, repr=False)
class DueWork:
    due: list[Task] = field(default_factory=list)
    # A task's latest slot before this minute, if it may still start and may be unclaimed.
    late: list[Claim] = field(default_factory=list)
    at_startup: list[Claim] = field(default_factory=list)
    # Tasks that may have slots to account for.
    unsettled: list[Task] = field(default_factory=list)
    has_deferred: bool = False

    def defer(self, lapsed: Set[str]) -> None:
        """Leave to a later tick the catch-ups that a lock about to be freed would skip."""
        if waiting := lapsed & {each.task.name for each in self.late if each.task.catch_up}:
            self.late = [each for each in self.late if each.task.name not in waiting]
            self.unsettled = [task for task in self.unsettled if task.name not in waiting]
            self.has_deferred = True


def find_due_work(
    tasks: TaskSet,
    minute: datetime,
    settled_through: datetime | None,
    settle_to: datetime,
    last_ticked: datetime | None = None,
) -> DueWork:
    """Without this host's `settled_through`, every task may have missed slots.

    `last_ticked` is the latest minute in which this host ticked with the same tasks. A timetable
    with nothing to do costs one `next_after`, however many tasks share it.
    """
    work = DueWork()
    before = minute - JUST
    end = minute + MINUTE
    mark = min(settled_through or before, minute - CLAIM_WINDOW)
    for timetable, sharing in tasks.by_timetable.items():
        first = passed = timetable.next_after(mark)
        if timetable.calendars:
            # A holiday is settled too, as its calendar may not have it for ever.
            passed = timetable.with_extras(excepted=None).next_after(mark)
        if not settled_through or (passed and passed <= settle_to):
            work.unsettled += sharing
        if settled_through and (first is None or first >= end):
            continue
        is_past = first is not None and first < minute
        upcoming = timetable.next_after(before) if is_past else first
        if upcoming and upcoming < end:
            work.due += sharing
            if is_past and upcoming > minute and not timetable.every_seconds:
                # Until its second comes, the slot before it is the latest.
                late = _late(timetable, sharing, minute, last_ticked)
                work.late += (c for c in late if c.slot and minute - c.slot < CLAIM_WINDOW)
        elif is_past or any(task.catch_up for task in sharing):
            work.late += _late(timetable, sharing, minute, last_ticked)
    work.due.sort(key=tasks.position)
    return work


def add_slots_of_ended_plans(
    work: DueWork, tasks: TaskSet, ended: Sequence[EndedPlan], minute: datetime
) -> None:
    """A deploy that restarts over a slot may also change its task's schedule."""
    due = {task.name for task in work.due}
    late = {each.task.name: each for each in work.late}
    for name, plan, timetable, ended_at in ended:
        task = None if name in due else tasks.get(name)
        slot = timetable.latest_through(min(ended_at, minute) - JUST) if timetable else None
        is_recent = slot and minute - slot < CLAIM_WINDOW
        if task and is_recent and task.on_every_server == bool(plan.scope):
            late[name] = Claim(task, slot, is_late=True, plan=plan)
    work.late = list(late.values())


def _late(
    timetable: Timetable, tasks: Sequence[Task], minute: datetime, last_ticked: datetime | None
) -> Iterator[Claim]:
    slot = timetable.latest_through(minute - JUST)
    if slot is None:
        return
    for task in tasks:
        within = task.catch_up_within
        if task.catch_up and (within is None or minute - slot <= within):
            yield Claim(task, slot, "catch_up", is_late=True)
        elif minute - slot < CLAIM_WINDOW:
            # That tick claimed it in its first transaction, unless it had conditions to ask first.
            is_claimed = last_ticked is not None and slot <= last_ticked
            if not is_claimed or task.has_callable_conditions or task.lane:
                yield Claim(task, slot, is_late=True)
