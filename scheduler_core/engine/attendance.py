"""Recording that this host ticked, and with which definitions."""

import os
from datetime import datetime, timedelta
from typing import Any

from scheduler_core.clock import JUST, minute_number
from scheduler_core.engine.core import Engine
from scheduler_core.store import catalog, hosts
from scheduler_core.store.database import Transaction
from scheduler_core.store.limits import CLAIM_WINDOW, CLOCK_CORRECTION
from scheduler_core.store.records import Host

_MINUTES_REMEMBERED = 30


def record_tick(
    engine: Engine, tx: Transaction, minute: datetime, *, source: str
) -> tuple[Host, Host | None]:
    """Returns the host's record as it is now, and as it was."""
    if tx.settled_through and tx.settled_through - tx.now > CLOCK_CORRECTION:
        catalog.rewind(tx, minute)
    previous = hosts.get(tx, engine.settings.host)
    fingerprint = engine.tasks.fingerprint
    unchanged = previous if previous and previous.fingerprint == fingerprint else None
    if not unchanged:
        _register_definitions(engine, tx, minute, previous)
    minutes = [*(previous.recent_minutes if previous else ()), minute_number(minute)]
    host = Host(
        name=engine.settings.host,
        fingerprint=fingerprint,
        first_tick_at=previous.first_tick_at if previous else tx.now,
        last_tick_at=tx.now,
        skew=round((engine.clock.now() - tx.now) / timedelta(milliseconds=1)),
        recent_minutes=minutes[-_MINUTES_REMEMBERED:],
        profile={**profile(engine), "source": source},
        settled_through=unchanged.settled_through if unchanged else None,
    )
    hosts.save(tx, host, is_new=previous is None)
    return host, previous


def profile(engine: Engine) -> dict[str, Any]:
    """What should be alike on all hosts, and where this one runs. Holds no secret."""
    return {
        "tasks": len(engine.tasks),
        "timezone": engine.settings.zone.key,
        "directory": os.getcwd(),
        "uid": os.geteuid(),
    }


def _register_definitions(
    engine: Engine, tx: Transaction, minute: datetime, previous: Host | None
) -> None:
    """Begin a plan for each new task, and begin again those that come back after an absence."""
    timed = [task for task in engine.tasks if task.timetable]
    plans = catalog.plans_for(tx, timed, host=engine.settings.host, minute=minute)
    returning = []
    for task in timed:
        plan = plans[task.name]
        watched_to = (previous and previous.settled_through) if plan.scope else tx.settled_through
        owed = task.timetable and task.timetable.next_after(plan.owed_after)
        # Ticks went on and left this slot unsettled, so none of them had the task.
        if owed and watched_to and owed <= watched_to - CLAIM_WINDOW:
            returning.append(plan.id)
    fresh_start = {"since": minute, "settled_through": min(minute, tx.now) - CLAIM_WINDOW - JUST}
    catalog.change_plans(tx, returning, fresh_start)
