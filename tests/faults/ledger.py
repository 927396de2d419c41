"""What the tasks, the ticks and the faults wrote down. Times are true seconds since 1970."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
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


class Request(NamedTuple):
    # "one_off", "cancel", "backfill" or "cancel_backfill".
    kind: str
    task: str | None = None
    due: int | None = None
    # That of a one-off run, or the name of the backfill that it cancels.
    key: str | None = None
    answer: object = None
    answered_at: float | None = None

    @property
    def slots(self):
        """Those that a backfill's answer says are queued."""
        return [_seconds(each["slot"]) for each in self.answer or ()]


class RequestedStart(NamedTuple):
    request: str
    name: str
    # For a one-off run, the time that it was asked for.
    slot: int
    host: str
    at: float
    line: int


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
        self.requests = {}
        self.requested = []
        # Lines are in the order in which things happened, whatever the clocks say. These are the
        # first of each task, slot and request, and the first success of each task and slot.
        self.first_line = {}
        self.done = {}
        for line, (kind, *fields) in enumerate(entries):
            match kind, fields:
                case "start", [name, slot, attempt]:
                    self.starts[name, _seconds(slot)][attempt] += 1
                    self.first_line.setdefault((name, _seconds(slot), None), line)
                case "requested", [request, name, slot, *where]:
                    start = RequestedStart(request, name, _seconds(slot), *where, line)
                    self.requested.append(start)
                    self.first_line.setdefault((name, start.slot, request), line)
                case "done", [name, slot]:
                    self.done.setdefault((name, _seconds(slot)), line)
                case "asking", [name, what, details]:
                    self.requests[name] = Request(what, **details)
                case "answer", [name, answer, at]:
                    self.requests[name] = self.requests[name]._replace(
                        answer=answer, answered_at=at
                    )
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

    def followers(self, name, key):
        """The requests with this key that came after the named one."""
        later = [*self.requests.values()][[*self.requests].index(name) + 1 :]
        return [each for each in later if key and each.key == key]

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


def time_of(slot):
    return f"{datetime.fromtimestamp(slot, UTC):%H:%M:%S}"


def _seconds(slot):
    return int(datetime.fromisoformat(slot).timestamp())
