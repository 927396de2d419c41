"""What a random history did, kept without any of Tickboard's code. Times are minute numbers."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

START = datetime(2027, 3, 1, 3, tzinfo=UTC)
CLAIM_MINUTES, HANDOVER_MINUTES = 5, 10


class Timing(NamedTuple):
    source: str
    words: str
    every: int
    offset: int = 0

    def has(self, minute):
        return bool(self.every) and minute % self.every == self.offset


TIMINGS = [
    Timing("every_two_minutes()", "Every 2 minutes, in UTC", 2),
    Timing("every_three_minutes()", "Every 3 minutes, in UTC", 3),
    Timing("every_five_minutes()", "Every 5 minutes, in UTC", 5),
    Timing("every_ten_minutes()", "Every 10 minutes, in UTC", 10),
    Timing(
        'every_ten_minutes().timezone("Asia/Kathmandu")',
        "Every 10 minutes, in Asia/Kathmandu",
        10,
        5,
    ),
    Timing("hourly()", "Every hour, in UTC", 60),
    Timing('hourly().timezone("Asia/Kolkata")', "Every hour, in Asia/Kolkata", 60, 30),
    Timing("on_demand()", "", 0),
]
# What a task may have besides its timing, and the cause for which that skips every slot.
EXTRAS = {
    "catch_up()": None,
    "even_when_paused()": None,
    "on_every_server()": None,
    'environments("staging")': "environment",
    "when(False)": "condition",
    'timeout("soon")': "invalid",
}


class Definition(NamedTuple):
    timing: Timing
    extra: str | None
    # The `define` function that adds it.
    definer: str
    exit_code: int


class Tick(NamedTuple):
    host: str
    minute: int
    # Without the tasks of a function that failed.
    tasks: dict[str, Definition]
    # The type of exception that the function `data` raised.
    raised: str | None


class Execution(NamedTuple):
    """A line that a task wrote itself."""

    run_id: int
    name: str
    slot: int | None
    host: str
    exit_code: int
    started: datetime
    asked_by: str | None


class Switch(NamedTuple):
    kind: str
    task: str | None
    who: str
    start: datetime
    end: datetime | None


def time_of(minute, second=0):
    return START + timedelta(minutes=minute, seconds=second)


@dataclass
class Model:
    now: int = 0
    # The code on disk, as the process that asks `why` has it.
    code: dict[str, Definition] = field(default_factory=dict)
    raises: str | None = None
    ticks: list[Tick] = field(default_factory=list)
    # The hosts and minutes of the ticks that could not import the app under `work`.
    failed_under_work: set[tuple[str, int]] = field(default_factory=set)
    executions: list[Execution] = field(default_factory=list)
    switches: list[Switch] = field(default_factory=list)
    # Every timing that each task has had in any code.
    timings: dict[str, set[Timing]] = field(default_factory=dict)
    pruned_at: int | None = None

    def visible(self, code):
        return {n: each for n, each in code.items() if not (self.raises and each.definer == "data")}

    def ticks_at(self, minute):
        return [tick for tick in self.ticks if tick.minute == minute]

    def possible(self, name, minute):
        """The definitions that some host had at its last tick. None stands for having none."""
        told = self._telling(name, minute)
        by_host = {tick.host: tick.minute for tick in told}
        return [tick.tasks.get(name) for tick in told if by_host[tick.host] == tick.minute]

    def certain(self, name, minute):
        """Those of the last minute in which any host ticked."""
        told = self._telling(name, minute)
        return [tick.tasks.get(name) for tick in told if tick.minute == told[-1].minute]

    def _telling(self, name, minute):
        """A tick whose `define` function fails says nothing of the tasks that it lacks."""
        return [t for t in self.ticks if t.minute <= minute and (name in t.tasks or not t.raised)]

    def may_be_slot(self, name, minute):
        known = self.possible(name, minute)
        is_known = any(each and each.timing.has(minute) for each in known)
        return is_known or self._is_handed_over(name, minute)

    def _is_handed_over(self, name, minute):
        """With several hosts, a timing that is back within ten minutes may never have ended."""
        having = [t for t in self.ticks if name in t.tasks and t.tasks[name].timing.has(minute)]
        before = [tick for tick in having if tick.minute < minute]
        back = [tick for tick in having if minute < tick.minute <= minute + HANDOVER_MINUTES]
        has_several = len({tick.host for tick in self.ticks}) > 1
        return has_several and bool(
            {t.tasks[name].timing for t in before} & {t.tasks[name].timing for t in back}
        )

    def is_slot(self, name, minute):
        known = self.certain(name, minute)
        return bool(known) and all(each and each.timing.has(minute) for each in known)

    def runs_of(self, name, slot):
        return [each for each in self.executions if (each.name, each.slot) == (name, slot)]

    def test_runs(self, name):
        return [each for each in self.executions if each.name == name and each.slot is None]
