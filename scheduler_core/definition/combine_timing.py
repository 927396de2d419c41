"""The timing words of a chain, and how they combine whatever their order."""

from collections.abc import Sequence
from typing import NamedTuple
from zoneinfo import ZoneInfo

from scheduler_core.timing.expressions import tidy_expression
from scheduler_core.timing.fields import DAY, FIELDS, HOUR, MINUTE, MONTH, WEEKDAY
from scheduler_core.timing.times_of_day import Window
from scheduler_core.timing.timetable import Timetable

# Beside the positions of cron's five fields.
SECOND = 5
# The hour of a task that runs on demand.
NO_HOUR = "none"
# The months that end the periods of the words that otherwise run in their first months.
_LAST_MONTHS = {"quarterly": "3-12/3", "quarterly_on": "3-12/3", "yearly": "12"}

Values = tuple[tuple[int, str], ...]


class Frequency(NamedTuple):
    """What one word says about cron's fields."""

    word: str
    # Words with different periods exclude each other; one with none can join any.
    period: str | None = None
    explicit: Values = ()
    defaults: Values = ()
    weekdays: frozenset[int] = frozenset()
    # at() and the weekday words adjust an outer level's frequency; the rest replace it.
    adjusts: bool = False


class Fault(NamedTuple):
    """A timing word whose arguments could not be read."""

    problem: str


# A string is the argument of cron(), not yet read.
Term = Frequency | Window | Fault | str


class _Choice(NamedTuple):
    value: str
    source: Frequency


def resolve(levels: tuple[tuple[Term, ...], ...], zone: ZoneInfo) -> Timetable | None:
    """The timetable for levels of terms, outermost first; None on demand. Raises ValueError."""
    if len(levels) == 1 and len(levels[0]) == 1 and isinstance(levels[0][0], str):
        # An expression alone has nothing to combine with. A bad one is explained below.
        try:
            return Timetable.of(levels[0][0], zone)
        except ValueError:
            pass
    chosen: dict[int, _Choice] = {}
    defaults: dict[int, _Choice] = {}
    for level in levels:
        words = _frequencies(level)
        own = _combine(words)
        if not all(word.adjusts for word in words):
            chosen = {field: kept for field, kept in chosen.items() if kept.source.adjusts}
            defaults = {f: _Choice(value, word) for word in words for f, value in word.defaults}
        if HOUR in own or SECOND in own:
            chosen = {f: kept for f, kept in chosen.items() if f not in (SECOND, MINUTE, HOUR)}
        chosen |= own
    chosen = defaults | chosen

    if HOUR not in chosen:
        raise ValueError("it has no frequency; add one such as daily() or hourly(), or on_demand()")
    if chosen[HOUR].value == NO_HOUR:
        return None
    if DAY in chosen and MONTH in chosen and chosen[MONTH].source.word in _LAST_MONTHS:
        chosen[MONTH] = _months_for(chosen[DAY].value, chosen[MONTH])
    if DAY in chosen and WEEKDAY in chosen and chosen[DAY].source != chosen[WEEKDAY].source:
        raise ValueError(
            f"{chosen[DAY].source.word}() sets a day of the month and"
            f" {chosen[WEEKDAY].source.word}() a weekday, and cron would run on either;"
            ' keep one and test the other in when(), or use cron(): "0 0 * * 1#1" is a month\'s'
            ' first Monday, "0 0 * * 5L" its last Friday and "0 0 LW * *" its last working day'
        )
    expression = " ".join(chosen[f].value if f in chosen else "*" for f in range(5))
    seconds = int(chosen[SECOND].value) if SECOND in chosen else None
    return Timetable.of(expression, zone, seconds, _windows(levels))


def _months_for(days: str, months: _Choice) -> _Choice:
    """The last day of a quarter or a year is in its last month; other days are in its first."""
    word = months.source.word
    from_the_end = [day.startswith("L") for day in days.split(",")]
    if all(from_the_end):
        return _Choice(_LAST_MONTHS[word], months.source)
    if any(from_the_end):
        raise ValueError(
            f"{word}() has days from the start of its period and from the end; use two tasks"
        )
    last = ",".join({"31": "L", "31W": "LW"}.get(day, day) for day in days.split(","))
    if last != days and word != "yearly":
        raise ValueError(
            f"{word}() on the 31st would leave out April; for each quarter's last day use"
            " quarterly().last_day_of_month(), or for its first month's"
            f' cron("0 0 {last} 1-12/3 *")'
        )
    return months


def _frequencies(level: Sequence[Term]) -> list[Frequency]:
    words = []
    for term in level:
        if isinstance(term, Fault):
            raise ValueError(term.problem)
        if isinstance(term, str):
            words.append(_read_cron(term))
        elif isinstance(term, Frequency):
            words.append(term)
    return words


def _read_cron(expression: str) -> Frequency:
    try:
        tidy = tidy_expression(expression)
    except ValueError as error:
        from scheduler_core.timing.other_forms import time_fields

        # A command that was pasted with the fields may hold a password.
        words = expression.split()
        shown = repr(expression) if time_fields(words) == words else ""
        raise ValueError(f"cron({shown}): {error}") from None
    fields = enumerate(tidy.split())
    return Frequency("cron", tidy, tuple((f, v) for f, v in fields if f <= HOUR or v != "*"))


def _combine(words: list[Frequency]) -> dict[int, _Choice]:
    """The explicit values of one level."""
    if any(word.word == "cron" for word in words):
        # An expression has no seconds, so a sub-minute word adds just those.
        words = [
            Frequency(word.word, None, ((SECOND, seconds),))
            if (seconds := dict(word.explicit).get(SECOND))
            else word
            for word in words
        ]
    periods = {word.period: word.word for word in words if word.period}
    if len(periods) > 1:
        first, second, *_ = sorted(periods.values())
        raise ValueError(
            f"{first}() and {second}() are two different frequencies; keep one, or use two tasks"
        )
    said = [(f, _Choice(value, word)) for word in words for f, value in word.explicit]
    if named := [word for word in words if word.weekdays]:
        weekdays = _spell_weekdays(sorted({day for word in named for day in word.weekdays}))
        said += [(WEEKDAY, _Choice(weekdays, word)) for word in named]
    chosen: dict[int, _Choice] = {}
    # Where words agree, the one that adjusts is kept, so that the order of a chain is no matter.
    for field, choice in sorted(said, key=lambda item: not item[1].source.adjusts):
        earlier = chosen.setdefault(field, choice)
        if earlier.value != choice.value:
            raise ValueError(_disagreement(field, earlier.source, choice.source))
    return chosen


def _disagreement(field: int, *words: Frequency) -> str:
    first, second = sorted(words, key=lambda frequency: frequency.word)
    label = "second" if field == SECOND else FIELDS[field].label
    advice = "keep one, or use two tasks"
    if first.word == "at" and (second.period or "").startswith("hours"):
        # Both at(10) and at("00:10") were meant as ten past.
        time = dict(first.explicit)
        minute = time[HOUR] if time[MINUTE] == "0" else time[MINUTE]
        word = "hourly_at" if second.word == "hourly" else second.word
        advice = f"for minutes past the hour write {word}({minute}) alone"
    return f"{first.word}() and {second.word}() disagree on the {label}; {advice}"


def _spell_weekdays(days: list[int]) -> str:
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
