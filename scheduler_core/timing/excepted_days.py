"""The argument of `except_dates()`: listed dates, and calendars that are asked day by day."""

from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from hashlib import blake2b
from typing import Any

from scheduler_core.text import counted, message_of
from scheduler_core.timing.days import date_of, day_number
from scheduler_core.timing.moments import parse_date

_NAMED_DATES = 3


@dataclass(frozen=True, eq=False)
class Calendar:
    """Anything that answers `in`. It may be endless, so it is never listed."""

    source: Container[date]
    # By day: whether it is in the calendar, or what asking raised.
    _answers: dict[int, bool | str] = field(default_factory=dict)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calendar) and other.source is self.source

    def __hash__(self) -> int:
        return id(self.source)

    def __str__(self) -> str:
        """The same in every process, which the repr() of a `holidays` calendar is not."""
        parts = (getattr(self.source, name, None) for name in ("country", "market", "subdiv"))
        place = "-".join(dict.fromkeys(part for part in parts if isinstance(part, str)))
        return f"{place} holidays" if place else f"the days in {type(self.source).__name__}"

    def answer(self, day: int) -> bool | str:
        if day not in self._answers:
            try:
                self._answers[day] = date_of(day) in self.source
            except Exception as error:
                self._answers[day] = f"{type(error).__name__}: {message_of(error)}"
        return self._answers[day]


@dataclass(frozen=True)
class ExceptedDays:
    """Days are numbered from the epoch."""

    listed: frozenset[int] = frozenset()
    calendars: tuple[Calendar, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.listed or self.calendars)

    def __contains__(self, day: int) -> bool:
        # A day on which a calendar raises keeps its slots, so that they are skipped as invalid.
        return day in self.listed or any(each.answer(day) is True for each in self.calendars)

    def __or__(self, other: "ExceptedDays") -> "ExceptedDays":
        calendars = tuple(dict.fromkeys(self.calendars + other.calendars))
        return ExceptedDays(self.listed | other.listed, calendars)

    def __str__(self) -> str:
        dates = [date_of(day).isoformat() for day in sorted(self.listed)]
        if len(dates) > _NAMED_DATES:
            dates = [f"{counted(len(dates), 'date')} from {dates[0]} to {dates[-1]}"]
        return f"except on {' and '.join([*dates, *sorted(map(str, self.calendars))])}"

    @cached_property
    def signature(self) -> str:
        digest = blake2b(ascii(sorted(self.listed)).encode(), digest_size=8).hexdigest()
        return f"{self} {digest}"

    def problem_around(self, today: date) -> str | None:
        """What a calendar raises for the days that a tick has to know."""
        for calendar in self.calendars:
            for day in range(day_number(today) - 1, day_number(today) + 2):
                if isinstance(problem := calendar.answer(day), str):
                    return f"asking {type(calendar.source).__name__} for a date raised {problem}"
        return None


def parse_excepted(values: Iterable[object]) -> ExceptedDays:
    found = list(_read(values))
    calendars = tuple(dict.fromkeys(each for each in found if isinstance(each, Calendar)))
    return ExceptedDays(frozenset(each for each in found if isinstance(each, int)), calendars)


def _read(values: Iterable[Any]) -> Iterator[int | Calendar]:
    for value in values:
        if isinstance(value, date):
            yield day_number(value.date() if isinstance(value, datetime) else value)
        elif isinstance(value, str):
            # As a setting or a file holds them.
            pieces = value.replace(";", ",").replace("\n", ",").lstrip("\ufeff").split(",")
            yield from (day_number(parse_date(each)) for each in pieces if each.strip())
        elif _is_list(value):
            yield from _read(value)
        elif hasattr(value, "tolist"):
            # To pandas and NumPy, a date is not `in` a series of timestamps.
            yield from _read([value.tolist()])
        elif isinstance(value, Container) and not isinstance(value, bytes):
            yield Calendar(value)
        elif isinstance(value, Iterable) and not isinstance(value, bytes):
            yield from _read(value)
        elif callable(value):
            raise ValueError(
                "it takes dates or a calendar, not a class or a function; call that, as in"
                " holidays.US(), or give a test to skip()"
            )
        else:
            raise ValueError(f"it takes dates or a calendar, not {type(value).__name__}")


def _is_list(value: object) -> bool:
    """Otherwise it is asked with `in`, which finds no date among texts."""
    if isinstance(value, bytes) or not isinstance(value, Collection) or hasattr(value, "tolist"):
        return False
    is_plain = type(value).__module__ in ("builtins", "collections")
    return is_plain or isinstance(next(iter(value), None), str | datetime)
