"""What `why` and `doctor` answer with, as values and as JSON."""

import shlex
from datetime import datetime, tzinfo
from typing import Literal, NamedTuple

from scheduler_core.actions.switch_verbs import TURNS_OFF
from scheduler_core.status.as_json import JsonObject, iso, run_json
from scheduler_core.store.models import Run, Switch

Severity = Literal["problem", "notice"]


class Fix(NamedTuple):
    advice: str
    # Quoted for a shell.
    command: str | None = None
    # What a button would do, and to which task or run: a switch's verb, "stop", "clear-lock",
    # "test-run", "logs", "doctor" or "test-alert".
    action: str | None = None
    task: str | None = None
    run_id: int | None = None
    # For a test-run: the slot, in ISO 8601. `run_id` is then the run whose parameters it keeps.
    slot: str | None = None


class Explanation(NamedTuple):
    name: str
    # A code from docs/troubleshooting.md. A cause has the same code here as in a Finding.
    cause: str
    sentence: str
    evidence: tuple[str, ...] = ()
    fix: Fix | None = None
    # The slot that it is about, and that slot's row, as far as there are any.
    slot: datetime | None = None
    run: Run | None = None
    # The run that came after a slot that did not do its work.
    made_up_by: Run | None = None
    # How to run the slot, if its work is still to be done. It may be the `fix` as well.
    run_slot: Fix | None = None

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


def logs_fix(run: Run) -> Fix:
    line = command("logs", "--run", str(run.id), name=run.name)
    return Fix("Read its output.", line, "logs", run.name, run.id)


def run_slot_command(name: str, slot: datetime, zone: tzinfo, like: Run | None = None) -> str:
    """It keeps the parameters of the run `like`."""
    again = ("--again", str(like.id)) if like and like.params else ()
    return command("test", "--slot", typed_time(slot, zone), *again, name=name)


def run_slot_fix(name: str, slot: datetime, zone: tzinfo, like: Run | None = None) -> Fix:
    line, run_id = (
        run_slot_command(name, slot, zone, like),
        like.id if like and like.params else None,
    )
    return Fix("Run this slot, if it is wanted.", line, "test-run", name, run_id, iso(slot, zone))


def typed_time(instant: datetime, zone: tzinfo) -> str:
    """With its offset, since a clock change repeats an hour."""
    return instant.astimezone(zone).isoformat(timespec="auto" if instant.second else "minutes")


def clear_lock_fix(holder: Run, liveness: str) -> Fix:
    advice = "Ticks free such a lock by themselves; this frees it now."
    if liveness == "silent":
        advice += f" Check on {holder.host} first, or a second copy may start beside that run."
    line = command("clear-cache", name=holder.name)
    return Fix(advice, line, "clear-lock", holder.name, holder.id)


def turn_off_fix(switch: Switch) -> Fix | None:
    """None for an interrupt, which ends by itself."""
    if verb := TURNS_OFF.get(switch.kind):
        return Fix(verb.advice, command(verb.word, name=switch.task), verb.word, switch.task)
    return None


# Three causes are published under two codes, which scripts may depend on.
_IN_WHY = {"ticks_stopped": "cron_stopped"}
_IN_DOCTOR = {"invalid": "invalid_task", "in_queue": "queue_unserved"}


def explanation_json(found: Explanation, zone: tzinfo) -> JsonObject:
    return found._asdict() | {
        "cause": _IN_WHY.get(found.cause, found.cause),
        "fix": found.fix and found.fix._asdict(),
        "run_slot": found.run_slot and found.run_slot._asdict(),
        "slot": iso(found.slot, zone),
        "run": found.run and run_json(found.run, zone),
        "made_up_by": found.made_up_by and run_json(found.made_up_by, zone),
    }


def finding_json(finding: Finding) -> JsonObject:
    code = _IN_DOCTOR.get(finding.code, finding.code)
    return finding._asdict() | {"code": code, "fix": finding.fix._asdict()}
