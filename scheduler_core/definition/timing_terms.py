"""What each timing method of a chain records, until the chain is combined with its groups."""

from typing import Literal, NamedTuple

from scheduler_core.timing.excepted_days import ExceptedDays
from scheduler_core.timing.fields import HOUR, MINUTE
from scheduler_core.timing.times_of_day import Window

# More positions, after those of cron's five fields: the seconds of a sub-minute task, a step of
# elapsed time, a step on the calendar, and the argument of once_at().
SECOND, ELAPSED, CALENDAR, ONCE = range(5, 9)
# The hour of a task that runs on demand, of one that runs at startup, and of one that runs once.
NO_HOUR, STARTUP_HOUR, ONCE_HOUR = "none", "startup", "once"

Values = tuple[tuple[int, str], ...]
MIDNIGHT: Values = ((MINUTE, "0"), (HOUR, "0"))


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


class Bound(NamedTuple):
    method: Literal["starting", "ending"]
    text: str
    # For a task that has another's slots: it leaves some out, and replaces no outer bound.
    only_narrows: bool = False


class Spread(NamedTuple):
    seconds: int


class InvalidTerm(NamedTuple):
    """A timing call whose arguments could not be read."""

    problem: str


class Choice(NamedTuple):
    """The value that a position comes to have."""

    value: str
    source: Frequency


# A string is the argument of cron(), not yet read.
Term = Frequency | Window | Bound | Spread | ExceptedDays | InvalidTerm | str
# The defaults, then each group from the outermost, and last the task itself.
Levels = tuple[tuple[Term, ...], ...]
