"""Which slots a task had, by the timetables that ticks had at the time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from scheduler_core.clock import JUST
from scheduler_core.store.models import Run
from scheduler_core.store.task_past import Period
from scheduler_core.timing.timetable import Span, Timetable


@dataclass
class Schedules:
    # Oldest first. Several can cover one time, as two releases tick side by side.
    periods: Sequence[Period]
    # This code's timetable. It is all that is known of the future.
    present: Timetable | None
    now: datetime
    pruned_before: datetime | None

    def covering(self, instant: datetime) -> list[Period]:
        return [period for period in self.periods if period.covers(instant)]

    def timetables_at(self, instant: datetime) -> list[Timetable]:
        return [*dict.fromkeys(p.timetable for p in self.covering(instant) if p.timetable)]

    def having(self, slot: datetime) -> list[Period]:
        return [period for period in self.covering(slot) if is_slot(period.timetable, slot)]

    def is_complete_at(self, instant: datetime) -> bool:
        """Whether every timetable of that time is on record."""
        is_pruned = self.pruned_before is not None and instant < self.pruned_before
        return not is_pruned and all(period.is_known for period in self.covering(instant))

    @property
    def is_taken_up(self) -> bool:
        """Whether ticks have this code's timetable."""
        return any(p.timetable is self.present and not p.ended_at for p in self.periods)

    def latest_through(self, instant: datetime) -> datetime | None:
        coming = self.present and self.present.latest_through(instant)
        if coming and coming > self.now:
            return coming
        through, latest = min(instant, self.now), None
        for period in reversed(self.periods):
            end = min(through, period.ended_at - JUST) if period.ended_at else through
            if period.timetable and period.since <= end and not (latest and end <= latest):
                slot = period.timetable.latest_through(end)
                if slot and period.covers(slot):
                    latest = max(slot, latest or slot)
        return latest

    def next_after(self, instant: datetime) -> datetime | None:
        past = (
            slot
            for period in self.periods
            if period.timetable and not (period.ended_at and period.ended_at <= instant)
            if (slot := period.timetable.next_after(max(instant, period.since - JUST)))
            if period.covers(slot) and slot <= self.now
        )
        coming = self.present.next_after(max(instant, self.now)) if self.present else None
        return min(past, default=coming)

    def stands_for(self, row: Run, slot: datetime) -> bool:
        """A row that stands for many slots names only its first and its last."""
        if slot in (row.slot, row.due_at):
            return True
        if not (row.slot and row.slot < slot < row.due_at and row.slot_count > 2):
            return False
        own = [period for period in self.periods if period.scope == row.scope]
        if row.cause == "rescheduled":
            # These are slots of the timetable that came next.
            moved = next((p.timetable for p in own if p.since > row.due_at), None)
            whole = moved and moved.span(row.slot - JUST, row.due_at)
            if whole == Span(row.slot, row.due_at, row.slot_count):
                return is_slot(moved, slot)
        return any(period in own for period in self.having(slot))


def is_slot(timetable: Timetable | None, instant: datetime) -> bool:
    return timetable is not None and timetable.has(instant)
