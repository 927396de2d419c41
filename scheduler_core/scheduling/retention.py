"""Pruning old history: a little with every tick, or all of it on request."""

import time
from contextlib import suppress

from scheduler_core.engine import Engine
from scheduler_core.runner.spool import remove_spool, spool_folder
from scheduler_core.store import apps, retention
from scheduler_core.store.transaction import Transaction

_TASKS_EACH_TICK = 10
_STRAY_SPOOL_SECONDS = 24 * 3600


def prune_some_tasks(engine: Engine, tx: Transaction) -> None:
    for task_id in retention.tasks_to_prune(tx, _TASKS_EACH_TICK):
        retention.prune_task(tx, task_id, engine.settings)


def sweep(engine: Engine, tx: Transaction) -> None:
    """What grows too slowly to need more than an hourly look."""
    retention.prune_records(tx, engine.settings)
    in_use = apps.spools_in_use(tx)
    with suppress(OSError):
        for spool in spool_folder(engine.settings).iterdir():
            age = time.time() - spool.stat().st_mtime
            if str(spool) not in in_use and age > _STRAY_SPOOL_SECONDS:
                remove_spool(spool)


def prune_all(engine: Engine) -> int:
    """Returns how many rows of history went. Short transactions let ticks go on meanwhile."""
    with engine.store.write() as tx:
        sweep(engine, tx)
        task_ids = retention.all_tasks(tx)
    total = 0
    while task_ids:
        with engine.store.write() as tx:
            count = 0
            for _ in range(min(_TASKS_EACH_TICK, len(task_ids))):
                if count := retention.prune_task(tx, task_ids[-1], engine.settings):
                    break
                task_ids.pop()
        total += count
    return total
