"""The verdict on a round: the tasks' own ledger against the promises, and against the history."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.faults.excuses import Excuses, Successes
from tests.faults.ledger import Ledger, time_of
from tests.faults.requests_judge import NOT_STARTED, RequestsJudge


@dataclass
class Verdict:
    # "started", "dropped", "unaccounted", or the name of an excuse.
    outcomes: Counter = field(default_factory=Counter)
    # What the rows of the dropped slots say.
    dropped_as: Counter = field(default_factory=Counter)
    started_by_task: Counter = field(default_factory=Counter)
    # As `outcomes`, with "cancelled", "replaced", "not needed" and "not accepted".
    one_offs: Counter = field(default_factory=Counter)
    backfill_slots: Counter = field(default_factory=Counter)
    # The starts of each task that has dependencies.
    dependents: Counter = field(default_factory=Counter)
    faults: Counter = field(default_factory=Counter)
    excused_overlaps: int = 0
    twice: list = field(default_factory=list)
    dropped: list = field(default_factory=list)
    overlaps: list = field(default_factory=list)
    out_of_order: list = field(default_factory=list)
    unaccounted: list = field(default_factory=list)
    dropped_requests: list = field(default_factory=list)
    withdrawn: list = field(default_factory=list)
    early: list = field(default_factory=list)
    backfills_out_of_order: list = field(default_factory=list)
    queued_twice: list = field(default_factory=list)
    unmet: list = field(default_factory=list)
    left_behind: list = field(default_factory=list)
    crashes: list = field(default_factory=list)

    @property
    def violations(self):
        return {
            "slots started twice": self.twice,
            "slots dropped": self.dropped,
            "overlaps": self.overlaps,
            "lanes out of order": self.out_of_order,
            "slots unaccounted for": self.unaccounted,
            "requests dropped": self.dropped_requests,
            "withdrawn requests started": self.withdrawn,
            "one-off runs started early": self.early,
            "backfills out of order": self.backfills_out_of_order,
            "slots backfilled twice": self.queued_twice,
            "dependents started without a success": self.unmet,
            "locks, live rows or requests left": self.left_behind,
            "crashes": self.crashes,
        }


def judge(entries, rows, tasks, *, start, end, queued=()):
    """`start` and `end` are in seconds since 1970."""
    verdict, ledger = Verdict(), Ledger(entries)
    for (name, slot), attempts in ledger.starts.items():
        if max(attempts.values()) > 1 or max(attempts) > tasks[name].attempts:
            verdict.twice.append((name, time_of(slot), dict(attempts)))
    for group, earlier, later in ledger.overlaps:
        if ledger.was_cut_off(earlier["host"], earlier["since"], later["since"]):
            verdict.excused_overlaps += 1
        else:
            verdict.overlaps.append((group, earlier, later))
    verdict.out_of_order = list(_out_of_order(ledger, tasks))
    rows_of = defaultdict(list)
    for row in rows:
        rows_of[None if row.request else row.name].append(row)
    successes = Successes(ledger, rows, tasks)
    RequestsJudge(ledger, rows_of[None], queued, tasks, successes, verdict).judge()
    for name, task in tasks.items():
        if not task.period:
            continue
        excuses = Excuses(ledger, name, task, rows_of[name], successes)
        recorded = _by_slot(rows_of[name], task.period, end, verdict)
        # The first tick came in mid-minute, and the seconds before it are not owed.
        first = start + (60 if task.period < 60 else task.offset)
        for slot in range(first, end, task.period):
            has_started = (name, slot) in ledger.starts
            verdict.started_by_task[name] += has_started
            verdict.outcomes[
                _outcome(name, slot, recorded[slot], has_started, excuses, verdict)
            ] += 1
    return verdict


def _outcome(name, slot, rows, has_started, excuses, verdict):
    if not (rows or has_started) and excuses.was_not_in_force(slot):
        return "not in force"
    if not (rows or has_started) and excuses.was_removed_unrecorded(slot):
        return "removed before its miss was recorded"
    if len(rows) != 1 or rows[0].status in (NOT_STARTED if has_started else ["succeeded"]):
        verdict.unaccounted.append((name, time_of(slot), "started" if has_started else "", rows))
        return "unaccounted"
    if has_started:
        return "started"
    (row,) = rows
    if excuse := excuses.find(slot, row):
        return excuse
    verdict.dropped.append((name, time_of(slot), row))
    verdict.dropped_as[f"{row.status}/{row.cause}" if row.cause else row.status] += 1
    return "dropped"


def _by_slot(rows, period, end, verdict):
    recorded = defaultdict(list)
    for row in rows:
        slots = range(row.slot, row.due_at + 1, period)
        if len(slots) != row.slot_count and row.slot < end:
            verdict.unaccounted.append((row.name, time_of(row.slot), "miscounted", [row]))
        for slot in slots:
            recorded[slot].append(row)
    return recorded


def _out_of_order(ledger, tasks):
    furthest = {}
    for name, slot in ledger.starts:
        task = tasks[name]
        if task.lane and task.step < furthest.setdefault((task.lane, slot), task.step):
            work = ledger.work.get((name, slot))
            if not (work and ledger.was_cut_off(work.host, slot, work.since)):
                yield name, time_of(slot)
        elif task.lane:
            furthest[task.lane, slot] = task.step
