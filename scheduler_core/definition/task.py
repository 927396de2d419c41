"""A task: the settings that its definition compiles to."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from scheduler_core.definition.adjustments import Override
from scheduler_core.timing.excepted_days import Calendar
from scheduler_core.timing.timetable import Timetable

if TYPE_CHECKING:
    from scheduler_core.definition.parameter_types import Parameter

Kind = Literal["command", "exec", "call", "job"]
Stage = Literal["before", "after", "success", "failure"]

MAX_NAME_LENGTH = 255


class Condition(NamedTuple):
    """A `when` (must be true) or a `skip` (must be false)."""

    method: Literal["when", "skip"]
    test: bool | Callable[[], object]


class Hook(NamedTuple):
    """Something to do at a stage of a run: call a function, ping a URL or mail addresses."""

    stage: Stage
    kind: Literal["call", "ping", "mail"]
    target: Any


class OutputFile(NamedTuple):
    path: str
    append: bool


class Overridden(NamedTuple):
    """A task's override, and what the code has in its place."""

    override: Override
    timetable: Timetable | None
    startup: Timetable | None


class Task(NamedTuple):
    """A compiled definition. A tuple, because every tick builds all of them."""

    name: str
    kind: Kind
    # command: the arguments after `flask`, as a tuple, or a click command (then see `args`).
    # exec: a tuple (no shell) or a string (`/bin/sh -c`).
    # call, job: the callable, Celery task or signature, with `args` and `kwargs`.
    target: Any
    file: str
    line: int
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = MappingProxyType({})
    # None when on demand or at startup. An invalid task keeps it if that part of it is valid.
    timetable: Timetable | None = None
    timezone: str = "UTC"
    error: str | None = None
    description: str | None = None
    tags: tuple[str, ...] = ()
    environments: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    even_in_maintenance_mode: bool = False
    even_when_paused: bool = False
    without_overlapping: bool = False
    lock_expiry: timedelta | None = None
    max_instances: int = 10
    on_one_server: bool = False
    on_every_server: bool = False
    in_background: bool = False
    timeout: timedelta | None = None
    retries: int = 0
    retry_delay: timedelta = timedelta(0)
    catch_up: bool = False
    catch_up_within: timedelta | None = None
    lane: str | None = None
    env: Mapping[str, str] = MappingProxyType({})
    cwd: str | None = None
    user: str | None = None
    queue: str | None = None
    output_files: tuple[OutputFile, ...] = ()
    hooks: tuple[Hook, ...] = ()
    # Apprise URLs that get this task's alerts as well as SCHEDULE_NOTIFY's.
    notify: tuple[str, ...] = ()
    # For alerts, where `error` quotes an exception's message, which may hold a secret.
    safe_error: str | None = None
    # Its default name with the secrets still in it, which is not to be stored.
    unmasked_name: str | None = None
    renamed_from: tuple[str, ...] = ()
    # Set if another release has renamed it, so that `name` is the new name.
    name_in_code: str | None = None
    # The options of its command whose values are secret.
    hidden_options: tuple[str, ...] = ()
    parameters: "tuple[Parameter, ...]" = ()
    depends_on: tuple[str, ...] = ()
    # Its own zone, where `timezone` is that of the task whose slots it has.
    own_timezone: str | None = None
    # For a task that runs at startup: the minutes in which it may.
    startup: Timetable | None = None
    overridden: Overridden | None = None

    @property
    def override(self) -> Override | None:
        return self.overridden.override if self.overridden else None

    @property
    def calendars(self) -> tuple[Calendar, ...]:
        """Those that the code gives to except_dates()."""
        timetable = self.overridden.timetable if self.overridden else self.timetable
        return timetable.calendars if timetable else ()

    @property
    def old_names(self) -> tuple[str, ...]:
        """What is stored under one of these moves to `name`."""
        others = filter(None, (self.unmasked_name, self.name_in_code))
        return tuple(old for old in (*self.renamed_from, *others) if old != self.name)

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def short_location(self) -> str:
        """From the working directory, if the file is inside it."""
        # A deploy may have removed the directory.
        with suppress(OSError):
            return self.location.removeprefix(f"{os.getcwd()}/")
        return self.location

    @property
    def invalid_message(self) -> str:
        return f"{self.location}: {self.name} is invalid: {self.error}"

    @property
    def has_callable_conditions(self) -> bool:
        return any(callable(condition.test) for condition in self.conditions)

    @property
    def may_refuse(self) -> bool:
        """Whether its conditions can say no on this host. A plain value may differ on another."""
        return any(callable(test) or bool(test) != (how == "when") for how, test in self.conditions)

    @property
    def asks_before_claim(self) -> bool:
        """Whether its conditions are asked for each slot at once, and not after its upstream."""
        return self.has_callable_conditions and not self.depends_on

    @property
    def can_be_queued(self) -> bool:
        # No queue can promise one execution on each server.
        return self.kind == "job" and not self.on_every_server and not self.error

    @property
    def is_sub_minute(self) -> bool:
        return self.timetable is not None and self.timetable.every_seconds is not None

    @property
    def only_slot(self) -> datetime | None:
        return self.timetable.only_slot if self.timetable else None

    @property
    def can_be_forked(self) -> bool:
        """The app reads its configuration at import, so `env()` needs a fresh interpreter."""
        return self.kind != "exec" and not self.env

    @property
    def is_off_the_minute(self) -> bool:
        return self.timetable is not None and self.timetable.is_off_the_minute

    def is_finished(self, now: datetime) -> bool:
        """Whether its last slot has passed."""
        timetable = None if self.error else self.timetable
        has_end = timetable is not None and timetable.extras.ending is not None
        return has_end and next(self.slots_after(now), None) is None

    def slots_after(self, instant: datetime) -> Iterator[datetime]:
        """An invalid or on-demand task has none."""
        timetable = None if self.error else self.timetable
        return timetable.slots_after(instant) if timetable else iter(())
