"""One-off runs. They wait here, so that however many there are, no tick or page reads them all.

A row becomes a run when its time has come, and is deleted when that run ends.
"""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import bindparam, exists, func, select

from scheduler_core.store.models import OneOff, Run
from scheduler_core.store.tables import one_offs, runs
from scheduler_core.store.transaction import Transaction, Where

_row = one_offs.c
_IS_OURS = _row.environment_id == bindparam("environment")
_BY_KEY = select(*(_row[field] for field in OneOff._fields)).where(
    _IS_OURS, _row.key == bindparam("key")
)
# Joined with text, or SQLite would take the index by task, and read every row.
_DUE_TASKS = select(_row.task + "").where(_IS_OURS, _row.due_at <= bindparam("now")).distinct()
_INSERT = one_offs.insert()
_IN_ORDER = (_row.due_at, _row.id)


def add(tx: Transaction, new: OneOff) -> OneOff:
    values = new._asdict() | {"environment_id": tx.environment_id}
    del values["id"]
    key = tx.execute(_INSERT, values).inserted_primary_key
    return new._replace(id=key[0] if key else 0)


def with_key(tx: Transaction, key: str) -> OneOff | None:
    row = tx.execute(_BY_KEY, {"environment": tx.environment_id, "key": key}).first()
    return OneOff(*row) if row else None


def get(tx: Transaction, one_off_id: int) -> OneOff | None:
    return next(iter(tx.select(OneOff, one_offs, _row.id == one_off_id)), None)


def remove(tx: Transaction, ids: Collection[int]) -> None:
    tx.delete_ids(one_offs, ids)


def tasks_with_due(tx: Transaction, now: datetime) -> list[str]:
    return list(tx.connection.scalars(_DUE_TASKS, {"environment": tx.environment_id, "now": now}))


def task_names(tx: Transaction) -> list[str]:
    """It leaps from name to name in the index, however many rows each has."""
    query = select(func.min(_row.task)).where(tx.ours(one_offs), _row.task > bindparam("after"))
    names = [""]
    while name := tx.connection.scalar(query, {"after": names[-1]}):
        names.append(name)
    return names[1:]


def due(tx: Transaction, name: str, now: datetime, limit: int) -> list[OneOff]:
    """Those that have no run yet, oldest first."""
    wanted = _row.task == name, _row.due_at <= now, _row.run_id.is_(None)
    return tx.select(OneOff, one_offs, *wanted, by=_IN_ORDER, limit=limit)


def soonest(
    tx: Transaction, limit: int, name: str | None, after: tuple[datetime, int] | None
) -> list[OneOff]:
    """`after` is the time and the id of the last row of the previous page."""
    wanted = _of_task(name)
    if after:
        wanted += [_row.due_at >= after[0], (_row.due_at > after[0]) | (_row.id > after[1])]
    return tx.select(OneOff, one_offs, *wanted, by=_IN_ORDER, limit=limit)


def count_waiting(tx: Transaction, name: str | None, most: int) -> int:
    has_started = exists().where(runs.c.id == _row.run_id, runs.c.started_at.is_not(None))
    some = select(_row.id).where(tx.ours(one_offs), *_of_task(name), ~has_started).limit(most)
    return tx.connection.scalar(select(func.count()).select_from(some.subquery())) or 0


def follow_runs(tx: Transaction, written: Sequence[Run]) -> None:
    """Call this with runs that have just been added, or have ended."""
    own = {run.request_id: run for run in written if run.trigger == "one_off" and run.request_id}
    tx.update_by_id(one_offs, {n: {"run_id": run.id} for n, run in own.items() if run.is_live})
    remove(tx, [n for n, run in own.items() if not run.is_live])


def _of_task(name: str | None) -> list[Where]:
    return [] if name is None else [_row.task == name]
