"""The words and the icon for each state, and a task's settings as text that holds no secret."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

import click

from scheduler_core.definition.targets import callable_name
from scheduler_core.definition.task import Task
from scheduler_core.store.history import Mark
from scheduler_core.text import counted
from scheduler_core.timing.durations import format_duration
from scheduler_core.web.formats import when
from scheduler_core.web.visit import Visit


class Look(NamedTuple):
    label: str
    icon: str
    tone: Literal["good", "bad", "warn", "busy", "idle"]


# A run's status, a task's standing, or a holder's liveness.
LOOKS = {
    "healthy": Look("Healthy", "check", "good"),
    "succeeded": Look("Succeeded", "check", "good"),
    "failed": Look("Failed", "cross", "bad"),
    "timed_out": Look("Timed out", "hourglass", "bad"),
    "lost": Look("Lost", "question", "bad"),
    "invalid": Look("Invalid", "broken", "bad"),
    "stuck": Look("Stuck lock", "lock", "bad"),
    "missed": Look("Missed", "warning", "warn"),
    "condition_error": Look("Condition failed", "warning", "warn"),
    "running": Look("Running", "spinner", "busy"),
    "queued": Look("Queued", "dots", "busy"),
    "stopped": Look("Stopped", "stop", "idle"),
    "skipped": Look("Skipped", "skip", "idle"),
    "condition": Look("Skipped by a condition", "skip", "idle"),
    "environment": Look("Not for this environment", "skip", "idle"),
    "disabled": Look("Disabled", "pause", "idle"),
    "paused": Look("Paused", "pause", "idle"),
    "maintenance": Look("In maintenance", "pause", "idle"),
    "unticked": Look("Waiting for cron", "clock", "warn"),
    "new": Look("Not run yet", "dashed", "idle"),
    "due": Look("Due", "dashed", "idle"),
    "alive": Look("Alive", "spinner", "busy"),
    "dead": Look("Dead", "cross", "bad"),
    "silent": Look("Silent", "question", "warn"),
}

_DEEDS = {
    "test-run": "Test-ran",
    "stop": "Stopped",
    "disable": "Disabled",
    "enable": "Enabled",
    "pause": "Paused all tasks",
    "resume": "Resumed all tasks",
    "down": "Began maintenance mode",
    "up": "Ended maintenance mode",
    "interrupt": "Interrupted sub-minute tasks",
    "clear-lock": "Cleared the lock of",
    "retry": "Retried a job of",
    "restart-workers": "Restarted the queue's workers",
    "prune-failed": "Pruned failed jobs",
    "test-alert": "Sent a test alert",
    "add-token": "Added an API token",
    "revoke-token": "Revoked an API token",
    "add-account": "Added an account",
    "remove-account": "Removed an account",
    "set-password": "Changed a password",
    "set-role": "Changed a role",
    "end-sessions": "Ended an account's sessions",
}
_ABBREVIATIONS = (
    (r"^At (\d) minutes? past", r"At 0\1 minutes past"),
    (r"^At (\d\d) minutes past the hour, every (\d+ hours)", r"Every \2 at :\1"),
    (r"^At (\d\d) minutes past the hour", r"Hourly at :\1"),
    (r"^At (\d\d:\d\d(?: and \d\d:\d\d)?)$", r"Daily at \1"),
    (r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)\w*day through (\w{3})\w*", r"\1–\2"),
    (r"between (\d\d:\d\d) and ", r"\1–"),
    (r", (?:only )?on (?:the )?", ", "),
    (r"of the month", "of month"),
)
_STAGES = {"before": "before", "after": "after", "success": "on success", "failure": "on failure"}
_HOOKS = {"call": "function", "ping": "ping", "mail": "mail"}


def action_label(action: str) -> str:
    return _DEEDS.get(action) or action.replace("-", " ").capitalize()


@lru_cache(maxsize=4096)
def briefly(schedule_in_words: str) -> str:
    for pattern, shorter in _ABBREVIATIONS:
        schedule_in_words = re.sub(pattern, shorter, schedule_in_words)
    return schedule_in_words


def mark_title(visit: Visit, mark: Mark) -> str:
    slots = f" ({counted(mark.slot_count, 'slot')})" if mark.slot_count > 1 else ""
    return f"{when(visit, mark.due_at)}: {LOOKS[mark.status].label.lower()}{slots}"


def location_of(task: Task) -> str:
    """From the working directory, where that is shorter."""
    return task.location.removeprefix(f"{os.getcwd()}/")


def target_of(task: Task) -> str:
    """What the task runs. Arguments of programs and functions may hold a password."""
    target = task.target
    if task.kind == "exec":
        return _program(target)
    if isinstance(target, click.Command):
        return f"flask {target.name}"
    if task.kind == "command":
        words = target if isinstance(target, tuple) else ()
        return " ".join(["flask", *map(str, words[:1]), *"…"[: len(words[1:])]])
    return f"{callable_name(target)}({'…' if task.args or task.kwargs else ''})"


def _program(target: object) -> str:
    try:
        words = shlex.split(target) if isinstance(target, str) else target
    except ValueError:
        words = ()
    # In a shell line, PASSWORD=... may come before the program.
    if not isinstance(words, tuple | list) or not words or "=" in str(words[0]):
        return "sh -c …"
    return os.path.basename(str(words[0])) + (" …" if len(words) > 1 else "")


def settings_of(task: Task) -> list[tuple[str, str]]:
    return [(label, value) for label, value in _settings(task) if isinstance(value, str) and value]


def _settings(task: Task) -> Iterator[tuple[str, object]]:
    expiry = f", for {format_duration(task.lock_expiry)} at most" if task.lock_expiry else ""
    yield "Overlap", f"Prevented by a lock{expiry}" if task.without_overlapping else "Allowed"
    yield "Servers", "Runs on every server" if task.on_every_server else "Once across all servers"
    yield "Timeout", format_duration(task.timeout) if task.timeout else "None"
    delay = f", {format_duration(task.retry_delay)} apart" if task.retry_delay else ""
    yield "Retries", task.retries and f"{counted(task.retries, 'more attempt')}{delay}"
    within = f", within {format_duration(task.catch_up_within)}" if task.catch_up_within else ""
    yield "Missed slots", task.catch_up and f"The latest is made up{within}"
    yield "Conditions", ", ".join(f"{each.word}({_test(each.test)})" for each in task.conditions)
    yield "Environments", ", ".join(task.environments)
    despite = {"a pause": task.even_when_paused, "maintenance": task.even_in_maintenance_mode}
    yield "Also runs in", " and ".join(word for word, is_set in despite.items() if is_set)
    yield "Background", task.in_background and "The tick does not wait for it"
    yield "Lane", task.lane
    yield "Queue", task.queue
    yield "Directory", task.cwd
    yield "User", task.user
    yield "Variables", task.env and f"{', '.join(task.env)} (values hidden)"
    hooks = Counter((hook.kind, hook.stage) for hook in task.hooks)
    yield "Hooks", ", ".join(f"{counted(n, _HOOKS[k])} {_STAGES[s]}" for (k, s), n in hooks.items())
    yield "Alerts", task.notify and f"{counted(len(task.notify), 'destination')} of its own"


def _test(test: object) -> str:
    return str(getattr(test, "__name__", "…") if callable(test) else bool(test))
