"""Under `work`, a tick starts before its minute. It prepares, and then checks for a deploy."""

from contextlib import suppress
from datetime import datetime

from scheduler_core.engine import Engine
from scheduler_core.errors import SchedulerError, StaleTickError
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.runs.request import claimant
from scheduler_core.scheduling.due import find_due_work
from scheduler_core.scheduling.hosts import record_tick
from scheduler_core.store import (
    backfills,
    claims,
    hosts,
    locks,
    one_offs,
    owed_hooks,
    runs,
    switches,
)
from scheduler_core.store.claims import Claim
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import CLAIM_WINDOW

# Each may be a fresh interpreter, started in vain if another host claims the slots.
_MOST_SPARES = 4


def prepare_for_minute(engine: Engine, supervisor: Supervisor, minute: datetime) -> None:
    """Start children for the runs that will be due, and rehearse the first transaction."""
    mark = minute - CLAIM_WINDOW
    due = find_due_work(engine.tasks, minute=minute, settled_through=mark, settle_to=mark).due
    in_python = sum(task.can_be_forked for task in due)
    supervisor.python.start_spares(min(in_python, engine.settings.max_concurrent, _MOST_SPARES))
    # If the database is down, the tick finds that out when its minute has come.
    with suppress(SchedulerError), engine.store.write() as tx:
        host = hosts.get(tx, engine.settings.host)
        if not host or host.fingerprint != engine.tasks.fingerprint:
            return  # it would register every task, in vain
        # SQLAlchemy compiles a statement at its first use, which would be a third of the start lag.
        record_tick(engine, tx, minute, source="work")
        runs.live(tx)
        runs.live_of_task(tx, 0)
        switches.active(tx)
        owed_hooks.listed(tx)
        backfills.unfinished(tx)
        one_offs.tasks_with_due(tx, minute)
        locks.holders(tx)
        runs.in_places(tx, host.name)
        claims.still_free(tx, [Claim(task, minute) for task in due[:1]], claimant(engine))
        tx.connection.rollback()


def refuse_if_stale(engine: Engine, tx: Transaction, started: datetime) -> None:
    """An interrupt, or the end of maintenance mode, since the boot means that there is new code."""
    booted = tx.now - (engine.clock.now() - started)
    for switch in switches.since(tx, booted):
        maintenance_ended = switch.kind == "maintenance" and not switch.covers(tx.now)
        if switch.interrupts(booted) or maintenance_ended:
            raise StaleTickError("A deploy came after this tick had booted.")
