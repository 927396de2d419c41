"""Why a run waits or ended, or a slot did not start: the codes, and the words for each.

A row stores the code as its `cause`, and these words as its `reason`. Code decides by the cause,
and only shows the reason. A row from schema 0001 has a cause only if it is a skip or a miss.
"""

from enum import Enum
from typing import Literal, NamedTuple

Status = Literal[
    "queued", "running", "succeeded", "failed", "timed_out", "stopped", "lost", "skipped", "missed"
]

Wait = Literal[
    "tick", "place", "lane", "switch", "window", "broker", "worker", "start", "retry",
    "dependency", "condition", "overlap",
]  # fmt: skip

# What a run waits for. A row stores the code as its `waits_for`.
WAITS: dict[Wait, str] = {
    "tick": "the next tick",
    "place": "a free place",
    "lane": "its turn in the lane",
    "switch": "a switch to end",
    "window": "a time of day at which it may run",
    "broker": "the broker to take it",
    "worker": "a worker",
    "start": "its before hooks and its process",
    "retry": "its next attempt",
    "dependency": "a task that it depends on",
    "condition": "the answer of its conditions",
    "overlap": "an earlier run of its task to end",
}

# What is known of a run that is stored as live and shows no sign of life, by its liveness.
GONE = {
    "dead": "its processes are gone, and no tick has recorded that yet",
    "silent": "its host has stopped reporting on it, but it may still be alive",
}


class Outcome(NamedTuple):
    """How a run ended. Each field is a column of its row."""

    status: Status
    cause: str | None = None
    reason: str | None = None
    exit_code: int | None = None


class Skip(NamedTuple):
    """Why a slot is skipped. Each field is a column of its row."""

    cause: str
    reason: str
    # The run that holds the lock, or the one that it depends on.
    blocked_by: int | None = None
    # The class of the exception that a condition raised. Unlike its message, it holds no secret.
    error_type: str | None = None

    @property
    def outcome(self) -> Outcome:
        return Outcome("skipped", self.cause, self.reason)


class Cause(Enum):
    """Each name is a stored code of 16 characters at most, and must never change."""

    exit_code = "failed", "exit code {exit_code}"
    error = "failed", "{error}"
    signal = "failed", "killed by signal {number} ({name})"
    start_failed = "failed", "could not start: {error}"
    boot_failed = "failed", "could not start: the app did not boot"
    worker_boot = "failed", "could not start: the app did not boot on {host}: {error}"
    queueing_failed = "failed", "could not be queued: {error}"
    retry_abandoned = "failed", "{last}, and its next attempt could not start within {limit}"
    internal_error = "failed", "its supervisor failed while looking after it: {error}"

    timeout = "timed_out", "timed out after {limit}"
    orphan_timeout = "timed_out", "timed out, with its supervisor gone"

    stop_request = "stopped", "stopped by {who}"
    shutdown = "stopped", "the scheduler was shut down ({signal})"

    supervisor_died = "lost", "its supervisor died, and its exit code is unknown"
    lease_lapsed = "lost", "its supervisor on {host} fell silent, and its lease lapsed"
    never_taken = "lost", "no worker took it from {queue} in {limit}"
    worker_cancelled = "lost", "its worker on {host} cancelled it ({how})"
    worker_died = "lost", "its worker on {host} died"
    worker_killed = "lost", "the worker's process for it on {host} was killed"
    worker_shutdown = "lost", "its supervisor on the worker {host} was shut down"

    disabled = "skipped", "disabled by {who}{note}"
    paused = "skipped", "paused by {who}{note}"
    maintenance = "skipped", "maintenance mode, set by {who}{note}"
    interrupted = "skipped", "interrupted by {who}{note}"
    environment = "skipped", "runs only in {allowed}, and this is {environment}"
    invalid = "skipped", "invalid: {error}"
    condition = "skipped", "its {method}() condition was {answer}"
    condition_error = "skipped", "its condition failed: {error}"
    locked = "skipped", "run {blocked_by} on {host} holds the lock"
    still_waiting = "skipped", "run {blocked_by} still waits for its turn in the lane"
    max_instances = "skipped", "its live runs had reached max_instances({limit})"
    dependency = "skipped", "{need}, which {ending}"
    upstream_skipped = "skipped", "{need}, and that {ending}"
    made_up = "skipped", "run {blocked_by}, which {who} asked for, has done its work"
    ran_earlier = "skipped", "run {blocked_by} did its work, before its spread moved it later"
    cancelled = "skipped", "cancelled by {who}"
    replaced = "skipped", "a new request with its key replaced it"
    removed = "skipped", "its task has been removed, and is no longer defined"

    no_tick = "missed", "no tick claimed it in time"
    define_failed = "missed", "its define function {function} {problem} on {host}"
    load_failed = "missed", "the app did not load on {host}, where the tick {problem}"
    superseded = "missed", "its next slot came while it waited for {what}"
    outside_window = "missed", "it was late, and its hours are: {windows}"
    not_taken = "missed", "no tick that can run it came in {limit}"
    rescheduled = "missed", "a change of its schedule moved it into the past"
    upstream_late = "missed", "{need}, which had not ended after {limit}"

    def words(self, **facts: object) -> str:
        return self.value[1].format(**facts)

    def outcome(self, exit_code: int | None = None, **facts: object) -> Outcome:
        reason = self.words(exit_code=exit_code, **facts)
        return Outcome(self.value[0], self.name, reason, exit_code)

    def skip(
        self, blocked_by: int | None = None, error_type: str | None = None, **facts: object
    ) -> Skip:
        return Skip(self.name, self.words(blocked_by=blocked_by, **facts), blocked_by, error_type)
