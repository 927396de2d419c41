"""One field of a cron expression: its normalized spelling and the values that it stands for."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

MINUTE, HOUR, DAY, MONTH, WEEKDAY = range(5)

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
WEEKDAY_NAMES = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")


class Field(NamedTuple):
    label: str
    low: int
    high: int
    size: int
    names: tuple[str, ...] = ()


FIELDS = (
    Field("minute", 0, 59, 60),
    Field("hour", 0, 23, 24),
    Field("day of the month", 1, 31, 31),
    Field("month", 1, 12, 12, MONTH_NAMES),
    Field("weekday", 0, 7, 7, WEEKDAY_NAMES),
)
# For a wrong value that is a common mistake: the field, the value's pattern, and the advice.
_HINTS = (
    (MINUTE, r"\d+:[\d:]+", "for minutes past each hour give one number, for a time daily_at()"),
    (DAY, r"-1|0|last.*|end", "for a month's last day use last_day_of_month(), or L in a list"),
    (DAY, r"-(?!1$)\d+", 'to count back from last_day_of_month(), "L-1" is the day before it'),
    (DAY, r"(?:sun|mon|tue|wed|thu|fri|sat).*", 'a first Monday is cron("0 0 * * mon#1")'),
    (WEEKDAY, r"[89]|[12]\d|3[01]", "for a day of the month use days_of_month()"),
    (WEEKDAY, r"week(?:day|end)s?", 'or use weekdays() or weekends(), or a range: "mon-fri"'),
    (WEEKDAY, r"\w+(?: +\w+)+", "put commas between several"),
)


@lru_cache(maxsize=4096)
def normalize_field(position: int, text: str) -> str:
    """Spell a field with plain numbers, or raise ValueError with what is wrong in it."""
    if text == "?" and position in (DAY, WEEKDAY):
        return "*"
    items = [
        _normalize_item(position, item.strip())
        for item in text.lower().replace("–", "-").split(",")
    ]
    if items[0] == "*":
        return "*"
    if all(item.isdecimal() for item in items):
        return ",".join(sorted(set(items), key=int))
    # Only a leading star is special to cron.
    field = FIELDS[position]
    whole = f"{field.low}-{field.low + field.size - 1}"
    return ",".join(whole if item == "*" else item for item in items)


@lru_cache(maxsize=4096)
def field_values(position: int, text: str) -> tuple[int, ...]:
    """The numbers that a normalized field without L, W or # matches, in order."""
    return tuple(sorted({value for item in text.split(",") for value in _expand(position, item)}))


def _expand(position: int, item: str) -> Sequence[int]:
    field = FIELDS[position]
    every = range(field.low, field.low + field.size)
    if item == "*":
        return every
    if item.isdecimal():
        return [int(item)]
    ends, _, step = item.partition("/")
    low, dash, high = ends.partition("-")
    if dash and int(low) > int(high):
        # Some releases of croniter refuse 22-2, and the others count its steps in different ways.
        return [*range(int(low), every.stop), *range(field.low, int(high) + 1)][:: int(step or 1)]
    # Many apps never need croniter, and importing it would slow their start.
    from croniter import croniter

    fields = ["*"] * 5
    fields[position] = item
    values = croniter.expand(" ".join(fields))[0][position]
    return every if "*" in values else [int(value) for value in values]


def _normalize_item(position: int, item: str) -> str:
    field = FIELDS[position]
    if item.isdecimal():
        return _single(position, item)
    if re.fullmatch(r"[hr](\(.*\))?(/.*)?|\d*~\d*", item):
        raise ValueError(
            f"the {field.label} {item.upper()!r} is picked by chance, so servers would disagree;"
            " write a number"
        )
    if position == DAY:
        if item in ("l", "lw"):
            return item.upper()
        if before_last := re.fullmatch(r"l-([12]?\d|30)", item):
            return f"L-{int(before_last[1])}".removesuffix("-0")
        if re.fullmatch(r"l-\d+", item):
            raise ValueError(
                f"{item.upper()!r} is before the first of every month; use L-1 to L-30"
            )
        if ordinal := re.fullmatch(r"(\d+)(?:st|nd|rd|th)", item):
            return _single(position, ordinal[1])
        if nearest := re.fullmatch(r"(\d+)w|w(\d+)", item):
            return f"{_single(position, nearest[1] or nearest[2])}W"
    if position == WEEKDAY:
        if last := re.fullmatch(r"(\d|[a-z]{3})l|l(\d)", item):
            return f"{_single(position, last[1] or last[2])}L"
        if nth := re.fullmatch(r"(\w+)#([1-5])", item):
            return f"{_single(position, nth[1])}#{nth[2]}"
    if position == MINUTE and re.fullmatch(r":\d\d", item):
        return _single(position, item[1:])
    if not re.fullmatch(r"(?:\*|\w+(?:\s*-\s*\w+)?)(?:/\w*)?", item):
        raise _value_error(position, item)
    return _normalize_range(position, item)


def _normalize_range(position: int, item: str) -> str:
    field = FIELDS[position]
    values, slash, step_text = item.partition("/")
    step = _step(field, item, step_text) if slash else 1
    suffix = f"/{step}" if step > 1 else ""
    if values == "*":
        if position == DAY and 15 < step < 31:
            raise _day_step_error(item, 1, step)
        return f"*{suffix}"
    first, dash, last = values.partition("-")
    if not dash and not slash:
        return _single(position, first)
    low = _number(position, first)
    if not dash:
        high = max(low, field.low + field.size - 1)
    elif position == DAY and last == "l":
        high = field.high
    else:
        high = _number(position, last)
    if position == WEEKDAY and step > 1 and (not dash or low == high):
        raise _weekday_step_error(item, range(low, high + 1, step))
    count = (high - low) % field.size + 1 if low > high else high - low + 1
    if count <= step < field.size and step > 1:
        raise ValueError(
            f"the step in the {field.label} {item!r} never leads to a second value, as cron does"
            f" not count past {high}; write {first} alone, or list the values"
        )
    if position == DAY and 15 < step < 31 and high == field.high:
        raise _day_step_error(item, low, step)
    if low == high:
        # croniter would read 5-5 as every value.
        return _single(position, first)
    if position == WEEKDAY:
        low, high = low % 7, high or 7
    return f"{low}-{high}{suffix}"


def _step(field: Field, item: str, text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ValueError(f"the step in the {field.label} {item!r} must be a number from 1 up")
    if int(text) > field.size and field is FIELDS[WEEKDAY]:
        first = re.split("[-/]", item)[0]
        raise _weekday_step_error(item, [0 if first == "*" else _number(WEEKDAY, first)])
    if int(text) > field.size:
        raise ValueError(
            f"the step in the {field.label} {item!r} is over {field.size}, and cron starts"
            ' counting again each time round; for a true interval use every(), as in every("90m")'
        )
    return int(text)


def _single(position: int, word: str) -> str:
    number = _number(position, word)
    return str(number % 7 if position == WEEKDAY else number)


def _number(position: int, word: str) -> int:
    field = FIELDS[position]
    word = word.strip()
    if word.isdecimal() and field.low <= int(word) <= field.high:
        return int(word)
    if len(word) >= 3:
        for number, name in enumerate(field.names, field.low):
            if f"{name}s".startswith(word):
                return number
    raise _value_error(position, word)


def _value_error(position: int, word: str) -> ValueError:
    field = FIELDS[position]
    advice = f"use {field.low} to {field.high}"
    if field.names:
        advice += f" or a name such as {field.names[1][:3].title()!r}"
    for place, pattern, hint in _HINTS:
        if place == position and re.fullmatch(pattern, word):
            advice += f"; {hint}"
    article = "an" if position == HOUR else "a"
    return ValueError(f"{word!r} is not {article} {field.label}; {advice}")


def _day_step_error(item: str, first: int, step: int) -> ValueError:
    return ValueError(
        f"{item!r} is not every {step} days, as cron starts counting again each month;"
        f' use every("{step} days"), or for once a month write one day, or for both of its days'
        f" {first},{first + step}"
    )


def _weekday_step_error(item: str, weekdays: Sequence[int]) -> ValueError:
    names = [WEEKDAY_NAMES[weekday % 7][:3] for weekday in weekdays]
    return ValueError(
        f"the step in the weekday {item!r} counts days within one week, and cron cannot skip"
        f" weeks; write {','.join(names)} for the days that it stands for, or"
        f" {names[0]}#1,{names[0]}#3 for the first and third of a month,"
        ' or count the weeks: every("2 weeks")'
    )
