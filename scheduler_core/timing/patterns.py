"""The two ways in which slots repeat: at times on the wall clock, or after elapsed time.

Both give the slots of a period as series, at a cost that grows with its days and not with its
slots, and that does not depend on how late the period is.
"""

from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduler_core.timing.clock_changes import BLOCK_MINUTES, DAY_MINUTES, offset_periods
from scheduler_core.timing.days import first_day_from
from scheduler_core.timing.excepted_days import ExceptedDays
from scheduler_core.timing.steps import DAY_SECONDS, Step
from scheduler_core.timing.times_of_day import Window

# The first and the last of some slots, in seconds since the epoch, and how many there are.
Series = tuple[int, int, int]


class Days(NamedTuple):
    """The days that can have slots, numbered from the epoch."""

    # An expression's last three fields.
    fields: str
    step: Step | None = None
    excepted: ExceptedDays | None = None

    def first_from(self, day: int, last: int) -> int:
        """It is after `last` if there is none up to that."""
        fields, step, excepted = self
        while (day := first_day_from(fields, day)) <= last:
            in_step = step.first_day_from(day) if step else day
            if in_step == day and not (excepted and day in excepted):
                break
            day = max(in_step, day + 1)
        return day

    def within(self, first: int, last: int) -> Series | None:
        """The first and the last of them in [first, last], and how many there are."""
        # A calendar may change, and steps are seldom shared.
        is_plain = not (self.step or self.excepted)
        return (_shared_days_within if is_plain else _days_within)(self, first, last)


def _days_within(days: Days, day: int, last: int) -> Series | None:
    found = []
    while (day := days.first_from(day, last)) <= last:
        found.append(day)
        day += 1
    return (found[0], found[-1], len(found)) if found else None


# After downtime, all tasks ask about the same days, whatever their times.
_shared_days_within = lru_cache(maxsize=4096)(_days_within)


class WallTimes(NamedTuple):
    zone: ZoneInfo
    days: Days
    # The minutes of the day that the expression matches and the windows allow.
    times: tuple[int, ...]
    # Neither minute nor hour starts with a star: the times are kept across a clock change.
    fixed: bool
    windows: tuple[Window, ...]
    # Between two slots of one minute; 60 if a minute has one.
    seconds: int

    def series(self, start: int, stop: int) -> Iterator[Series]:
        """Of the slots in [start, stop), in order."""
        step = self.seconds
        earliest, latest = -(-start // step) * step, (stop - 1) // step * step
        if earliest > latest:
            return
        for first_minute, last_minute, minutes in self._minutes(earliest // 60, latest // 60 + 1):
            opening, closing = first_minute * 60, (last_minute + 1) * 60 - step
            # The period may begin or end inside a due minute.
            first, last = max(opening, earliest), min(closing, latest)
            yield first, last, (minutes * 60 - (first - opening) - (closing - last)) // step

    def _minutes(self, start: int, stop: int) -> Iterator[Series]:
        """The due minutes in [start, stop). Clock changes are handled here."""
        times = self.times
        while start < stop:
            periods = offset_periods(self.zone, start // BLOCK_MINUTES)
            for period_end, offset, changed_at, shift in periods:
                end = min(period_end, stop)
                if start >= end:
                    continue
                if shift and self.fixed:
                    if shift < 0:
                        # A fixed time in the repeated hour has run already.
                        start = max(start, changed_at - shift)
                    elif start == changed_at and self._skipped_a_slot(changed_at + offset, shift):
                        yield start, start, 1
                        start += 1
                day, last_day = (start + offset) // DAY_MINUTES, (end - 1 + offset) // DAY_MINUTES
                while (day := self.days.first_from(day, last_day)) <= last_day:
                    midnight = day * DAY_MINUTES - offset
                    low = bisect_left(times, start - midnight)
                    high = bisect_left(times, end - midnight)
                    if low < high:
                        yield midnight + times[low], midnight + times[high - 1], high - low
                    day += 1
                    # All days before the last are whole. One who wants the next slot has it by now.
                    if low < high and day < last_day:
                        if whole := self.days.within(day, last_day - 1):
                            first, last = (each * DAY_MINUTES - offset for each in whole[:2])
                            yield first + times[0], last + times[-1], whole[2] * len(times)
                        day = last_day
                start = end

    def _skipped_a_slot(self, wall_minute: int, skipped: int) -> bool:
        """Whether a jump forward skipped a time, which then runs in the first minute after it."""
        if not all(window.allows(wall_minute % DAY_MINUTES) for window in self.windows):
            return False
        first = wall_minute - skipped
        for day in range(first // DAY_MINUTES, (wall_minute - 1) // DAY_MINUTES + 1):
            since, until = first - day * DAY_MINUTES, wall_minute - day * DAY_MINUTES
            has_time = bisect_left(self.times, since) < bisect_left(self.times, until)
            if has_time and self.days.first_from(day, day) == day:
                return True
        return False


class Interval(NamedTuple):
    """Days and hours leave slots out, and do not move the others."""

    zone: ZoneInfo
    days: Days
    # The seconds of the day in which slots can fall, as [start, stop).
    hours: tuple[tuple[int, int], ...]
    step: Step

    @classmethod
    def of(cls, zone: ZoneInfo, days: Days, times: tuple[int, ...], step: Step) -> "Interval":
        """`times` are the minutes of the day in which slots can fall."""
        if len(times) == DAY_MINUTES:
            return cls(zone, days, ((0, DAY_SECONDS),), step)
        runs = ([*run] for _, run in groupby(enumerate(times), lambda pair: pair[1] - pair[0]))
        return cls(zone, days, tuple((run[0][1] * 60, run[-1][1] * 60 + 60) for run in runs), step)

    def series(self, start: int, stop: int) -> Iterator[Series]:
        """Of the slots in [start, stop), in order."""
        if self.hours == ((0, DAY_SECONDS),) and self.days == Days("* * *"):
            yield from self._all(start, stop)
            return
        while (start := self._first_from(start)) < stop:
            periods = offset_periods(self.zone, start // 60 // BLOCK_MINUTES)
            period = next(each for each in periods if start < each.end * 60)
            day = (start + period.offset * 60) // DAY_SECONDS
            midnight = day * DAY_SECONDS - period.offset * 60
            end = min(period.end * 60, midnight + DAY_SECONDS, stop)
            if self.days.first_from(day, day) == day:
                for opens, closes in self.hours:
                    yield from self._all(max(start, midnight + opens), min(end, midnight + closes))
            start = end

    def _first_from(self, second: int) -> int:
        return second + (self.step.origin - second) % self.step.length

    def _all(self, start: int, stop: int) -> Iterator[Series]:
        if slots := range(self._first_from(start), stop, self.step.length):
            yield slots[0], slots[-1], len(slots)
