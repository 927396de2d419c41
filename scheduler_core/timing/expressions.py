"""Cron expressions on the wall clock: the minutes of the day, and the days, that one matches."""

import re
from functools import lru_cache

from scheduler_core.timing.days import NEVER, first_day_from
from scheduler_core.timing.expression_advice import explain
from scheduler_core.timing.fields import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    WEEKDAY,
    WEEKDAY_NAMES,
    field_values,
    normalize_field,
)

MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
# A weekday's number, and not a step or the count after #.
_WEEKDAY_NUMBER = r"(?<![#/\d])0?[0-7](?!\d)"


def split_expression(expression: str) -> list[str]:
    """The five fields of an expression or macro, as they were typed."""
    fields = expression.split()
    if len(fields) == 1 and fields[0].startswith("@"):
        if macro := MACROS.get(fields[0].lower()):
            return macro.split()
        if fields[0].lower() == "@reboot":
            raise ValueError("@reboot is not a time on the clock; use at_startup()")
        raise ValueError(f"{fields[0]} is not a time on the clock; use one of {', '.join(MACROS)}")
    if len(fields) == 5 and "=" not in expression and fields[0][0] not in "@'\"":
        return fields
    raise ValueError(explain(fields))


def normalize_expression(expression: str) -> str:
    """Spell an expression with plain numbers, or raise ValueError with what is wrong in it."""
    minute, hour, day, month, weekday = split_expression(expression)
    return f"{read_times(minute, hour)[0]} {read_days(day, month, weekday)}"


@lru_cache(maxsize=8192)
def read_times(minute: str, hour: str) -> tuple[str, tuple[int, ...], bool]:
    """The two fields normalized, their minutes of the day, and whether they are fixed times."""
    minute, hour = normalize_field(MINUTE, minute), normalize_field(HOUR, hour)
    minutes = field_values(MINUTE, minute)
    times = tuple(h * 60 + m for h in field_values(HOUR, hour) for m in minutes)
    return f"{minute} {hour}", times, minute[0] != "*" and hour[0] != "*"


@lru_cache(maxsize=4096)
def read_days(day: str, month: str, weekday: str) -> str:
    """The three date fields, normalized and known to match some day."""
    if day == "?":
        _refuse_quartz_numbers(weekday)
    day = normalize_field(DAY, day)
    month = normalize_field(MONTH, month)
    weekday = normalize_field(WEEKDAY, weekday)
    counted = ["#" in item or "L" in item for item in weekday.split(",")]
    if (any(counted) and day != "*") or ("W" in day and weekday != "*"):
        raise ValueError(
            "crons disagree on #, W or a last weekday beside the other day field; make that one *"
        )
    if (any(counted) and not all(counted)) or ("W" in day and "," in day):
        raise ValueError("#, W or a last weekday cannot be listed with plain days; use two tasks")
    days = f"{day} {month} {weekday}"
    if day != "*" and month != "*" and first_day_from(days, 0) == NEVER:
        raise ValueError(
            f"day {day} never comes in month {month}; for a month's last day use L"
            " or last_day_of_month()"
        )
    return days


def _refuse_quartz_numbers(weekday: str) -> None:
    numbers = [int(number) for number in re.findall(_WEEKDAY_NUMBER, weekday)]
    # Quartz has no weekday 0.
    if not numbers or 0 in numbers:
        return
    field = re.sub(r"L(\d+)", r"\1L", weekday.upper())

    def by_name(sunday: int) -> str:
        named = re.sub(
            _WEEKDAY_NUMBER, lambda n: WEEKDAY_NAMES[(int(n[0]) - sunday) % 7][:3], field
        )
        return named.upper()

    quartz, cron = WEEKDAY_NAMES[numbers[0] - 1].title(), WEEKDAY_NAMES[numbers[0] % 7].title()
    raise ValueError(
        f"? comes from Quartz, where weekday {numbers[0]} is {quartz}, but to cron it is {cron};"
        f" write {by_name(sunday=1)} or {by_name(sunday=0)}"
    )
