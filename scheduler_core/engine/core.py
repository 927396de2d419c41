"""The engine of one application: its settings, its store and its tasks."""

import threading
from functools import partial

from flask import Flask

from scheduler_core.clock import Clock
from scheduler_core.definition.schedule import Schedule
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.running.boot import Boot
from scheduler_core.running.commands import command_error
from scheduler_core.running.runtime import Runtime
from scheduler_core.settings import load_settings
from scheduler_core.store.database import Store

_DEFINITIONS_FRESH_SECONDS = 2


class Engine(Runtime):
    def __init__(self, app: Flask, schedule: Schedule, boot: Boot, clock: Clock) -> None:
        settings = load_settings(app)
        super().__init__(app, settings, clock, Store(settings, clock), boot)
        self.schedule = schedule
        self._tasks: TaskSet | None = None
        self._read_at = 0.0
        self._reading = threading.RLock()

    @property
    def tasks(self) -> TaskSet:
        if self._tasks is None:
            return self.reread_tasks()
        return self._tasks

    def reread_tasks(self) -> TaskSet:
        with self._reading, self.app.app_context():
            self._tasks = self.schedule.compile(
                timezone=self.settings.zone.key, has_command=partial(command_error, self.app)
            )
            self._read_at = self.clock.monotonic()
            return self._tasks

    def refresh_tasks(self) -> None:
        """For a long-lived process: `define` functions may answer differently by now."""
        age = self.clock.monotonic() - self._read_at
        if self.schedule.is_dynamic and age > _DEFINITIONS_FRESH_SECONDS:
            self.reread_tasks()
