"""The rows that the store returns. Plain values: importing them loads no database library."""

from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from scheduler_core.reasons import Status
from scheduler_core.time_limits import HOST_RETIRED_AFTER, TICK_OVERDUE_AFTER

Trigger = Literal["schedule", "catch_up", "manual"]
SwitchKind = Literal["disabled", "paused", "maintenance", "interrupted"]

LIVE: tuple[Status, ...] = ("queued", "running")
FAILURES: tuple[Status, ...] = ("failed", "timed_out", "lost")
NOT_STARTED: tuple[Status, ...] = ("skipped", "missed")
# The values of a task's outcome that call for attention.
TROUBLE: tuple[str, ...] = (*FAILURES, "missed", "condition_error")


class Run(NamedTuple):
    """One row of a task's history: a run, or a series of skipped or missed slots."""

    name: str
    id: int
    task_id: int
    scope: str
    slot: datetime | None
    due_at: datetime
    slot_count: int
    trigger: Trigger
    status: Status
    requested_by: str | None = None
    # The name of a `Cause`, and its words.
    cause: str | None = None
    reason: str | None = None
    blocked_by: int | None = None
    exit_code: int | None = None
    host: str | None = None
    started_at: datetime | None = None
    finished_at: datetime | None = None
    # How each attempt before the current one ended.
    attempts: list[str] | None = None
    # What went wrong around the run without changing its outcome, such as a hook.
    notes: list[str] | None = None
    supervisor: str | None = None
    process: str | None = None
    spool: str | None = None
    heartbeat_at: datetime | None = None
    lapsed_at: datetime | None = None
    # When the current attempt times out.
    deadline: datetime | None = None
    stop_requested_by: str | None = None
    queue: str | None = None
    job_id: str | None = None
    output_size: int = 0
    error_type: str | None = None
    # Filled in for hooks and signal receivers only.
    output: str = ""

    @property
    def is_live(self) -> bool:
        return self.status in LIVE

    @property
    def succeeded(self) -> bool:
        return self.status == "succeeded"

    @property
    def outcome(self) -> str:
        """Its status, or for a skip its cause."""
        return self.cause if self.status == "skipped" and self.cause else self.status

    @property
    def is_untaken_job(self) -> bool:
        """Whether no worker has it yet: it is in a queue, or on its way there."""
        return self.status == "queued" and self.job_id is not None

    @property
    def is_in_queue(self) -> bool:
        """Whether it is a job that has been sent, and waits for a worker."""
        return self.is_untaken_job and self.supervisor is None

    @property
    def attempt(self) -> int:
        return len(self.attempts or ()) + 1

    @property
    def duration(self) -> timedelta | None:
        return self.finished_at - self.started_at if self.started_at and self.finished_at else None

    @property
    def lag(self) -> timedelta | None:
        return self.started_at - self.due_at if self.started_at else None


class RunSummary(NamedTuple):
    """Just enough of a row to put it in order, and to draw it."""

    id: int
    slot: datetime | None
    due_at: datetime
    slot_count: int
    status: Status
    host: str | None


class Lock(NamedTuple):
    run: Run
    acquired_at: datetime
    expires_at: datetime | None


class Switch(NamedTuple):
    """A disabled task, a pause, maintenance mode or an interrupt."""

    kind: SwitchKind
    task: str | None
    reason: str | None
    set_by: str
    started_at: datetime
    ends_at: datetime | None

    def covers(self, instant: datetime) -> bool:
        return self.started_at <= instant and (self.ends_at is None or instant < self.ends_at)

    def interrupts(self, tick_started: datetime) -> bool:
        return self.kind == "interrupted" and self.started_at >= tick_started


class Host(NamedTuple):
    name: str
    fingerprint: str
    first_tick_at: datetime
    last_tick_at: datetime
    # This host's clock minus the database's, in milliseconds.
    skew: int
    # The minutes of its latest ticks, since 1970, oldest first; twice if it ticked twice.
    recent_minutes: list[int]
    profile: dict[str, Any]
    settled_through: datetime | None

    def is_retired(self, at: datetime) -> bool:
        """Whether it has been silent for so long that no tick is expected of it."""
        return at - self.last_tick_at > HOST_RETIRED_AFTER

    @staticmethod
    def overdue_after(period: timedelta) -> timedelta:
        """How long a host that ticks this often can be silent before a tick is overdue."""
        return period - timedelta(minutes=1) + TICK_OVERDUE_AFTER


class Actor(NamedTuple):
    """Who acts, and through which interface."""

    name: str
    via: Literal["cli", "web", "api"]


class Activity(NamedTuple):
    id: int
    at: datetime
    actor: str
    via: str
    action: str
    task: str | None
    run_id: int | None
    detail: str | None
