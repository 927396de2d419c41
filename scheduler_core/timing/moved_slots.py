"""The slots that a change of timetable moves into the past.

People count runs by the calendar: a daily task has one run for each date. A change loses a run if
the hour, day, week, month or year that it falls in gets fewer than either timetable gives it.
"""

from collections import deque
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from scheduler_core.clock import JUST
from scheduler_core.timing.timetable import Timetable

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)


class MovedSlots(NamedTuple):
    # Slots of the new timetable, oldest first.
    slots: list[datetime]
    # The start of their period, and how many slots the new timetable has in it before the change.
    period_start: datetime
    expected: int


def moved_slots(
    old: Timetable, ended_at: datetime, new: Timetable, since: datetime
) -> MovedSlots | None:
    """`old` was in force before `ended_at`, and `new` is from `since` on."""
    if old.extras.offset or new.extras.offset:
        # A run is for the day that it would have had without its spread.
        before, after = (each.with_extras(offset=0) for each in (old, new))
        if not (found := moved_slots(before, ended_at - old.offset, after, since - new.offset)):
            return None
        slots = [slot + new.offset for slot in found.slots]
        return MovedSlots(slots, found.period_start + old.offset, found.expected)
    old_last, old_next = old.latest_through(ended_at - JUST), old.next_after(ended_at - JUST)
    new_last, new_next = new.latest_through(since - JUST), new.next_after(since - JUST)
    if not (old_last and old_next and new_last and new_next) or new_last <= old_last:
        return None
    start, end = _period(
        new_last.astimezone(new.zone), min(old_next - old_last, new_next - new_last)
    )
    new_before, new_after = _count(new, start, since, end)
    # Each timetable goes by the dates of its own zone.
    old_start, old_end = (
        t if t.tzinfo is UTC else t.replace(tzinfo=old.zone) for t in (start, end)
    )
    old_before, old_after = _count(old, old_start, ended_at, old_end)
    lost = min(new_before - old_before, old_after - new_after)
    if lost <= 0:
        return None
    start = start.astimezone(UTC)
    passed = takewhile(lambda slot: slot < since, new.slots_after(max(start - JUST, old_last)))
    return MovedSlots(list(deque(passed, lost)), start, new_before)


def _period(local: datetime, spacing: timedelta) -> tuple[datetime, datetime]:
    """The shortest period of the calendar that is as long as the time between two slots."""
    if spacing <= _HOUR:
        hour = local.replace(minute=0, second=0).astimezone(UTC)
        return hour, hour + _HOUR
    day = local.replace(hour=0, minute=0, second=0, fold=0)
    # A clock change makes a day longer.
    if spacing <= _DAY + _HOUR:
        return day, day + _DAY
    if spacing <= 7 * _DAY + _HOUR:
        monday = day - day.weekday() * _DAY
        return monday, monday + 7 * _DAY
    first = day.replace(day=1)
    if spacing <= 31 * _DAY + _HOUR:
        return first, (first + 31 * _DAY).replace(day=1)
    return first.replace(month=1), first.replace(year=first.year + 1, month=1)


def _count(timetable: Timetable, start: datetime, at: datetime, end: datetime) -> tuple[int, int]:
    """How many slots a period has before an instant, and how many from it on."""
    start, end = start.astimezone(UTC), end.astimezone(UTC)
    at = min(max(at, start), end)
    before, after = (timetable.span(a - JUST, b - JUST) for a, b in ((start, at), (at, end)))
    return before.count if before else 0, after.count if after else 0
