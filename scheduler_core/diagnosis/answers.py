"""What `why` and `doctor` answer with."""

import shlex
from datetime import datetime
from typing import Literal, NamedTuple

from scheduler_core.store.models import Run

Action = Literal[
    "enable", "resume", "up", "stop", "clear-lock", "test-run", "logs", "doctor", "test-alert"
]
Severity = Literal["problem", "notice"]


class Fix(NamedTuple):
    advice: str
    # Quoted for a shell.
    command: str | None = None
    # What a button would do, and to which task or run.
    action: Action | None = None
    task: str | None = None
    run_id: int | None = None


class Explanation(NamedTuple):
    name: str
    # One of the codes in docs/troubleshooting.md.
    cause: str
    sentence: str
    evidence: tuple[str, ...] = ()
    fix: Fix | None = None
    # The slot that it speaks of, and that slot's row, as far as there are any.
    slot: datetime | None = None
    run: Run | None = None

    def adding(self, *evidence: str) -> "Explanation":
        return self._replace(evidence=(*self.evidence, *evidence))


class Finding(NamedTuple):
    code: str
    # Only a problem makes `doctor` exit 1.
    severity: Severity
    message: str
    fix: Fix


def command(*words: str, name: str | None = None) -> str:
    """`flask schedule` with these words, and a task's name, which may look like an option."""
    if name is not None:
        words = (*words, "--", name) if name.startswith("-") else (words[0], name, *words[1:])
    return shlex.join(("flask", "schedule", *words))


INSTALL_CRON = Fix(
    "Install the crontab line, or keep `flask schedule work` running.",
    command("crontab", "install"),
)
SEE_DOCTOR = Fix("Look for the cause on the server that should tick.", command("doctor"), "doctor")


def lifting(kind: str, name: str | None) -> Fix | None:
    """What ends a hold of this kind."""
    if kind == "disabled":
        return Fix("Enable it.", command("enable", name=name), "enable", name)
    if kind == "paused":
        return Fix("Resume the schedule.", command("resume"), "resume")
    if kind == "maintenance":
        return Fix("End maintenance mode.", command("up"), "up")
    return None
