"""Parting apps that shared one environment under schema 0001. Its rows go to the first that comes.

A later app gets some of them only if they show that it was there. A new app gets nothing.
"""

from collections.abc import Callable, Collection
from datetime import timedelta
from hashlib import blake2b
from typing import Any

from sqlalchemy import Connection, Table, func, select

from scheduler_core.store.tables import (
    accounts,
    environments,
    hosts,
    incidents,
    runs,
    switches,
    tasks,
)
from scheduler_core.system.app_traits import Traits, without_release

# Every process reads what is left over, so it has to stay small.
_MOST_TASKS = 500
# The old release cannot use the new schema, so an app that was there follows soon.
_FOLLOWS_WITHIN = timedelta(days=7)


def _digest(name: str) -> str:
    """A default name of schema 0001 may hold a password."""
    return blake2b(name.encode(errors="replace"), digest_size=3).hexdigest()


def find_left_over(
    conn: Connection, old_id: int, traits: Traits, task_names: Callable[[], Collection[str]]
) -> dict[str, Any]:
    """The tasks, and the folders of ticks, that are not the first app's. Empty if there is none."""

    def stored(table: Table, column: str) -> list[Any]:
        query = select(table.c[column]).where(table.c.environment_id == old_id)
        return list(conn.scalars(query))

    names = set(stored(tasks, "name"))
    folders = {
        without_release(profile.get("directory", "")) for profile in stored(hosts, "profile")
    }
    account_ids = stored(accounts, "id")
    last_tick = max(stored(hosts, "last_tick_at"), default=None)
    conn.rollback()
    others = {
        "tasks": [*map(_digest, sorted(names.difference(task_names() if names else ())))],
        "folders": sorted(folders.difference(traits.folders))[:_MOST_TASKS],
    }
    del others["tasks"][_MOST_TASKS:]
    if not (last_tick and any(others.values())):
        return {}
    return {**others, "accounts": account_ids, "until": (last_tick + _FOLLOWS_WITHIN).timestamp()}


def hand_over(
    conn: Connection,
    old_id: int,
    new_id: int,
    left_over: dict[str, Any],
    traits: Traits,
    names: Collection[str],
) -> None:
    """Move the tasks that only the later app has, and copy the accounts and the switches."""
    conn.execute(select(environments.c.id).where(environments.c.id == old_id).with_for_update())
    last_tick = conn.scalar(
        select(func.max(hosts.c.last_tick_at)).where(hosts.c.environment_id == old_id)
    )
    if last_tick and last_tick.timestamp() > left_over["until"]:
        return
    stored = set(conn.scalars(select(tasks.c.name).where(tasks.c.environment_id == old_id)))
    digests = set(left_over["tasks"])
    own = [name for name in names if name in stored and _digest(name) in digests]
    has_ticked = any(folder in left_over["folders"] for folder in traits.folders)
    # One name proves little, as the first app may once have had such a task.
    if not (has_ticked or (own and 2 * len(stored.intersection(names)) > len(names))):
        return
    own_ids = select(tasks.c.id).where(tasks.c.environment_id == old_id, tasks.c.name.in_(own))
    for table, is_own in (
        (runs, runs.c.task_id.in_(own_ids)),
        (incidents, incidents.c.task.in_(own)),
        (tasks, tasks.c.name.in_(own)),
    ):
        moving = table.update().where(table.c.environment_id == old_id, is_own)
        conn.execute(moving.values(environment_id=new_id))
    for table, is_wanted in (
        (accounts, lambda row: row.id in left_over["accounts"]),
        (switches, lambda row: row.task is None or row.task in names),
    ):
        rows = conn.execute(select(table).where(table.c.environment_id == old_id)).all()
        for row in filter(is_wanted, rows):
            copy = {**row._asdict(), "environment_id": new_id}
            del copy["id"]
            conn.execute(table.insert().values(copy))
    conn.execute(
        switches.delete().where(switches.c.environment_id == old_id, switches.c.task.in_(own))
    )
