"""Slots that fall inside a minute, as of sub-minute tasks: one loop starts each on its second."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from scheduler_core.clock import JUST, MINUTE
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.errors import StoreError
from scheduler_core.runner.steps import Steps, pause
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.scheduling.dispatch import Claimed, Dispatcher
from scheduler_core.store import switches
from scheduler_core.store.claims import Claim
from scheduler_core.store.isolation import write_isolating
from scheduler_core.store.transaction import Transaction

# A slot that is overtaken by the next one still starts if it is no later than this.
_LATE_ALLOWANCE = timedelta(seconds=5)
# Cron starts its jobs a second or so after the minute.
_CRON_DELAY = timedelta(seconds=2)
_SECOND = timedelta(seconds=1)
_RETRY_SECONDS = 0.5


class SubMinuteLoop:
    def __init__(
        self,
        engine: Engine,
        tasks: Sequence[Task],
        *,
        minute: datetime,
        started: datetime,
        skew: timedelta,
        follows_cron: bool,
    ) -> None:
        self._engine = engine
        self._started = started
        self._started_by_database = started - skew
        self._slots: dict[datetime, list[Task]] = {}
        # Cron's next tick will be as late as this one, and would start a task's first slots in a
        # bunch. So this loop runs on past the minute's edge; the claims keep the two apart.
        lateness = engine.clock.now() - minute + _SECOND / 2
        for task in tasks:
            end = minute + MINUTE
            if (
                follows_cron
                and minute <= started <= minute + _CRON_DELAY
                and _period(task) < lateness
            ):
                end += min(lateness, MINUTE / 2)
            for slot in task.timetable.slots_after(minute - JUST) if task.timetable else ():
                if slot >= end:
                    break
                self._slots.setdefault(slot, []).append(task)

    def take_due(self) -> list[list[Claim]]:
        """The slots whose second has come, as one list of claims for each second."""
        now = self._engine.clock.now()
        not_before = max(now - _LATE_ALLOWANCE, self._started - _CRON_DELAY)
        return [
            [
                Claim(task, slot)
                for task in tasks
                if slot >= not_before or now < slot + _period(task) or not task.is_sub_minute
            ]
            for slot in sorted(slot for slot in self._slots if slot <= now)
            if (tasks := self._slots.pop(slot))
        ]

    def run(self, supervisor: Supervisor, dispatcher: Dispatcher) -> Steps[None]:
        clock = self._engine.clock
        look_at = clock.now() + _SECOND
        while self._slots and not supervisor.is_shutting_down:
            wait = (min(look_at, *self._slots) - clock.now()).total_seconds()
            if wait > 0:
                yield wait
                continue
            look_at = clock.now() + _SECOND
            due = self.take_due()
            store, claim = self._engine.store, partial(self._claim, dispatcher, due)
            try:
                if due:
                    claimed = write_isolating(store, claim, dispatcher.note_rejected)
                else:
                    with store.read() as tx:
                        claimed = claim(tx)
            except StoreError as error:
                if due:
                    supervisor.note_failure(error)
                    # They are tried again until they are overtaken.
                    for each in (claim for second in due for claim in second):
                        self._slots.setdefault(each.slot or look_at, []).append(each.task)
                yield from pause(clock, _RETRY_SECONDS)
                continue
            if claimed is None:
                return
            for second in claimed:
                dispatcher.begin(second)
            yield 0

    def _claim(
        self, dispatcher: Dispatcher, due: list[list[Claim]], tx: Transaction
    ) -> list[Claimed] | None:
        """None if the loop has been interrupted."""
        in_force = switches.since(tx, self._started_by_database)
        if any(each.interrupts(self._started_by_database) for each in in_force):
            return None
        return [dispatcher.claim(tx, second, in_force) for second in due]


def _period(task: Task) -> timedelta:
    return _SECOND * ((task.timetable and task.timetable.every_seconds) or 60)
