"""A task's target and settings, as text that holds no secret."""

from collections import Counter
from collections.abc import Iterator

import click

from scheduler_core.definition.masking import mask, program_of
from scheduler_core.definition.targets import callable_name
from scheduler_core.definition.task import Task
from scheduler_core.text import counted
from scheduler_core.timing.durations import format_duration

_STAGES = {"before": "before", "after": "after", "success": "on success", "failure": "on failure"}
_HOOKS = {"call": "function", "ping": "ping", "mail": "mail"}


def target_of(task: Task) -> str:
    """What the task runs. Arguments of programs and functions may hold a password."""
    return mask(_target(task))


def _target(task: Task) -> str:
    target = task.target
    if task.kind == "exec":
        return program_of(target)
    if isinstance(target, click.Command):
        return f"flask {target.name}"
    if task.kind == "command":
        words = target if isinstance(target, tuple) else ()
        return " ".join(["flask", *map(str, words[:1]), *"…"[: len(words[1:])]])
    return f"{callable_name(target)}({'…' if task.args or task.kwargs else ''})"


def settings_of(task: Task) -> list[tuple[str, str]]:
    return [(label, value) for label, value in _settings(task) if isinstance(value, str) and value]


def _settings(task: Task) -> Iterator[tuple[str, object]]:
    expiry = f", for {format_duration(task.lock_expiry)} at most" if task.lock_expiry else ""
    yield "Renamed from", mask(", ".join(task.renamed_from))
    yield "Name in this code", task.name_in_code
    yield "Overlap", f"Prevented by a lock{expiry}" if task.without_overlapping else "Allowed"
    yield "At once", not task.without_overlapping and f"Up to {counted(task.max_instances, 'run')}"
    everywhere = "Runs on each server as it starts" if task.startup else "Runs on every server"
    yield "Servers", everywhere if task.on_every_server else "Once across all servers"
    yield "Timeout", format_duration(task.timeout) if task.timeout else "None"
    delay = f", {format_duration(task.retry_delay)} apart" if task.retry_delay else ""
    yield "Retries", task.retries and f"{counted(task.retries, 'more attempt')}{delay}"
    within = f", within {format_duration(task.catch_up_within)}" if task.catch_up_within else ""
    yield "Missed slots", task.catch_up and f"The latest is made up{within}"
    yield "Depends on", ", ".join(task.depends_on)
    yield "Parameters", ", ".join(each.name for each in task.parameters)
    yield "Conditions", ", ".join(f"{each.method}({_test(each.test)})" for each in task.conditions)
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
