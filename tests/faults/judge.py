"""The verdict on a round: the tasks' own ledger against the promises, and against the history."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise

from scheduler_core.time_limits import LEASE

NOT_STARTED = ("skipped", "missed")


@dataclass
class Verdict:
    slots: Counter = field(default_factory=Counter)
    started: int = 0
    started_with_lock: int = 0
    faults: Counter = field(default_factory=Counter)
    excused_overlaps: int = 0
    twice: list = field(default_factory=list)
    overlaps: list = field(default_factory=list)
    unaccounted: list = field(default_factory=list)
    left_behind: list = field(default_factory=list)
    crashes: list = field(default_factory=list)

    @property
    def violations(self):
        return {
            "slots started twice": self.twice,
            "overlaps": self.overlaps,
            "slots unaccounted for": self.unaccounted,
            "locks or live rows left by dead runs": self.left_behind,
            "tracebacks": self.crashes,
        }


def judge(entries, history, periods, *, start, end):
    verdict = Verdict()
    starts = Counter(
        (entry[1], datetime.fromisoformat(entry[2])) for entry in entries if entry[0] == "start"
    )
    verdict.twice = [key for key, count in starts.items() if count > 1]
    ticks = [(entry[1], entry[2]) for entry in entries if entry[0] == "tick"]
    for _, name, earlier, later in (entry for entry in entries if entry[0] == "overlap"):
        earlier, later = sorted((earlier, later), key=lambda run: run["since"])
        if was_cut_off(ticks, earlier["host"], earlier["since"], later["since"]):
            verdict.excused_overlaps += 1
        else:
            verdict.overlaps.append((name, earlier, later))
    for name, period in periods.items():
        step = timedelta(seconds=period)
        recorded = slots_in(history(name), step, verdict)
        # The first tick came in mid-minute, and the seconds before it are not owed.
        first = start + timedelta(minutes=1 if period < 60 else 0)
        for slot in (first + step * number for number in range((end - first) // step)):
            statuses = recorded.get(slot, [])
            has_started = (name, slot) in starts
            verdict.started += has_started
            verdict.started_with_lock += has_started and name.startswith("guarded")
            verdict.slots[statuses[0] if statuses else "none"] += 1
            if len(statuses) != 1 or statuses[0] in (NOT_STARTED if has_started else ["succeeded"]):
                verdict.unaccounted.append((name, str(slot), statuses, has_started))
    return verdict


def slots_in(rows, step, verdict):
    recorded = {}
    for row in rows:
        count = (row.due_at - row.slot) // step + 1
        if count != row.slot_count:
            verdict.unaccounted.append(
                (row.name, str(row.slot), "miscounted", row.slot_count, count)
            )
        for number in range(count):
            recorded.setdefault(row.slot + step * number, []).append(row.status)
    return recorded


def was_cut_off(ticks, host, since, until):
    """The documented exception: the host stayed away for a lease, and then for most of a minute in
    which the database did answer others. An outage for all is no excuse."""
    own = sorted(at for name, at in ticks if name == host)
    for left, returned in pairwise([*own, float("inf")]):
        # Thirty seconds of slack, because SQLite's clock is that of whichever host is asking.
        lapsed = left + LEASE.total_seconds() - 30
        answered = any(lapsed <= at <= min(returned, until) - 20 for _, at in ticks)
        if returned > since and answered:
            return True
    return False
