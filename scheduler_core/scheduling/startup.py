"""`at_startup()`: the time of a host's first tick after a boot is a slot of such a task."""

from collections.abc import Mapping
from datetime import UTC, datetime

from scheduler_core.clock import minute_of
from scheduler_core.definition.task_set import TaskSet
from scheduler_core.store.claims import Claim
from scheduler_core.store.models import Host
from scheduler_core.system.processes import this_boot
from scheduler_core.time_limits import CLAIM_WINDOW

# Several containers may tick under one host name.
_BOOTS_REMEMBERED = 20


def with_this_boot(known: Mapping[str, int], now: datetime) -> dict[str, int]:
    """For a host's record: the second of each boot's first tick, with the present boot last."""
    boots = dict(known)
    second = boots.pop(this_boot(), None)
    if second is None:
        second = int(now.timestamp())
        while second in boots.values():
            second += 1
    return dict([*boots.items(), (this_boot(), second)][-_BOOTS_REMEMBERED:])


def startup_claims(
    tasks: TaskSet, host: Host, previous: Host | None, minute: datetime
) -> list[Claim]:
    """Later ticks claim the slot again, as the first may be killed, or lack a task."""
    slot = datetime.fromtimestamp(host.profile["boots"][this_boot()], UTC)
    is_late = previous is not None and this_boot() in previous.profile.get("boots", ())
    if previous and is_late and previous.profile.get("complete") and minute - slot >= CLAIM_WINDOW:
        return []
    return [
        Claim(task, slot, "startup", is_late=is_late)
        for task in tasks
        if task.startup and task.startup.has(minute_of(slot))
    ]
