"""When a task is due: an expression in a zone, with its seconds and windows."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from scheduler_core.timing.clock_changes import BLOCK_MINUTES, DAY_MINUTES, offset_periods
from scheduler_core.timing.days import HORIZON_YEARS, first_day_from
from scheduler_core.timing.expressions import read_days, read_times, split_expression
from scheduler_core.timing.times_of_day import Window

_HORIZON_MINUTES = HORIZON_YEARS * 366 * DAY_MINUTES

# Due minutes since the epoch: origin + times[i], for i in range(low, high), which is not empty.
_DueMinutes = tuple[int, tuple[int, ...], int, int]

_by_signature: dict[str, "Timetable"] = {}


@dataclass(frozen=True, slots=True)
class Span:
    """The first and last slot in a period, and how many there are."""

    first: datetime
    last: datetime
    count: int


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Timetable:
    """Make one with `Timetable.of`, which gives equal schedules the same object."""

    expression: str
    zone: ZoneInfo
    every_seconds: int | None
    windows: tuple[Window, ...]
    # The fields above as text. It is equal for equal schedules.
    signature: str
    # The minutes of the day that the expression matches and the windows allow.
    times: tuple[int, ...]
    # The expression's last three fields.
    days: str
    # Neither minute nor hour starts with a star: the times are kept across a clock change.
    fixed: bool

    def __repr__(self) -> str:
        return f"<Timetable {self.signature}>"

    @staticmethod
    def of(
        expression: str,
        zone: ZoneInfo,
        every_seconds: int | None = None,
        windows: tuple[Window, ...] = (),
    ) -> "Timetable":
        """Raises ValueError if the expression is wrong, or the windows leave it no time."""
        minute, hour, day, month, weekday = split_expression(expression)
        clock, times, fixed = read_times(minute, hour)
        days = read_days(day, month, weekday)
        expression = f"{clock} {days}"
        signature = f"{expression} {zone.key}"
        if every_seconds is not None:
            if not 0 < every_seconds < 60 or 60 % every_seconds:
                raise ValueError(f"{every_seconds} seconds do not divide a minute evenly")
            signature += f", every {every_seconds} s"
        if windows:
            windows = tuple(sorted(set(windows)))
            wording = ", ".join(map(str, windows))
            signature += f", {wording}"
            for window in windows:
                times = tuple(filter(window.allows, times))
            if not times:
                raise ValueError(f"none of its times is {wording}; move the time or the window")
        made = Timetable(expression, zone, every_seconds, windows, signature, times, days, fixed)
        return _by_signature.setdefault(signature, made)

    def allows(self, instant: datetime) -> bool:
        """Whether an instant is inside the windows, be it a slot or not."""
        local = instant.astimezone(self.zone)
        return all(window.allows(local.hour * 60 + local.minute) for window in self.windows)

    def next_after(self, instant: datetime) -> datetime | None:
        """The first slot strictly after an aware instant, in UTC."""
        step = self.every_seconds or 60
        earliest = (_seconds(instant) // step + 1) * step
        start = earliest // 60
        for origin, times, low, _ in self._due_minutes(start, start + _HORIZON_MINUTES):
            slot = (origin + times[low]) * 60
            return datetime.fromtimestamp(max(slot, earliest), UTC)
        return None

    def slots_after(self, instant: datetime) -> Iterator[datetime]:
        """Every slot strictly after an instant, in order."""
        slot = self.next_after(instant)
        while slot is not None:
            yield slot
            slot = self.next_after(slot)

    def span(self, after: datetime, through: datetime) -> Span | None:
        """The slots in (after, through], at a cost that grows with days and not with slots."""
        return self._span(_seconds(after), _seconds(through))

    def latest_through(self, instant: datetime) -> datetime | None:
        """The last slot at or before an instant."""
        through = _seconds(instant)
        for days_back in (1, 8, 32, 400, _HORIZON_MINUTES // DAY_MINUTES):
            if found := self._span(through - days_back * DAY_MINUTES * 60, through):
                return found.last
        return None

    def _span(self, after: int, through: int) -> Span | None:
        step = self.every_seconds or 60
        earliest, latest = (after // step + 1) * step, through // step * step
        if earliest > latest:
            return None
        days = list(self._due_minutes(earliest // 60, latest // 60 + 1))
        if not days:
            return None
        origin, times, low, _ = days[0]
        opening = (origin + times[low]) * 60
        origin, times, _, high = days[-1]
        closing = (origin + times[high - 1] + 1) * 60 - step
        # The span may begin or end inside a due minute.
        first, last = max(opening, earliest), min(closing, latest)
        seconds = 60 * sum(high - low for _, _, low, high in days)
        count = (seconds - (first - opening) - (closing - last)) // step
        return Span(datetime.fromtimestamp(first, UTC), datetime.fromtimestamp(last, UTC), count)

    def _due_minutes(self, start: int, stop: int) -> Iterator[_DueMinutes]:
        """The due minutes in [start, stop), a day at a time. Clock changes are handled here."""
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
                        yield start, (0,), 0, 1
                        start += 1
                day = (start + offset) // DAY_MINUTES
                while True:
                    day = first_day_from(self.days, day)
                    midnight = day * DAY_MINUTES - offset
                    if midnight >= end:
                        break
                    low = bisect_left(times, start - midnight)
                    high = bisect_left(times, end - midnight)
                    if low < high:
                        yield midnight, times, low, high
                    day += 1
                start = end

    def _skipped_a_slot(self, wall_minute: int, skipped: int) -> bool:
        """Whether a jump forward skipped a time, which then runs in the first minute after it."""
        if not all(window.allows(wall_minute % DAY_MINUTES) for window in self.windows):
            return False
        first = wall_minute - skipped
        for day in range(first // DAY_MINUTES, (wall_minute - 1) // DAY_MINUTES + 1):
            since, until = first - day * DAY_MINUTES, wall_minute - day * DAY_MINUTES
            has_time = bisect_left(self.times, since) < bisect_left(self.times, until)
            if has_time and first_day_from(self.days, day) == day:
                return True
        return False


def _seconds(instant: datetime) -> int:
    if instant.tzinfo is None:
        raise ValueError(f"{instant} has no timezone")
    return int(instant.timestamp())
