"""What the tasks, the ticks and the faults wrote down. Times are true seconds since 1970."""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise
from math import inf
from typing import NamedTuple

# The most by which a host's clock differs from the true time.
SKEW = 15
LEASE = 150


class Tick(NamedTuple):
    host: str
    release: str
    # By its own clock.
    began: float
    # When it had a working database.
    at: float


class Work(NamedTuple):
    host: str
    since: float
    # For a run that was killed, when it would have ended.
    until: float


class Ledger:
    def __init__(self, entries):
        # The attempts of each task and slot, in the order in which the slots first started.
        self.starts = defaultdict(Counter)
        self.work = {}
        self.overlaps = []
        self.refusals = defaultdict(list)
        self.ticks = []
        # Also the ticks that gave up on a database that was back within their minute.
        self.chances = []
        self._faults = defaultdict(list)
        for kind, *fields in entries:
            match kind, fields:
                case "start", [name, slot, attempt]:
                    self.starts[name, _seconds(slot)][attempt] += 1
                case "work", [name, slot, *work]:
                    self.work[name, _seconds(slot)] = Work(*work)
                case "overlap", [group, *runs]:
                    self.overlaps.append((group, *sorted(runs, key=lambda run: run["since"])))
                case "refusal", [name, at]:
                    self.refusals[name].append(at)
                case "fault", [effect, *where_and_when]:
                    self._faults[effect].append(where_and_when)
                case "tick" | "gave_up", _:
                    tick = Tick(*fields[:4])
                    self.ticks += [tick] if kind == "tick" else []
                    # One whose clock is hours ahead owes nothing.
                    self.chances += [tick] if tick.began <= tick.at + SKEW + 1 else []
                case _:
                    raise ValueError(f"unknown entry: {kind} {fields}")

    def had(self, effects, since, until, host=None):
        """Whether such a fault was at work, on this host or on all, at some time in between."""
        return any(
            where in (None, host) and began <= until and since <= ended
            for effect in effects
            for where, began, ended in self._faults[effect]
        )

    def minutes_with_ticks(self, since, until):
        return len({tick.began // 60 for tick in self.ticks if since < tick.at <= until})

    def was_cut_off(self, host, since, until):
        """The documented exception: the host stayed away for a lease, and then for most of a minute
        in which the database did answer others. An outage for all is no excuse."""
        own = sorted(tick.at for tick in self.ticks if tick.host == host)
        for left, returned in pairwise([*own, inf]):
            # With slack, because SQLite's clock is that of whichever host is asking.
            lapsed = left + LEASE - 2 * SKEW
            answered = any(lapsed <= tick.at <= min(returned, until) - 20 for tick in self.ticks)
            if returned > since and answered:
                return True
        return False


def _seconds(slot):
    return int(datetime.fromisoformat(slot).timestamp())
