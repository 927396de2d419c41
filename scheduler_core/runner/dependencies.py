"""Whether the upstream tasks of a slot let it start, make it wait, or have it skipped."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.reasons import Cause, Skip
from scheduler_core.store import hosts
from scheduler_core.store.claims import REPLACEABLE
from scheduler_core.store.models import Run
from scheduler_core.store.past_slots import PastSlots, SlotRecord
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import moment

# By then every host's tick of that minute has had its turn to run a slot that one of them skipped.
_REPLACED_WITHIN = timedelta(seconds=90)
_ENDINGS = {
    "failed": "failed",
    "timed_out": "timed out",
    "pruned": "is no longer on record",
    "not_recorded": "has not been run",
}


class Unmet(NamedTuple):
    """A dependency that has not succeeded."""

    task: str
    # None if the task has never had one.
    slot: datetime | None
    # Such as "it needs report for 2027-03-01 01:00 UTC".
    need: str
    # None while it may yet succeed.
    skip: Skip | None = None


def needed_through(task: Task, slot: datetime, upstream: Task) -> datetime:
    """A slot needs its upstream's latest up to this, even one that a spread has moved past it."""
    own, theirs = task.timetable, upstream.timetable
    if own and theirs and theirs.extras.offset > own.extras.offset and own.has(slot):
        return slot - own.offset + theirs.offset
    return slot


class Dependencies:
    """For one transaction. `live` are runs that are known to be live, which saves asking."""

    def __init__(self, engine: Engine, tx: Transaction, live: Iterable[Run] = ()) -> None:
        self._engine, self._tx = engine, tx
        self._live = {(run.name, run.slot) for run in live if run.is_live and not run.scope}
        self._records = cache(self._read_records)

    def unmet(
        self, task: Task, slot: datetime, scope: str, *, awaits_repeats: bool = False
    ) -> Unmet | None:
        """One that rules the slot out if there is any, and else one that it has to wait for.

        With `awaits_repeats`, it also waits for a slot that has succeeded and is to run again.
        """
        checked = (
            self._check(each.name, needed_through(task, slot, each), scope, awaits_repeats)
            for each in map(self._engine.tasks.get_or_invalid, task.depends_on)
        )
        found = [each for each in checked if each]
        return next((each for each in found if each.skip), found[0] if found else None)

    def _check(
        self, name: str, instant: datetime, scope: str, awaits_repeats: bool
    ) -> Unmet | None:
        timetable = self._engine.tasks.get_or_invalid(name).timetable
        slot = timetable and timetable.latest_through(instant)
        if slot and (name, slot) in self._live:
            return self._waiting_for(name, slot, "")
        if not (records := self._records(name, instant)):
            need = f"it needs {name}"
            return Unmet(name, None, need, Cause.dependency.skip(need=need, ending="has no slot"))
        # Where both run on every server, each server waits for its own.
        records = [each for each in records if each.scope == scope] or records
        undone = (each for each in records if awaits_repeats or not each.succeeded)
        pending = [each for each in undone if self._is_pending(each)]
        if failed := [each for each in records if not (each.succeeded or each in pending)]:
            return self._ruled_out(name, failed[0])
        return self._waiting_for(name, pending[0].slot, pending[0].scope) if pending else None

    def _read_records(self, name: str, instant: datetime) -> list[SlotRecord]:
        """Those of the task's latest slot at or before an instant."""
        past = PastSlots.of(self._tx, self._engine.tasks.get_or_invalid(name), instant)
        # A change of its schedule may have left a row for a later one.
        records = past.records(past.latest_through(instant) or instant, instant)
        return [each for each in records if each.slot == records[-1].slot]

    def _is_pending(self, record: SlotRecord) -> bool:
        if record.live or record.is_queued or record.state == "owed":
            return True
        row, tx = record.row, self._tx
        is_open = row and row.cause in REPLACEABLE and tx.now - record.slot < _REPLACED_WITHIN
        return bool(is_open and not record.scope and not record.succeeded) and (
            len(hosts.ticking(tx)) > 1
        )

    def _waiting_for(self, name: str, slot: datetime, scope: str) -> Unmet:
        where = f" on {scope}" if scope else ""
        return Unmet(
            name, slot, f"it needs {name} for {moment(slot, self._engine.settings.zone)}{where}"
        )

    def _ruled_out(self, name: str, record: SlotRecord) -> Unmet:
        unmet, last = self._waiting_for(name, record.slot, record.scope), record.last
        # Somebody chose such a skip, so those that follow from it are no trouble either.
        is_chosen = last is not None and last.status == "skipped" and not last.is_trouble
        cause = Cause.upstream_skipped if is_chosen else Cause.dependency
        ending = _ENDINGS.get(record.state, f"was {record.state}")
        return unmet._replace(skip=cause.skip(last and last.id, need=unmet.need, ending=ending))
