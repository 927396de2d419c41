"""The argument of `every()`: elapsed time, or days or months on the calendar."""

import re
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

from scheduler_core.timing.days import NEVER, date_of, day_number
from scheduler_core.timing.durations import parse_duration

DAY_SECONDS = 24 * 3600
# Days are counted from a Sunday, the day of `weekly()`, and months from January 1970.
_ORIGINS = {"seconds": 0, "days": 3, "months": 0}
_LONGEST = {"seconds": 3660 * DAY_SECONDS, "days": 3660, "months": 120}
_MONTHS = {"mo": 1, "month": 1, "y": 12, "yr": 12, "year": 12}
_MONTH_PART = rf"(\d+)\s*({'|'.join(_MONTHS)})s?\b(?:\s+and\s+|,\s+|\s*)"
_IN_DAYS = r"(?:[\d.]+\s*(?:d|days?|w|wk|weeks?)(?![a-z])(?:and|[\s,])*)+"
_UNITS = {
    "seconds": ((3600, "hour"), (60, "minute"), (1, "second")),
    "days": ((7, "week"), (1, "day")),
    "months": ((12, "year"), (1, "month")),
}


class Step(NamedTuple):
    length: int
    unit: Literal["seconds", "days", "months"]
    # The second or the day, since 1970, that it is counted from.
    origin: int = 0

    @property
    def is_in_weeks(self) -> bool:
        return self.unit == "days" and self.length % 7 == 0

    def first_day_from(self, day: int) -> int:
        """The first day from this one on that is in one of the step's days, weeks or months."""
        if self.unit == "days":
            into = (day - self.origin) % self.length
            return day if into < (7 if self.is_in_weeks else 1) else day + self.length - into
        month = _month_number(day)
        if not (ahead := (_month_number(self.origin) - month) % self.length):
            return day
        year, month = divmod(month + ahead, 12)
        return day_number(date(year, month + 1, 1)) if year < date.max.year else NEVER

    def __str__(self) -> str:
        """Such as "every 90 minutes" or "every week"."""
        size, noun = next(unit for unit in _UNITS[self.unit] if self.length % unit[0] == 0)
        return f"every {noun}" if self.length == size else f"every {self.length // size:,} {noun}s"


@lru_cache(maxsize=1024)
def parse_step(value: timedelta | str) -> Step:
    """Read "90m", "3 days", "2 months" or a timedelta, whose whole days count as days."""
    text = "" if isinstance(value, timedelta) else str(value).strip().lower()
    if text in ("second", "minute", "hour", "day", "week", "month", "year"):
        value = text = f"1 {text}"
    unit: Literal["seconds", "days", "months"]
    if re.fullmatch(f"(?:{_MONTH_PART})+", text):
        length = sum(int(n) * _MONTHS[name] for n, name in re.findall(_MONTH_PART, text))
        unit = "months"
    elif re.search(_MONTH_PART, text):
        raise ValueError(f"months differ in length, so {value!r} must be whole months alone")
    else:
        duration = parse_duration(value)
        if duration.microseconds:
            raise ValueError(f"{value!r} is not a whole number of seconds")
        is_days = not duration.seconds and (not text or re.fullmatch(_IN_DAYS, text))
        length = duration.days if is_days else int(duration.total_seconds())
        unit = "days" if is_days else "seconds"
    if not 0 < length <= _LONGEST[unit]:
        raise ValueError("the interval must be more than zero, and ten years at most")
    return Step(length, unit, _ORIGINS[unit])


def _month_number(day: int) -> int:
    found = date_of(day)
    return found.year * 12 + found.month - 1
