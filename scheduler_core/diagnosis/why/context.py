"""One question about one task, and the facts that every answer draws on."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from scheduler_core.clock import JUST
from scheduler_core.definition.task import Task
from scheduler_core.diagnosis.answers import Explanation, Fix, command, turn_off_fix
from scheduler_core.engine import Engine
from scheduler_core.reasons import Skip
from scheduler_core.scheduling.run_or_skip import blocking_switch, decide
from scheduler_core.status.ticks import TickHealth
from scheduler_core.store import switches
from scheduler_core.store.models import Switch
from scheduler_core.store.transaction import Transaction
from scheduler_core.text import moment
from scheduler_core.time_limits import CLAIM_WINDOW
from scheduler_core.timing.durations import format_duration
from scheduler_core.timing.zones import find_zone


@dataclass
class WhyContext:
    engine: Engine
    tx: Transaction
    task: Task
    ticks: TickHealth
    now: datetime

    def answer(self, cause: str, sentence: str, fix: Fix | None = None) -> Explanation:
        return Explanation(self.task.name, cause, f"{sentence.rstrip('.')}.", fix=fix)

    def at(self, instant: datetime) -> str:
        return moment(instant, self.engine.settings.zone)

    def since(self, instant: datetime) -> str:
        return format_duration(max(self.now - instant, timedelta(0)))

    @property
    def test_run_fix(self) -> Fix:
        name = self.task.name
        return Fix("Run it now, if it is wanted.", command("test", name=name), "test-run", name)

    def nearest_slots(self, instant: datetime) -> str:
        """In the task's own zone."""
        timetable, zone = self.task.timetable, find_zone(self.task.timezone)
        before = timetable and timetable.latest_through(instant - JUST)
        slots = (before, timetable and timetable.next_after(instant))
        return " and ".join(moment(slot, zone) for slot in slots if slot)

    def skip_at(self, instant: datetime) -> Skip | None:
        """What a tick of this code decides, short of conditions and the lock."""
        in_force = switches.since(self.tx, instant)
        return decide(self.task, self.engine.settings.environment, in_force, instant)

    def skipped(self, opening: str, skip: Skip, slot: datetime) -> Explanation:
        """For every cause but a lock. `opening` is followed by the reason."""
        task = self.task
        if switch := self._switch_behind(skip, slot):
            return self._switched_off(opening, switch)
        advice = {
            "invalid": task.error and f"Correct its definition at {task.location}.",
            "environment": (
                f"If it should run here, change environments() at {task.location}, "
                "or SCHEDULE_ENVIRONMENT."
            ),
            "max_instances": (
                f"Stop the runs that hang, and add timeout() or max_instances() at {task.location}."
            ),
            "condition": f"Check its condition at {task.location}; a test-run ignores it.",
            "condition_error": f"Correct its condition at {task.location}; a test-run ignores it.",
        }.get(skip.cause)
        fix = Fix(advice) if advice else None
        if advice and skip.cause in ("condition", "condition_error"):
            fix = self.test_run_fix._replace(advice=advice)
        return self.answer(skip.cause, f"{opening}: {skip.reason}", fix)

    def _switch_behind(self, skip: Skip, slot: datetime) -> Switch | None:
        alike = [switch for switch in switches.since(self.tx, slot) if switch.kind == skip.cause]
        # A tick decides a moment after its slot, and a switch may have begun in between.
        later = (s.started_at for s in alike if slot < s.started_at <= slot + CLAIM_WINDOW)
        found = (blocking_switch(self.task, alike, instant) for instant in (slot, *later))
        return next(filter(None, found), None)

    def _switched_off(self, opening: str, switch: Switch) -> Explanation:
        until = f"until {self.at(switch.ends_at)}" if switch.ends_at else "until further notice"
        sentence = f"{opening}: {switch.skip.reason} (from {self.at(switch.started_at)} {until})"
        alike = [each for each in switches.active(self.tx) if each.kind == switch.kind]
        if blocking_switch(self.task, alike, self.tx.now):
            return self.answer(switch.kind, sentence, turn_off_fix(switch))
        return self.answer(switch.kind, sentence, self.test_run_fix).adding("That has ended since.")
