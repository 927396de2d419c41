"""Pruning old history: a little with every tick, or all of it on request."""

import time
from contextlib import AbstractContextManager, suppress
from datetime import datetime

from scheduler_core.definition.task_set import TaskSet
from scheduler_core.engine import Engine
from scheduler_core.runner.progress import progress_path
from scheduler_core.runner.spool import remove_spool, spool_folder
from scheduler_core.settings import Settings
from scheduler_core.store import apps, hosts, old_runs, renames, retention, task_targets
from scheduler_core.store.transaction import Transaction
from scheduler_core.time_limits import HOST_RETIRED_AFTER

_TASKS_EACH_TICK = 10
_REMOVED_AT_ONCE = 200
_STRAY_SPOOL_SECONDS = 24 * 3600
_PAUSE_SECONDS, _PAUSE_EVERY_SECONDS = 0.12, 1


def prune_some_tasks(engine: Engine, tx: Transaction) -> None:
    if task_ids := old_runs.tasks_to_prune(tx, _TASKS_EACH_TICK):
        old_runs.prune(tx, task_ids, engine.settings, hosts.confirmed_time(tx))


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
    settings, write = engine.settings, _Writes(engine).next
    with write() as tx:
        retention.prune_records(tx, settings, tx.now)
        _remove_stray_spools(engine, tx)
    with engine.store.read() as tx:
        batches = old_runs.overfull_tasks(tx, settings)
    total = 0
    while batches:
        with write() as tx:
            pruned = old_runs.prune(tx, batches[-1], settings, tx.now)
        total += pruned.rows
        if not (pruned.rows and pruned.has_more):
            batches.pop()
    with write() as tx:
        old_runs.update_next_looks(tx, settings)
    defined = engine.tasks
    while True:
        with write() as tx:
            deleted = _prune_removed_tasks(defined, settings, tx, tx.now)
        if deleted is None:
            return total
        total += deleted


class _Writes:
    """SQLite's writers do not queue, but look for a gap ten times a second. This leaves one."""

    def __init__(self, engine: Engine) -> None:
        self._store, self._clock = engine.store, engine.clock
        self._paused_at = self._clock.monotonic()

    def next(self) -> AbstractContextManager[Transaction]:
        is_time = self._clock.monotonic() - self._paused_at > _PAUSE_EVERY_SECONDS
        if is_time and not self._store.is_shareable:
            self._clock.sleep(_PAUSE_SECONDS)
            self._paused_at = self._clock.monotonic()
        return self._store.write()
