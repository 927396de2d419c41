"""Wires the scheduler into a Flask application."""

import sys
import threading
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeVar

import click
from flask import Flask, current_app, has_app_context

from scheduler_core.cli import ScheduleGroup
from scheduler_core.clock import Clock
from scheduler_core.definition.schedule import Schedule
from scheduler_core.settings import SettingSource, url_prefix
from scheduler_core.system import garbage_collector
from scheduler_core.system.flask_command import FlaskCommand
from scheduler_core.web import Authorizer
from scheduler_core.web.api.routes import api_blueprint
from scheduler_core.web.routes import dashboard_blueprint

if TYPE_CHECKING:
    from scheduler_core.engine import Engine
    from scheduler_core.store.models import OneOff

_Authorizer = TypeVar("_Authorizer", bound=Authorizer)


class Scheduler(Schedule):
    """An application's tasks, its `flask schedule` commands and its dashboard."""

    def __init__(self, app: Flask | None = None, *, clock: Clock | None = None) -> None:
        super().__init__()
        self.clock = clock or Clock()
        self._authorizer: Authorizer | None = None
        self._own_mount: Mount | None = None
        if app is not None:
            self._factories = None
            self.init_app(app)
            self._own_mount = app.extensions["scheduler"]

    def init_app(self, app: Flask) -> None:
        """Add the commands, the dashboard and the API. Starts nothing and opens nothing."""
        if "scheduler" in app.extensions:
            raise RuntimeError("This application has a Scheduler already; import that one.")
        mount = app.extensions["scheduler"] = Mount(app, self, self._add_app(sys._getframe(1)))
        app.cli.add_command(ScheduleGroup(mount.engine, mount.note_invocation))
        # A Celery worker has imported this before it imports the app.
        if celery_signals := sys.modules.get("celery.signals"):
            # In a worker, nothing else may refer to an app that a factory made.
            is_worker = "celery.bin.worker" in sys.modules
            celery_signals.worker_init.connect(mount.join_celery_worker, weak=not is_worker)
        dashboard_blueprint().mount(app, mount.url_prefix)
        api_blueprint().mount(app, mount.url_prefix)

    def authorize(self, function: _Authorizer) -> _Authorizer:
        """Let the host's own login decide who may use the dashboard, instead of accounts."""
        self._authorizer = function
        return function

    def run_later(
        self,
        name: str,
        at: datetime | timedelta,
        params: Mapping[str, Any] | None = None,
        key: str | int | None = None,
    ) -> "OneOff":
        """Store a request for one run of a task. It is committed at once, apart from the app's.

        A naive `at` is in the app's zone. The same `key` replaces a request that still waits.
        """
        from scheduler_core.actions.one_offs import run_later

        return run_later(self._current_engine(), name, at, params, key)._replace(hidden_params=None)

    def cancel(self, key: str | int) -> bool:
        """Withdraw the request that has this key. False if none is waiting."""
        from scheduler_core.actions.one_offs import cancel_key

        return cancel_key(self._current_engine(), key) is not None

    def _current_engine(self) -> "Engine":
        mount: Mount | None = current_app.extensions.get("scheduler") if has_app_context() else None
        if (mount := mount if mount and mount.scheduler is self else self._own_mount) is None:
            raise RuntimeError("Call this in a context of an app that has this Scheduler.")
        return mount.engine()


class Mount:
    """One application's engine, made on first use: a site's start does not load SQLAlchemy."""

    def __init__(self, app: Flask, scheduler: Scheduler, number: int) -> None:
        self.scheduler = scheduler
        self.url_prefix = url_prefix(app)
        self._app = app
        self._number = number
        self._engine: Engine | None = None
        self._making = threading.Lock()
        self._set_flask_command(FlaskCommand.of_this_process())

    def authorizer(self) -> Authorizer | None:
        return self.scheduler._authorizer

    def note_invocation(self, launcher: click.Context, command: Sequence[str]) -> None:
        self._set_flask_command(self.flask_command.invoked(launcher, command))

    def _set_flask_command(self, flask_command: FlaskCommand) -> None:
        self.flask_command = flask_command
        if self._engine:
            self._engine.flask_command = flask_command
        if flask_command.only_schedules or flask_command.supervises_jobs:
            garbage_collector.relax()

    def engine(self) -> "Engine":
        with self._making:
            if self._engine is None:
                self._engine = self.new_engine()
            return self._engine

    def join_celery_worker(self, sender: Any, **_: Any) -> None:
        """SCHEDULE_QUEUE is read only now, so it may be set after the Scheduler is made."""
        if SettingSource(self._app).get("SCHEDULE_QUEUE", lambda _: True, False):
            from scheduler_core.queues.entry import serve_celery

            serve_celery(self.engine(), sender.app)

    def new_engine(self) -> "Engine":
        from scheduler_core.engine import Engine

        return Engine(
            self._app, self.scheduler, self.flask_command, self.scheduler.clock, self._number
        )
