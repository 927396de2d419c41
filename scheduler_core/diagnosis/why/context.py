"""One question about one task, and the facts that every answer draws on."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from scheduler_core.definition.task import Task
from scheduler_core.diagnosis.answers import Explanation, Fix, command
from scheduler_core.diagnosis.why.schedules import Schedules
from scheduler_core.engine import Engine
from scheduler_core.scheduling.unclaimed import UnclaimedReasons
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store import task_past
from scheduler_core.store.task_past import Period
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import moment
from scheduler_core.timing.durations import format_duration


@dataclass
class WhyContext:
    engine: Engine
    tx: Transaction
    # If this code does not define it, it has only its name.
    task: Task
    # 0 if nothing is stored of it.
    task_id: int
    now: datetime
    # The time that the question is about.
    instant: datetime

    @property
    def is_defined(self) -> bool:
        return self.engine.tasks.get(self.task.name) is not None

    @cached_property
    def ticks(self) -> TickHealth:
        return TickHealth.read(self.tx)

    @cached_property
    def schedules(self) -> Schedules:
        present = self.task.timetable
        periods = task_past.periods_around(self.tx, self.task_id, self.instant, self.task)
        pruned_before = task_past.plans_pruned_before(self.tx)
        return Schedules(self._with_ours_open(periods), present, self.now, pruned_before)

    def _with_ours_open(self, periods: list[Period]) -> list[Period]:
        """Beside another release, a plan ends with each of its ticks and resumes with ours."""
        ours = [p for p in periods if p.timetable is self.task.timetable and not p.scope]
        fingerprint = self.engine.tasks.fingerprint
        is_ticking = any(host.fingerprint == fingerprint for host in self.ticks.ticking)
        if not (ours and is_ticking and self.is_defined and not self.task.on_every_server):
            return periods
        return [p._replace(ended_at=None) if p is ours[-1] else p for p in periods]

    def unclaimed(self, start: datetime, end: datetime) -> UnclaimedReasons:
        return UnclaimedReasons(self.engine, self.tx, [self.task_id], start, end)

    def answer(self, cause: str, sentence: str, fix: Fix | None = None) -> Explanation:
        return Explanation(self.task.name, cause, f"{sentence.rstrip('.')}.", fix=fix)

    def at(self, instant: datetime) -> str:
        return moment(instant, self.engine.settings.zone)

    def since(self, instant: datetime) -> str:
        return format_duration(max(self.now - instant, timedelta(0)))

    @property
    def test_run_fix(self) -> Fix | None:
        """None for a task that cannot be run."""
        if self.task.error or not self.is_defined:
            return None
        name = self.task.name
        return Fix("Run it now, if it is wanted.", command("test", name=name), "test-run", name)
