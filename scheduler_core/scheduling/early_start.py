"""What a tick that has booted ahead of its minute does before then, and checks when it comes."""

from contextlib import suppress
from datetime import datetime

from scheduler_core.engine import Engine
from scheduler_core.errors import SchedulerError, StaleTickError
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.scheduling.due import find_due_work
from scheduler_core.store import hosts, locks, plans, runs, switches
from scheduler_core.store.database import Transaction
from scheduler_core.store.intervals import CLAIM_WINDOW

# Each may be a fresh interpreter, started in vain if another host claims the slots.
_MOST_SPARES = 4


def warm_up(engine: Engine, supervisor: Supervisor, minute: datetime) -> None:
    """Start children, connect, and fill the caches of timetables and of compiled queries."""
    mark = minute - CLAIM_WINDOW
    due = find_due_work(engine.tasks, minute=minute, settled_through=mark, settle_to=mark).due
    in_python = sum(task.kind != "exec" and not task.env for task in due)
    supervisor.python.start_spares(min(in_python, engine.settings.max_concurrent, _MOST_SPARES))
    # If the database is down, the tick finds that out when its minute has come.
    with suppress(SchedulerError), engine.store.write() as tx:
        hosts.get(tx, engine.settings.host)
        switches.active(tx)
        locks.held(tx)
        runs.live(tx)
        runs.get(tx, 1)
        runs.at_slots(tx, [(0, "", minute)])
        plans.stored_plans(tx, due[:1], engine.settings.host)


def refuse_if_stale(engine: Engine, tx: Transaction, started: datetime) -> None:
    """An interrupt, or the end of maintenance mode, since the boot means that there is new code."""
    booted = tx.now - (engine.clock.now() - started)
    for switch in switches.since(tx, booted):
        interrupted = switch.kind == "interrupted" and switch.started_at >= booted
        if interrupted or (switch.kind == "maintenance" and not switch.covers(tx.now)):
            raise StaleTickError("A deploy came after this tick had booted.")
