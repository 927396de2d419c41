"""The engine: one app's settings, clock, store and tasks, which all other code is given."""

import threading
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

from flask import Flask

from scheduler_core.clock import Clock
from scheduler_core.definition.schedule import Schedule
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.settings import load_settings
from scheduler_core.store.database import Store
from scheduler_core.system.app_traits import Traits, traits_of
from scheduler_core.system.find_command import Commands
from scheduler_core.system.flask_command import FlaskCommand
from scheduler_core.system.launcher import Launcher, known_launcher
from scheduler_core.system.processes import own_age
from scheduler_core.time_limits import CLAIM_WINDOW

_DEFINITIONS_FRESH_SECONDS = 2


class Engine:
    def __init__(
        self,
        app: Flask,
        schedule: Schedule,
        flask_command: FlaskCommand,
        clock: Clock,
        app_number: int,
    ) -> None:
        self.app = app
        self.settings = load_settings(app)
        self.clock = clock
        self.store = Store(
            self.settings, clock, lambda: self.traits, lambda: {task.name for task in self.tasks}
        )
        self.flask_command = flask_command
        self.schedule = schedule
        self._app_number = app_number
        self._tasks: TaskSet | None = None
        self._launcher: Launcher | None = None
        self._read_at = 0.0
        self._reading = threading.RLock()

    @property
    def tasks(self) -> TaskSet:
        return self.reread_tasks() if self._tasks is None else self._tasks

    @cached_property
    def traits(self) -> Traits:
        directory = self.flask_command.deploy_safe_directory
        return traits_of(self.app, self.schedule, self.settings.host, directory)

    def how_to_start(self) -> tuple[list[str], Path]:
        """The arguments and the directory with which to start the app as its ticks do."""
        if launcher := known_launcher(self.flask_command, self.settings):
            return launcher.command, launcher.directory
        command = self.flask_command
        return command.arguments(self.app, self.settings.app), command.directory

    @property
    def database_address(self) -> str:
        """Without its password. Raises if the setting can never work."""
        return self.store.address

    def migrate(self) -> None:
        with self.store.read():
            pass  # the first transaction of a process does it

    def process_start(self) -> datetime:
        """When this `flask` command began, so that a slow boot does not lose its minute.

        Now, where the process was not started for it, as under a test runner.
        """
        age = timedelta(seconds=own_age())
        is_ours = self.flask_command.program and timedelta(0) <= age < CLAIM_WINDOW
        return self.clock.now() - (age if is_ours else timedelta(0))

    def reread_tasks(self) -> TaskSet:
        with self._reading, self.app.app_context():
            self._launcher = known_launcher(self.flask_command, self.settings)
            commands = Commands(self.app, self.flask_command, self._launcher)
            self._tasks = self.schedule.compile(
                timezone=self.settings.zone.key,
                check_command=commands.problem,
                find_command=commands.find,
                app=self._app_number,
            )
            self._read_at = self.clock.monotonic()
            return self._tasks

    def refresh_tasks(self) -> None:
        """For a long-lived process: `define` functions, or the ticks' launcher, may be others."""
        age = self.clock.monotonic() - self._read_at
        is_stale = self.schedule.is_dynamic and age > _DEFINITIONS_FRESH_SECONDS
        if is_stale or known_launcher(self.flask_command, self.settings) != self._launcher:
            self.reread_tasks()
