"""Recording the parts of a definition that skip slots, so that none is applied to an older slot."""

from datetime import datetime
from hashlib import blake2b
from typing import Any

from scheduler_core.clock import minute_number
from scheduler_core.definition.task import Task
from scheduler_core.engine import Engine
from scheduler_core.store import task_rules
from scheduler_core.store.task_rules import Rules
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.app_traits import short_digest

# For each cause, the change to a task after which nothing skips it for that cause.
_NEVER_SKIPPED: dict[str, dict[str, Any]] = {
    "environment": {"environments": ()},
    "invalid": {"error": None},
    "condition": {"conditions": ()},
    "paused": {"even_when_paused": True},
    "maintenance": {"even_in_maintenance_mode": True},
}


def record_rules(engine: Engine, tx: Transaction, minute: datetime, known: str | None) -> str:
    """Returns a digest of all tasks' rules. If that is the `known` one, no statement is sent."""
    tasks = engine.tasks
    found = ((task.name, (tasks.definers(task), _skips(task))) for task in tasks)
    ours = {name: pair for name, pair in found if any(pair)}
    digest = blake2b(ascii(sorted(ours.items())).encode(), digest_size=8).hexdigest()
    if digest != known:
        changes = {}
        for name, (task_id, old) in task_rules.stored(tx, (task.name for task in tasks)).items():
            definers, skips = ours.get(name, ((), {}))
            differing = [c for c in _NEVER_SKIPPED if skips.get(c) != old.skips.get(c)]
            if differing or definers != tuple(old.definers):
                changed = {**old.changed, **dict.fromkeys(differing, minute_number(minute))}
                changes[task_id] = Rules(definers, skips, changed)
        task_rules.save(tx, changes)
    return digest


def as_known_at(task: Task, rules: Rules, slot: datetime) -> Task:
    """The task, but not skipped for anything that ticks did not already have at this slot."""
    skips, minute = _skips(task), minute_number(slot)
    for cause, without in _NEVER_SKIPPED.items():
        if skips.get(cause) != rules.skips.get(cause) or rules.changed.get(cause, 0) > minute:
            task = task._replace(**without)
    return task


def _skips(task: Task) -> dict[str, str]:
    """Empty for most tasks, and every tick asks it of all."""
    skips = {}
    if task.environments:
        skips["environment"] = " ".join(task.environments)
    if task.error:
        skips["invalid"] = short_digest(task.error)
    if task.conditions:
        fixed = (f"{c.method} {bool(c.test)}" for c in task.conditions if not callable(c.test))
        if written := ", ".join(fixed):
            skips["condition"] = written
    if task.even_when_paused:
        skips["paused"] = "exempt"
    if task.even_in_maintenance_mode:
        skips["maintenance"] = "exempt"
    return skips
