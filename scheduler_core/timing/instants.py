"""Reading a date and time as people type it."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from scheduler_core.timing.times_of_day import parse_time_of_day

_DATE_AND_TIME = (
    r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:(?:T|,?\s+)(.+?)\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
)


def parse_instant(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    """Read ISO 8601, in `zone` unless it has an offset, and give it in UTC.

    A bare time of day is the latest one at or before `now`.
    """
    try:
        instant = _read(" ".join(text.upper().split()), zone, now)
    except ValueError:
        raise ValueError(
            f"{text!r} is not a date and time; write it as 2027-03-14T09:30, or as 09:30"
        ) from None
    if not 1970 <= instant.year < 9900:
        raise ValueError(f"the year in {text!r} must be from 1970 to 9899")
    return (instant if instant.tzinfo else instant.replace(tzinfo=zone)).astimezone(UTC)


def _read(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    if not re.match(r"\d{4}", text):
        return _latest(text, zone, now)
    if typed := re.fullmatch(_DATE_AND_TIME, text):
        year, month, day, clock, offset = typed.groups("")
        if not re.fullmatch(r"[\d:]+[.,]\d+|\d{4,6}", clock):
            clock = parse_time_of_day(clock or 0).isoformat()
        text = f"{year}-{int(month):02}-{int(day):02}T{clock}{'Z' if offset.isalpha() else offset}"
    return datetime.fromisoformat(text)


def _latest(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    clock, today = parse_time_of_day(text), now.astimezone(zone).date()
    candidates = (
        datetime.combine(today - timedelta(days=back), clock.replace(fold=fold), zone)
        for back in (0, 1, 2)
        for fold in (0, 1)
    )
    in_utc = (candidate.astimezone(UTC) for candidate in candidates)
    # A time that the clock skipped does not come back the same.
    return max(at for at in in_utc if at <= now and at.astimezone(zone).time() == clock)
