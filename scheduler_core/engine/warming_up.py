"""What a tick that has booted ahead of its minute does before then, and checks when it comes."""

from contextlib import suppress
from datetime import datetime

from scheduler_core.engine.agenda import make_agenda
from scheduler_core.engine.core import Engine
from scheduler_core.errors import SchedulerError, StaleTickError
from scheduler_core.running.supervisor import Supervisor
from scheduler_core.store import catalog, holds, hosts, locks, runs
from scheduler_core.store.database import Transaction
from scheduler_core.store.limits import CLAIM_WINDOW

# Each may be a fresh interpreter, started in vain if another host claims the slots.
_MOST_SPARES = 4


def warm_up(engine: Engine, supervisor: Supervisor, minute: datetime) -> None:
    """Start children, connect, and fill the caches of timetables and of compiled queries."""
    mark = minute - CLAIM_WINDOW
    due = make_agenda(engine.tasks, minute=minute, settled_through=mark, settle_to=mark).due
    in_python = sum(task.kind != "exec" and not task.env for task in due)
    supervisor.python.start_spares(min(in_python, engine.settings.max_concurrent, _MOST_SPARES))
    # If the database is down, the tick finds that out when its minute has come.
    with suppress(SchedulerError), engine.store.write() as tx:
        hosts.get(tx, engine.settings.host)
        holds.active(tx)
        locks.held(tx)
        runs.live(tx)
        runs.get(tx, 1)
        runs.at_slots(tx, [(0, "", minute)])
        catalog.stored_plans(tx, due[:1], engine.settings.host)


def refuse_if_stale(engine: Engine, tx: Transaction, started: datetime) -> None:
    """An interrupt, or the end of maintenance mode, since the boot means that there is new code."""
    booted = tx.now - (engine.clock.now() - started)
    for hold in holds.since(tx, booted):
        interrupted = hold.kind == "interrupted" and hold.started_at >= booted
        if interrupted or (hold.kind == "maintenance" and not hold.covers(tx.now)):
            raise StaleTickError("A deploy came after this tick had booted.")
