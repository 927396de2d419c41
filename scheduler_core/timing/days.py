"""The days that the three date fields of an expression match.

croniter is not asked for them: its releases differ on W, on `*/2` beside the other day field and
on the days after a short month, and every server must find the same slots.
"""

from datetime import date
from functools import lru_cache

from scheduler_core.timing.fields import DAY, MONTH, WEEKDAY, field_values

# Days are numbered from the epoch.
_EPOCH = date(1970, 1, 1).toordinal()
NEVER = date.max.toordinal() - _EPOCH
# The rarest date, a 29 February on a given weekday, can take 40 years to come round.
HORIZON_YEARS = 41
_SUNDAY, _SATURDAY = 0, 6


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH


def date_of(day: int) -> date:
    return date.fromordinal(_EPOCH + min(day, NEVER))


@lru_cache(maxsize=32768)
def first_day_from(days: str, day: int) -> int:
    """The first day from this one on that the normalized date fields match, or else NEVER."""
    if days == "* * *":
        return day
    dates, months, weekdays = days.split()
    start = date_of(day)
    for year in range(start.year, min(start.year + HORIZON_YEARS, date.max.year)):
        for month in field_values(MONTH, months):
            if (year, month) < (start.year, start.month):
                continue
            first = date(year, month, 1)
            length = (date(year + month // 12, month % 12 + 1, 1) - first).days
            day_zero = day_number(first) - 1
            for number in _days_of_month(dates, weekdays, length, first.isoweekday()):
                if day_zero + number >= day:
                    return day_zero + number
    return NEVER


@lru_cache(maxsize=8192)
def _days_of_month(dates: str, weekdays: str, length: int, first_weekday: int) -> tuple[int, ...]:
    """The matching days, in order, of a month of this length that starts on this weekday."""
    month = {day: (first_weekday + day - 1) % 7 for day in range(1, length + 1)}
    by_date = {day for item in dates.split(",") for day in _by_date(item, month) if day in month}
    by_weekday = {day for item in weekdays.split(",") for day in _by_weekday(item, month)}
    # Debian's rule: either field is enough, unless one of them starts with a star.
    both = "*" in (dates[0], weekdays[0])
    return tuple(sorted(by_date & by_weekday if both else by_date | by_weekday))


def _by_date(item: str, month: dict[int, int]) -> tuple[int, ...]:
    if item[-1] == "W":
        [day] = _by_date(item[:-1], month)
        working = (other for other in month if month[other] not in (_SATURDAY, _SUNDAY))
        return (min(working, key=lambda other: abs(other - day)),) if day in month else ()
    if item[0] == "L":
        return (len(month) + int(item[1:] or 0),)
    return field_values(DAY, item)


def _by_weekday(item: str, month: dict[int, int]) -> list[int]:
    weekdays, _, nth = item.removesuffix("L").partition("#")
    wanted = field_values(WEEKDAY, weekdays)
    days = [day for day, weekday in month.items() if weekday in wanted]
    if nth:
        return days[int(nth) - 1 : int(nth)]
    return days[-1:] if item[-1] == "L" else days
