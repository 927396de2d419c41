"""How the timing methods of a chain combine into one timetable, in any order."""

from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduler_core.definition.combine_extras import with_extras
from scheduler_core.definition.timing_terms import (
    ELAPSED,
    NO_HOUR,
    ONCE,
    SECOND,
    STARTUP_HOUR,
    Bound,
    Choice,
    Frequency,
    InvalidTerm,
    Levels,
    Spread,
    Term,
)
from scheduler_core.timing.excepted_days import ExceptedDays
from scheduler_core.timing.expression_advice import time_fields
from scheduler_core.timing.expressions import normalize_expression
from scheduler_core.timing.fields import DAY, FIELDS, HOUR, MINUTE, MONTH, WEEKDAY
from scheduler_core.timing.times_of_day import Window
from scheduler_core.timing.timetable import Timetable

# These methods run in the first month of their period. On a last day, they use these months.
_LAST_MONTHS = {"quarterly": "3-12/3", "quarterly_on": "3-12/3", "yearly": "12"}
_TIME_OF_DAY = (SECOND, MINUTE, HOUR, ELAPSED)


class Timing(NamedTuple):
    # None for a task that runs on demand or at startup.
    timetable: Timetable | None = None
    # For a task that runs at startup: the minutes in which it may.
    startup: Timetable | None = None


def resolve(levels: Levels, zone: ZoneInfo) -> Timing:
    """Raises ValueError."""
    if len(levels) == 1 and len(levels[0]) == 1 and isinstance(levels[0][0], str):
        # A lone cron() needs no combining, which makes a large schedule much quicker to read.
        try:
            return Timing(Timetable.of(levels[0][0], zone))
        except ValueError:
            # The code below raises it again, with more advice.
            pass
    chosen = _choose(levels)
    hour = chosen[HOUR]
    if hour.value in (NO_HOUR, STARTUP_HOUR):
        _refuse_useless_terms(levels[-1], hour.source.method)
    if hour.value == NO_HOUR:
        return Timing()
    fields, extras = with_extras(chosen, levels, zone)
    if hour.value == STARTUP_HOUR:
        fields, extras = fields | {HOUR: "*"}, extras._replace(spread=0)
    expression = " ".join(fields.get(position, "*") for position in range(5))
    seconds = int(fields[SECOND]) if SECOND in fields else None
    timetable = Timetable.of(expression, zone, seconds, _windows(levels), extras)
    if (extras.step or extras.ending is not None) and not timetable.has_slots:
        raise ValueError(f"{_limiting_methods(chosen, levels)} leave it no slot; change one")
    return Timing(startup=timetable) if hour.value == STARTUP_HOUR else Timing(timetable)


def _choose(levels: Levels) -> dict[int, Choice]:
    """By position, the value that the innermost level gives."""
    chosen: dict[int, Choice] = {}
    defaults: dict[int, Choice] = {}
    for level in levels:
        calls = _frequencies(level)
        own = _combine(calls)
        if not all(call.adjusts for call in calls):
            chosen = {field: kept for field, kept in chosen.items() if kept.source.adjusts}
            defaults = {f: Choice(value, call) for call in calls for f, value in call.defaults}
        if HOUR in own or SECOND in own:
            chosen = {f: kept for f, kept in chosen.items() if f not in _TIME_OF_DAY}
        chosen |= own
    chosen = defaults | chosen

    if HOUR not in chosen:
        raise ValueError("it has no frequency; add one such as daily() or hourly(), or on_demand()")
    if chosen[HOUR].value == NO_HOUR:
        return chosen
    if DAY in chosen and MONTH in chosen and chosen[MONTH].source.method in _LAST_MONTHS:
        chosen[MONTH] = _months_for(chosen[DAY].value, chosen[MONTH])
    if DAY in chosen and WEEKDAY in chosen and chosen[DAY].source != chosen[WEEKDAY].source:
        raise ValueError(
            f"{chosen[DAY].source.method}() sets a day of the month and"
            f" {chosen[WEEKDAY].source.method}() a weekday, and cron would run on either;"
            ' keep one and test the other in when(), or use cron(): "0 0 * * 1#1" is a month\'s'
            ' first Monday, "0 0 * * 5L" its last Friday and "0 0 LW * *" its last working day'
        )
    return chosen


def _method_of(term: Term) -> str | None:
    """For the terms that are no frequency."""
    if isinstance(term, Window):
        return "between" if term.inside else "unless_between"
    if isinstance(term, Bound):
        return term.method
    return {Spread: "spread", ExceptedDays: "except_dates"}.get(type(term))


def _refuse_useless_terms(own: Sequence[Term], frequency: str) -> None:
    """Those of a group are for its other tasks."""
    useless = (Spread, Bound, ExceptedDays) if frequency == "on_demand" else (Spread,)
    for term in own:
        if isinstance(term, useless) and term != Spread(0):
            raise ValueError(
                f"{frequency}() has no times for {_method_of(term)}() to act on; drop one of them"
            )


def _limiting_methods(chosen: dict[int, Choice], levels: Levels) -> str:
    terms = (term for level in levels for term in level if not isinstance(term, Spread))
    methods = [*(choice.source.method for choice in chosen.values()), *map(_method_of, terms)]
    *first, last = (f"{method}()" for method in sorted(set(filter(None, methods))))
    return f"{', '.join(first)} and {last}"


def only_adjusts(levels: Levels) -> bool:
    """Whether there is no frequency, but at most a time of day, and limits on the slots."""
    terms = (term for level in levels for term in level)
    return all(_method_of(t) or (isinstance(t, Frequency) and t.adjusts) for t in terms)


def _months_for(days: str, months: Choice) -> Choice:
    """The last day of a quarter or a year is in its last month; other days are in its first."""
    method = months.source.method
    from_the_end = [day.startswith("L") for day in days.split(",")]
    if all(from_the_end):
        return Choice(_LAST_MONTHS[method], months.source)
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


def _combine(calls: list[Frequency]) -> dict[int, Choice]:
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
        if first == second == "every":
            raise ValueError("every() is given two different values; keep one")
        raise ValueError(
            f"{first}() and {second}() are two different frequencies; keep one, or use two tasks"
        )
    choices = [(f, Choice(value, call)) for call in calls for f, value in call.explicit]
    if named := [call for call in calls if call.weekdays]:
        weekdays = _weekday_field(sorted({day for call in named for day in call.weekdays}))
        choices += [(WEEKDAY, Choice(weekdays, call)) for call in named]
    chosen: dict[int, Choice] = {}
    # Where calls agree, the one that adjusts is kept, so that their order does not matter.
    for field, choice in sorted(choices, key=lambda item: not item[1].source.adjusts):
        earlier = chosen.setdefault(field, choice)
        if earlier.value != choice.value:
            raise ValueError(_conflict_message(field, earlier.source, choice.source))
    return chosen


def _conflict_message(field: int, *calls: Frequency) -> str:
    first, second = sorted(calls, key=lambda frequency: frequency.method)
    if field == ONCE:
        return "once_at() is given two different values; keep one, or use two tasks"
    label = "second" if field == SECOND else FIELDS[field].label
    advice = "keep one, or use two tasks"
    if any(ELAPSED in dict(call.explicit) for call in calls):
        advice = "give the first time to starting(), or count in days, which keep a time of day"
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


def _windows(levels: Levels) -> tuple[Window, ...]:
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
