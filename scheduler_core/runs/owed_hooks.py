"""Calling the hooks and signals of runs whose supervisor did not live to call them."""

from collections.abc import Sequence
from typing import NamedTuple

from scheduler_core.engine import Engine
from scheduler_core.runner.hooks import hooks_for
from scheduler_core.runner.liveness import is_abandoned
from scheduler_core.runner.supervisor import Supervisor
from scheduler_core.store import owed_hooks, runs
from scheduler_core.store.models import Run
from scheduler_core.store.transaction import Transaction
from scheduler_core.system.processes import this_process
from scheduler_core.time_limits import UNATTENDED_FOR


class OwedHooks(NamedTuple):
    run: Run
    done: list[str]


def adopt_owed_hooks(engine: Engine, tx: Transaction) -> list[OwedHooks]:
    """Those of a task that this code lacks are left to other hosts for a while."""
    left = [
        owed
        for owed in owed_hooks.listed(tx)
        if is_abandoned(owed.supervisor, owed.heartbeat_at, tx.now)
    ]
    stored = runs.by_id(tx, [owed.run_id for owed in left])
    adopted = []
    for owed in left:
        run = stored.get(owed.run_id)
        if run is None or run.is_live:
            owed_hooks.remove(tx, owed.run_id, owed.supervisor)
            continue
        task = engine.tasks.get(run.name)
        is_ours = task and not task.error and run.scope in ("", engine.settings.host)
        if is_ours or tx.now - owed.heartbeat_at > UNATTENDED_FOR:
            owed_hooks.adopt(tx, run.id, this_process())
            adopted.append(OwedHooks(run, owed.done))
    return adopted


def call_owed_hooks(supervisor: Supervisor, adopted: Sequence[OwedHooks]) -> None:
    engine = supervisor.engine
    for run, done in adopted:
        hooks = hooks_for(engine.app, engine.tasks.get(run.name), run)
        supervisor.call_owed_hooks(run, hooks, done)
