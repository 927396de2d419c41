"""A job's time fields as builder calls."""

import re
from typing import Any, NamedTuple

from scheduler_core.timing.expressions import normalize_expression, split_expression
from scheduler_core.timing.fields import FIELDS, WEEKDAY, WEEKDAY_NAMES, field_values


class Call(NamedTuple):
    method: str
    args: tuple[Any, ...] = ()


_BY_MINUTE = {
    "*": "every_minute",
    "*/2": "every_two_minutes",
    "*/3": "every_three_minutes",
    "*/4": "every_four_minutes",
    "*/5": "every_five_minutes",
    "*/10": "every_ten_minutes",
    "*/15": "every_fifteen_minutes",
    "*/30": "every_thirty_minutes",
    "*/60": "hourly",
    "0": "hourly",
}
_REBOOT_NOTE = (
    "it runs with the first tick after a boot, and with a host's very first tick;"
    " if it starts a program that never ends, make that a service instead"
)
_BY_HOUR = {
    "*": "hourly_at",
    "*/2": "every_two_hours",
    "*/3": "every_three_hours",
    "*/4": "every_four_hours",
    "*/6": "every_six_hours",
    "1-23/2": "every_odd_hour",
}


def frequency_calls(expression: str) -> tuple[list[Call], list[str]]:
    """Calls that give the slots that cron gave, and notes on them. Raises ValueError."""
    if expression.lower() == "@reboot":
        return [Call("at_startup")], [_REBOOT_NOTE]
    notes: list[str] = []
    typed = split_expression(expression)
    cron = normalize_expression(" ".join(_cap_steps(*field, notes) for field in enumerate(typed)))
    if re.search(r"(?:[1-6]|[a-z]{3})(?<!sun)-(?:sun|0+\b)", typed[WEEKDAY].lower()):
        notes.append(f"Debian's cron never runs on {typed[WEEKDAY]}; others do, and so does this")
    for low, high in re.findall(r"(\d+)-(\d+)", cron):
        if int(low) > int(high):
            raise ValueError(
                f"the range {low}-{high} runs backwards, which crons read in different ways;"
                " write it as two ranges"
            )
    minute, hour, day, _, weekday = cron.split()
    if minute == "*" and re.fullmatch(r"\*/\d+|\d+", hour):
        notes.append("with * as its minute it runs 60 times in each of its hours; for once, use 0")
    if "*" not in (day[0], weekday[0]):
        notes.append("cron runs it on its days of the month and also on its weekdays, as does this")
    return _builder_calls(*cron.split()) or [Call("cron", (cron,))], notes


def _cap_steps(position: int, text: str, notes: list[str]) -> str:
    """To cron, */90 is minute 0 alone, and so is */60, which the builder takes."""
    field = FIELDS[position]

    def cap(step: re.Match[str]) -> str:
        if int(step[1]) <= field.size:
            return step[0]
        notes.append(f"to cron the {field.label} {text} was its first value alone, as it is here")
        return f"/{field.size}"

    return re.sub(r"/(\d+)", cap, text)


def _builder_calls(minute: str, hour: str, day: str, month: str, weekday: str) -> list[Call] | None:
    time = f"{int(hour):02}:{int(minute):02}" if (minute + hour).isdecimal() else None
    if day != "*" or month != "*":
        date_call = _date_call(day, month, time) if time and weekday == "*" else None
        return [date_call] if date_call else None
    if time and weekday.isdecimal():
        return [Call("weekly_on", (WEEKDAY_NAMES[int(weekday)].title(), time))]
    time_call = _time_call(minute, hour, time)
    if time_call is None or not re.fullmatch(r"\*|[\d,-]+", weekday):
        return None
    return [time_call, *_weekdays(field_values(WEEKDAY, weekday))]


def _date_call(day: str, month: str, time: str) -> Call | None:
    if day == "L" and month == "*":
        return Call("last_day_of_month", (time,))
    if re.fullmatch(r"\d+,\d+", day) and month == "*":
        return Call("twice_monthly", (*map(int, day.split(",")), time))
    if not day.isdecimal():
        return None
    if month == "*":
        return Call("monthly_on", (int(day), time))
    if month in ("*/3", "1-12/3", "1,4,7,10"):
        return Call("quarterly_on", (int(day), time))
    return Call("yearly_on", (int(month), int(day), time)) if month.isdecimal() else None


def _time_call(minute: str, hour: str, time: str | None) -> Call | None:
    if time:
        return Call("daily") if time == "00:00" else Call("daily_at", (time,))
    if hour == "*" and minute in _BY_MINUTE:
        return Call(_BY_MINUTE[minute])
    if not minute.isdecimal():
        return None
    past = (int(minute),) if minute != "0" else ()
    if hour in _BY_HOUR:
        return Call(_BY_HOUR[hour], past)
    if re.fullmatch(r"\d+,\d+", hour):
        return Call(
            "twice_daily_at" if past else "twice_daily", (*map(int, hour.split(",")), *past)
        )
    return None


def _weekdays(days: tuple[int, ...]) -> list[Call]:
    if len(days) == 7:
        return []
    if days == (1, 2, 3, 4, 5):
        return [Call("weekdays")]
    if days == (0, 6):
        return [Call("weekends")]
    if len(days) == 1:
        return [Call(f"{WEEKDAY_NAMES[days[0]]}s")]
    return [Call("days", tuple(WEEKDAY_NAMES[day][:3].title() for day in days))]
