"""The verdict on one-off runs, backfills and dependencies."""

from collections import Counter, defaultdict
from itertools import combinations, pairwise

from tests.faults.excuses import HOURS_AHEAD, SLACK, START_WITHIN, excuse_for_any_run
from tests.faults.ledger import SKEW, time_of

NOT_STARTED = ("skipped", "missed")


class RequestsJudge:
    def __init__(self, ledger, rows, queued, tasks, successes, verdict):
        """`queued` are the stored slots of backfills."""
        self._ledger, self._tasks, self._verdict = ledger, tasks, verdict
        self._queued = sorted(queued, key=lambda each: (each.backfill, each.slot))
        self._successes = successes
        self._rows, self._starts = defaultdict(list), defaultdict(list)
        for row in rows:
            self._rows[row.request, row.slot].append(row)
        for start in ledger.requested:
            self._starts[start.request, start.slot].append(start)

    def judge(self):
        for (name, slot), starts in self._starts.items():
            if len(starts) > 1:
                self._verdict.twice.append((name, time_of(slot), starts))
        for name, request in self._ledger.requests.items():
            if request.kind == "one_off":
                self._verdict.one_offs[self._one_off(name, request)] += 1
            elif request.kind == "backfill":
                self._backfill(name, request)
        self._check_repeats()
        self._check_dependents()

    def _one_off(self, name, request):
        ledger, key = self._ledger, (name, request.due)
        later = ledger.followers(name, request.key)
        if gone := next((each for each in later if self._has_withdrawn(each, request)), None):
            return self._withdrawn(key, "cancelled" if gone.kind == "cancel" else "replaced")
        # It may have been too late for these, or they had no answer.
        tried = {"cancel": "cancelled", "one_off": "replaced"}
        reasons = [tried[each.kind] for each in later if each.answer is not False]
        if not (self._rows[key] or self._starts[key]) and (reasons or not request.answered_at):
            return reasons[0] if reasons else "not accepted"
        if any(self._is_early(start, request.due) for start in self._starts[key]):
            self._verdict.early.append((name, time_of(request.due), self._starts[key]))
        return self._outcome(key, reasons)

    def _has_withdrawn(self, later, request):
        if later.kind == "cancel" or not later.answered_at:
            return later.answer
        return later.answered_at + SKEW < request.due and not self._was_clock_ahead(request.due)

    def _is_early(self, start, due):
        return start.at + SKEW < due and not self._was_clock_ahead(start.at)

    def _was_clock_ahead(self, at):
        return self._ledger.had(["clock_ahead"], at - 2 * START_WITHIN, at)

    def _backfill(self, name, request):
        verdict = self._verdict
        stored = {each.slot: each.status for each in self._queued if each.request == name}
        cancels = self._ledger.followers(name, name)
        for slot in sorted({*stored, *request.slots}):
            key, status = (name, slot), stored.get(slot)
            if status == "cancelled" and cancels:
                outcome = self._withdrawn(key, "cancelled")
            elif status == "not_needed" and self._successes.of(request.task, slot):
                outcome = self._withdrawn(key, "not needed")
            else:
                outcome = self._outcome(key)
            verdict.backfill_slots[outcome] += 1
        starts = [each for each in self._ledger.requested if each.request == name]
        for earlier, later in pairwise(starts):
            # A supervisor may have been cut off between storing a start and opening its gate.
            is_back = self._ledger.was_cut_off(later.host, request.answered_at or 0, later.at)
            if later.slot < earlier.slot and not is_back:
                verdict.backfills_out_of_order.append((name, time_of(later.slot)))
        for cancel in cancels:
            # The slot whose run had begun goes on.
            if cancel.answered_at and sum(each.at > cancel.answered_at for each in starts) > 1:
                verdict.withdrawn.append((name, "went on after it was cancelled"))

    def _withdrawn(self, key, how):
        if self._starts[key] or any(row.status != "skipped" for row in self._rows[key]):
            self._verdict.withdrawn.append((key[0], time_of(key[1]), how, self._rows[key]))
        return how

    def _outcome(self, key, reasons=()):
        rows, has_started = self._rows[key], bool(self._starts[key])
        found = key[0], time_of(key[1]), rows
        if len(rows) == 1 and rows[0].cause in reasons:
            return self._withdrawn(key, rows[0].cause)
        if has_started and len(rows) == 1 and rows[0].status not in NOT_STARTED:
            return "started"
        if has_started or len(rows) > 1:
            self._verdict.unaccounted.append(found)
            return "unaccounted"
        if excuse := rows and excuse_for_any_run(self._ledger, self._successes, key[1], rows[0]):
            return excuse
        self._verdict.dropped_requests.append(found)
        return "dropped"

    def _check_repeats(self):
        """A backfill takes a slot again only if it has no success, and the last one has ended."""
        ledger, of_slot = self._ledger, defaultdict(list)
        for each in self._queued:
            of_slot[each.name, each.slot].append(each)
        for earlier, later in (pair for some in of_slot.values() for pair in combinations(some, 2)):
            # By a clock that was hours ahead, its end tells nothing.
            gap = earlier.ended_at - later.asked_at if earlier.ended_at else HOURS_AHEAD
            if earlier.status != "cancelled" and SLACK < gap <= HOURS_AHEAD:
                self._verdict.queued_twice.append((earlier, later))
        for start in ledger.requested:
            if ledger.requests[start.request].kind == "backfill":
                for row in self._successes.of(start.name, start.slot):
                    began = ledger.first_line.get((row.name, row.slot, row.request), start.line)
                    if began < start.line and not self._successes.may_have_been_lost(row):
                        self._verdict.queued_twice.append((start, row))

    def _check_dependents(self):
        ledger, counts = self._ledger, Counter()
        for (name, slot, _), line in ledger.first_line.items():
            for upstream in self._tasks[name].depends_on:
                needed = self._tasks[upstream].latest_slot(slot)
                is_done = ledger.done.get((upstream, needed), line) < line
                if not (is_done and self._successes.of(upstream, needed)):
                    self._verdict.unmet.append((name, time_of(slot), upstream, time_of(needed)))
            counts[name] += bool(self._tasks[name].depends_on)
        self._verdict.dependents = +counts
