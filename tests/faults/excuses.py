"""Why a slot did not start. Its row names the excuse, and the ledger has to bear it out."""

from collections import defaultdict

from tests.faults.ledger import LEASE, SKEW, Work

START_WITHIN = 300
ASKED_WITHIN = 20
MAX_INSTANCES = 10
# A time that is so long after its slot was written by the tick whose clock was ahead.
HOURS_AHEAD = 3600
# Two hosts' clocks differ by this much.
SLACK = 2 * SKEW
# A dead run may count as live for five minutes of ticks, and the two minutes at their edges.
RECOVERED_WITHIN_MINUTES = 7
SWITCHES = ("paused", "maintenance", "disabled", "interrupted")
# A host that comes back ends the runs that were given up meanwhile.
KILLS = ("kill", "shutdown", "cut_off")
DELAYS = (*KILLS, "freeze", "outage")


def excuse_for_any_run(ledger, successes, slot, row):
    """Those that a run on request may have too. It waits out whatever else skips a slot."""
    match row.status, row.cause:
        case "lost", _ if _was_struck(ledger, row, KILLS):
            return "lost at its start"
        case "failed", "signal" if _was_struck(ledger, row, KILLS):
            return "killed at its start"
        case "stopped", "shutdown" if _was_struck(ledger, row, ["shutdown"]):
            return "shut down at its start"
        case "skipped", "dependency" | "upstream_skipped" if successes.rule_out(slot, row):
            return "dependency"
    return None


def _was_struck(ledger, row, effects):
    """On its own host, while its row said that it was running."""
    if not row.started_at:
        return False
    # A clock that is hours ahead does not tell when it started.
    asked = row.due_at if row.request else row.slot
    since = asked if row.started_at > asked + HOURS_AHEAD else row.started_at
    until = row.finished_at or since
    return ledger.had(effects, since - SLACK, until + SLACK, row.host)


class Successes:
    """The successes that the history has, of slots and of runs on request."""

    def __init__(self, ledger, rows, tasks):
        self._ledger, self._tasks = ledger, tasks
        self._successes = defaultdict(list)
        for row in rows:
            request = ledger.requests.get(row.request)
            if row.status == "succeeded" and not (request and request.kind == "one_off"):
                self._successes[row.name, row.slot].append(row)

    def of(self, name, slot):
        return self._successes[name, slot]

    def may_have_been_lost(self, row):
        """For a while, before its host came back with the result."""
        since = row.started_at - SLACK
        # After an outage, others may reach the database well before its supervisor does.
        effects = ["cut_off", "freeze", *(["outage"] if row.finished_at - since > LEASE else [])]
        return self._ledger.had(effects, since, row.finished_at + SLACK, row.host)

    def rule_out(self, slot, skip):
        """A dependent waits for a slot's own run, but not for a backfill that is asked later."""

        def counts(row):
            is_known = skip.finished_at and skip.slot_count == 1
            is_earlier = is_known and SLACK < skip.finished_at - row.finished_at < HOURS_AHEAD
            return (is_earlier or not row.request) and not self.may_have_been_lost(row)

        return any(
            not any(map(counts, self.of(name, self._tasks[name].latest_slot(slot))))
            for name in self._tasks[skip.name].depends_on
        )


class Excuses:
    """For the slots of one task."""

    def __init__(self, ledger, name, task, rows, successes):
        self._successes = successes
        self._ledger = ledger
        self._name = name
        self._task = task
        self._rows = rows

    def find(self, slot, row):
        """The excuse's name, or None if the slot was dropped."""
        ledger, task = self._ledger, self._task
        ended = max(slot, row.finished_at or 0)
        if row.slot_count > 1 or not row.finished_at:
            # Its row does not tell, so it may have been any tick that began before the next slot.
            following = slot + task.period
            slow = (tick.at for tick in ledger.ticks if slot <= tick.began < following)
            ended = max(ended, max([following, *slow]) + SLACK)
            if row.cause == "superseded":
                # After an outage, the tick that asks for a later slot comes long after that.
                later = (t.at for t in ledger.ticks if following <= t.began < slot + HOURS_AHEAD)
                ended = max(ended, min(later, default=0))
        since, until = slot - SLACK, ended + SLACK
        match row.status, row.cause:
            case "missed", "superseded" if self._was_superseded(slot, until):
                if ended > slot + HOURS_AHEAD:
                    return "superseded by a clock that was ahead"
                is_rare = task.period >= START_WITHIN
                return "superseded after five minutes" if is_rare else "superseded"
            case "missed", "no_tick" if not _chances(ledger, task, slot):
                return "no_tick"
            case "missed", "no_tick" if task.has_condition and self._was_killed_asking(slot):
                return "killed while asking its condition"
            case "missed", "no_tick" if task.has_condition and self._lost_database_asking(slot):
                return "lost the database while asking its condition"
            case "skipped", "locked" if row.is_blocked_by_request:
                return None
            case "skipped", "locked" if task.has_lock and self._count_live(slot, since, until):
                return "locked"
            case "skipped", "locked" if task.has_lock and self._was_held_up(slot, since, until):
                return "locked"
            case "skipped", "max_instances":
                return row.cause if self._count_live(slot, since, until) >= MAX_INSTANCES else None
            case "skipped", "made_up" if self._successes.of(self._name, slot):
                return "made up by a backfill"
            case "skipped", "condition":
                refusals = ledger.refusals[self._name]
                return row.cause if any(since <= at <= until for at in refusals) else None
            case "skipped", switch if switch in SWITCHES and ledger.had([switch], since, until):
                return switch
        return excuse_for_any_run(ledger, self._successes, slot, row)

    def was_not_in_force(self, slot):
        """Only the new release has the slot, and only the old one ticked in its minute."""
        releases = {tick.release for tick in self._ledger.ticks if 0 <= tick.began - slot < 60}
        return releases == {"old"} and not _is_in_old(self._task, slot)

    def was_removed_unrecorded(self, slot):
        """No tick could claim it, and its task was gone before a miss could be recorded."""
        if self._task.old_period != 0 or _chances(self._ledger, self._task, slot):
            return False
        return any(map(self.was_not_in_force, range(slot + 60, slot + START_WITHIN + 1, 60)))

    def _was_killed_asking(self, slot):
        """A slot is claimed only once its conditions have answered, and no tick got that far."""
        had = self._ledger.had
        return all(
            had(DELAYS, tick.at, tick.at + ASKED_WITHIN, tick.host)
            and had(KILLS, tick.at, tick.at + START_WITHIN, tick.host)
            for tick in _chances(self._ledger, self._task, slot)
        )

    def _lost_database_asking(self, slot):
        """Once the conditions have answered, a tick tries to claim only until the minute ends."""
        chances = _chances(self._ledger, self._task, slot)
        ends = (tick.began // 60 * 60 + 60 for tick in chances)
        return all(self._ledger.had(["outage"], end - SKEW, end + SKEW) for end in ends)

    def _was_superseded(self, slot, until):
        following = slot + self._task.period
        was_asked_for = any(
            row.due_at >= following and row.cause != "no_tick" for row in self._rows
        )
        # A tick asks for the slots of its whole minute.
        minute = following // 60 * 60
        had_a_tick = any(minute - SLACK <= tick.at <= until for tick in self._ledger.ticks)
        return was_asked_for and had_a_tick and following <= until

    def _was_held_up(self, slot, since, until):
        """An earlier slot may have had the lock, and been kept from its start by a fault."""
        waited = (row.started_at or row.finished_at for row in self._rows if row.slot < slot)
        return any(at and at > until for at in waited) and any(
            self._ledger.had(DELAYS, since, until, tick.host) for tick in self._ledger.ticks
        )

    def _count_live(self, slot, since, until):
        """The task's other runs that were working, or that a fault kept from being seen to end."""
        ledger, count = self._ledger, 0
        for row in self._rows:
            if row.slot == slot or not row.started_at:
                continue
            key = self._name, row.slot
            work = ledger.work.get(key, Work(row.host, row.started_at, row.started_at))
            if min(work.since, row.started_at) > until:
                continue
            has_worked = key in ledger.starts and work.until + SLACK >= since
            count += has_worked or (
                ledger.had(DELAYS, work.since - SLACK, min(work.until + SLACK, until), work.host)
                and ledger.minutes_with_ticks(work.until, since) <= RECOVERED_WITHIN_MINUTES
            )
        return count


def _is_in_old(task, slot):
    return task.old_period is None or (task.old_period and slot % task.old_period == 0)


def _chances(ledger, task, slot):
    """The ticks that had the slot and a working database, before any clock could close it."""
    closed_at = slot + min(task.period, START_WITHIN) - SKEW
    is_in_old = _is_in_old(task, slot)
    return [
        tick
        for tick in ledger.chances
        if tick.began >= slot and tick.at < closed_at and (is_in_old or tick.release == "new")
    ]
