"""Reading a date and time as people type it, and as the pages and commands print it."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduler_core.clock import JUST, MINUTE
from scheduler_core.timing.durations import parse_duration
from scheduler_core.timing.fields import MONTH_NAMES, WEEKDAY_NAMES
from scheduler_core.timing.times_of_day import parse_time_of_day

_SECOND = timedelta(seconds=1)
_NEAR_DAYS = {"YESTERDAY": -1, "TODAY": 0, "TOMORROW": 1}
_DAY = (
    rf"(?P<near>{'|'.join(_NEAR_DAYS)})"
    r"|(?P<numbers>\d{4}[-/]\d\d?[-/]\d\d?)"
    r"|(?:(?P<weekday>[A-Z]{3,9}),? )?(?P<day>\d\d?) (?P<month>(?:"
    rf"{'|'.join(month[:3].upper() for month in MONTH_NAMES)})[A-Z]*)(?: (?P<year>\d{{4}}))?"
)
_ZONE = r"Z|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?|(?<= )[A-Z]{3,5}|UTC|GMT"
_DAY_AND_TIME = rf"(?:(?:{_DAY})(?:T|,? (?:AT )?|$))?(?:(?P<clock>.+?) ?(?P<zone>{_ZONE})?)?"


class Period(NamedTuple):
    """What was typed stands for a whole day, minute or second. Both ends are in UTC."""

    first: datetime
    last: datetime


class _ContradictionError(ValueError):
    """It has the form of a time, and its parts do not agree."""


def parse_instant(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    return parse_period(text, zone, now).first


def parse_coming(text: str, zone: ZoneInfo, now: datetime) -> datetime:
    """The same, but without its day or its year it is the next one, and a duration is from now."""
    with suppress(ValueError, OverflowError):
        return now + parse_duration(text.strip())
    first, last = parse_period(text, zone, now)
    typed = re.fullmatch(_DAY_AND_TIME, " ".join(text.upper().split()))
    if not typed or last >= now or any(typed[n] for n in ("near", "numbers", "year", "weekday")):
        return first
    if typed["month"]:
        return parse_instant(text, zone, first + timedelta(days=365))
    try:
        _clock(typed["clock"], is_dated=False)
    except ValueError:
        return first  # such as "5 min ago"
    # A clock change may move it by an hour or two, or skip it for a day.
    later = (parse_instant(text, zone, first + timedelta(hours=n)) for n in (26, 50))
    return next(each for each in later if each > first)


def parse_period(text: str, zone: ZoneInfo, now: datetime) -> Period:
    """Read ISO 8601, "Yesterday 03:00", "Mon 8 Mar 03:00 CET" or "5 min ago".

    It is in `zone` unless it has an offset. A bare time of day is the latest at or before `now`.
    """
    try:
        first, following = _read(" ".join(text.upper().split()), zone, now)
    except _ContradictionError as error:
        raise ValueError(f"{text!r} is not a date and time: {error}") from None
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text!r} is not a date and time; write it as 2027-03-14T09:30, or as 09:30"
        ) from None
    if not 1970 <= first.year < 9900:
        raise ValueError(f"the year in {text!r} must be from 1970 to 9899")
    first = first.astimezone(UTC)
    if isinstance(following, timedelta):
        return Period(first, first + following - JUST)
    midnight = datetime.combine(following + timedelta(days=1), time(0), zone)
    return Period(first, midnight.astimezone(UTC) - JUST)


def _read(text: str, zone: ZoneInfo, now: datetime) -> tuple[datetime, timedelta | date]:
    """The first instant, and then its length, or the day if it is a whole one."""
    if text in ("NOW", "JUST NOW"):
        return now, JUST
    if relative := re.fullmatch(r"(.+) AGO|IN (.+)", text):
        length = parse_duration((relative[1] or relative[2]).lower())
        return now - length if relative[1] else now + length, JUST
    if re.match(r"\d{8}|\d{4}-?W", text):
        compact = datetime.fromisoformat(text)
        is_day = not re.search("[T ]", text)
        return compact.replace(tzinfo=compact.tzinfo or zone), compact.date() if is_day else _SECOND
    if not (typed := re.fullmatch(_DAY_AND_TIME, text)):
        raise ValueError
    day = _day(typed, now.astimezone(zone).date())
    if day and not typed["clock"]:
        return datetime.combine(day, time(0), zone), day
    clock, length = _clock(typed["clock"] or "", is_dated=day is not None)
    if day:
        return _on(day, clock, zone, typed["zone"])[0], length
    return _latest(clock, zone, typed["zone"], now), length


def _day(typed: re.Match[str], today: date) -> date | None:
    if typed["near"]:
        return today + timedelta(days=_NEAR_DAYS[typed["near"]])
    if typed["numbers"]:
        return date(*map(int, re.split("[-/]", typed["numbers"])))
    if not typed["month"]:
        return None
    month, number = _position(typed["month"], MONTH_NAMES) + 1, int(typed["day"])
    # The pages print the weekday, and leave out the present year. Without both, it is the nearest.
    near = (today.year,) if typed["weekday"] else (today.year - 1, today.year, today.year + 1)
    years = [int(typed["year"])] if typed["year"] else near
    days = [date(year, month, number) for year in years if number <= monthrange(year, month)[1]]
    day = min(days, key=lambda day: abs(day - today))
    weekday = day.isoweekday() % 7
    if typed["weekday"] and _position(typed["weekday"], WEEKDAY_NAMES) != weekday:
        raise _ContradictionError(f"{day} is a {WEEKDAY_NAMES[weekday].title()}; give the year")
    return day


def _position(word: str, names: tuple[str, ...]) -> int:
    return [name.startswith(word.lower()) for name in names].index(True)


def _clock(text: str, *, is_dated: bool) -> tuple[time, timedelta]:
    if re.fullmatch(r"[\d:]+[.,]\d+", text) and is_dated:
        return time.fromisoformat(text), JUST
    is_compact = is_dated and re.fullmatch(r"\d{4,6}", text)
    clock = time.fromisoformat(text) if is_compact else parse_time_of_day(text)
    return clock, _SECOND if text.count(":") == 2 or clock.second else MINUTE


def _on(day: date, clock: time, zone: ZoneInfo, named: str | None) -> list[datetime]:
    """Both passes of an hour that the clock repeats, unless the zone's name says which."""
    passes = [datetime.combine(day, clock.replace(fold=fold), zone) for fold in (0, 1)]
    if not named:
        return passes
    if matching := [each for each in passes if (each.tzname() or "").upper() == named]:
        return matching
    offset = named.removeprefix("UTC").removeprefix("GMT") or "Z"
    if offset.isalpha() and offset != "Z":
        raise _ContradictionError(
            f"{zone.key} is on {passes[0].tzname()} then, not {named}; give an offset, like +01:00"
        )
    return [datetime.fromisoformat(f"{day}T{clock}{offset}")]


def _latest(clock: time, zone: ZoneInfo, named: str | None, now: datetime) -> datetime:
    today = now.astimezone(zone).date()
    # A time with an offset may be a day ahead of the zone.
    for back in (-1, 0, 1, 2):
        try:
            candidates = _on(today - timedelta(days=back), clock, zone, named)
        except _ContradictionError:
            if back < 2:
                continue  # the clock may have changed since
            raise
        in_utc = ((each.astimezone(UTC), each.tzinfo) for each in candidates)
        # A time that the clock skipped does not come back the same.
        if past := [at for at, own in in_utc if at <= now and at.astimezone(own).time() == clock]:
            return max(past)
    raise ValueError
