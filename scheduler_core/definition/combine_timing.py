"""How the timing methods of a chain combine into one timetable, in any order."""

from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduler_core.timing.expression_advice import time_fields
from scheduler_core.timing.expressions import normalize_expression
from scheduler_core.timing.fields import DAY, FIELDS, HOUR, MINUTE, MONTH, WEEKDAY
from scheduler_core.timing.times_of_day import Window
from scheduler_core.timing.timetable import Timetable

# A sixth position, after those of cron's five fields.
SECOND = 5
# The hour of a task that runs on demand.
NO_HOUR = "none"
# These methods run in the first month of their period. On a last day, they use these months.
_LAST_MONTHS = {"quarterly": "3-12/3", "quarterly_on": "3-12/3", "yearly": "12"}

Values = tuple[tuple[int, str], ...]


class Frequency(NamedTuple):
    """The values that one call, such as `daily_at("3:00")`, gives to cron's fields."""

    method: str
    # Methods with different periods exclude each other; one with none can join any.
    period: str | None = None
    explicit: Values = ()
    defaults: Values = ()
    weekdays: frozenset[int] = frozenset()
    # at() and the weekday methods adjust an outer level's frequency; the rest replace it.
    adjusts: bool = False


class InvalidTerm(NamedTuple):
    """A timing call whose arguments could not be read."""

    problem: str


# A string is the argument of cron(), not yet read.
Term = Frequency | Window | InvalidTerm | str


class _Choice(NamedTuple):
    value: str
    source: Frequency


def resolve(levels: tuple[tuple[Term, ...], ...], zone: ZoneInfo) -> Timetable | None:
    """The timetable, or None for a task on demand. Raises ValueError.

    The levels are the defaults, then each group from the outermost, and last the task itself.
    """
    if len(levels) == 1 and len(levels[0]) == 1 and isinstance(levels[0][0], str):
        # A lone cron() needs no combining, which makes a large schedule much quicker to read.
        try:
            return Timetable.of(levels[0][0], zone)
        except ValueError:
            # The code below raises it again, with more advice.
            pass
    chosen: dict[int, _Choice] = {}
    defaults: dict[int, _Choice] = {}
    for level in levels:
        calls = _frequencies(level)
        own = _combine(calls)
        if not all(call.adjusts for call in calls):
            chosen = {field: kept for field, kept in chosen.items() if kept.source.adjusts}
            defaults = {f: _Choice(value, call) for call in calls for f, value in call.defaults}
        if HOUR in own or SECOND in own:
            chosen = {f: kept for f, kept in chosen.items() if f not in (SECOND, MINUTE, HOUR)}
        chosen |= own
    chosen = defaults | chosen

    if HOUR not in chosen:
        raise ValueError("it has no frequency; add one such as daily() or hourly(), or on_demand()")
    if chosen[HOUR].value == NO_HOUR:
        return None
    if DAY in chosen and MONTH in chosen and chosen[MONTH].source.method in _LAST_MONTHS:
        chosen[MONTH] = _months_for(chosen[DAY].value, chosen[MONTH])
    if DAY in chosen and WEEKDAY in chosen and chosen[DAY].source != chosen[WEEKDAY].source:
        raise ValueError(
            f"{chosen[DAY].source.method}() sets a day of the month and"
            f" {chosen[WEEKDAY].source.method}() a weekday, and cron would run on either;"
            ' keep one and test the other in when(), or use cron(): "0 0 * * 1#1" is a month\'s'
            ' first Monday, "0 0 * * 5L" its last Friday and "0 0 LW * *" its last working day'
        )
    expression = " ".join(chosen[f].value if f in chosen else "*" for f in range(5))
    seconds = int(chosen[SECOND].value) if SECOND in chosen else None
    return Timetable.of(expression, zone, seconds, _windows(levels))


def only_adjusts(levels: tuple[tuple[Term, ...], ...]) -> bool:
    """Whether there is no frequency, but at most a time of day, weekdays and windows."""
    terms = (term for level in levels for term in level)
    return all(isinstance(t, Window) or (isinstance(t, Frequency) and t.adjusts) for t in terms)


def _months_for(days: str, months: _Choice) -> _Choice:
    """The last day of a quarter or a year is in its last month; other days are in its first."""
    method = months.source.method
    from_the_end = [day.startswith("L") for day in days.split(",")]
    if all(from_the_end):
        return _Choice(_LAST_MONTHS[method], months.source)
    if any(from_the_end):
        raise ValueError(
            f"{method}() has days from the start of its period and from the end; use two tasks"
        )
    last = ",".join({"31": "L", "31W": "LW"}.get(day, day) for day in days.split(","))
    if last != days and method != "yearly":
        raise ValueError(
            f"{method}() on the 31st would leave out April; for each quarter's last day use"
            " quarterly().last_day_of_month(), or for its first month's"
            f' cron("0 0 {last} 1-12/3 *")'
        )
    return months


def _frequencies(level: Sequence[Term]) -> list[Frequency]:
    calls = []
    for term in level:
        if isinstance(term, InvalidTerm):
            raise ValueError(term.problem)
        if isinstance(term, str):
            calls.append(_read_cron(term))
        elif isinstance(term, Frequency):
            calls.append(term)
    return calls


def _read_cron(expression: str) -> Frequency:
    try:
        normalized = normalize_expression(expression)
    except ValueError as error:
        # A command that was pasted with the fields may hold a password.
        words = expression.split()
        shown = repr(expression) if time_fields(words) == words else ""
        raise ValueError(f"cron({shown}): {error}") from None
    fields = enumerate(normalized.split())
    return Frequency("cron", normalized, tuple((f, v) for f, v in fields if f <= HOUR or v != "*"))


def _combine(calls: list[Frequency]) -> dict[int, _Choice]:
    """The explicit values of one level."""
    if any(call.method == "cron" for call in calls):
        # An expression has no seconds, so a sub-minute method adds just those.
        calls = [
            Frequency(call.method, None, ((SECOND, seconds),))
            if (seconds := dict(call.explicit).get(SECOND))
            else call
            for call in calls
        ]
    periods = {call.period: call.method for call in calls if call.period}
    if len(periods) > 1:
        first, second, *_ = sorted(periods.values())
        raise ValueError(
            f"{first}() and {second}() are two different frequencies; keep one, or use two tasks"
        )
    choices = [(f, _Choice(value, call)) for call in calls for f, value in call.explicit]
    if named := [call for call in calls if call.weekdays]:
        weekdays = _weekday_field(sorted({day for call in named for day in call.weekdays}))
        choices += [(WEEKDAY, _Choice(weekdays, call)) for call in named]
    chosen: dict[int, _Choice] = {}
    # Where calls agree, the one that adjusts is kept, so that their order does not matter.
    for field, choice in sorted(choices, key=lambda item: not item[1].source.adjusts):
        earlier = chosen.setdefault(field, choice)
        if earlier.value != choice.value:
            raise ValueError(_conflict_message(field, earlier.source, choice.source))
    return chosen


def _conflict_message(field: int, *calls: Frequency) -> str:
    first, second = sorted(calls, key=lambda frequency: frequency.method)
    label = "second" if field == SECOND else FIELDS[field].label
    advice = "keep one, or use two tasks"
    if first.method == "at" and (second.period or "").startswith("hours"):
        # Both at(10) and at("00:10") were meant as ten past.
        time = dict(first.explicit)
        minute = time[HOUR] if time[MINUTE] == "0" else time[MINUTE]
        method = "hourly_at" if second.method == "hourly" else second.method
        advice = f"for minutes past the hour write {method}({minute}) alone"
    return f"{first.method}() and {second.method}() disagree on the {label}; {advice}"


def _weekday_field(days: list[int]) -> str:
    if len(days) > 2 and days[-1] - days[0] == len(days) - 1:
        return f"{days[0]}-{days[-1]}"
    return ",".join(map(str, days))


def _windows(levels: tuple[tuple[Term, ...], ...]) -> tuple[Window, ...]:
    """The innermost between(), and every unless_between()."""
    inside: set[Window] = set()
    outside: set[Window] = set()
    for level in levels:
        windows = {term for term in level if isinstance(term, Window)}
        own = {window for window in windows if window.inside}
        if len(own) > 1:
            raise ValueError(
                "between() is given two different windows; give one that covers both,"
                " and cut the gap out with unless_between()"
            )
        inside = own or inside
        outside |= windows - own
    return tuple(inside | outside)
