"""The slots that a task has had, and what has been done for each.

Backfills, dependencies and runs for a slot all go by this. A slot is one of the timetable that was
in force at its time. For a time at which ticks did not have the task, the nearest timetable counts.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from scheduler_core.clock import JUST
from scheduler_core.definition.task import Task
from scheduler_core.store import backfills, hosts, plans, runs, task_past
from scheduler_core.store.models import BackfillSlot, Run
from scheduler_core.store.task_past import Period
from scheduler_core.store.transaction import Transaction
from scheduler_core.store.types import EPOCH
from scheduler_core.timing.timetable import Timetable

# The most slots that `records` is asked for, and so that a backfill takes.
MOST_SLOTS = 10_000
_FOREVER = EPOCH + timedelta(days=365 * 7000)


class SlotRecord(NamedTuple):
    slot: datetime
    # The host's name for a task that runs on every server, else empty.
    scope: str
    # The row that a tick wrote for it.
    row: Run | None
    # The runs that somebody asked for with this slot, oldest first.
    reruns: Sequence[Run]
    # Its places in backfills, each with whether that backfill is unfinished.
    in_backfills: Sequence[tuple[BackfillSlot, bool]]
    # With no row: "owed" while ticks have yet to claim or settle it, "pruned" or "not_recorded".
    absence: str

    @property
    def runs(self) -> list[Run]:
        return [*filter(None, [self.row]), *self.reruns]

    @property
    def live(self) -> Run | None:
        return next((run for run in self.runs if run.is_live), None)

    @property
    def succeeded(self) -> bool:
        in_backfill = (each.status == "succeeded" for each, _ in self.in_backfills)
        return any(run.succeeded for run in self.runs) or any(in_backfill)

    @property
    def is_queued(self) -> bool:
        """Whether a backfill has yet to come to it."""
        return any(each.status == "waiting" for each, _ in self.in_backfills)

    @property
    def last(self) -> Run | None:
        """The run that says most of it: a live one, a success, or else the latest that tried."""
        ranked = enumerate(self.runs)
        return max(
            ranked,
            key=lambda pair: (pair[1].is_live, pair[1].succeeded, not pair[1].was_refused, pair[0]),
            default=(0, None),
        )[1]

    @property
    def state(self) -> str:
        """A key of SLOT_STATES."""
        if self.succeeded and not self.live:
            return "succeeded"
        return self.last.status if self.last else self.absence


class _Stretch(NamedTuple):
    timetable: Timetable
    after: datetime
    through: datetime


class PastSlots:
    def __init__(self, tx: Transaction, task: Task, task_id: int, around: datetime) -> None:
        """`task_id` is 0 if nothing is stored of the task."""
        self._tx, self._task, self._task_id = tx, task, task_id
        self._periods = task_past.periods_around(tx, task_id, around, task)

    @classmethod
    def of(cls, tx: Transaction, task: Task, around: datetime) -> "PastSlots":
        return cls(tx, task, plans.stored_task_ids(tx, [task.name]).get(task.name, 0), around)

    def latest_through(self, instant: datetime) -> datetime | None:
        latest = None
        for timetable, after, through in self._stretches:
            end = min(instant, through)
            if after < end and not (latest and end <= latest):
                slot = timetable.latest_through(end)
                latest = max(slot, latest or slot) if slot and slot > after else latest
        return latest

    def next_after(self, instant: datetime) -> datetime | None:
        found = (
            slot
            for timetable, after, through in self._stretches
            if through > instant and (slot := timetable.next_after(max(instant, after)))
            if slot <= through
        )
        return min(found, default=None)

    def count(self, first: datetime, last: datetime) -> int:
        """Both ends are included. It takes no longer for a million slots than for one a day."""
        spans = (each.timetable.span(*each[1:]) for each in self._within(first, last))
        return sum(span.count for span in spans if span)

    def slots(self, first: datetime, last: datetime) -> list[datetime]:
        return sorted(
            {
                slot
                for timetable, after, through in self._within(first, last)
                for slot in takewhile(through.__ge__, timetable.slots_after(after))
            }
        )

    def records(self, first: datetime, last: datetime) -> list[SlotRecord]:
        """Those of all slots from `first` to `last`, oldest first, and on every server."""
        tx, task_id = self._tx, self._task_id
        scopes = self._scopes(first, last)
        rows = {scope: task_past.rows_between(tx, task_id, scope, first, last) for scope in scopes}
        reruns: dict[datetime | None, list[Run]] = {}
        for run in task_past.reruns(tx, task_id, first, last):
            reruns.setdefault(run.asked_slot, []).append(run)
        # Such a row stands for the run that did its work.
        moved = {
            r.blocked_by or 0: r for some in rows.values() for r in some if r.cause == "ran_earlier"
        }
        for run in runs.by_id(tx, moved).values():
            reruns.setdefault(moved[run.id].slot, []).insert(0, run)
        queued: dict[datetime, list[tuple[BackfillSlot, bool]]] = {}
        for each in backfills.slots_of_task(tx, self._task.name, first, last):
            queued.setdefault(each[0].slot, []).append(each)
        # A row may have outlived its timetable.
        named = (at for some in rows.values() for row in some for at in (row.slot, row.due_at))
        slots = {*self.slots(first, last), *(at for at in named if at and first <= at <= last)}
        return [
            SlotRecord(
                slot,
                scope,
                row,
                [run for run in reruns.get(slot, ()) if scope in ("", run.scope)],
                [each for each in queued.get(slot, ()) if scope in ("", each[0].scope)],
                self._absence(slot, scope),
            )
            for slot in sorted(slots)
            for scope, row in self._rows_at(slot, rows).items()
        ]

    def _rows_at(self, slot: datetime, rows: dict[str, list[Run]]) -> dict[str, Run | None]:
        """By each scope in which the slot is expected."""
        found = {scope: _row_at(some, slot) for scope, some in rows.items()}
        if found.get("") or not self._task.on_every_server:
            # One that ran on every server in those days has succeeded if it did anywhere.
            ran = sorted(filter(None, found.values()), key=lambda row: not row.succeeded)
            return {"": ran[0] if ran else None}
        had_it = {period.scope for period in self._periods if period.covers(slot)}
        expected = had_it & self._in_service or self._in_service or {""}
        return {scope: found.get(scope) for scope in sorted(expected)}

    def _scopes(self, first: datetime, last: datetime) -> set[str]:
        periods = (p for p in self._periods if p.since <= last and (p.ended_at or last) >= first)
        return {"", *(period.scope for period in periods)}

    @cached_property
    def _in_service(self) -> set[str]:
        return hosts.in_service(self._tx)

    def _absence(self, slot: datetime, scope: str) -> str:
        having = [each for each in self._periods if each.scope == scope and each.covers(slot)]
        if any(slot > period.settled_through and not period.ended_at for period in having):
            return "owed"
        if having:
            is_settled = any(slot <= period.settled_through for period in having)
            return "pruned" if is_settled else "not_recorded"
        return (
            "pruned"
            if self._forgotten_through and slot <= self._forgotten_through
            else "not_recorded"
        )

    @cached_property
    def _forgotten_through(self) -> datetime | None:
        """Up to this, the task may have had runs under a plan that has been deleted."""
        plans_before = task_past.plans_pruned_before(self._tx)
        runs_through = plans_before and task_past.pruned_through(self._tx, self._task_id)
        return min(plans_before, runs_through) if plans_before and runs_through else None

    def _within(self, first: datetime, last: datetime) -> Iterator[_Stretch]:
        for timetable, after, through in self._stretches:
            if (after := max(after, first - JUST)) < (through := min(through, last)):
                yield _Stretch(timetable, after, through)

    @cached_property
    def _stretches(self) -> list[_Stretch]:
        present, known_to = self._task.timetable, EPOCH
        found: list[tuple[Timetable | None, datetime, datetime]] = []
        for period in self._periods:
            found.append((period.timetable or present, known_to, period.since - JUST))
            found.append((period.timetable, period.since - JUST, self._end_of(period)))
            known_to = max(known_to, self._end_of(period))
        found.append((present, known_to, _FOREVER))
        # Each server's plan, and each plan that was ended and resumed, would repeat slots.
        merged: dict[Timetable, list[_Stretch]] = {}
        for timetable, after, through in sorted(found, key=lambda each: each[1]):
            if timetable and after < through:
                earlier = merged.setdefault(timetable, [])
                if earlier and after <= earlier[-1].through:
                    earlier[-1] = earlier[-1]._replace(through=max(through, earlier[-1].through))
                else:
                    earlier.append(_Stretch(timetable, after, through))
        return [each for some in merged.values() for each in some]

    def _end_of(self, period: Period) -> datetime:
        if period.ended_at:
            return period.ended_at - JUST
        # The plan of a server that is gone never ends, nor one that this code is about to replace.
        return _FOREVER if period.timetable is self._task.timetable else self._last_tick(period)

    def _last_tick(self, period: Period) -> datetime:
        host = hosts.get(self._tx, period.scope) if period.scope else None
        return host.last_tick_at if host else period.since if period.scope else self._tx.now


def _row_at(rows: Sequence[Run], slot: datetime) -> Run | None:
    """`rows` are in the order of their first slots. One may lie inside a row of many."""
    end = bisect_right(rows, slot, key=lambda row: row.slot or row.due_at)
    near = reversed(rows[max(0, end - task_past.NESTED) : end])
    return next((row for row in near if row.due_at >= slot), None)
