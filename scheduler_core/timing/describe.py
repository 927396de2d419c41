"""A timetable in plain words."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from weakref import WeakKeyDictionary
from zoneinfo import ZoneInfo

from scheduler_core.timing.durations import format_duration
from scheduler_core.timing.fields import DAY, HOUR, MONTH, WEEKDAY, field_values
from scheduler_core.timing.timetable import Timetable

_LAST_DAYS = {"L": "on the last day of the month", "LW": "on the last weekday of the month"}
_ABBREVIATIONS = (
    (r"^At (\d) minutes? past", r"At 0\1 minutes past"),
    (r"^At (\d\d) minutes past the hour, every (\d+ hours)", r"Every \2 at :\1"),
    (r"^At (\d\d) minutes past the hour", r"Hourly at :\1"),
    (r"^At (\d\d:\d\d(?: and \d\d:\d\d)?)(?=$|, (?:except|from|through|spread) )", r"Daily at \1"),
    (r"^(Once|Every [\d, ]*(?:day|week|month|year)s?), at", r"\1 at"),
    (r"except on ([\d,]+ dates) from [\d-]+ to [\d-]+", r"except on \1"),
    (r"except on ", "except "),
    (r"(, from [\d: -]+), through", r"\1 to"),
    (r"spread over .* \(here (.*) later\)", r"spread +\1"),
    (r"before the last day of the month", "before month end"),
    (r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)\w*day through (\w{3})\w*", r"\1–\2"),
    (r"between (\d\d:\d\d) and ", r"\1–"),
    (r", (?:only )?on (?:the )?", ", "),
    (r"of the month", "of month"),
)
# Weak, as each reading of a `define` function may bring a new calendar of holidays.
_described: WeakKeyDictionary[Timetable, str] = WeakKeyDictionary()


def describe(timetable: Timetable) -> str:
    """For example "Every 5 minutes, Monday through Friday, between 08:00 and 18:00"."""
    if timetable not in _described:
        _described[timetable] = _describe(timetable)
    return _described[timetable]


def _describe(timetable: Timetable) -> str:
    _, starting, ending, excepted, spread, _ = timetable.extras
    zone = timetable.zone
    if timetable.only_slot:
        parts = [f"Once, at {_local(starting or 0, zone)}"]
    else:
        parts = [_describe_pattern(timetable), *map(str, timetable.windows)]
        parts += [str(excepted)] if excepted else []
        parts += [] if starting is None else [f"from {_local(starting, zone, '00:00:00')}"]
        parts += [] if ending is None else [f"through {_local(ending, zone, '23:59:59')}"]
    if spread:
        limit = format_duration(timedelta(seconds=spread))
        parts.append(f"spread over {limit} (here {format_duration(timetable.offset)} later)")
    return ", ".join(parts)


def _describe_pattern(timetable: Timetable) -> str:
    words, step = _describe_expression(timetable.fields), timetable.extras.step
    if step and step.unit == "seconds":
        return str(step).capitalize() + words.removeprefix("Every minute")
    if step:
        return f"{str(step).capitalize()}, {words[0].lower()}{words[1:]}".replace("only on", "on")
    if not (seconds := timetable.every_seconds):
        return words
    frequency = "Every second" if seconds == 1 else f"Every {seconds} seconds"
    if timetable.fields.startswith("* "):
        return frequency + words.removeprefix("Every minute")
    return f"{frequency} for a minute, {words[0].lower()}{words[1:]}"


def _local(second: int, zone: ZoneInfo, implied: str = "") -> str:
    """Without its time of day if that is the `implied` one."""
    local = datetime.fromtimestamp(second, zone)
    clock = f"{local:%H:%M:%S}"
    return f"{local:%Y-%m-%d}" + ("" if clock == implied else f" {clock.removesuffix(':00')}")


@lru_cache(maxsize=16384)
def _describe_expression(expression: str) -> str:
    """Describe it field by field, since old releases of cron-descriptor get the whole wrong."""
    fields = expression.split()
    minute, hour, day, month, weekday = map(_simplify, range(5), fields)
    days, weekdays = _days(day), _weekdays(weekday)
    if days and weekdays:
        # With a star in either field, a day must match both.
        link = "only" if "*" in (fields[DAY][0], fields[WEEKDAY][0]) else "or"
        weekdays = f"{link} on {weekdays.removeprefix('only ').removeprefix('on ')}"
    return ", ".join(filter(None, [_times(minute, hour), days, weekdays, _phrase(MONTH, month)]))


def _simplify(position: int, field: str) -> str:
    """Old releases fail on a step within a list, misword one in weekdays, and repeat themselves."""
    if position == WEEKDAY and "/" not in field:
        field = field.replace("0-7", "0-6")
    items = list(dict.fromkeys(field.split(",")))
    if "/" not in field or (len(items) == 1 and position != WEEKDAY):
        return ",".join(items)
    plain, from_the_end = _split_at_last(items)
    return ",".join([*map(str, field_values(position, plain)), *from_the_end])


def _split_at_last(items: list[str]) -> tuple[str, list[str]]:
    """The field without its items that count from the month's end, and those items."""
    from_the_end = [item for item in items if item.startswith("L")]
    return ",".join(item for item in items if item not in from_the_end), from_the_end


def _times(minute: str, hour: str) -> str:
    # The library loads its translations for each call, and a day has 1,440 of these.
    if minute.isdecimal() and hour.isdecimal():
        return f"At {int(hour):02}:{int(minute):02}"
    # Old releases leave the minute out of this.
    if minute == "0" and "-" in hour and "/" not in hour:
        return f"At 0 minutes past the hour, {_phrase(HOUR, hour)}"
    return _in_words(f"{minute} {hour} * * *").replace("At 1 minutes", "At 1 minute")


def _days(day: str) -> str:
    """No release words every item that starts with L rightly, so those are worded here."""
    plain, from_the_end = _split_at_last(day.split(","))
    counts = [item[2:] for item in from_the_end if item.startswith("L-")]
    before = " and ".join("1 day" if count == "1" else f"{count} days" for count in counts)
    parts = [
        plain and _phrase(DAY, plain),
        before and f"{before} before the last day of the month",
        *(words for item, words in _LAST_DAYS.items() if item in from_the_end),
    ]
    return " and ".join(filter(None, parts))


def _weekdays(weekday: str) -> str:
    """Old releases can word # and L only one at a time, and misspell "fourth"."""
    parts = weekday.split(",") if "#" in weekday or "L" in weekday else [weekday]
    return " and ".join(_phrase(WEEKDAY, part) for part in parts).replace("forth", "fourth")


def _phrase(position: int, field: str) -> str:
    """What one field adds to "Every minute"."""
    fields = ["*"] * 5
    fields[position] = field
    return _in_words(" ".join(fields)).partition(", ")[2]


@lru_cache(maxsize=16384)
def _in_words(expression: str) -> str:
    from cron_descriptor import Options, get_description  # type: ignore[import-untyped]

    # Before version 2, Options takes no arguments.
    options = Options()
    options.use_24hour_time_format = True
    options.locale_code = "en_US"
    return str(get_description(expression, options))


@lru_cache(maxsize=4096)
def briefly(schedule_in_words: str) -> str:
    """What `describe` says, shortened for a narrow column."""
    for pattern, shorter in _ABBREVIATIONS:
        schedule_in_words = re.sub(pattern, shorter, schedule_in_words)
    return schedule_in_words
