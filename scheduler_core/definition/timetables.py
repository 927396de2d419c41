"""The builder methods for what cron cannot say: intervals, dates, startup, spread and holidays."""

from collections.abc import Container, Iterable
from datetime import date
from typing import Self

from scheduler_core.definition.chain import ChainBase, checked_timing
from scheduler_core.definition.timing_terms import (
    CALENDAR,
    ELAPSED,
    MIDNIGHT,
    ONCE,
    ONCE_HOUR,
    STARTUP_HOUR,
    Bound,
    Frequency,
    Spread,
    Term,
)
from scheduler_core.definition.validation import Duration
from scheduler_core.timing.durations import parse_duration
from scheduler_core.timing.excepted_days import parse_excepted
from scheduler_core.timing.fields import HOUR, MINUTE
from scheduler_core.timing.moments import When, as_text, is_date_alone
from scheduler_core.timing.steps import DAY_SECONDS, parse_step


class Timetables(ChainBase):
    __slots__ = ()

    @checked_timing
    def every(self, interval: Duration) -> Self:
        """Run at a true interval, such as "90m", "3 days" or "2 weeks", counted from `starting`."""
        return self._add_timing(_interval(interval))

    @checked_timing
    def starting(self, when: When) -> Self:
        """Have no slot before this time, or before this day."""
        return self._add_timing(Bound("starting", as_text(when)))

    @checked_timing
    def ending(self, when: When) -> Self:
        """Have no slot after this time, or after this day."""
        return self._add_timing(Bound("ending", as_text(when)))

    @checked_timing
    def once_at(self, when: When) -> Self:
        """Run once, at this time; on a date alone, at midnight unless `at` says otherwise."""
        once = ((ONCE, text := as_text(when)),)
        if is_date_alone(text):
            return self._add_timing(Frequency("once_at", "once", once, MIDNIGHT))
        return self._add_timing(Frequency("once_at", "once", ((HOUR, ONCE_HOUR), *once)))

    def at_startup(self) -> Self:
        """Run on each host when its scheduler first ticks after a boot, as cron's @reboot does."""
        return self._add_timing(Frequency("at_startup", "startup", ((HOUR, STARTUP_HOUR),)))

    @checked_timing
    def spread(self, limit: Duration) -> Self:
        """Move every slot later by one offset below `limit`, which differs by installation."""
        # Zero is the one number that needs no unit. It turns a group's spread off.
        seconds = int(parse_duration(limit or "0s").total_seconds())
        if seconds > 31 * DAY_SECONDS:
            raise ValueError("the limit can be 31 days at most")
        return self._add_timing(Spread(seconds))

    @checked_timing
    def except_dates(self, *dates: When | Iterable[When] | Container[date]) -> Self:
        """Have no slot on these days: dates, ISO texts, or a calendar that answers `in`."""
        return self._add_timing(parse_excepted(dates))


def read_expression(text: str) -> Term:
    """What `reschedule` takes: a cron expression, or an interval such as "every 90m"."""
    word, _, interval = text.partition(" ")
    return _interval(interval) if word.lower() in ("every", "@every") else text


def _interval(interval: Duration) -> Frequency:
    step = parse_step(interval)
    value = f"{step.length} {step.unit}"
    if step.unit == "seconds":
        return Frequency("every", value, ((MINUTE, "*"), (HOUR, "*"), (ELAPSED, value)))
    return Frequency("every", value, ((CALENDAR, value),), MIDNIGHT)
