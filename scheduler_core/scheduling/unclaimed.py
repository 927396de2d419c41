"""What the records say of a slot that no tick claimed. Ticks store this, and `why` tells it."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property

from scheduler_core.clock import JUST, minute_at
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.reasons import Cause, Outcome
from scheduler_core.scheduling.run_or_skip import decide
from scheduler_core.scheduling.task_rules import as_known_at
from scheduler_core.scheduling.task_switches import TaskSwitches
from scheduler_core.store import load_failures, switches, task_past, task_rules
from scheduler_core.store.load_failures import LoadFailure
from scheduler_core.store.task_rules import Rules
from scheduler_core.store.transaction import Transaction

_NO_RULES = Rules()


class UnclaimedReasons:
    """For the slots of these tasks in a period. Nothing is read until a slot is asked about."""

    def __init__(
        self,
        engine: Engine,
        tx: Transaction,
        task_ids: Collection[int],
        start: datetime,
        end: datetime,
    ) -> None:
        self._engine = engine
        self._tx = tx
        self._task_ids = task_ids
        self._period = start, end

    def of(self, task: Task, scope: str, slot: datetime) -> Outcome:
        """It is missed, except where a tick would have skipped it."""
        if made_up := self._made_up.get((task.name, scope, slot)):
            return made_up.outcome
        then = as_known_at(task, self._rules_of(task), slot)
        if skip := decide(then, self._engine.settings.environment, self._switches.of(task), slot):
            return skip.outcome
        failure = next((f for f in self.failures_of(task, scope) if f.covers(slot)), None)
        return failure.outcome if failure else Cause.no_tick.outcome()

    def edges(self, task: Task) -> set[datetime]:
        """The instants at which the reason may change."""
        applying = self._switches.of(task)
        return {
            *(edge for each in applying for edge in (each.started_at, each.ends_at) if edge),
            *(edge for f in self.failures_of(task, "") for edge in (f.first_minute, f.ends_at)),
            *(minute_at(minute) for minute, _ in self._rules_of(task).earlier),
            *(at for slot in self._made_up_slots.get(task.name, ()) for at in (slot, slot + JUST)),
        }

    def failures_of(self, task: Task, scope: str) -> list[LoadFailure]:
        """Those that kept this task from a tick. Another task's `define` function did not."""
        if not self.failures:
            return []
        definers = {"", *self.definers_of(task)}
        return [f for f in self.failures if f.definer in definers and scope in ("", f.host)]

    def definers_of(self, task: Task) -> Sequence[str]:
        tasks = self._engine.tasks
        return tasks.definers(task) if tasks.get(task.name) else self._rules_of(task).definers

    @cached_property
    def failures(self) -> list[LoadFailure]:
        return load_failures.during(self._tx, *self._period)

    @cached_property
    def _made_up(self) -> task_past.MadeUp:
        return task_past.made_up(self._tx, self._period)

    @cached_property
    def _made_up_slots(self) -> dict[str, list[datetime]]:
        found: dict[str, list[datetime]] = {}
        for name, _, slot in self._made_up:
            found.setdefault(name, []).extend(filter(None, [slot]))
        return found

    @cached_property
    def _switches(self) -> TaskSwitches:
        return TaskSwitches(switches.during(self._tx, *self._period))

    @cached_property
    def _rules(self) -> dict[str, Rules]:
        return task_rules.of_tasks(self._tx, self._task_ids)

    def _rules_of(self, task: Task) -> Rules:
        return self._rules.get(task.name, _NO_RULES)
