"""The label and icon of each state, and the short wording of actions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from scheduler_core.reasons import GONE
from scheduler_core.status.backfills import BackfillStatus
from scheduler_core.status.tasks import TaskStatus
from scheduler_core.store.models import TROUBLE, RunSummary
from scheduler_core.text import counted
from scheduler_core.web.filters import sentence, when


class Label(NamedTuple):
    text: str
    icon: str
    tone: Literal["good", "bad", "warn", "busy", "idle"]


# A run's status, a task's or a past slot's state, or whether the run that holds a lock is alive.
STATES = {
    "healthy": Label("Healthy", "check", "good"),
    "succeeded": Label("Succeeded", "check", "good"),
    "failed": Label("Failed", "cross", "bad"),
    "timed_out": Label("Timed out", "hourglass", "bad"),
    "lost": Label("Lost", "question", "bad"),
    "invalid": Label("Invalid", "broken", "bad"),
    "stuck": Label("Stuck lock", "lock", "bad"),
    "missed": Label("Missed", "warning", "warn"),
    "condition_error": Label("Condition failed", "warning", "warn"),
    "max_instances": Label("Too many live runs", "warning", "warn"),
    "dependency": Label("Upstream did not succeed", "warning", "warn"),
    "running": Label("Running", "spinner", "busy"),
    "queued": Label("Queued", "dots", "busy"),
    "stopped": Label("Stopped", "stop", "idle"),
    "skipped": Label("Skipped", "skip", "idle"),
    "condition": Label("Skipped by a condition", "skip", "idle"),
    "environment": Label("Not for this environment", "skip", "idle"),
    "disabled": Label("Disabled", "pause", "idle"),
    "paused": Label("Paused", "pause", "idle"),
    "maintenance": Label("In maintenance", "pause", "idle"),
    "no_ticks": Label("Waiting for cron", "clock", "warn"),
    "new": Label("Not run yet", "dashed", "idle"),
    "finished": Label("Finished", "check", "idle"),
    "due": Label("Due", "dashed", "idle"),
    "owed": Label("Not recorded yet", "dashed", "idle"),
    "pruned": Label("Pruned", "dashed", "idle"),
    "not_recorded": Label("Never run", "dashed", "idle"),
    "alive": Label("Alive", "spinner", "busy"),
    "waiting": Label("Waiting", "dots", "busy"),
    "dead": Label("Dead", "cross", "bad"),
    "silent": Label("Silent", "question", "warn"),
}

TRIGGERS = {
    "schedule": "Schedule",
    "catch_up": "Catch-up",
    "startup": "Startup",
    "manual": "Test-run",
    "one_off": "One-off",
}

_ACTIONS = {
    "test-run": "Test-ran",
    "backfill": "Backfilled",
    "cancel-backfill": "Cancelled a backfill of",
    "run-later": "Asked for a one-off run of",
    "cancel": "Cancelled a one-off run of",
    "reschedule": "Rescheduled",
    "reset-schedule": "Went back to the code's timetable of",
    "stop": "Asked to stop",
    "disable": "Disabled",
    "enable": "Enabled",
    "pause": "Paused all tasks",
    "resume": "Resumed all tasks",
    "down": "Began maintenance mode",
    "up": "Ended maintenance mode",
    "interrupt": "Interrupted the running ticks",
    "clear-lock": "Cleared the lock of",
    "retry": "Retried a job of",
    "restart-workers": "Restarted the queue's workers",
    "prune-failed": "Pruned failed jobs",
    "test-alert": "Tested the alerts",
    "add-token": "Added an API token",
    "revoke-token": "Revoked an API token",
    "add-account": "Added an account",
    "remove-account": "Removed an account",
    "set-password": "Changed a password",
    "set-role": "Changed a role",
    "end-sessions": "Ended an account's sessions",
}


def action_label(action: str) -> str:
    return _ACTIONS.get(action) or action.replace("-", " ").capitalize()


def backfill_label(status: BackfillStatus) -> Label:
    if status.backfill.cause:
        return Label("Cancelled", "stop", "idle")
    if status.live and all(run.is_gone for run in status.live):
        return STATES[status.live[0].state]
    # It went on past the slots that failed, and they may have been made up since.
    is_partial = status.state == "failed"
    return (
        Label("Finished with failures", "warning", "warn") if is_partial else STATES[status.state]
    )


def is_missed_unrecorded(status: TaskStatus) -> bool:
    """Whether the time of its `once_at()` has passed with no tick to write that down."""
    has_passed = status.is_finished and status.task.only_slot is not None
    is_recorded = status.outcome is not None and status.outcome.status == "missed"
    return status.state == "missed" and has_passed and not is_recorded


def remark(status: TaskStatus) -> str | None:
    """The line under a task's name: what is wrong with it, and why its slots are skipped."""
    trouble = None
    if status.state == "invalid":
        trouble = status.task.error
    elif status.state == "stuck":
        holder = next(each for each in status.locks if each.is_stuck)
        trouble = f"Its lock is held by a run that is {holder.liveness}"
    elif status.state in GONE:
        trouble = sentence(GONE[status.state])
    elif is_missed_unrecorded(status):
        trouble = "No tick has claimed its only slot"
    elif status.state in TROUBLE and (run := status.outcome) and run.reason:
        # The name of an exception keeps its spelling.
        trouble = run.reason if run.cause == "error" else sentence(run.reason)
    is_skipped = status.skip and status.skip.cause != "invalid"
    skip = sentence(status.skip.reason) if status.skip and is_skipped else None
    return " · ".join(filter(None, (trouble, skip))) or None


def tally(runs: Sequence[RunSummary], gone: Mapping[int, str]) -> str:
    counts = sorted(Counter(gone.get(run.id, run.status) for run in runs).items())
    return ", ".join(f"{count} {STATES[status].text.lower()}" for status, count in counts)


def run_title(run: RunSummary, now: datetime, gone: Mapping[int, str]) -> str:
    slots = f" ({counted(run.slot_count, 'slot')})" if run.slot_count > 1 else ""
    return f"{when(run.due_at, now)}: {STATES[gone.get(run.id, run.status)].text.lower()}{slots}"
