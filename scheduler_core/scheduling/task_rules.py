"""Recording the parts of a definition that skip slots, so that a slot gets those of its time."""

from collections.abc import Collection
from datetime import datetime
from hashlib import blake2b
from typing import Any

from scheduler_core.clock import MINUTE, minute_number
from scheduler_core.definition.task import Condition, Task
from scheduler_core.engine import Engine
from scheduler_core.store import task_rules
from scheduler_core.store.task_rules import Rules
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import CLAIM_WINDOW

# The fields that `decide` reads, as a task has them that sets none.
_UNSET: dict[str, Any] = {
    "environments": (),
    "error": None,
    "conditions": (),
    "even_when_paused": False,
    "even_in_maintenance_mode": False,
}
# One for each minute that may still be unsettled, and one for the outage before them.
_CHANGES_KEPT = CLAIM_WINDOW // MINUTE + 2


def record_rules(engine: Engine, tx: Transaction, minute: datetime, known: Collection[Any]) -> str:
    """Returns a digest of all tasks' rules.

    `known` are the digests of the hosts that may have written last. If all are ours, no statement
    is sent.
    """
    tasks, number = engine.tasks, minute_number(minute)
    found = ((task.name, (tasks.definers(task), _fields(task))) for task in tasks)
    ours = {name: pair for name, pair in found if any(pair)}
    digest = blake2b(ascii(sorted(ours.items())).encode(), digest_size=8).hexdigest()
    if set(known) == {digest}:
        return digest
    changes = {}
    for name, (task_id, old) in task_rules.stored(tx, (task.name for task in tasks)).items():
        definers, fields = ours.get(name, ((), {}))
        # A tick whose clock was ahead may have left a later minute.
        earlier = [each for each in old.earlier if each[0] <= number]
        if old.fields not in (None, fields) and number not in (until for until, _ in earlier):
            earlier.append((number, dict(old.fields or {})))
        if fields != old.fields or definers != tuple(old.definers):
            changes[task_id] = Rules(definers, fields, earlier[-_CHANGES_KEPT:])
    task_rules.save(tx, changes)
    return digest


def as_known_at(task: Task, rules: Rules, slot: datetime) -> Task:
    """The task with the rules that ticks had at this slot, or as it is if those are not known."""
    if (fields := rules.fields_at(minute_number(slot))) is None:
        return task
    conditions = [Condition(*each) for each in fields.get("conditions", ())]
    return task._replace(**{**_UNSET, **fields, "conditions": conditions})


def _fields(task: Task) -> dict[str, Any]:
    """As JSON has them. It is empty for most tasks, and every tick asks it of all."""
    fields: dict[str, Any] = {}
    if task.environments:
        fields["environments"] = list(task.environments)
    if task.error:
        fields["error"] = task.error
    if task.conditions:
        fixed = [[c.method, bool(c.test)] for c in task.conditions if not callable(c.test)]
        fields |= {"conditions": fixed} if fixed else {}
    if task.even_when_paused:
        fields["even_when_paused"] = True
    if task.even_in_maintenance_mode:
        fields["even_in_maintenance_mode"] = True
    return fields
