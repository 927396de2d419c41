"""A date, or a date and time, in a definition. It must mean the same in every process."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduler_core.clock import MINUTE
from scheduler_core.timing.instants import parse_period

When = date | datetime | str

# Any will do, as nothing that is read here depends on the present.
_SOME_TIME = datetime(2000, 1, 1, tzinfo=UTC)
_HAS_A_YEAR = r"(?<![\d:+.-])\d{4}(?:[-/]\d|\d{4})|[A-Za-z] \d{4}(?!\d)"
_EXAMPLES = 'write it as "2027-03-14" or "2027-03-14 09:30"'


class Moment(NamedTuple):
    # Seconds since 1970. They differ only for a date alone, which is that whole day.
    first: int
    last: int
    # On the zone's clock, as it was written, even if a clock change skips that time.
    wall: datetime

    @property
    def is_day(self) -> bool:
        return self.first != self.last


def as_text(when: When) -> str:
    """To be read by `parse_moment`, once the task's zone is known."""
    if isinstance(when, datetime):
        # The end of a day, as `time.max` gives it.
        if when.microsecond not in (0, 999_999):
            raise ValueError(
                f"{when} has microseconds, as datetime.now() does, which is another time in each"
                " process; give a fixed time, or .replace(microsecond=0) for a stored one"
            )
        return when.replace(microsecond=0).isoformat()
    if isinstance(when, date):
        return when.isoformat()
    if not isinstance(when, str):
        raise ValueError(f"it takes a date, a datetime or text, not {type(when).__name__}")
    if not re.search(_HAS_A_YEAR, when):
        raise ValueError(f"{when!r} is not a full date with its year first; {_EXAMPLES}")
    return when.strip()


@lru_cache(maxsize=4096)
def parse_moment(text: str, zone: ZoneInfo) -> Moment:
    first, last = parse_period(text, zone, _SOME_TIME)
    if last - first > MINUTE:
        midnight = datetime.combine(last.astimezone(zone).date(), time(0))
        return Moment(int(first.timestamp()), int(last.timestamp()), midnight)
    wall = first.astimezone(zone).replace(tzinfo=None)
    written = _as_written(text)
    # As for a daily task, a time that the clock skips is the first minute after the jump.
    if written and written < wall:
        wall, first = written, first.replace(second=0)
        while (first - MINUTE).astimezone(zone).replace(tzinfo=None) > written:
            first -= MINUTE
    return Moment(int(first.timestamp()), int(first.timestamp()), wall)


def parse_date(text: str) -> date:
    """A time of day is left out, as a spreadsheet adds one."""
    with suppress(ValueError):
        return datetime.fromisoformat(text.strip()).date()
    return parse_moment(as_text(text), ZoneInfo("UTC")).wall.date()


def _as_written(text: str) -> datetime | None:
    """The time on the wall clock, unless the text names a zone."""
    with suppress(ValueError):
        # Only such a text is another instant in another zone.
        in_utc = parse_period(text, ZoneInfo("UTC"), _SOME_TIME)
        if in_utc != parse_period(text, ZoneInfo("Asia/Tokyo"), _SOME_TIME):
            return in_utc.first.replace(tzinfo=None)
    return None
