"""Making runs of the one-off requests whose time has come, and of backfills' next slots.

Only as many become runs as their task may run at once. The others stay where they cost nothing.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from functools import cached_property

from scheduler_core.definition.task import Task
from scheduler_core.errors import InputError
from scheduler_core.reasons import Cause, Skip
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.request import claimant, request_runs
from scheduler_core.scheduling.run_or_skip import blocking_switch, environment_skip
from scheduler_core.store import backfills, hosts, one_offs, plans, runs, switches
from scheduler_core.store.claims import Claim
from scheduler_core.store.isolation import separately
from scheduler_core.store.models import Backfill, BackfillSlot, OneOff, Request, Run, Switch
from scheduler_core.store.past_slots import PastSlots
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import UNATTENDED_FOR

# As with a slot, the host's clock decides. But one that is wrong must not start next week's runs.
_MOST_SKEW = timedelta(seconds=5)
_LONGEST_OUTAGE = timedelta(days=400)
_DEPLOY_TIME = timedelta(minutes=10)
# In one transaction, for each task: the requests that end without a run, and the slots looked at.
_ENDED_AT_ONCE, _SLOTS_AT_ONCE = 200, 50


class RequestedRuns:
    """For one writing transaction, after its slots are claimed."""

    def __init__(self, supervisor: Supervisor, tx: Transaction) -> None:
        self._supervisor, self._engine, self._tx = supervisor, supervisor.engine, tx
        self._by_clock = min(self._engine.clock.now(), tx.now + _MOST_SKEW)
        # The tasks that had more to go through than one transaction takes.
        self.unfinished: set[str] = set()
        # Those whose backfill has come to a slot that is live, or that ticks still owe.
        self.held_up: set[str] = set()

    def add(self, among: Collection[str] | None = None) -> list[Run]:
        """For these tasks, or for all. Give the rows to the supervisor after the commit."""
        tx, of_task = self._tx, dict[str, list[Backfill]]()
        for backfill in backfills.unfinished(tx):
            of_task.setdefault(backfill.task, []).append(backfill)
        names = {*one_offs.tasks_with_due(tx, self._by_clock), *of_task} if among is None else among

        def add_for(some: Sequence[str]) -> list[Run]:
            live = runs.live_of_tasks(tx, some)
            wanted = []
            for name in some:
                own = [run for run in live if run.name == name and run.is_deferred]
                wanted += self._claims(name, own, of_task.get(name, []))
            turns = self._supervisor.turns
            return request_runs(tx, turns, wanted, claimant(self._engine)) if wanted else []

        return separately(tx, sorted(names), add_for)

    def _claims(self, name: str, live: list[Run], unfinished: list[Backfill]) -> list[Claim]:
        engine, tx = self._engine, self._tx
        task = engine.tasks.get(name)
        if task is None:
            return self._of_removed_task(engine.tasks.get_or_invalid(name), unfinished)
        if task.error or blocking_switch(task, self._switches, tx.now):
            return []
        skip = environment_skip(task, engine.settings.environment)
        room = (1 if task.without_overlapping else task.max_instances) - sum(
            run.trigger == "one_off" for run in live
        )
        room = _ENDED_AT_ONCE if skip else room
        due = self._due(task, room) if room > 0 else []
        unfinished = [b for b in unfinished if not self._may_be_for_newer_code(task, b, b.asked_at)]
        wanted = [_one_off_claim(task, each, skip) for each in due]
        scope = plans.scope_of(task, engine.settings.host)
        is_busy = any(run.trigger == "backfill" and run.scope == scope for run in live)
        if unfinished and not is_busy and (found := self._next_slot(task, scope, unfinished)):
            wanted.append(_backfill_claim(task, *found, skip))
        return wanted

    def _due(self, task: Task, room: int) -> list[OneOff]:
        """One that waits for a deploy does not hold up those behind it."""
        for limit in (room, room + _ENDED_AT_ONCE):
            found = one_offs.due(self._tx, task.name, self._now, limit)
            ready = [e for e in found if not self._may_be_for_newer_code(task, e, e.due_at)]
            if len(ready) == len(found):
                break
        return ready[:room]

    def _next_slot(
        self, task: Task, scope: str, unfinished: list[Backfill]
    ) -> tuple[Backfill, BackfillSlot] | None:
        tx = self._tx
        for backfill in unfinished:
            if backfills.give_up_on_other_hosts(tx, backfill.id, self._in_service):
                backfills.end_if_done(tx, [backfill.id])
        waiting = [
            (backfill, slot)
            for backfill in unfinished
            for slot in backfills.slots(
                tx, backfill.id, ["waiting"], scopes=["", scope], limit=_SLOTS_AT_ONCE
            )
        ]
        for backfill, slot in sorted(waiting, key=lambda pair: pair[1].slot)[:_SLOTS_AT_ONCE]:
            records = PastSlots.of(tx, task, slot.slot).records(slot.slot, slot.slot)
            record = next((each for each in records if each.scope == scope), None)
            if record and (record.live or record.state == "owed"):
                # What comes of that decides whether this one is needed.
                self.held_up.add(task.name)
                return None
            if backfill.repeats or not (record and record.succeeded):
                return backfill, slot
            backfills.set_status(tx, slot, "not_needed")
            backfills.end_if_done(tx, [backfill.id])
        self.unfinished |= {task.name} if waiting else set()
        return None

    def _of_removed_task(self, task: Task, unfinished: list[Backfill]) -> list[Claim]:
        tx, skip = self._tx, Cause.removed.skip()
        due = one_offs.due(tx, task.name, self._now, _ENDED_AT_ONCE)
        wanted = [
            _one_off_claim(task, each, skip)
            for each in due
            if self._is_removed(each.asked_at, max(each.asked_at, each.due_at))
        ]
        for backfill in unfinished:
            first = backfills.slots(tx, backfill.id, ["waiting"], limit=1)
            if first and self._is_removed(backfill.asked_at, backfill.asked_at):
                backfills.note_stop(tx, backfill.id, skip.cause, skip.reason)
                backfills.give_up_waiting(tx, backfill.id, "cancelled")
                # One row says so in the history, and is alerted.
                wanted.append(_backfill_claim(task, backfill, first[0], skip))
        return wanted

    def _is_removed(self, asked_at: datetime, due_at: datetime) -> bool:
        """During a deploy, whoever asked may have newer code, or another host may have the task."""
        tasks, ticking = self._engine.tasks, hosts.ticking(self._tx)
        is_everywhere = all(host.code_fingerprint == tasks.in_code.fingerprint for host in ticking)
        is_newer = any(host.changed_at >= asked_at.replace(microsecond=0) for host in ticking)
        is_overdue = self._tx.now - due_at > UNATTENDED_FOR
        # While a `define` function fails, a task that is absent may still exist.
        return tasks.complete and is_everywhere and (is_newer or is_overdue)

    def _may_be_for_newer_code(self, task: Task, request: OneOff | Backfill, due: datetime) -> bool:
        """During a deploy, whoever asked may have a parameter that this host is yet to get."""
        if not request.params or self._tx.now - max(due, request.asked_at) > _DEPLOY_TIME:
            return False
        from scheduler_core.definition.parameters.values import read_params

        try:
            read_params(task, request.params | (request.hidden_params or {}))
        except InputError:
            return True
        return False

    @cached_property
    def _now(self) -> datetime:
        """A jump by years is taken for a wrong clock, until ticks have gone on from there."""
        confirmed = hosts.confirmed_time(self._tx)
        return confirmed if self._by_clock - confirmed > _LONGEST_OUTAGE else self._by_clock

    @cached_property
    def _switches(self) -> list[Switch]:
        return switches.lasting(self._tx)

    @cached_property
    def _in_service(self) -> set[str]:
        return hosts.in_service(self._tx)


def _one_off_claim(task: Task, one_off: OneOff, skip: Skip | None) -> Claim:
    request = Request(
        requested_by=one_off.requested_by,
        asked_time=one_off.due_at,
        params=one_off.params,
        hidden_params=one_off.hidden_params,
        request_id=one_off.id,
        request_key=one_off.key,
    )
    due_at = max(one_off.due_at, one_off.asked_at)
    return Claim(task, None, "one_off", skip, request, due_at=due_at)


def _backfill_claim(task: Task, backfill: Backfill, slot: BackfillSlot, skip: Skip | None) -> Claim:
    request = Request(
        requested_by=backfill.requested_by,
        asked_slot=slot.slot,
        params=backfill.params,
        hidden_params=backfill.hidden_params,
        request_id=backfill.id,
    )
    return Claim(task, None, "backfill", skip, request)
