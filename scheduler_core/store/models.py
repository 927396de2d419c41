"""The rows that the store returns. Plain values: importing them loads no database library."""

import zlib
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple, get_args

from scheduler_core.clock import MINUTE
from scheduler_core.definition.task import Task
from scheduler_core.reasons import WAITS, Cause, Outcome, Skip, Status, Wait
from scheduler_core.time_limits import HOST_RETIRED_AFTER, TICK_OVERDUE_AFTER

Trigger = Literal["schedule", "catch_up", "startup", "manual", "backfill", "one_off"]
Role = Literal["admin", "viewer"]
SwitchKind = Literal["disabled", "paused", "maintenance", "interrupted"]
# "silent": its processes cannot be seen from here, and its lease has lapsed.
# "waiting": it has no process, and needs no supervisor, since any tick can go on with it.
Liveness = Literal["alive", "waiting", "dead", "silent"]

LIVE: tuple[Status, ...] = ("queued", "running")
FAILURES: tuple[Status, ...] = ("failed", "timed_out", "lost")
NOT_STARTED: tuple[Status, ...] = ("skipped", "missed")
# The values of a task's outcome that call for attention.
TROUBLE: tuple[str, ...] = (*FAILURES, "missed", "condition_error", "max_instances", "dependency")
# The triggers of runs that were asked for and that ticks start. Such a run waits for a switch or a
# lock, where a slot would be skipped.
DEFERRED: tuple[Trigger, ...] = ("backfill", "one_off")
# What is known of a past slot: the status of a run, or why there is none.
SLOT_STATES = {
    **{status: status.replace("_", " ") for status in get_args(Status)},
    "owed": "no tick has recorded it yet",
    "pruned": "no longer on record",
    "not_recorded": "ticks did not have the task then",
}
_REQUESTED = ("manual", *DEFERRED)


class Request(NamedTuple):
    """What somebody asked for. Each field is a column of the run's row."""

    requested_by: str | None = None
    # The slot of its task that it is to do the work of.
    asked_slot: datetime | None = None
    # The time that a one-off run was asked for.
    asked_time: datetime | None = None
    # With a mask in place of each hidden value, which the next field has.
    params: dict[str, Any] | None = None
    hidden_params: dict[str, Any] | None = None
    # That of its backfill or its one-off request, as the trigger says.
    request_id: int | None = None
    request_key: str | None = None


class Progress(NamedTuple):
    done: float
    total: float | None
    text: str

    @property
    def percent(self) -> int | None:
        return int(max(0, min(100, 100 * self.done / self.total))) if self.total else None

    def __str__(self) -> str:
        """Such as "3 of 10: invoices"."""
        numbers = (f"{n:,.2f}".rstrip("0").rstrip(".") for n in self[:2] if n is not None)
        return ": ".join(filter(None, (" of ".join(numbers), self.text)))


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
    token: str | None = None
    # Every queued run has this, and a running one between its attempts.
    waits_for: Wait | None = None
    # The runs of a lane that were asked for at the same instant take turns.
    lane: str | None = None
    asked_at: datetime | None = None
    # Since when it could have started.
    not_before: datetime | None = None
    timeout_at: int | None = None
    is_job: bool = False
    is_dismissed: bool = False
    # See `Request`.
    asked_slot: datetime | None = None
    asked_time: datetime | None = None
    params: dict[str, Any] | None = None
    hidden_params: dict[str, Any] | None = None
    request_id: int | None = None
    request_key: str | None = None
    # The hosts on which its conditions have said no, while it waits for the others to ask.
    refused_on: list[str] | None = None
    # The fields of its last `Progress`.
    progress: list[Any] | None = None
    # Filled in for those who show a live run.
    liveness: Liveness | None = None
    # Filled in for hooks and signal receivers only.
    output: str = ""

    @property
    def is_live(self) -> bool:
        return self.status in LIVE

    @property
    def is_gone(self) -> bool:
        """Whether it is stored as live, but shows no sign of life."""
        return self.liveness in ("dead", "silent")

    @property
    def state(self) -> str:
        """Its status, unless that is known to be out of date."""
        return str(self.liveness) if self.is_gone else self.status

    @property
    def succeeded(self) -> bool:
        return self.status == "succeeded"

    @property
    def outcome(self) -> str:
        """Its status, or for a skip its cause."""
        return self.cause if self.status == "skipped" and self.cause else self.status

    @property
    def is_test_run(self) -> bool:
        return self.trigger == "manual"

    @property
    def is_deferred(self) -> bool:
        return self.trigger in DEFERRED

    @property
    def is_requested(self) -> bool:
        """Whether somebody asked for it, so that it claims no slot."""
        return self.trigger in _REQUESTED

    @property
    def is_trouble(self) -> bool:
        return self.outcome in TROUBLE

    @property
    def was_refused(self) -> bool:
        """Whether it was asked for, and a lock or a cancellation kept it from being tried."""
        return self.is_requested and self.cause in (
            "locked",
            "max_instances",
            "cancelled",
            "removed",
        )

    @property
    def for_slot(self) -> datetime | None:
        """The slot whose work it does, or the time that a one-off run was asked for."""
        return self.slot or self.asked_slot or self.asked_time

    @property
    def last_slot(self) -> datetime:
        """The last slot that it stands for, or when it was due."""
        return self.asked_slot or self.due_at

    @property
    def origin(self) -> str:
        """How a run that was asked for came about, such as "in backfill 3 by ops"."""
        how = {"backfill": f"in backfill {self.request_id}", "one_off": "asked for"}
        return f"{how.get(self.trigger, 'started')} by {self.requested_by}"

    @property
    def all_params(self) -> dict[str, Any]:
        return {**(self.params or {}), **(self.hidden_params or {})}

    @property
    def reported(self) -> Progress | None:
        return Progress(*self.progress) if self.progress else None

    @property
    def can_be_withdrawn(self) -> bool:
        """Whether nothing of it has begun, not even its before hooks."""
        return self.status == "queued" and self.waits_for != "start" and not self.is_retry

    def is_rerun_of(self, slot: datetime | None) -> bool:
        """One that was asked for before its slot is a trial, which does not stand for the slot."""
        return slot is not None and self.asked_slot == slot <= self.due_at

    def mends(self, slot: datetime) -> bool:
        """Whether its success is the end of a problem that was last seen in this slot."""
        # A backfill goes on past a slot that fails, which is then still to be run.
        return self.last_slot == slot if self.trigger == "backfill" else self.last_slot >= slot

    @property
    def is_retry(self) -> bool:
        """Whether an attempt of it has failed, so that it is no longer just a request."""
        return self.attempt > 1

    @property
    def is_untaken_job(self) -> bool:
        """Whether no worker has it yet: it is in a queue, or on its way there."""
        return self.waits_for in ("broker", "worker")

    @property
    def seniority(self) -> tuple[datetime, int]:
        """The order in which waiting runs get places."""
        return self.not_before or self.due_at, self.id

    @property
    def wait_when_left(self) -> Wait:
        """What it waits for once its supervisor has left it."""
        # Any other wait says which checks are still ahead of it.
        is_checked = self.is_retry or self.waits_for in ("place", "start", "broker", "worker")
        return "tick" if is_checked else self.waits_for or "tick"

    @property
    def waiting_for(self) -> str | None:
        """What it waits for, in words."""
        return WAITS[self.waits_for] if self.waits_for else None

    @property
    def attempt(self) -> int:
        return len(self.attempts or ()) + 1

    @property
    def attempts_made(self) -> int:
        return self.attempt - bool(self.waits_for) if self.started_at else 0

    @property
    def duration(self) -> timedelta | None:
        return self.finished_at - self.started_at if self.started_at and self.finished_at else None

    @property
    def lag(self) -> timedelta | None:
        return self.started_at - self.due_at if self.started_at else None

    @property
    def lateness(self) -> timedelta | None:
        """In whole minutes, if it started a minute or more after it was due."""
        return MINUTE * (self.lag // MINUTE) if self.lag and self.lag >= MINUTE else None


class Ending(NamedTuple):
    run: Run
    outcome: Outcome
    at: datetime
    # The run whose lock it was skipped for.
    blocked_by: int | None = None


class RunSummary(NamedTuple):
    """Just enough of a row to put it in order, and to draw it."""

    id: int
    trigger: Trigger
    due_at: datetime
    slot_count: int
    status: Status
    host: str | None

    @property
    def is_requested(self) -> bool:
        return self.trigger in _REQUESTED


class OneOff(NamedTuple):
    """A stored request for one run of a task, at a time."""

    id: int
    task: str
    key: str | None
    due_at: datetime
    asked_at: datetime
    requested_by: str
    # As in `Request`.
    params: dict[str, Any] | None
    hidden_params: dict[str, Any] | None
    run_id: int | None = None


class Backfill(NamedTuple):
    id: int
    task: str
    first_slot: datetime
    last_slot: datetime
    # Whether it also runs the slots that have a success.
    repeats: bool
    asked_at: datetime
    requested_by: str
    # As in `Request`.
    params: dict[str, Any] | None
    hidden_params: dict[str, Any] | None
    # Why it was ended early: the name of a `Cause`, and its words.
    cause: str | None = None
    reason: str | None = None
    ended_at: datetime | None = None


class BackfillSlot(NamedTuple):
    backfill_id: int
    slot: datetime
    scope: str
    # "waiting", "live", the status that its run ended with, "blocked" if a dependency skipped
    # that, "not_needed" or "cancelled".
    status: str = "waiting"
    run_id: int | None = None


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

    def applies_to(self, task: Task) -> bool:
        return {
            "disabled": self.task == task.name,
            "paused": not task.even_when_paused,
            "maintenance": not task.even_in_maintenance_mode,
            "interrupted": task.is_sub_minute,
        }[self.kind]

    @property
    def skip(self) -> Skip:
        note = f": {self.reason}" if self.reason else ""
        return Cause[self.kind].skip(who=self.set_by, note=note)

    @property
    def stamp(self) -> str:
        """Tells it from a switch that has replaced it."""
        times = [each.timestamp() for each in (self.started_at, self.ends_at) if each]
        return f"{zlib.crc32(ascii((times, self.set_by, self.reason)).encode()):08x}"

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

    @property
    def changed_at(self) -> datetime:
        """Since when it has had its present tasks and settings."""
        changed = self.profile.get("changed_at")
        return datetime.fromtimestamp(changed, UTC) if changed else self.first_tick_at

    @property
    def code_fingerprint(self) -> str:
        """That of its tasks without what the database adds, which is the same for every host."""
        return str(self.profile.get("code", self.fingerprint))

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


class Account(NamedTuple):
    id: int
    name: str
    role: Role
    password_hash: str
    created_at: datetime
    signed_in_at: datetime | None


class Activity(NamedTuple):
    id: int
    at: datetime
    actor: str
    via: str
    action: str
    task: str | None
    run_id: int | None
    detail: str | None
