"""The engine: one app's settings, clock, store and tasks, which all other code is given."""

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import cast

from flask import Flask, has_request_context

from scheduler_core.clock import Clock
from scheduler_core.definition import masking
from scheduler_core.definition.adjustments import Adjustments
from scheduler_core.definition.define_timeout import DefineCalls
from scheduler_core.definition.schedule import Schedule
from scheduler_core.definition.task import Task
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.run_context import secrets_of_current_run
from scheduler_core.settings import load_settings
from scheduler_core.store import adjustments, renames
from scheduler_core.store.database import Store
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.app_traits import Traits, traits_of
from scheduler_core.system.find_command import Commands
from scheduler_core.system.flask_command import FlaskCommand
from scheduler_core.system.launcher import Launcher, known_launcher
from scheduler_core.system.processes import own_age
from scheduler_core.time_limits import CLAIM_WINDOW

_DEFINITIONS_FRESH_SECONDS = 2
# Tells a new process which `define` functions hang, so that it does not wait for them again.
_HUNG_VARIABLE = "TICKBOARD_HUNG_DEFINES"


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
            self.settings,
            clock,
            lambda: self.traits,
            lambda: {task.name for task in self.tasks},
            self.take_up_adjustments,
        )
        self.flask_command = flask_command
        self.schedule = schedule
        self._app_number = app_number
        # None until a transaction has read them.
        self.adjustments: Adjustments | None = None
        # As the code has them.
        self._tasks: TaskSet | None = None
        self._launcher: Launcher | None = None
        self._read_at = 0.0
        self._reading = threading.RLock()
        self._static_tasks: TaskSet | None = None
        self._define_calls = DefineCalls(
            self.settings.define_timeout,
            app.app_context,
            json.loads(os.environ.pop(_HUNG_VARIABLE, "[]")),
        )

    @property
    def tasks(self) -> TaskSet:
        """With the overrides, names and spread that the latest transaction saw."""
        if self._tasks is None:
            with self._reading:
                if self._tasks is None and self.reread_tasks().by_former_name:
                    # A tick does this as it registers its tasks, but none may have come yet.
                    self.store.do_first = self._follow_renames
        return cast(TaskSet, self._tasks).adjusted(self.adjustments)

    def load_tasks(self) -> None:
        """Call this before a transaction that needs them, as it runs the app's own code."""
        len(self.tasks)

    def current_tasks(self) -> TaskSet:
        """For a command that goes by a task's name or times before its first transaction."""
        self.load_tasks()
        with self.store.read():
            return self.tasks

    def take_up_adjustments(self, tx: Transaction) -> None:
        """Every transaction begins with this. Call it again after changing them."""
        known = self.adjustments
        if known is None or (known.seed, known.stamp) != (tx.seed, tx.stamp):
            self.adjustments = adjustments.read(tx)

    def follow_renames(self, tx: Transaction) -> None:
        renames.follow_renames(tx, self.tasks)
        self.take_up_adjustments(tx)

    def tasks_with(self, name: str) -> TaskSet:
        """For a child that works for one task. It calls no `define` function for a static task."""
        if self._tasks is None:
            self._static_tasks = self._compile(static_only=True).adjusted(self.adjustments)
            task = self._static_tasks.get(name)
            if task and not task.error:
                return self._static_tasks
            # In place, since the task may use a connection that its function opens.
            self._define_calls.begin(in_place=True, if_stuck=_exit_as_stuck)
            self._tasks = self._compile()
        return self.tasks

    def mask(self, text: str, task: Task | None = None) -> str:
        """An error's text without the app's secrets, and those of this task or else of all."""
        tasks = [task] if task else self._tasks or self._static_tasks or ()
        of_tasks = (secret for each in tasks for secret in masking.secrets_of_task(each))
        secrets = (*self._secrets(), *of_tasks, *secrets_of_current_run())
        # Half of a surrogate pair could not be printed.
        return masking.mask(text, secrets).encode(errors="replace").decode()

    def hung_defines(self) -> dict[str, str]:
        """The environment variables that tell a new process of the app about them."""
        hung = list(self._define_calls.hung)
        return {_HUNG_VARIABLE: json.dumps(hung)} if hung else {}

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

    @property
    def has_database(self) -> bool:
        """False for a SQLite file that nothing has made yet."""
        return self.store.is_shareable or os.path.exists(self.store.url.database or "")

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
        command = self.flask_command
        can_restart = command.only_schedules and command.command[1:2] != ("work",)
        with self._reading:
            if can_restart and self._tasks is None:
                # After one restart, threads make sure that there is no second.
                self._define_calls.begin(in_place=not self.hung_defines(), if_stuck=self._restart)
            else:
                # With neither a command nor a request, this is one of the app's own tests.
                self._define_calls.begin(in_place=not (command.program or has_request_context()))
            self._tasks = self._compile()
            self._read_at = self.clock.monotonic()
            return self.tasks

    def refresh_tasks(self) -> None:
        """For a long-lived process: `define` functions, or the ticks' launcher, may be others."""
        self.load_tasks()
        age = self.clock.monotonic() - self._read_at
        is_stale = self.schedule.is_dynamic and age > _DEFINITIONS_FRESH_SECONDS
        is_stale = is_stale or known_launcher(self.flask_command, self.settings) != self._launcher
        # While one request reads them, the others go on with the last reading.
        if is_stale and self._reading.acquire(blocking=False):
            try:
                self.reread_tasks()
            finally:
                self._reading.release()

    def _compile(self, *, static_only: bool = False) -> TaskSet:
        with self.app.app_context():
            self._launcher = known_launcher(self.flask_command, self.settings)
            commands = Commands(self.app, self.flask_command, self._launcher)
            return self.schedule.compile(
                timezone=self.settings.zone.key,
                check_command=commands.problem,
                find_command=commands.find,
                hidden_options=commands.hidden_options,
                split_command=commands.split,
                app=self._app_number,
                calls=self._define_calls,
                static_only=static_only,
                secrets=self._secrets,
                now=self.clock.now(),
            )

    def _restart(self) -> None:
        """Begin this command again, without the `define` function that cannot be interrupted."""
        directory = self.flask_command.directory
        environment = self.flask_command.environment(directory) | self.hung_defines()
        with suppress(OSError):
            os.chdir(directory)
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)

    def _secrets(self) -> Iterator[str]:
        settings = self.settings
        # These may come from a `.env` that this process has not loaded.
        urls = {"database": settings.database_url, "mail": settings.mail_url, "": settings.queue}
        for source in (self.app.config, os.environ, urls):
            yield from masking.secrets_of_settings(source)
        for url in filter(None, (*settings.notify, settings.heartbeat_url)):
            yield from masking.secrets_of_url(url)

    def _follow_renames(self) -> None:
        with self.store.read() as tx:
            is_owed = renames.are_owed(tx, self.tasks)
        if is_owed:
            with self.store.write() as tx:
                self.follow_renames(tx)


def _exit_as_stuck() -> None:
    os.write(2, b"A define function did not return within SCHEDULE_DEFINE_TIMEOUT.\n")
    os._exit(1)
