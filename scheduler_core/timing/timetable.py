"""When a task is due. Every question about its slots is answered from one pattern's series."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from math import ceil
from typing import Any, NamedTuple
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

from scheduler_core.clock import JUST
from scheduler_core.timing.days import HORIZON_YEARS
from scheduler_core.timing.excepted_days import Calendar, ExceptedDays
from scheduler_core.timing.expressions import read_days, read_times, split_expression
from scheduler_core.timing.patterns import Days, Interval, Series, WallTimes
from scheduler_core.timing.steps import DAY_SECONDS, Step
from scheduler_core.timing.times_of_day import Window

_HORIZON = HORIZON_YEARS * 366 * DAY_SECONDS
_END_OF_TIME = int(datetime(9990, 1, 1, tzinfo=UTC).timestamp())
# Where a timetable with no beginning is searched for a slot.
_RECENTLY = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp())
# A smaller spread would leave too few minutes to draw from.
_SPREAD_BY_MINUTES_FROM = 300


@dataclass(frozen=True, slots=True)
class Span:
    """The first and last slot in a period, and how many there are."""

    first: datetime
    last: datetime
    count: int


class Extras(NamedTuple):
    """What a cron expression cannot say. Times and lengths are in seconds."""

    # With a step of seconds, the expression only limits the days.
    step: Step | None = None
    # The first and last time at which a slot can fall. They are equal for `once_at()`.
    starting: int | None = None
    ending: int | None = None
    excepted: ExceptedDays | None = None
    spread: int = 0
    # What has been drawn from below `spread`. Slots move by it after all else is applied.
    offset: int = 0

    def __str__(self) -> str:
        texts = self._asdict()
        texts["step"] = self.step and (*self.step,)
        texts["excepted"] = self.excepted and self.excepted.signature
        return ", ".join(f"{name} {value}" for name, value in texts.items() if value is not None)


NO_EXTRAS = Extras()
_known: "WeakValueDictionary[object, Timetable]" = WeakValueDictionary()


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True, repr=False)
class Timetable:
    """Make one with `Timetable.of`, which gives equal schedules the same object."""

    # The five fields of cron.
    fields: str
    zone: ZoneInfo
    # Set if it has several slots in a minute.
    every_seconds: int | None
    windows: tuple[Window, ...]
    extras: Extras
    # All of the above as text. It is equal for equal schedules.
    signature: str
    pattern: WallTimes | Interval

    def __repr__(self) -> str:
        return f"<Timetable {self.signature}>"

    @staticmethod
    def of(
        expression: str,
        zone: ZoneInfo,
        every_seconds: int | None = None,
        windows: tuple[Window, ...] = (),
        extras: Extras = NO_EXTRAS,
    ) -> "Timetable":
        """Raises ValueError if the expression is wrong, or the windows leave it no time."""
        minute, hour, day, month, weekday = split_expression(expression)
        clock, times, fixed = read_times(minute, hour)
        date_fields = read_days(day, month, weekday)
        fields, step, excepted = f"{clock} {date_fields}", extras.step, extras.excepted
        signature = f"{fields} {zone.key}"
        if step and step.unit == "seconds":
            every_seconds = step.length if step.length < 60 else None
        elif every_seconds is not None:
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
        if extras != NO_EXTRAS:
            signature += f", {extras}"
        # Two calendars may have one name.
        key = (signature, excepted.calendars) if excepted else signature
        if found := _known.get(key):
            return found
        pattern: WallTimes | Interval
        if step and step.unit == "seconds":
            pattern = Interval.of(zone, Days(date_fields, None, excepted), times, step)
        else:
            days = Days(date_fields, step, excepted)
            pattern = WallTimes(zone, days, times, fixed, windows, every_seconds or 60)
        made = Timetable(fields, zone, every_seconds, windows, extras, signature, pattern)
        return _known.setdefault(key, made)

    @property
    def expression(self) -> str | None:
        """None if its slots do not come from a cron expression."""
        return None if self.extras.step else self.fields

    @property
    def days(self) -> str:
        """The last three fields."""
        return self.pattern.days.fields

    @property
    def only_slot(self) -> datetime | None:
        """That of a `once_at()`."""
        _, starting, ending, _, _, offset = self.extras
        return _instant(starting + offset) if starting is not None and starting == ending else None

    @property
    def calendars(self) -> tuple[Calendar, ...]:
        return self.extras.excepted.calendars if self.extras.excepted else ()

    @property
    def offset(self) -> timedelta:
        return timedelta(seconds=self.extras.offset)

    @property
    def is_off_the_minute(self) -> bool:
        """Whether a slot can fall on another second than 0."""
        step, offset = self.extras.step, self.extras.offset
        if step and step.unit == "seconds":
            return bool(step.length % 60 or (step.origin + offset) % 60)
        return bool(self.every_seconds or offset % 60)

    @property
    def has_slots(self) -> bool:
        """Whether it ever had or will have one."""
        _, starting, ending, *_ = self.extras
        start = _RECENTLY if ending is None else min(_RECENTLY, ending - _HORIZON // 2)
        return self.next_after(_instant((start if starting is None else starting) - 1)) is not None

    def spread_by(self, seed: str) -> "Timetable":
        """With the offset that this seed draws."""
        unit = 60 if self.extras.spread >= _SPREAD_BY_MINUTES_FROM else 1
        drawn = int.from_bytes(blake2b(seed.encode(errors="replace"), digest_size=8).digest())
        return self.with_extras(offset=drawn % ceil(self.extras.spread / unit) * unit)

    def with_extras(self, **changes: Any) -> "Timetable":
        extras = self.extras._replace(**changes)
        return Timetable.of(self.fields, self.zone, self.every_seconds, self.windows, extras)

    def allows(self, instant: datetime) -> bool:
        """Whether an instant is inside the windows, be it a slot or not."""
        local = (instant - self.offset).astimezone(self.zone)
        return all(window.allows(local.hour * 60 + local.minute) for window in self.windows)

    def next_after(self, instant: datetime) -> datetime | None:
        """The first slot strictly after an aware instant, in UTC."""
        start = _seconds(instant) + 1
        for first, _, _ in self._series(start, max(start, self.extras.starting or 0) + _HORIZON):
            return _instant(first + self.extras.offset)
        return None

    def slots_after(self, instant: datetime) -> Iterator[datetime]:
        """Every slot strictly after an instant, in order."""
        slot = self.next_after(instant)
        while slot is not None:
            yield slot
            slot = self.next_after(slot)

    def has(self, instant: datetime) -> bool:
        """Whether this is one of its slots."""
        return self.span(instant - JUST, instant) is not None

    def span(self, after: datetime, through: datetime) -> Span | None:
        """The slots in (after, through], at a cost that grows with days and not with slots."""
        return self._span(_seconds(after), _seconds(through))

    def latest_through(self, instant: datetime) -> datetime | None:
        """The last slot at or before an instant."""
        through = _seconds(instant)
        if self.extras.ending is not None:
            through = min(through, self.extras.ending + self.extras.offset)
        for days_back in (1, 8, 32, 400, _HORIZON // DAY_SECONDS):
            if found := self._span(through - days_back * DAY_SECONDS, through):
                return found.last
        return None

    def _span(self, after: int, through: int) -> Span | None:
        if not (found := list(self._series(after + 1, through + 1))):
            return None
        first, last = (_instant(each + self.extras.offset) for each in (found[0][0], found[-1][1]))
        return Span(first, last, sum(count for _, _, count in found))

    def _series(self, start: int, stop: int) -> Iterator[Series]:
        """Of the slots in [start, stop), as they are before the offset moves them."""
        _, starting, ending, _, _, offset = self.extras
        start = start - offset if starting is None else max(start - offset, starting)
        stop = min(stop - offset, _END_OF_TIME if ending is None else ending + 1)
        return self.pattern.series(start, stop)


def _seconds(instant: datetime) -> int:
    if instant.tzinfo is None:
        raise ValueError(f"{instant} has no timezone")
    return int(instant.timestamp())


def _instant(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
