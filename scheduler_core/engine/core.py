"""The engine of one application: its settings, its store and its tasks."""

import threading
from datetime import datetime, timedelta

from flask import Flask

from scheduler_core.clock import Clock
from scheduler_core.definition.schedule import Schedule
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.running.boot import Boot
from scheduler_core.running.commands import Commands
from scheduler_core.running.own_launcher import Launcher, known_launcher
from scheduler_core.running.processes import own_age
from scheduler_core.running.runtime import Runtime
from scheduler_core.settings import load_settings
from scheduler_core.store.database import Store
from scheduler_core.store.limits import CLAIM_WINDOW

_DEFINITIONS_FRESH_SECONDS = 2


class Engine(Runtime):
    def __init__(
        self, app: Flask, schedule: Schedule, boot: Boot, clock: Clock, app_number: int
    ) -> None:
        settings = load_settings(app)
        super().__init__(app, settings, clock, Store(settings, clock), boot)
        self.schedule = schedule
        self._app_number = app_number
        self._tasks: TaskSet | None = None
        self._launcher: Launcher | None = None
        self._read_at = 0.0
        self._reading = threading.RLock()

    @property
    def tasks(self) -> TaskSet:
        if self._tasks is None:
            return self.reread_tasks()
        return self._tasks

    def process_start(self) -> datetime:
        """When this `flask` command began, so that a slow boot does not lose its minute.

        Now, where the process was not started for it, as under a test runner.
        """
        age = timedelta(seconds=own_age())
        is_ours = self.boot.program and timedelta(0) <= age < CLAIM_WINDOW
        return self.clock.now() - (age if is_ours else timedelta(0))

    def reread_tasks(self) -> TaskSet:
        with self._reading, self.app.app_context():
            self._launcher = known_launcher(self)
            commands = Commands(self.app, self.boot, self._launcher)
            self._tasks = self.schedule.compile(
                timezone=self.settings.zone.key,
                has_command=commands.problem,
                find_command=commands.find,
                app=self._app_number,
            )
            self._read_at = self.clock.monotonic()
            return self._tasks

    def refresh_tasks(self) -> None:
        """For a long-lived process: `define` functions, or the ticks' launcher, may be others."""
        age = self.clock.monotonic() - self._read_at
        is_stale = self.schedule.is_dynamic and age > _DEFINITIONS_FRESH_SECONDS
        if is_stale or known_launcher(self) != self._launcher:
            self.reread_tasks()
