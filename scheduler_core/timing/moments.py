"""A date, or a date and time, in a definition. It must mean the same in every process."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduler_core.clock import MINUTE
from scheduler_core.timing.instants import parse_period

When = date | datetime | str

# Any will do, as nothing that is read here depends on the present.
_SOME_TIME = datetime(2000, 1, 1, tzinfo=UTC)
_HAS_A_YEAR = r"(?<![\d:+.-])\d{4}(?:[-/]\d|\d{4})|[A-Za-z] \d{4}(?!\d)"
_PLAIN_ISO = re.compile(r"2\d{3}-\d\d-\d\d([T ]\d\d:\d\d(?::\d\d)?)?")
_EXAMPLES = 'write it as "2027-03-14" or "2027-03-14 09:30"'


class Moment(NamedTuple):
    # Seconds since 1970. They differ only for a date alone, which is that whole day.
    first: int
    last: int
    # On the zone's clock, as it was written, even if a clock change skips that time.
    wall: datetime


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


def parse_moment(text: str, zone: ZoneInfo) -> Moment:
    written = _as_written(text)
    if written is None:
        instant = parse_period(text, zone, _SOME_TIME).first
        second = int(instant.timestamp())
        return Moment(second, second, instant.astimezone(zone).replace(tzinfo=None))
    if isinstance(written, datetime):
        return Moment(second := _first_second(written, zone), second, written)
    midnight = datetime.combine(written, time(0))
    following = _first_second(midnight + timedelta(days=1), zone)
    return Moment(_first_second(midnight, zone), following - 1, midnight)


def parse_date(text: str) -> date:
    """A time of day is left out, as a spreadsheet adds one."""
    with suppress(ValueError):
        if re.match(r"[\d-]+(?:$|[T ]\d\d:)", text := text.strip()):
            return datetime.fromisoformat(text).date()
    return parse_moment(as_text(text), ZoneInfo("UTC")).wall.date()


def is_date_alone(text: str) -> bool:
    return type(_as_written(text)) is date


@lru_cache(maxsize=4096)
def _as_written(text: str) -> datetime | date | None:
    """The day, or the time on the wall clock. None if the text names a zone, or is wrong."""
    with suppress(ValueError):
        # Every tick reads these, and data may give thousands.
        if iso := _PLAIN_ISO.fullmatch(text):
            return datetime.fromisoformat(text) if iso[1] else date.fromisoformat(text)
        # Only a text without a zone is another instant in another zone.
        first, last = in_utc = parse_period(text, ZoneInfo("UTC"), _SOME_TIME)
        if in_utc != parse_period(text, ZoneInfo("Asia/Tokyo"), _SOME_TIME):
            return first.date() if last - first > MINUTE else first.replace(tzinfo=None)
    return None


def _first_second(wall: datetime, zone: ZoneInfo) -> int:
    """As for a daily task, a time that the clock skips is the first minute after the jump."""
    second = int(wall.replace(tzinfo=zone).timestamp())
    if datetime.fromtimestamp(second, zone).replace(tzinfo=None) > wall:
        second -= wall.second
        while datetime.fromtimestamp(second - 60, zone).replace(tzinfo=None) > wall:
            second -= 60
    return second
