"""Pruning old history: a little with every tick, or all of it on request."""

import time
from contextlib import suppress
from datetime import datetime

from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine import Engine
from scheduler_core.runner.progress import progress_path
from scheduler_core.runner.spool import remove_spool, spool_folder
from scheduler_core.settings import Settings
from scheduler_core.store import apps, hosts, renames, retention, task_targets
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import HOST_RETIRED_AFTER

_TASKS_EACH_TICK = 10
_REMOVED_AT_ONCE = 200
_STRAY_SPOOL_SECONDS = 24 * 3600


def prune_some_tasks(engine: Engine, tx: Transaction) -> None:
    if task_ids := retention.tasks_to_prune(tx, _TASKS_EACH_TICK):
        now = hosts.confirmed_time(tx)
        for task_id in task_ids:
            retention.prune_task(tx, task_id, engine.settings, now)


def sweep(engine: Engine, tx: Transaction) -> None:
    """What grows too slowly to need more than an hourly look."""
    now = hosts.confirmed_time(tx)
    retention.prune_records(tx, engine.settings, now)
    _prune_removed_tasks(engine.tasks, engine.settings, tx, now)
    _remove_stray_spools(engine, tx)
    task_targets.record(tx, engine.tasks)
    if engine.adjustments and engine.adjustments.renames and _is_only_release(engine.tasks, tx):
        renames.tidy(tx, engine.tasks)


def _is_only_release(defined: TaskSet, tx: Transaction) -> bool:
    """Whether every tick of the last hour has had this code."""
    since, code = tx.now - HOST_RETIRED_AFTER, defined.in_code.fingerprint
    ticked = hosts.ticked_since(tx, since)
    return defined.complete and all(
        h.code_fingerprint == code and h.changed_at < since for h in ticked
    )


def _prune_removed_tasks(
    defined: TaskSet, settings: Settings, tx: Transaction, now: datetime
) -> int | None:
    """Returns how many rows of history went, or None if no task did."""
    # While a `define` function fails on any host, a task that is absent may still exist.
    in_service = (host for host in hosts.latest_first(tx) if not host.is_retired(tx.now))
    if not (defined.complete and all(host.profile.get("complete") for host in in_service)):
        return None
    retention.prune_plans(tx, settings, now)
    removed = retention.removed_tasks(tx, settings, now)
    task_ids = [task_id for task_id, name in removed.items() if not defined.get(name)]
    return retention.delete_tasks(tx, task_ids[:_REMOVED_AT_ONCE]) if task_ids else None


def _remove_stray_spools(engine: Engine, tx: Transaction) -> None:
    spools = apps.spools_in_use(tx)
    in_use = {*spools, *map(progress_path, spools)}
    with suppress(OSError):
        for spool in spool_folder(engine.settings).iterdir():
            age = time.time() - spool.stat().st_mtime
            if str(spool) not in in_use and age > _STRAY_SPOOL_SECONDS:
                remove_spool(spool)


def prune_all(engine: Engine) -> int:
    """Returns how many rows of history went. Short transactions let ticks go on meanwhile."""
    with engine.store.write() as tx:
        retention.prune_records(tx, engine.settings, tx.now)
        _remove_stray_spools(engine, tx)
        task_ids = retention.all_tasks(tx)
    total = 0
    while task_ids:
        with engine.store.write() as tx:
            count = 0
            for _ in range(min(_TASKS_EACH_TICK, len(task_ids))):
                if count := retention.prune_task(tx, task_ids[-1], engine.settings, tx.now):
                    break
                task_ids.pop()
        total += count
    defined = engine.tasks
    while True:
        with engine.store.write() as tx:
            deleted = _prune_removed_tasks(defined, engine.settings, tx, tx.now)
        if deleted is None:
            return total
        total += deleted
